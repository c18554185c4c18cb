"""Sorts documents into the groups that are compared, and the clusters that count as independent."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from embzoo.arrays import Ints
from embzoo.artifacts.documents import Column
from embzoo.errors import QueryError
from embzoo.runtime.job import Listener
from embzoo.studies.text import ModelText

FEWEST_FILES = 5
MOST_GROUPS = 200
NONE = -1
_BLOCK_TOKENS = range(200, 2001)
_BLOCKS_WANTED = 100


class Groups(NamedTuple):
    names: list[Any]
    of_documents: Ints
    """`NONE` for a document that takes no part."""


class Clusters(NamedTuple):
    kind: Literal["documents", "files", "blocks"] | str
    """Or else the name of a column."""
    of_documents: Ints | None
    """`None` for blocks, which are cut by position."""


def groups_by(text: ModelText, by: str, where: str | None, listener: Listener) -> Groups:
    """The values of a column, or the two sides of a condition."""
    if text.find_column(by) is not None or re.fullmatch(r"[\w.]+", by.strip()):
        groups = _by_value(text.column(by), _label)
    else:
        sides = [by, f"not ({by})"]
        meets, fails = (text.matching(side, listener) for side in sides)
        groups = Groups(sides, np.where(meets, 0, np.where(fails, 1, NONE)))
    return _selected(text, groups, by, where, listener)


def periods_of(
    text: ModelText, by: str, step: float, where: str | None, listener: Listener
) -> Groups:
    """Ranges of a column's numbers or of its dates' years, each named by its start."""

    def start(value: object) -> float | None:
        found = re.fullmatch(
            r"([-+]?\d{1,15}(?:\.\d+)?)|(\d{4})[-/]\d\d?(\D.*)?", str(value).strip()
        )
        return found and round(math.floor(float(found[1] or found[2]) / step + 1e-9) * step, 9)

    return _selected(text, _by_value(text.column(by), start), by, where, listener)


def _label(value: object) -> str | None:
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return None if value is None else str(value).strip() or None


def _by_value(column: Column, name_of: Callable[[Any], Any]) -> Groups:
    labels = list(map(name_of, column.values))
    places = {name: place for place, name in enumerate(sorted(set(labels) - {None}))}
    return Groups(list(places), np.array([places.get(name, NONE) for name in labels])[column.codes])


def _selected(
    text: ModelText, groups: Groups, by: str, where: str | None, listener: Listener
) -> Groups:
    codes = groups.of_documents
    chosen = text.matching(where, listener) if where else np.ones(len(codes), bool)
    used = np.unique(codes[chosen & (codes != NONE)])
    if not 2 <= len(used) <= MOST_GROUPS:
        raise QueryError(
            f"--by {by!r} gives {len(used):,} groups of the {chosen.sum():,} documents, and a "
            f"comparison takes 2 to {MOST_GROUPS}. Use another column or step, or a condition such "
            "as year < 1950. Dates must be written as 1950-01-31."
        )
    if lacking := int((chosen & (codes == NONE)).sum()):
        listener.noted(f"{lacking:,} documents have no value for {by!r}, and are left out.")
    codes = np.where(chosen & (codes != NONE), used.searchsorted(codes), NONE)
    return Groups([groups.names[group] for group in used], codes)


def files_of(text: ModelText) -> Ints:
    """A number for each document's file."""
    file, folder = map(text.find_column, ("file", "folder"))
    if file is None or folder is None:
        return np.zeros(len(text.documents), np.int64)
    places = folder.codes.astype(np.int64) * len(file.values) + file.codes
    return np.unique(places, return_inverse=True)[1]


def clusters_of(text: ModelText, groups: Ints, column: str | None) -> Clusters:
    """Lines of one file are not independent: files count if there are enough, and else blocks."""
    alone = np.arange(len(groups))
    if column is not None:
        codes = _by_value(text.column(column), _label).of_documents
        return Clusters(
            column, np.where(codes == NONE, len(groups) + codes.max() + 1 + alone, codes)
        )
    if not text.are_pieces:
        return Clusters("documents", alone)
    files = files_of(text)
    return Clusters("files", files) if has_enough(files, groups) else Clusters("blocks", None)


def has_enough(files: Ints, groups: Ints) -> bool:
    """Whether the median group lies in enough files."""
    pairs = np.unique((groups * (files.max() + 1) + files)[groups != NONE])
    return bool(np.median(np.bincount(pairs // (files.max() + 1))) >= FEWEST_FILES)


@dataclass(frozen=True)
class Design:
    """A stream of tokens in segments, each in a cell: the part of one cluster in one group."""

    names: list[Any]
    clustered_by: str
    bounds: Ints
    cells: Ints
    """Of each segment, or `NONE`."""
    groups: Ints
    """Of each cell, rising."""

    @classmethod
    def of(cls, bounds: Ints, groups: Groups, clusters: Clusters, listener: Listener) -> "Design":
        """`bounds` are those of the documents."""
        codes, ids = groups.of_documents, clusters.of_documents
        if ids is None:
            smallest = np.median(np.bincount(codes + 1, np.diff(bounds))[1:])
            size = int(np.clip(smallest // _BLOCKS_WANTED, _BLOCK_TOKENS[0], _BLOCK_TOKENS[-1]))
            cuts = np.union1d(bounds, np.arange(0, bounds[-1], size))
            codes, ids, bounds = (
                codes[bounds.searchsorted(cuts[:-1], "right") - 1],
                cuts[:-1] // size,
                cuts,
            )
        width, taken = int(ids.max()) + 1, codes != NONE
        keys, inverse = np.unique((codes * width + ids)[taken], return_inverse=True)
        cells = np.full(len(codes), NONE, np.int32)
        cells[taken] = inverse
        split = np.count_nonzero(np.bincount(keys % width) > 1)
        if split and clusters.of_documents is not None:
            listener.noted(f"{split:,} clusters lie in several groups, and count once in each.")
        return cls(groups.names, clusters.kind, bounds, cells, keys // width)

    @property
    def tokens(self) -> Ints:
        """The length of each cell."""
        return np.bincount(self.cells + 1, np.diff(self.bounds))[1:].astype(np.int64)
