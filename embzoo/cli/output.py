"""Results go to stdout and notes to stderr. Whatever users wrote is shown as text."""

import re
import shutil
import sys
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from embzoo.cli.layout import Column, lay_out
from embzoo.display import cell, visible
from embzoo.errors import EmbzooWarning

_COMMAND = re.compile(r"`[^`]+`|(?:^|(?<=: ))(?:embzoo|pip|pytest) .*")


def screen_width() -> int:
    """The columns that results may take. A file or a pipe has no limit."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


def console(stderr: bool = False) -> Any:
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


def fill(line: str, width: int) -> str:
    """A line broken between words. A command, a spec or a path stays whole, to be copied."""
    glued = _COMMAND.sub(lambda found: found[0].replace(" ", "\0"), visible(line))
    indent = " " * (len(line) - len(line.lstrip(" ")))
    return textwrap.fill(
        glued, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    ).replace("\0", " ")


def say(*lines: str, style: str | None = None, stderr: bool = False) -> None:
    stream = sys.stderr if stderr else sys.stdout
    for line in lines:
        if stream.isatty():
            screen = console(stderr)
            screen.print(fill(line, screen.width), style=style)
        else:
            print(visible(line), file=stream, flush=True)


def note(*lines: str, style: str | None = None) -> None:
    say(*lines, style=style, stderr=True)


@contextmanager
def warnings_as_notes() -> Iterator[None]:
    """Print embzoo's warnings as plain notes, whatever filters are set."""
    with warnings.catch_warnings(action="always", category=EmbzooWarning):
        show = warnings.showwarning

        def show_as_note(message: Any, category: type[Warning], *place: Any) -> None:
            if issubclass(category, EmbzooWarning):
                note(str(message))
            else:
                show(message, category, *place)

        warnings.showwarning = show_as_note  # type: ignore[assignment]
        yield


def print_json(value: object) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def print_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[object]],
    show: Callable[[str, Any], str] = lambda _, value: cell(value),
) -> None:
    """A table without lines. Numbers align right; a table with no header text shows none.

    `show` gives the text of a value under a header.
    """
    headed = any(headers)
    columns = [
        Column(
            [visible(header)] * headed + [show(header, value) for value in values],
            right=any(type(value) in (int, float) for value in values),
        )
        for header, *values in zip(headers, *rows, strict=True)
    ]
    for place, block in enumerate(lay_out(columns, screen_width())):
        if place:
            print()
        if headed and sys.stdout.isatty():
            console().print(block.pop(0), style="bold")
        print("".join(f"{row}\n" for row in block), end="", flush=True)
