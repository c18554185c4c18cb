"""Any table as a corpus: one column holds the text, and the others are its metadata."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from datetime import datetime, time
from functools import lru_cache
from itertools import islice
from typing import Any, Literal

import numpy as np

from embzoo.arrays import Ints
from embzoo.artifacts.documents import Column
from embzoo.corpus.batches import BATCH_BYTES, UNITS, Batch, read_token_lists
from embzoo.errors import CorpusError, did_you_mean
from embzoo.io.tables import Row, Table, folded, is_list

_PROSE_WORDS = 3
_ROW_BYTES = 32
_LETTER = re.compile(r"[^\W\d_]")


class Metadata:
    """Gathers columns of metadata, with a row for each piece of text that ends a document."""

    def __init__(self) -> None:
        self.codes: dict[str, list[Ints]] = {}
        self._values: dict[str, dict[Hashable, int]] = {}

    def add(self, name: str, cells: Row) -> None:
        name = next((known for known in self.codes if folded(known) == folded(name)), name)
        values = self._values.setdefault(name, {})
        codes = [values.setdefault(_plain(cell), len(values)) for cell in cells]
        self.codes.setdefault(name, []).append(np.array(codes, np.int32))

    def columns(self, rows: Ints) -> dict[str, Column]:
        """The table of the documents that came from these rows."""
        return {
            n: Column(list(self._values[n]), np.concatenate(c)[rows]) for n, c in self.codes.items()
        }


def _plain(cell: Any) -> Hashable:
    """A cell as a JSON value. pandas holds a date as its midnight, which as text would be later."""
    if cell.__class__ is str:
        return str(cell if cell.isascii() else cell.encode(errors="replace").decode())
    if is_list(cell):
        return tuple(map(_plain, cell))
    if isinstance(cell, np.generic):
        cell = cell.item()
    if cell is None or (isinstance(cell, int | float) and abs(cell) < 2**63):
        return cell
    if cell != cell:
        return None
    return str(cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell)


class TableReading:
    """Reads the same text column from any number of tables, and the fields that `where` needs."""

    def __init__(self, text_column: str | None, where: str | None) -> None:
        self.column = text_column
        self._where = where
        self._rows = self._blanks = 0

    def check(self, table: Table) -> Literal["text", "tokens"]:
        """Settle the text column and refuse a faulty `where`. Tells what the column holds."""
        if self.column is None:
            self.column = _only_choice(table)
        place = _place_of(self.column, table)
        self.fields(table)
        return "tokens" if any(is_list(row[place]) for row in table.sample) else "text"

    def fields(self, table: Table) -> list[str]:
        return metadata_fields(tuple(table.columns), self._where)

    def read(self, table: Table, metadata: Metadata) -> Iterator[Batch]:
        if not table.columns:
            return
        self.check(table)
        fields = self.fields(table)
        places = [_place_of(str(self.column), table), *map(table.columns.index, fields)]
        for rows in _batches(table.rows(places)):
            self._rows += len(rows)
            texts, *others = zip(*rows, strict=True)
            for name, cells in zip(fields, others, strict=True):
                metadata.add(name, cells)
            yield from self._texts(texts, table.name)

    def finish(self, note: Callable[[str], None]) -> None:
        if self._blanks:
            note(f"{self._blanks:,} of {self._rows:,} rows have nothing in {self.column!r}.")

    def _texts(self, cells: Row, origin: str) -> Iterator[Batch]:
        """A piece for each cell, empty or not, so that pieces and rows stay in step."""
        listed = [cell.__class__ is not str and is_list(cell) for cell in cells]
        texts = [
            c if c.__class__ is str else self._as_text(c, origin)
            for c, is_tokens in zip(cells, listed, strict=True)
            if not is_tokens
        ]
        self._blanks += texts.count("")
        if not any(listed):
            # JSON can hold a NUL, or half an emoji, which no encoding would mend.
            pieces = [text.replace("\0", " ").encode(errors="replace") for text in texts]
            yield Batch(pieces, UNITS["file"], origin)
        elif any(texts):
            raise CorpusError(
                f"The column {self.column!r} of {origin} holds both text and lists of tokens. "
                "Make it one or the other."
            )
        else:
            yield from read_token_lists((c if is_list(c) else [] for c in cells), origin)

    def _as_text(self, cell: object, origin: str) -> str:
        if cell is None or cell != cell:
            return ""
        if not isinstance(cell, str | int | float):
            raise CorpusError(
                f"The column {self.column!r} of {origin} holds {type(cell).__name__} values, "
                "not text. Choose another with --text-column."
            )
        return str(cell)


@lru_cache(64)
def metadata_fields(columns: tuple[str, ...], where: str | None) -> list[str]:
    """The columns to keep beside the text. Only those are read that the condition needs."""
    if not where:
        return []
    from embzoo.io.sql import fields_in, select

    select(columns, [], where)
    return fields_in(columns, where)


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
