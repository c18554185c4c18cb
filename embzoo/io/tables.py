"""Tables from any source, and CSV as people save it: any separator, titles, empty rows."""

import csv
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from embzoo.errors import CorpusError
from embzoo.io.files import Member, OpenFile

SAMPLE_ROWS = 200
ROWS_AT_ONCE = 1 << 10
Row = Sequence[Any]
_IN_MEMORY = "the table"


@dataclass(frozen=True)
class Table:
    """A table whose first rows have been looked at."""

    name: str
    columns: list[str]
    sample: Sequence[Row]
    rows: Callable[[list[int]], Iterable[Row]]
    """Streams every row, once, with the cells of these columns alone."""


class Reader(ABC):
    """Reads a format of corpus files. Plain text needs none."""

    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = ()
    """In lower case, with the dot. A suffix of compression may follow."""
    tabular: ClassVar[bool] = False
    """Whether the user chooses the column with the text. Otherwise it is called `text`."""
    binary: ClassVar[bool] = False
    """Whether its files are no text in the user's encoding."""
    revision: ClassVar[int] = 1

    def recognises(self, head: bytes) -> bool:
        """Whether a file that no suffix identifies starts as this format does.

        A tabular reader is asked only if the user has named a text column.
        """
        return False

    @abstractmethod
    def read(self, file: OpenFile, text_column: str | None) -> Table | Iterable[Mapping[str, Any]]:
        """A table, or a mapping for each document with its `text` and its metadata."""


class ArchiveReader(Reader):
    """Reads an archive, whose members are then read as a folder's files are."""

    binary = True

    @abstractmethod
    def members(self, file: OpenFile, scratch: Path) -> Iterable[Member]:
        """The regular files. They must open after `file` has closed; `scratch` is a free path."""

    def read(self, file: OpenFile, text_column: str | None) -> Table:
        raise CorpusError(f"{file.name} is an archive within an archive. Unpack the outer one.")


def is_list(cell: object) -> bool:
    """Whether a table's cell holds several values."""
    return isinstance(cell, Sized) and not isinstance(cell, str | bytes | Mapping)


def folded(name: str) -> str:
    """A column's name as it is compared."""
    return name.strip().casefold()


def record_table(name: str, records: Iterable[Mapping[Any, Any]]) -> Table:
    """A table of JSON objects. A nested field is named by its path, as in `meta.year`."""
    records = iter(records)
    first = list(islice(records, SAMPLE_ROWS))
    paths = list(dict.fromkeys(path for record in first for path in _paths(record)))

    def rows(places: list[int]) -> Iterator[Row]:
        wanted = [paths[place] for place in places]
        return ([_value(record, path) for path in wanted] for record in chain(first, records))

    sample = [[_value(record, path) for path in paths] for record in first]
    return Table(name, [".".join(map(str, path)) for path in paths], sample, rows)


def _paths(record: Mapping[Any, Any], depth: int = 4) -> Iterator[tuple[Any, ...]]:
    for key, value in record.items():
        if isinstance(value, Mapping) and depth:
            yield from ((key, *path) for path in _paths(value, depth - 1))
        else:
            yield (key,)


def _value(record: Any, path: tuple[Any, ...]) -> Any:
    try:
        for key in path:
            record = record[key]
    except (LookupError, TypeError):
        return None
    return record


def is_frame(corpus: object) -> bool:
    return hasattr(corpus, "iloc") or hasattr(corpus, "__arrow_c_stream__")


def frame_table(frame: Any) -> Table:
    """A pandas DataFrame or Series, or any table that exports itself to Arrow, as Polars does."""
    if hasattr(frame, "iloc"):
        return _pandas_table(frame.to_frame() if frame.ndim == 1 else frame)
    import pyarrow as pa

    data = pa.chunked_array(frame)
    is_table = pa.types.is_struct(data.type)
    table = pa.Table.from_struct_array(data).flatten() if is_table else pa.table({"text": data})

    def rows(places: list[int]) -> Iterator[Row]:
        return arrow_rows(table.to_batches(ROWS_AT_ONCE), places)

    sample = islice(rows(list(range(table.num_columns))), SAMPLE_ROWS)
    return Table(_IN_MEMORY, table.column_names, list(sample), rows)


def _pandas_table(frame: Any) -> Table:
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()

    def rows(places: list[int]) -> Iterator[Row]:
        step = 16 * ROWS_AT_ONCE
        for start in range(0, len(frame), step):
            cells = (frame.iloc[start : start + step, place] for place in places)
            yield from zip(*(c.to_numpy(object, na_value=None) for c in cells), strict=True)

    head = frame.head(SAMPLE_ROWS).to_numpy(object, na_value=None).tolist()
    return Table(_IN_MEMORY, list(map(str, frame.columns)), head, rows)


def arrow_rows(batches: Iterable[Any], columns: list[int] | list[str]) -> Iterator[Row]:
    """Some columns of Arrow's batches, row by row."""
    return chain.from_iterable(
        zip(*(batch.column(column).to_pylist() for column in columns), strict=True)
        for batch in batches
    )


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


def split_cells(line: str, separator: str) -> list[str] | None:
    """The cells of one line, or `None` if its quotes do not close on it."""
    before, opening, rest = line.partition('"')
    if not opening:
        return line.split(separator)
    # At most one quoted cell is usual, and the csv module is several times slower.
    cell, closing, after = rest.rpartition('"')
    after = after.lstrip(" ")
    bounded = closing and before[-1:] in ("", separator) and after[:1] in ("", separator)
    if bounded and '"' not in cell.replace('""', ""):
        return [*before.split(separator)[:-1], cell.replace('""', '"'), *after.split(separator)[1:]]
    return _parsed([line], separator)


def _parsed(lines: Iterable[str], separator: str) -> list[str] | None:
    """The first record of some lines."""
    with suppress(csv.Error):
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    return None


def find_separator(lines: Sequence[str], cells: int, separators: str = "\t;|,") -> str | None:
    """The first separator that cuts most lines into at least so many cells."""
    for separator in separators:
        widths = (len(trimmed_cells(line, separator)) for line in lines)
        if 2 * sum(width >= cells for width in widths) >= max(len(lines), 1):
            return separator
    return None


def trimmed_cells(line: str, separator: str | None) -> list[str]:
    """A typed line's cells, unpadded. `None` stands for whitespace. A stray quote is text."""
    if separator is None:
        return [c[1:-1] if len(c) > 2 and c[0] == c[-1] == '"' else c for c in line.split()]
    unpadded = re.sub(f'" +(?={re.escape(separator)})', '"', line) if '"' in line else line
    cells = [cell.strip() for cell in split_cells(unpadded, separator) or line.split(separator)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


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
        cells = split_cells(line.rstrip("\r\n"), separator)
        if cells is None:
            taken[:] = [line]
            cells = _parsed(continued(), separator)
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
