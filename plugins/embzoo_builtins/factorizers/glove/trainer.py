"""GloVe's schedule: the cells are sorted into a grid, and an epoch trains each diagonal once.

Word i belongs to part i mod P, so that all parts are alike. The P tiles on a diagonal share no
row and no column: threads can train them at once, and the order among them cannot matter.
"""

import math
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any, NamedTuple, Protocol

import numpy as np

from embzoo.plugin import Array, Counts, Floats, Ints, Job, Start, derive_long_seed, release
from embzoo.plugin.kernels import kernel, random_bits
from embzoo.plugin.training import Piece

PLACE_BITS = 16
"""A cell holds the places of its word and its context within their parts, in one uint32."""
_WORDS_PER_PART = 1024
_USUAL_PARTS = (4, 64)
_MOST_CELLS_PER_PART = 1 << 23


class Grid(NamedTuple):
    parts: int
    starts: Ints
    """Where each tile starts: tile (i, j) is number i·P + j."""
    places: Ints
    logs: Floats

    def tile(self, word_part: int, context_part: int) -> slice:
        number = word_part * self.parts + context_part
        return slice(self.starts[number], self.starts[number + 1])


def sort_into_tiles(counts: Counts, job: Job) -> Grid:
    """Sort the cells into tiles, and shuffle each tile."""
    usual = np.clip(max(counts.shape) / _WORDS_PER_PART, *_USUAL_PARTS)
    needed = max(max(counts.shape) / 2**PLACE_BITS, counts.cells / _MOST_CELLS_PER_PART)
    bits = math.ceil(math.log2(max(usual, needed)))

    def sort_part(part: int) -> tuple[Ints, Ints, Floats]:
        seed = derive_long_seed(job.long_seed, "tiles", part)
        cells = counts.offsets, counts.columns, counts.values
        sizes, places, values = _sort_part(*cells, part, bits, seed)
        return sizes, places, np.log(values, out=values)

    sizes: list[Ints] = [np.zeros(1, np.int64)]
    places, logs = job.spool(np.uint32), job.spool(np.float32)
    for part_sizes, part_places, part_logs in job.map(sort_part, range(1 << bits)):
        sizes.append(part_sizes)
        places.append(part_places)
        logs.append(part_logs)
    release(counts.columns, counts.values)
    return Grid(1 << bits, np.cumsum(np.concatenate(sizes)), places.finish(), logs.finish())


@kernel
def _sort_part(
    offsets: Ints, columns: Ints, counts: Floats, part: int, bits: int, seed: int
) -> tuple[Ints, Ints, Floats]:
    parts = 1 << bits
    sizes, starts = np.zeros(parts, np.int64), np.zeros(parts + 1, np.int64)
    for row in range(part, len(offsets) - 1, parts):
        for cell in range(offsets[row], offsets[row + 1]):
            sizes[columns[cell] & (parts - 1)] += 1
    for tile in range(parts):
        starts[tile + 1], sizes[tile] = starts[tile] + sizes[tile], 0
    places, values = np.empty(starts[parts], np.uint32), np.empty(starts[parts], np.float32)
    for row in range(part, len(offsets) - 1, parts):
        for cell in range(offsets[row], offsets[row + 1]):
            tile = columns[cell] & (parts - 1)
            at = starts[tile] + sizes[tile]
            places[at] = (row >> bits << PLACE_BITS) | (columns[cell] >> bits)
            values[at] = counts[cell]
            sizes[tile] += 1
    for tile in range(parts):
        for seen in range(1, sizes[tile]):
            at = starts[tile] + seen
            drawn = np.int64(random_bits(seed, at) >> np.uint64(33))
            other = starts[tile] + (drawn * (seen + 1) >> 31)
            places[at], places[other] = places[other], places[at]
            values[at], values[other] = values[other], values[at]
    return sizes, places, values


class Settings(NamedTuple):
    dimensions: int
    xmax: float
    alpha: float
    rate: float

    def weights(self, logs: Any, xp: Any = np) -> Any:
        """min(1, (x / xmax) ** alpha) from log x, in the array library `xp`."""
        return xp.exp(self.alpha * xp.minimum(logs - math.log(self.xmax), 0))


_CELLS_SAMPLED = 1 << 18
_START_LENGTH = 2.0
"""For the unit vectors of a parent."""


class Backend(Protocol):
    def vectors(self) -> Floats:
        """An array of [word or context, part, place in the part, dimension]."""

    def state(self) -> Mapping[str, Array]: ...
    def restore(self, state: Mapping[str, Array]) -> None: ...
    def train_diagonal(self, shift: int) -> float:
        """Train the tiles (i, i + shift), and give the sum of their cells' losses."""


class GloveTrainer:
    unit = "cells"

    def __init__(self, counts: Counts, settings: Settings, start: Start | None, job: Job) -> None:
        self._job, self._seen = job, (counts.totals > 0, counts.column_totals > 0)
        self._grid = grid = sort_into_tiles(counts, job)
        self.units_per_epoch = counts.cells
        sample = grid.logs[:_CELLS_SAMPLED]
        # The 1 leaves room for a small corpus, whose counts may all be near 1 and their logs 0.
        self.untrained_loss = 1 + float((settings.weights(sample) * sample**2).mean()) / 2

        shape = 2, grid.parts, -(-max(counts.shape) // grid.parts), settings.dimensions + 1
        initial = np.random.default_rng(job.long_seed).random(shape, np.float32)  # biases come last
        initial -= 0.5
        initial /= settings.dimensions
        rates, self._scale = np.ones(shape[:3], np.float32), 1.0
        if start is not None:  # a parent has no biases, without which its contexts are of no use
            places, parts = np.divmod(np.arange(len(start.rates)), grid.parts)
            self._scale = _START_LENGTH
            initial[0, parts, places, :-1] = start.vectors * self._scale
            rates[0, parts, places] = start.rates
        self.state_bytes = initial.nbytes
        backend = import_module(f"{__package__}.{job.backend}_backend").Backend
        self._backend: Backend = backend(grid, settings, initial, rates.clip(1e-9) ** -2, job)
        self.state, self.restore = self._backend.state, self._backend.restore

    def epoch(self, number: int) -> Iterator[Piece]:
        parts = np.arange(self._grid.parts)
        sizes = np.diff(self._grid.starts).reshape(len(parts), -1)
        random = np.random.default_rng(derive_long_seed(self._job.long_seed, number))
        for done, shift in enumerate(random.permutation(parts).tolist(), 1):
            cells = int(sizes[parts, (parts + shift) % len(parts)].sum())
            yield Piece(self._backend.train_diagonal(shift), cells, done / len(parts))

    def vectors(self) -> tuple[Floats, Floats]:
        """The word and the context vectors. A word that has no cell gets zeros."""
        words, contexts = (
            side.swapaxes(0, 1).reshape(-1, side.shape[-1])[: len(seen)] * seen[:, None]
            for side, seen in zip(self._backend.vectors(), self._seen, strict=True)
        )
        words /= self._scale
        return words, contexts
