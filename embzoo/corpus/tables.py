"""Any table as a corpus: one column holds the text, and `where` chooses among the rows."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Literal

from embzoo.corpus.slicing import matching
from embzoo.corpus.source import BATCH_BYTES, UNITS, Lines
from embzoo.corpus.tokenlists import is_list, read_token_lists
from embzoo.errors import CorpusError, did_you_mean
from embzoo.sql import fields_in, select

SAMPLE_ROWS = 200
Row = Sequence[Any]
_PROSE_WORDS = 3
_ROW_BYTES = 32
_LETTER = re.compile(r"[^\W\d_]")


@dataclass(frozen=True)
class Table:
    """A table whose first rows have been looked at."""

    name: str
    columns: list[str]
    sample: Sequence[Row]
    rows: Callable[[list[int]], Iterable[Row]]
    """Streams every row, once, with the cells of these columns alone."""


class Documents:
    """Reads the same column from any number of tables, and counts what it leaves out."""

    def __init__(self, text_column: str | None, where: str | None) -> None:
        self.column = text_column
        self._where = where
        self._rows = self._matches = self._blanks = 0

    def check(self, table: Table) -> Literal["text", "tokens"]:
        """Settle the text column and refuse a faulty `where`. Tells what the column holds."""
        if self.column is None:
            self.column = _only_choice(table)
        place = _place_of(self.column, table)
        select(table.columns, [], self._where)
        return "tokens" if any(is_list(row[place]) for row in table.sample) else "text"

    def read(self, table: Table) -> Iterator[Lines]:
        if not table.columns:
            return
        self.check(table)
        fields = fields_in(table.columns, self._where)
        places = [_place_of(str(self.column), table), *map(table.columns.index, fields)]
        for rows in _batches(table.rows(places)):
            self._rows += len(rows)
            cells, *tested = zip(*rows, strict=True)
            if self._where:
                columns = dict(zip(fields, tested, strict=True))
                cells = tuple(cells[n] for n in matching(self._where, columns, len(cells)))
            self._matches += len(cells)
            yield from self._lines(cells, table.name)

    def finish(self, note: Callable[[str], None]) -> None:
        if self._rows and not self._matches:
            raise CorpusError(
                f"None of the {self._rows:,} rows matches --where {self._where!r}. "
                "Check its values: text compares exactly, letter case included."
            )
        if self._blanks:
            note(f"{self._blanks:,} of {self._matches:,} rows have nothing in {self.column!r}.")

    def _lines(self, cells: Row, origin: str) -> Iterator[Lines]:
        texts: list[bytes] = []
        lists: list[Any] = []
        for cell in cells:
            if cell.__class__ is not str:
                if is_list(cell):
                    lists.append(cell)
                    continue
                cell = self._as_text(cell, origin)
            if cell:
                # JSON can hold a NUL, or half an emoji, which no encoding would mend.
                texts.append(cell.replace("\0", " ").encode(errors="replace"))
            else:
                self._blanks += 1
        if texts and lists:
            raise CorpusError(
                f"The column {self.column!r} of {origin} holds both text and lists of tokens. "
                "Make it one or the other."
            )
        yield Lines(texts, UNITS["file"], origin)
        yield from read_token_lists(lists, origin)

    def _as_text(self, cell: object, origin: str) -> str:
        if cell is None or cell != cell:
            return ""
        if not isinstance(cell, str | int | float):
            raise CorpusError(
                f"The column {self.column!r} of {origin} holds {type(cell).__name__} values, "
                "not text. Choose another with --text-column."
            )
        return str(cell)


def folded(name: str) -> str:
    """A column's name as it is compared."""
    return name.strip().casefold()


def record_table(name: str, records: Iterator[Mapping[Any, Any]]) -> Table:
    """A table of JSON objects. A nested field is named by its path, as in `meta.year`."""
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


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch: list[Row] = []
    size = 0
    for row in rows:
        batch.append(row)
        text = row[0]
        size += _ROW_BYTES + (len(text) if text.__class__ is str or is_list(text) else 0)
        if size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _place_of(column: str, table: Table) -> int:
    exact = [at for at, name in enumerate(table.columns) if name == column]
    places = exact or [
        at for at, name in enumerate(table.columns) if folded(name) == folded(column)
    ]
    if len(places) > 1:
        raise CorpusError(f"{table.name} has {len(places)} columns {column!r}. Rename all but one.")
    if not places:
        raise CorpusError(
            f"{table.name} has no column {column!r}.{did_you_mean(column, table.columns)} "
            f"Give --text-column one of: {_listed(table.columns)}."
        )
    return places[0]


def _only_choice(table: Table) -> str:
    """The one column that is called `text` or reads like prose, or else that has any phrases."""
    prose, wordy = [], []
    for at, name in enumerate(table.columns):
        lengths = [_words_in(row[at]) for row in table.sample if row[at] is not None]
        filled = [length for length in lengths if length]
        if max(filled, default=0) > 1:
            wordy.append(name)
        if folded(name) == "text" or (filled and sum(filled) >= _PROSE_WORDS * len(filled)):
            prose.append(name)
    choices = prose or wordy or table.columns
    if len(choices) != 1:
        raise CorpusError(
            f"Say which column of {table.name} holds the text, as in --text-column "
            f"{choices[-1]!r}. Its columns are: {_listed(table.columns)}."
        )
    return choices[0]


def _words_in(cell: Any) -> int:
    if isinstance(cell, str):
        return sum(bool(_LETTER.search(word)) for word in cell[:1000].split())
    return sum(isinstance(token, str) for token in islice(cell, 100)) if is_list(cell) else 0


def _listed(columns: list[str]) -> str:
    return ", ".join(repr(name[:60]) for name in columns[:100])
