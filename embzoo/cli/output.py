"""Results go to stdout and notes to stderr. Whatever users wrote is shown as text."""

import re
import shutil
import sys
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import zip_longest
from typing import Any

from embzoo.display import PValue, cell, visible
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
        _Column(
            [visible(header)] * headed + [show(header, value) for value in values],
            right=any(type(value) in (int, float, PValue) for value in values),
        )
        for header, *values in zip(headers, *rows, strict=True)
    ]
    for place, block in enumerate(_fit_table(columns, screen_width())):
        if place:
            print()
        if headed and sys.stdout.isatty():
            console().print(block.pop(0), style="bold")
        print("".join(f"{row}\n" for row in block), end="", flush=True)


_GAP = "  "
_NARROWEST = 20
"""No column is wrapped to less than this."""


class _Column:
    def __init__(self, cells: list[str], right: bool) -> None:
        self.cells, self.right = cells, right
        self.width = max(map(_width, cells), default=0)

    @cached_property
    def _longest_word(self) -> int:
        return max(map(_width, re.findall(r"[^ |]*\|?", " ".join(self.cells))))

    def narrowed(self, cap: int, screen: int) -> int:
        """Its width under a cap, which splits only words that take a third of the screen."""
        if self.width <= cap:
            return self.width
        return min(max(cap, min(self._longest_word, screen // 3)), self.width)

    def padded(self, text: str, width: int) -> str:
        room = " " * (width - _width(text))
        return room + text if self.right else text + room


def _fit_table(columns: list[_Column], screen: int) -> Iterator[list[str]]:
    """The text of each row, in one block if it fits. Rich would take seconds, and crop columns.

    Wide columns wrap. If that is not enough, a wide last column goes below each row, or else the
    columns that are left over make a further block, with the first column again.
    """
    *others, last = columns
    if _fits(columns, screen) or len(columns) <= 2:
        yield _rows(columns, screen)
    elif last.width > _NARROWEST and _fits(others, screen, cap=screen):
        below = ([_GAP + part for part in _wrap(text, screen - len(_GAP))] for text in last.cells)
        rows = zip(_rows(others, screen), below, strict=True)
        yield ["\n".join([row, *parts]) for row, parts in rows]
    else:
        most = next((n for n in range(len(others), 2, -1) if _fits(columns[:n], screen)), 2)
        yield _rows(columns[:most], screen)
        yield from _fit_table([columns[0], *columns[most:]], screen)


def _fits(columns: list[_Column], screen: int, cap: int = _NARROWEST) -> bool:
    return sum(column.narrowed(cap, screen) + len(_GAP) for column in columns) - len(_GAP) <= screen


def _rows(columns: list[_Column], screen: int) -> list[str]:
    caps = range(min(max(column.width for column in columns), screen), _NARROWEST, -1)
    cap = next((cap for cap in caps if _fits(columns, screen, cap)), _NARROWEST)
    widths = [column.narrowed(cap, screen) for column in columns]

    def line(cells: tuple[str, ...]) -> str:
        return _GAP.join(map(_Column.padded, columns, cells, widths)).rstrip()

    rows = zip(*(column.cells for column in columns), strict=True)
    if widths == [column.width for column in columns]:
        return list(map(line, rows))
    wrapped = (zip_longest(*map(_wrap, row, widths), fillvalue="") for row in rows)
    return ["\n".join(map(line, lines)) for lines in wrapped]


def _wrap(text: str, width: int) -> list[str]:
    """Lines that end after a |, or at a space, where possible."""
    if _width(text) <= width:
        return [text]
    most = max(width * len(text) // _width(text), 2)
    return re.findall(rf" ?(.{{1,{most}}}(?= |$)|.{{1,{most - 1}}}\||.{{{most}}})", text)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
