"""Gathers the documents' metadata into one table."""

import os
import posixpath
from collections.abc import Hashable, Sequence
from contextlib import suppress
from datetime import datetime, time
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from embzoo.arrays import Ints
from embzoo.artifacts.documents import Column
from embzoo.artifacts.marks import DOCUMENT_END
from embzoo.corpus.batches import Batch
from embzoo.io.tables import folded, is_list
from embzoo.runtime.job import Job, spans
from embzoo.runtime.scratch import release

PLACES = ("file", "folder")
_SPAN = 1 << 22


class Metadata:
    """A row for each piece of text that ends a document. A cell that is not given is null."""

    def __init__(self) -> None:
        self.rows = 0
        self._parts: dict[str, list[tuple[int, Ints]]] = {}
        self._values: dict[str, dict[Hashable, int]] = {}
        self._names: dict[str, str] = {}
        self._origins: list[str] = []
        self._starts: list[int] = []

    def add(self, batch: Batch) -> None:
        if self._origins[-1:] != [batch.origin]:
            self._origins.append(batch.origin)
            self._starts.append(self.rows)
        for given, cells in batch.fields.items():
            name = self._names.setdefault(folded(given), given)
            values = self._values.setdefault(name, {None: 0})
            codes = _encoded(cells, values)
            self._parts.setdefault(name, []).append((self.rows, codes))
        self.rows += len(batch.pieces) * (batch.end == DOCUMENT_END)

    def columns(self, rows: Ints, from_files: bool, job: Job) -> dict[str, Column]:
        """The table of the documents that came from these rows."""

        def column(values: dict[Hashable, int], codes: Ints, starts: Ints | None = None) -> Column:
            if len(values) == 1:
                return Column(list(values), np.broadcast_to(np.int32(0), len(rows)))
            spool = job.spool(np.int32)
            for start, stop in spans(len(rows), _SPAN):
                part = rows[start:stop]
                spool.append(
                    codes[part if starts is None else starts.searchsorted(part, "right") - 1]
                )
                release(rows)
            return Column(list(values), spool.finish())

        columns = {}
        for name, parts in self._parts.items():
            codes = np.zeros(self.rows, np.int32)
            for start, part in parts:
                codes[start : start + len(part)] = part
            columns[name] = column(self._values[name], codes)
        for name, cells in zip(PLACES, places(self._origins) if from_files else (), strict=False):
            if name not in self._names:
                values: dict[Hashable, int] = {}
                columns[name] = column(values, _encoded(cells, values), np.array(self._starts))
        return columns


def places(paths: Sequence[str]) -> tuple[list[str], list[str]]:
    """Each file's name, and its folder's path below the one that holds them all, or else name."""
    split = [posixpath.split(path.replace(os.sep, "/")) for path in paths]
    parts = {folder: Path(folder).absolute().parts for folder in {folder for folder, _ in split}}
    levels = zip(*parts.values(), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    folders = {folder: "/".join(path[shared:] or path[-1:]) for folder, path in parts.items()}
    return [_plain(name) for _, name in split], [_plain(folders[folder]) for folder, _ in split]


def _encoded(cells: Sequence[Any], values: dict[Hashable, int]) -> Ints:
    with suppress(TypeError):  # a list cannot be a key
        codes = {c: values.setdefault(_plain(c), len(values)) for c in dict.fromkeys(cells)}
        return np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells))
    return np.array([values.setdefault(_plain(cell), len(values)) for cell in cells], np.int32)


def _plain(cell: Any) -> Any:
    """A cell as a JSON value. pandas holds a date as its midnight, which as text would be later."""
    if cell.__class__ is str:
        return cell if cell.isascii() else cell.encode(errors="replace").decode()
    if is_list(cell):
        return tuple(map(_plain, cell))
    if isinstance(cell, np.generic):
        cell = cell.item()
    if cell is None or (isinstance(cell, int | float) and abs(cell) < 2**63):
        return cell
    if cell != cell:
        return None
    return str(cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell)
