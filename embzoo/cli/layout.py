"""Fits a table to the screen. Rich would take seconds over thousands of rows, and crop columns."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import zip_longest

_GAP = "  "
_NARROWEST = 20
"""No column is wrapped to less than this."""


class Column:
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


def lay_out(columns: list[Column], screen: int) -> Iterator[list[str]]:
    """The text of each row, in one block if that can be.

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
        yield from lay_out([columns[0], *columns[most:]], screen)


def _fits(columns: list[Column], screen: int, cap: int = _NARROWEST) -> bool:
    return sum(column.narrowed(cap, screen) + len(_GAP) for column in columns) - len(_GAP) <= screen


def _rows(columns: list[Column], screen: int) -> list[str]:
    caps = range(min(max(column.width for column in columns), screen), _NARROWEST, -1)
    cap = next((cap for cap in caps if _fits(columns, screen, cap)), _NARROWEST)
    widths = [column.narrowed(cap, screen) for column in columns]

    def line(cells: tuple[str, ...]) -> str:
        return _GAP.join(map(Column.padded, columns, cells, widths)).rstrip()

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
