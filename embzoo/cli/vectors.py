"""Commands that bring vectors in, change them and send them out."""

from typing import Annotated

import typer

import embzoo
from embzoo.cli import options
from embzoo.cli.building import present
from embzoo.cli.progress import show_progress

app = typer.Typer()


@app.command(rich_help_panel="Vectors")
def apply(
    model: options.ModelRef,
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="Post-processors joined by |.")],
    name: options.Name = None,
    threads: options.Threads = None,
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """Apply post-processors to a stored model. The result is a child model."""
    with show_progress() as listener:
        child = embzoo.apply(
            model, spec, name=name, threads=threads, registry=registry, listener=listener
        )
    present(child, json, registry)
