"""The command line: a thin layer over the Python API. Commands import what they need when run."""

import sys

import typer

from embzoo.cli import (
    building,
    comparing,
    models,
    plugins,
    queries,
    specs,
    studies,
    upkeep,
    vectors,
)
from embzoo.cli.output import note
from embzoo.errors import EmbzooError

app = typer.Typer(
    help="Build, record and query static word embeddings. Start with: embzoo build",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (building, specs, queries, vectors, comparing, studies, models, upkeep, plugins):
    app.add_typer(module.app)


def main() -> None:
    try:
        app(prog_name="embzoo")
    except (EmbzooError, OSError) as error:
        note(f"Error: {error}", style="red")
        sys.exit(1)
    except MemoryError:
        note("Error: out of memory. Lower --memory, the vocabulary or the dimensions.", style="red")
        sys.exit(1)
