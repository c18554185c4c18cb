"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

import embzoo
from embzoo.cli.help import Command
from embzoo.errors import EmbzooError

F = TypeVar("F")
commands = typer.Typer()


def complete_model(ctx: typer.Context, incomplete: str) -> list[str]:
    """Names and `latest`; ids only once one is begun, as there may be thousands."""
    with suppress(EmbzooError, OSError):
        store = embzoo.Registry(ctx.params.get("registry"))
        return ["latest", *store.names(), *(store.ids() if incomplete else ())]
    return []


def valued(metavar: str, help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, **settings)


def flag(name: str, help: str) -> Any:
    return typer.Option(name, help=help)


def argument(metavar: str, help: str | None = None) -> Any:
    return typer.Argument(metavar=metavar, help=help)


def model_argument(metavar: str, help: str) -> Any:
    return typer.Argument(metavar=metavar, help=help, autocompletion=complete_model)


Json = Annotated[bool, flag("--json", "Print the result as JSON.")]
ModelRef = Annotated[
    str, model_argument("MODEL", "An id, a unique prefix of one, a name, or latest.")
]
Corpora = Annotated[
    list[str] | None,
    argument("[CORPUS]...", "Files, folders, patterns, - for stdin, or text8; else the demo."),
]


Spec = Annotated[
    str | None, argument("[SPEC]", "Stages joined by |, or a preset; @default by default.")
]
Plot = Annotated[Path | None, valued("FILE", "Also draw a picture: .png, .svg or .pdf.")]

_reading = partial(valued, rich_help_panel="Reading the corpus")
_testing = partial(valued, rich_help_panel="Test sets")
_SHARED: dict[str, tuple[Any, object, Any]] = {
    "name": (str, None, valued("TEXT", "A name for the model.")),
    "seed": (int, 0, valued("N", "The seed of every random choice.")),
    "threads": (int, None, valued("N", "Threads to use; all cores by default.")),
    "device": (str, "auto", valued("KIND", "auto, cpu or gpu.")),
    "backend": (str, None, valued("NAME", "numba or jax, where a method has both.")),
    "memory": (str, None, valued("SIZE", "A budget such as 4G; by default 75% of what is free.")),
    "scheduler": (str, None, valued("ADDRESS", "Run on the workers of this Dask scheduler.")),
    "text_column": (str, None, _reading("NAME", "The column of a table that holds the text.")),
    "corpus": (list[str], None, _reading("PATH", "Where the model's text is now; repeatable.")),
    "encoding": (str, None, _reading("NAME", "The text's encoding; UTF-8 by default.")),
    "unit": (
        str,
        None,
        _reading("UNIT", "A document of plain text: line, paragraph, file or auto."),
    ),
    "where": (str, None, _reading("EXPR", 'Only the documents that match: "year >= 1950".')),
    "group_by": (str, None, _reading("NAME", "Rows are events; this column tells their sequence.")),
    "order_by": (str, None, _reading("NAME", "The events' times; else the order of the rows.")),
    "unknown": (str, "drop", _testing("RULE", "drop items with an unknown word, or keep them.")),
    "case": (str, "fold", _testing("RULE", "fold letter case, or match words exact.")),
    "top": (int, None, _testing("N", "Know only the N most frequent words.")),
    "task": (str, None, _testing("NAME", "The task of your own files.")),
    "set_encoding": (str, None, _testing("NAME", "The encoding of your files; UTF-8 by default.")),
    "registry": (
        Path,
        None,
        valued("DIR", "The home folder; else $EMBZOO_HOME or your data folder."),
    ),
}
READING = "text_column encoding unit where group_by order_by"
BUILDING = f"threads device backend memory scheduler {READING}"
TEXT = "threads memory corpus text_column encoding unit"
TESTING = "unknown case top task set_encoding"
Sets = Annotated[
    list[str] | None, _testing("NAME_OR_PATH", "Repeatable; the paper's eight by default.", "--set")
]


def command(panel: str, shared: str = "", name: str | None = None) -> Callable[[F], F]:
    """Add a command. Its `**` parameter gets `registry`, and the options that `shared` names."""

    def register(function: Any) -> Any:
        own = inspect.signature(function).parameters.values()
        parameters = [p for p in own if p.kind is not p.VAR_KEYWORD]
        for key in (*shared.split(), "registry"):
            kind, default, option = _SHARED[key]
            parameter = inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=default)
            parameters.append(parameter.replace(annotation=Annotated[kind, option]))
        function.__signature__ = inspect.Signature(parameters)
        return commands.command(name, cls=Command, rich_help_panel=panel)(function)

    return register
