"""A long table of events as sequences of items."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice, pairwise
from typing import Any, Literal

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.artifacts.documents import matching
from embzoo.corpus.batches import Batch, read_token_lists
from embzoo.corpus.metadata import Metadata
from embzoo.corpus.tables import Mode, TableReading, metadata_fields, place_of
from embzoo.errors import CorpusError
from embzoo.io.tables import Table, is_list
from embzoo.runtime.job import Job, balanced_spans

_ROWS_AT_ONCE = 1 << 15
_EVENTS_PER_BATCH = 1 << 17
_NO_GROUP = ("NA", "N/A", "NULL", "null", "NaN", "nan", "None")


class EventReading(TableReading):
    """Gathers all rows as numbers, and then gives a document for each group, as they appeared.

    `where` chooses among the rows.
    """

    def __init__(self, options: dict[str, Any], mode: Mode) -> None:
        super().__init__(options.get("text_column"), options.get("where"), mode)
        self._group, self._order = options["group_by"], options.get("order_by")
        if self.column is None:
            raise CorpusError("With --group-by, name the column of the items: --text-column NAME.")
        self._items: defaultdict[str, int] = defaultdict(count().__next__, {"": -1})
        self._groups = defaultdict(count().__next__, dict.fromkeys(("", *_NO_GROUP), -1))
        self._parts: list[tuple[Ints, Ints, Floats]] = []
        self._metadata, self._origin = Metadata(), ""

    def check(self, table: Table) -> Literal["text", "tokens"]:
        self._places(table)
        return "tokens"

    def _places(self, table: Table) -> list[int]:
        named = {"--text-column": self.column, "--group-by": self._group, "--order-by": self._order}
        places = [place_of(name, table, option) for option, name in named.items() if name]
        return places + list(
            map(table.columns.index, metadata_fields(tuple(table.columns), self._where))
        )

    def read(self, table: Table) -> Iterator[Batch]:
        self._origin = table.name
        if not table.columns:
            return
        places = self._places(table)
        rows = iter(table.rows(places))
        while part := list(islice(rows, _ROWS_AT_ONCE)):
            items, groups, *others = zip(*part, strict=True)
            times = self._times(others.pop(0)) if self._order else np.zeros(0)
            self._parts.append(
                (self._ids(items, self._items), self._ids(groups, self._groups), times)
            )
            names = (table.columns[place] for place in places[len(places) - len(others) :])
            fields = dict(zip(names, others, strict=True))
            self._metadata.add(Batch([b""] * len(part), None, table.name, fields=fields))
            yield Batch([], None, table.name)

    def finish(self, job: Job) -> Iterator[Batch]:
        if not self._parts:
            return
        items, groups, times = map(np.concatenate, zip(*self._parts, strict=True))
        self._parts.clear()
        kept = np.ones(len(items), bool)
        if self._where:
            columns = self._metadata.columns(np.arange(len(items)), False, job)
            kept = matching(columns, len(items), self._where, job.listener.noted)
        gaps = {self._group: groups < 0, self.column: items < 0}
        for name, is_empty in (
            gaps | ({self._order: np.isnan(times)} if self._order else {})
        ).items():
            if lost := int((is_empty & kept).sum()):
                job.listener.noted(
                    f"{lost:,} of {len(kept):,} rows have nothing in {name!r}, and are left out."
                )
            kept &= ~is_empty
        rows = np.flatnonzero(kept)
        rows = rows[np.lexsort([times[rows], groups[rows]] if self._order else [groups[rows]])]
        items, groups = items[rows], groups[rows]
        bounds = np.append(np.flatnonzero(np.diff(groups, prepend=-1)), len(rows))
        item_names, group_names = (_names(index) for index in (self._items, self._groups))
        for first, last in balanced_spans(bounds, _EVENTS_PER_BATCH):
            ends = (bounds[first : last + 1] - bounds[first]).tolist()
            names = item_names[items[bounds[first] : bounds[last]]].tolist()
            batches = read_token_lists((names[a:b] for a, b in pairwise(ends)), self._origin)
            labels = group_names[groups[bounds[first:last]]].tolist()
            yield replace(
                next(batches), fields={self._group: labels} if self._mode.all_metadata else {}
            )
            yield from batches

    def _ids(self, cells: Sequence[Any], index: defaultdict[str, int]) -> Ints:
        if set(map(type, cells)) == {str}:
            return np.fromiter(map(index.__getitem__, map(str.strip, cells)), np.int32, len(cells))
        return np.fromiter((index[self._as_id(cell)] for cell in cells), np.int32, len(cells))

    def _as_id(self, cell: Any) -> str:
        """pandas makes floats of whole numbers as soon as one is missing."""
        if cell.__class__ is str or cell.__class__ is int:
            return str(cell).strip()
        if is_list(cell):
            raise CorpusError(
                f"{self._origin} has lists, which are sequences already. Leave out --group-by."
            )
        if cell is None or cell != cell:
            return ""
        return str(
            int(cell) if isinstance(cell, float | np.floating) and cell.is_integer() else cell
        ).strip()

    def _times(self, cells: Sequence[Any]) -> Floats:
        import pyarrow as pa

        texts = [
            None if (text := self._as_id(cell)) in _NO_GROUP or not text else text for cell in cells
        ]
        strings = pa.array(texts, pa.string())
        for kind in (pa.float64(), pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
            with suppress(pa.ArrowInvalid):
                values = strings.cast(kind)
                values = (
                    values
                    if kind == pa.float64()
                    else values.cast(pa.int64()).cast(pa.float64(), safe=False)
                )
                return values.to_numpy(zero_copy_only=False)  # type: ignore[no-any-return]
        odd = next(
            (t for t in texts if t and not re.fullmatch(r"[-+.\d]+|\d{4}-\d\d-\d\d.*", t)), texts[0]
        )
        raise CorpusError(
            f"The column {self._order!r} of {self._origin} has {odd!r:.60}, which cannot be put in "
            "order. Write numbers, or times such as 2030-01-31 14:05; or leave out --order-by."
        )


def _names(index: dict[str, int]) -> Any:
    return np.array([name for name, number in index.items() if number >= 0], object)


def table_reading(
    options: dict[str, Any], mode: Mode, others: Sequence[str] | None = ()
) -> TableReading:
    if "group_by" in options:
        return EventReading(options, mode)
    if "order_by" in options:
        raise CorpusError("--order-by orders the events of a group. Give --group-by too.")
    return TableReading(options.get("text_column"), options.get("where"), mode, others)
