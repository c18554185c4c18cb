"""CSV and TSV as people save them: any usual separator, titles above the header, empty rows."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from embzoo.corpus.tables import SAMPLE_ROWS, Row, Table, folded
from embzoo.errors import CorpusError

MAX_CELL_CHARACTERS = 1 << 27
_SEPARATORS = "\t,;|"
_NO_SEPARATOR = "\0"
_MAX_TITLE_ROWS = 20
_MAX_HEAD_CHARACTERS = 1 << 22
_AGREEMENT = 0.8
_LABEL = re.compile(r"(?![\d\W]+$)(\S{1,40}( +\S{1,40}){0,3})?")
Record = tuple[int, list[str]]
"""The number of a row's last line, and its cells."""


class _Header(NamedTuple):
    agreement: float
    """The share of the rows below that are as wide."""
    separator: str
    line: int
    cells: list[str]
    below: list[list[str]]


def delimited_table(name: str, lines: Iterator[str], text_column: str | None) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    head = _head(lines)
    if not any(map(str.strip, head)):
        return Table(name, [], [], lambda _: ())
    header = _find_header(name, head, text_column)
    width = len(header.cells)

    def rows(places: list[int]) -> Iterator[Row]:
        needed = max(places) + 1
        for line, cells in _records(name, chain(head, lines), header.separator):
            if line <= header.line or cells == header.cells:  # joined files repeat their header
                continue
            if len(cells) != width and (len(cells) < needed or any(map(str.strip, cells[width:]))):
                raise CorpusError(
                    f"Line {line} of {name} has {len(cells)} cells, but its header has {width}. "
                    f"Put double quotes around text that holds {header.separator!r} or line breaks."
                )
            yield [cells[place] for place in places]

    sample = [(cells + [""] * width)[:width] for cells in header.below]
    return Table(name, [cell.strip() for cell in header.cells], sample, rows)


def _head(lines: Iterator[str]) -> list[str]:
    """The first lines, with the rest of a quoted cell that they end in."""
    head = list(islice(lines, SAMPLE_ROWS))
    quotes, size = sum(line.count('"') for line in head), 0
    while quotes % 2 and size < _MAX_HEAD_CHARACTERS and (line := next(lines, "")):
        head.append(line)
        quotes, size = quotes + line.count('"'), size + len(line)
    return head


def _find_header(name: str, head: list[str], text_column: str | None) -> _Header:
    """The first row that names the text column, or else the likeliest that looks like names."""
    rows = [row for s in (*_SEPARATORS, _NO_SEPARATOR) for row in _headers(name, head, s)]
    rows.sort(key=lambda row: (row.line, len(row.cells) == 1, -row.agreement))
    if text_column is None:
        named = [row for row in rows if _names(row, "text") and _is_below_titles(row, rows)]
    else:
        named = [row for row in rows if _names(row, text_column)]
    for header in named or filter(_has_labels, _likeliest(rows)):
        return header
    column = "" if text_column is None else f" with {text_column!r}"
    raise CorpusError(
        f"{name} seems to have no header row{column}: it begins {head[0].strip()[:80]!r}. "
        "Add a row that names the columns or, if there is one, give --text-column."
    )


def _likeliest(rows: list[_Header]) -> Iterator[_Header]:
    """The top of the largest even block; failing that, of a ragged table or a single column."""
    tops: dict[tuple[str, int], _Header] = {}
    for row in rows:
        if any(map(str.strip, row.cells[1:])):  # a title fills the first cell alone
            tops.setdefault((row.separator, len(row.cells)), row)
    best = max(tops.values(), key=lambda row: row.agreement * len(row.below), default=None)
    if best and best.agreement >= _AGREEMENT:
        yield best
    for row in (*islice(tops.values(), 1), *rows[:1]):
        if all(re.fullmatch(r"[\w.-]*", cell) for cell in row.cells):
            yield row


