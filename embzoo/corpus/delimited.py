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
    head = list(islice(lines, SAMPLE_ROWS))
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


def _find_header(name: str, head: list[str], text_column: str | None) -> _Header:
    """The row that names the text column, or else the first that could name the columns."""
    wanted = folded("text" if text_column is None else text_column)
    headers = [h for s in (*_SEPARATORS, _NO_SEPARATOR) for h in _headers(name, head, s)]
    naming = [header for header in headers if wanted in map(folded, header.cells)]
    if naming:
        return max(naming, key=lambda h: (len(h.cells) > 1, -h.line, h.agreement))
    openings: dict[tuple[str, int], _Header] = {}
    for header in headers:
        if any(map(str.strip, header.cells[1:])):  # a title fills the first cell alone
            openings.setdefault((header.separator, len(header.cells)), header)
    best = max(openings.values(), key=lambda h: (h.agreement * len(h.below), -h.line), default=None)
    if best is None or best.agreement < _AGREEMENT:
        top = min(headers, key=lambda h: (h.line, -len(h.cells), h.separator), default=None)
        best = top or best
    if best is None or not _has_labels(best):
        column = "" if text_column is None else f" with {text_column!r}"
        raise CorpusError(
            f"{name} seems to have no header row{column}: it begins {head[0].strip()[:80]!r}. "
            "Add a row that names the columns, and give the text's with --text-column."
        )
    return best


def _headers(name: str, head: list[str], separator: str) -> Iterator[_Header]:
    records: list[Record] = []
    with suppress(CorpusError):  # the head may end inside a quoted cell
        records.extend(_records(name, head, separator))
    for at, (line, cells) in enumerate(records[:_MAX_TITLE_ROWS]):
        if len(cells) > 1 or separator == _NO_SEPARATOR:
            below = [row for _, row in records[at + 1 :] if row != cells]
            agreeing = sum(len(row) == len(cells) for row in below)
            yield _Header(agreeing / len(below) if below else 1, separator, line, cells, below)


def _has_labels(header: _Header) -> bool:
    """Whether a row looks like names: short, no numbers, and none of them a value further down."""
    cells = header.cells
    recurs = any(a and a == b for row in header.below for a, b in zip(cells, row, strict=False))
    return not recurs and all(_LABEL.fullmatch(cell.strip()) for cell in cells)


def _split(line: str, separator: str) -> list[str] | None:
    """The cells of a line with at most one in quotes. The csv module is several times slower."""
    before, opening, rest = line.partition('"')
    if not opening:
        return line.split(separator)
    cell, closing, after = rest.rpartition('"')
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
