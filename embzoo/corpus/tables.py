"""Any table as a corpus: one column holds the text, and the others are its metadata."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Any, Literal

from embzoo.corpus.batches import BATCH_BYTES, UNITS, Batch, read_token_lists
from embzoo.errors import CorpusError, did_you_mean
from embzoo.io.files import listed
from embzoo.io.tables import Row, Table, folded, is_list
from embzoo.runtime.job import Job

_PROSE_WORDS = 3
_ROW_BYTES = 32
_NO_WORD = "\ufdd2".encode()  # a noncharacter
_SENTENCE_ENDS = (*".!?。؟।", '."', ".”")
_LETTER = re.compile(r"[^\W\d_]")


@dataclass(frozen=True)
class Mode:
    """What embzoo itself, rather than the user, asks of a reading."""

    all_metadata: bool = False
    """Otherwise only the columns are read that `where` needs."""
    keep_empty: bool = False
    """Whether a row without text is a document too, so that results line up with the rows."""
    as_release_1: bool = False
    """For the corpus of a model of release 0.1, which never joined lines or words by itself."""


class TableReading:
    """Reads the same text column from any number of tables, and the fields that are wanted."""

    def __init__(
        self,
        text_column: str | None,
        where: str | None,
        mode: Mode,
        others: Sequence[str] | None = (),
    ) -> None:
        """`others` are further columns that `where` may name; `None` if those are not yet known."""
        self.column = text_column
        self._where, self._mode, self._others = where, mode, others
        self._rows = self._blanks = 0
        self._paragraphs = False

    def check(self, table: Table) -> Literal["text", "tokens"]:
        """Settle the text column and refuse a faulty `where`. Tells what the column holds."""
        if self.column is None:
            self.column = _only_choice(table)
        place = place_of(self.column, table)
        self.fields(table)
        lists = [row[place] for row in table.sample if is_list(row[place])]
        self._paragraphs |= not self._mode.as_release_1 and _are_paragraphs(lists)
        return "tokens" if lists and not self._paragraphs else "text"

    def fields(self, table: Table) -> list[str]:
        others = self._others and tuple(self._others)
        needed = metadata_fields(tuple(table.columns), self._where, others)
        if not self._mode.all_metadata:
            return needed
        text = table.columns[place_of(str(self.column), table)]
        return [name for name in dict.fromkeys(table.columns) if name != text or name in needed]

    def read(self, table: Table) -> Iterator[Batch]:
        if not table.columns:
            return
        self.check(table)
        fields = self.fields(table)
        places = [place_of(str(self.column), table), *map(table.columns.index, fields)]
        # The names alone, for the message about a condition that misspells one.
        unread = dict.fromkeys(table.columns if self._where and self._others is None else (), ())
        for rows in _batches(table.rows(places)):
            self._rows += len(rows)
            texts, *others = zip(*rows, strict=True)
            batches = self._texts(texts, table.name)
            yield replace(next(batches), fields=unread | dict(zip(fields, others, strict=True)))
            yield from batches

    def finish(self, job: Job) -> Iterable[Batch]:
        """Notes on all the tables, and any documents that had to wait for them."""
        note = job.listener.noted
        if self._paragraphs:
            note(f"The lists in {self.column!r} are read as paragraphs, not as tokens.")
        if self._blanks:
            note(f"{self._blanks:,} of {self._rows:,} rows have nothing in {self.column!r}.")
        return ()

    def _texts(self, cells: Row, origin: str) -> Iterator[Batch]:
        """A piece for each cell, empty or not, so that pieces and rows stay in step."""
        if self._paragraphs:
            cells = [
                "\n".join(self._as_text(p, origin) for p in c) if is_list(c) else c for c in cells
            ]
        are_lists = [cell.__class__ is not str and is_list(cell) for cell in cells]
        texts = [
            c if c.__class__ is str else self._as_text(c, origin)
            for c, is_tokens in zip(cells, are_lists, strict=True)
            if not is_tokens
        ]
        self._blanks += texts.count("")
        if not any(are_lists):
            # JSON can hold a NUL, or half an emoji, which no encoding would mend.
            pieces = [text.replace("\0", " ").encode(errors="replace") for text in texts]
            if self._mode.keep_empty:
                pieces = [
                    p if text.replace("\ufeff", "").strip(" \0").strip() else _NO_WORD
                    for p, text in zip(pieces, texts, strict=True)
                ]
            yield Batch(pieces, UNITS["file"], origin)
        elif any(texts):
            raise CorpusError(
                f"The column {self.column!r} of {origin} holds both text and lists of tokens. "
                "Make it one or the other."
            )
        else:
            extra = [_NO_WORD.decode()] * self._mode.keep_empty
            yield from read_token_lists(
                (c if is_list(c) and len(c) else extra for c in cells), origin
            )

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
def metadata_fields(
    columns: tuple[str, ...], where: str | None, others: tuple[str, ...] | None = ()
) -> list[str]:
    """The columns that a condition needs. Unless `others` is `None`, it must fit them all."""
    if not where:
        return []
    if others is None:
        return [name for name in columns if name.lower() in where.lower()]
    from embzoo.io.sql import fields_in, select

    own = set(map(folded, columns))
    known = (*columns, *(name for name in others if name not in own))
    select(known, [], where)
    return [name for name in fields_in(known, where) if name in columns]


def _are_paragraphs(lists: list[Any]) -> bool:
    """Whether lists hold prose. A basket's entries may have several words too, but they recur."""
    entries = [entry for cell in lists for entry in islice(cell, 50) if isinstance(entry, str)]
    if not entries:
        return False
    words = sum(map(_words_in, entries)) / len(entries)
    ended = sum(len(e) > 8 and e.rstrip().endswith(_SENTENCE_ENDS) for e in entries) / len(entries)
    is_varied = len(set(entries)) > 0.9 * len(entries)
    return ended >= 0.5 or words >= 15 or (words >= 5 and is_varied)


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch: list[Row] = []
    size = 0
    for row in rows:
        batch.append(row)
        text = row[0]
        size += _ROW_BYTES + (
            len(text) if text.__class__ is str else 8 * len(text) if is_list(text) else 0
        )
        if size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def place_of(column: str, table: Table, option: str = "--text-column") -> int:
    exact = [at for at, name in enumerate(table.columns) if name == column]
    places = exact or [
        at for at, name in enumerate(table.columns) if folded(name) == folded(column)
    ]
    if len(places) > 1:
        raise CorpusError(f"{table.name} has {len(places)} columns {column!r}. Rename all but one.")
    if not places:
        raise CorpusError(
            f"{table.name} has no column {column!r}.{did_you_mean(column, table.columns)} "
            f"Give {option} one of: {_listed(table.columns)}."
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
    return listed([repr(name[:60]) for name in columns], 100)
