"""The command line: a thin layer over the Python API. Commands import what they need when run."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated, NoReturn

import typer

from embzoo.cli import building, comparing, plugins, queries, registry, studies  # noqa: F401
from embzoo.cli.help import Group
from embzoo.cli.options import commands
from embzoo.cli.output import note, say, warnings_as_notes
from embzoo.errors import EmbzooError

app = typer.Typer(
    help="Build, record and query static word embeddings. Start with: embzoo build",
    cls=Group,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.add_typer(commands)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"embzoo {version('embzoo')}")
        raise typer.Exit


@app.callback()
def _top_options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    context.with_resource(warnings_as_notes())


def main() -> None:
    # Imports leave many lasting objects, which the collector would sweep again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # the locale may lack some of a model's letters
            is_chosen = stream.isatty() or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=None if is_chosen else "utf-8", errors="backslashreplace")
    try:
        app(prog_name="embzoo", windows_expand_args=False)
    except EmbzooError as error:
        _fail(error)
    except OSError as error:
        _fail(f"Cannot use {error.filename}: {error.strerror}." if error.filename else error)
    except MemoryError:
        _fail("out of memory. Lower --memory, the vocabulary or the dimensions.")


def _fail(cause: object) -> NoReturn:
    note(f"Error: {cause}", style="red")
    sys.exit(1)