def _is_below_titles(header: _Header, rows: list[_Header]) -> bool:
    """Whether all that is above a row is much emptier, as titles and headings of groups are."""

    def filled(row: _Header) -> int:
        return sum(bool(cell.strip()) for cell in row.cells)

    above = [row for row in rows if row.line < header.line]
    alike = (row for row in above if row.separator == header.separator)
    is_fullest = all(filled(row) < filled(header) - 1 for row in alike)
    return not above or (
        is_fullest and header.agreement >= _AGREEMENT and _has_labels(header) and bool(header.below)
    )


def _names(header: _Header, column: str) -> bool:
    return folded(column) in map(folded, header.cells)


def _headers(name: str, head: list[str], separator: str) -> Iterator[_Header]:
    records: list[Record] = []
    with suppress(CorpusError):  # quotes make no sense with the wrong separator
        records.extend(islice(_records(name, head, separator), SAMPLE_ROWS))
    for at, (line, cells) in enumerate(records[:_MAX_TITLE_ROWS]):
        if len(cells) > 1 or separator == _NO_SEPARATOR:
            below = [row for _, row in records[at + 1 :] if row != cells]
            agreeing = sum(len(row) == len(cells) for row in below)
            yield _Header(agreeing / len(below) if below else 1, separator, line, cells, below)


def _has_labels(header: _Header) -> bool:
    """Whether a row looks like names: short, no numbers, and unlike the values below them."""
    cells = header.cells
    recurs = any(a and a == b for row in header.below for a, b in zip(cells, row, strict=False))
    words = [[len(cell.split()) for cell in row] for row in header.below if len(row) == len(cells)]
    means = [sum(column) / len(words) for column in zip(*words, strict=True)]
    longest = len(cells[means.index(max(means))].split()) if means else 0
    is_prose = longest > 1 and 2 * longest > max(means)
    return not recurs and not is_prose and all(_LABEL.fullmatch(cell.strip()) for cell in cells)


def _split(line: str, separator: str) -> list[str] | None:
    """The cells of a line with at most one in quotes. The csv module is several times slower."""
    before, opening, rest = line.partition('"')
    if not opening:
        return line.split(separator)
    cell, closing, after = rest.rpartition('"')
    after = after.lstrip(" ")
    if not closing or before[-1:] not in ("", separator) or after[:1] not in ("", separator):
        return None
    if '"' in cell:
        if '"' in cell.replace('""', ""):
            return None
        cell = cell.replace('""', '"')
    return [*before.split(separator)[:-1], cell, *after.split(separator)[1:]]


def _records(name: str, lines: Iterable[str], separator: str) -> Iterator[Record]:
    """The rows that hold anything."""
    source, number = iter(lines), 0
    again: deque[str] = deque()
    taken: list[str] = []

    def continued() -> Iterator[str]:
        yield taken[0]
        while line := (again.popleft() if again else next(source, "")):
            taken.append(line)
            yield line

    while line := (again.popleft() if again else next(source, "")):
        number += 1
        cells = _split(line.rstrip("\r\n"), separator)
        if cells is None:
            taken[:] = [line]
            with suppress(csv.Error):
                cells = next(
                    csv.reader(continued(), delimiter=separator, skipinitialspace=True, strict=True)
                )
            if cells is None and separator not in ("\t", _NO_SEPARATOR):
                raise CorpusError(
                    f"Line {number} of {name} has a quoted cell that does not end as it should: "
                    f'{line.strip()[:80]!r}. Close it, and double each " inside it.'
                )
            # Most tab-separated files quote nothing, and their text may well begin with a quote.
            tabs = {part.count("\t") for part in taken}
            if cells is None or (
                len(taken) > 1 and separator == "\t" and 0 < min(tabs) == max(tabs)
            ):
                again.extendleft(reversed(taken[1:]))
                cells = None
            else:
                number += len(taken) - 1
        if cells is None:
            cells = line.rstrip("\r\n").split(separator)
        if any(map(str.strip, cells)):
            yield number, cells
