"""Commands that bring vectors in, change them and send them out."""

from pathlib import Path
from typing import Annotated

import typer

import embzoo
from embzoo.cli import options
from embzoo.cli.building import present
from embzoo.cli.output import print_json, say
from embzoo.cli.progress import show_progress

app = typer.Typer()


@app.command("import", rich_help_panel="Vectors")
def import_vectors(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Compressed or not.")],
    name: options.Name = None,
    format: Annotated[
        str | None,
        typer.Option(metavar="F", help="word2vec, word2vec-binary or glove; else by content."),
    ] = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="The keys' encoding.")] = "utf-8",
    unicode_errors: Annotated[
        str, typer.Option(metavar="HOW", help="For bad bytes in a key: strict, replace or ignore.")
    ] = "strict",
    threads: options.Threads = None,
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """Store word2vec, GloVe or fastText .vec vectors as a model."""
    with show_progress() as listener:
        model = embzoo.import_vectors(
            file,
            name=name,
            format=format,
            encoding=encoding,
            unicode_errors=unicode_errors,
            threads=threads,
            registry=registry,
            listener=listener,
        )
    present(model, json, registry)


@app.command(rich_help_panel="Vectors")
def export(
    model: options.ModelRef,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Add .gz or .xz to compress.")],
    format: Annotated[
        str | None,
        typer.Option(
            metavar="F",
            help="By default the suffix tells: word2vec (.txt, .vec), word2vec-binary (.bin), "
            "glove (.glove), numpy (.npz, .npy), projector (.tsv) or model2vec (a folder).",
        ),
    ] = None,
    escape: Annotated[
        bool, typer.Option("--escape", help="Percent-encode what the format forbids in a key.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """Write a model's vectors for another tool."""
    loaded = embzoo.load(model, registry=registry)
    paths = [str(path) for path in loaded.export(file, format, escape=escape, overwrite=force)]
    if json:
        return print_json({"id": loaded.id, "paths": paths})
    say(*paths)


@app.command(rich_help_panel="Vectors")
def apply(
    model: options.ModelRef,
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="Post-processors joined by |.")],
    name: options.Name = None,
    threads: options.Threads = None,
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """Apply post-processors to a stored model, making a child model."""
    with show_progress() as listener:
        child = embzoo.apply(
            model, spec, name=name, threads=threads, registry=registry, listener=listener
        )
    present(child, json, registry)
