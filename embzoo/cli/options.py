"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from embzoo.cli import completion

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
RegistryDir = Annotated[
    Path | None,
    typer.Option(
        "--registry", metavar="DIR", help="The home folder; else $EMBZOO_HOME or your data folder."
    ),
]
ModelRef = Annotated[
    str,
    typer.Argument(
        metavar="MODEL",
        help="An id, a unique prefix of one, a name, or latest.",
        autocompletion=completion.models,
    ),
]
Name = Annotated[str | None, typer.Option(metavar="TEXT", help="A name for the model.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The seed of every random choice.")]
Threads = Annotated[
    int | None, typer.Option(metavar="N", help="Threads to use; all cores by default.")
]
Device = Annotated[str, typer.Option(metavar="KIND", help="auto, cpu or gpu.")]
Backend = Annotated[
    str | None, typer.Option(metavar="NAME", help="numba or jax, where a method has both.")
]
Memory = Annotated[
    str | None,
    typer.Option(metavar="SIZE", help="A budget such as 4G; by default 75% of what is free."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler."),
]
Corpora = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[CORPUS]...",
        help="Files, folders, patterns, - for stdin, or text8; the demo corpus by default.",
    ),
]


def _reading(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Reading the corpus")


TextColumn = Annotated[str | None, _reading("NAME", "The column of a table that holds the text.")]
Encoding = Annotated[str | None, _reading("NAME", "The text's encoding; UTF-8 by default.")]
Unit = Annotated[str | None, _reading("UNIT", "What a document is: line, paragraph or file.")]
Where = Annotated[str | None, _reading("EXPR", 'Only the documents that match: "year >= 1950".')]
