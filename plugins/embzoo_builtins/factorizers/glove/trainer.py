"""GloVe's schedule: each epoch trains every diagonal of the grid once."""

from collections.abc import Iterator, Mapping
from typing import Protocol

import numpy as np

from embzoo.plugin import Array, Counts, Floats, Job, derive_seed
from embzoo.plugin.training import Piece
from embzoo_builtins.factorizers.glove.grid import deal
from embzoo_builtins.factorizers.glove.settings import Settings

_CELLS_SAMPLED = 1 << 18


class Backend(Protocol):
    def vectors(self) -> Floats:
        """An array of [word or context, part, place in the part, dimension]."""

    def state(self) -> Mapping[str, Array]: ...
    def restore(self, state: Mapping[str, Array]) -> None: ...
    def train_diagonal(self, shift: int) -> float:
        """Train the tiles (i, i + shift), and give the sum of their cells' losses."""


class GloveTrainer:
    unit = "cells"

    def __init__(self, counts: Counts, settings: Settings, job: Job) -> None:
        self._job, self._seen = job, np.diff(counts.offsets) > 0
        self._grid = grid = deal(counts, job)
        self.units_per_epoch = counts.cells
        sample = grid.logs[:_CELLS_SAMPLED]
        # The 1 leaves room for a small corpus, whose counts may all be near 1 and their logs 0.
        self.untrained_loss = 1 + float((settings.weights(sample) * sample**2).mean()) / 2

        shape = 2, grid.parts, -(-counts.size // grid.parts), settings.dimensions + 1
        initial = np.random.default_rng(job.seed).random(shape, np.float32)  # biases come last
        initial -= 0.5
        initial /= settings.dimensions
        self.state_bytes = initial.nbytes
        self._backend = self._open_backend(settings, initial)

    def state(self) -> Mapping[str, Array]:
        return self._backend.state()

    def restore(self, state: Mapping[str, Array]) -> None:
        self._backend.restore(state)

    def epoch(self, number: int) -> Iterator[Piece]:
        parts = np.arange(self._grid.parts)
        sizes = np.diff(self._grid.starts).reshape(len(parts), -1)
        order = np.random.default_rng(derive_seed(self._job.seed, number)).permutation(parts)
        for done, shift in enumerate(order.tolist(), 1):
            cells = int(sizes[parts, (parts + shift) % len(parts)].sum())
            yield Piece(self._backend.train_diagonal(shift), cells, done / len(parts))

    def vectors(self) -> tuple[Floats, Floats]:
        """The word and the context vectors. A word that has no cell gets zeros."""
        words, contexts = (
            side.swapaxes(0, 1).reshape(-1, side.shape[-1])[: len(self._seen)] * self._seen[:, None]
            for side in self._backend.vectors()
        )
        return words, contexts

    def _open_backend(self, settings: Settings, initial: Floats) -> Backend:
        if self._job.backend == "jax":
            from embzoo_builtins.factorizers.glove.jax_backend import JaxBackend

            return JaxBackend(self._grid, settings, initial, self._job)
        from embzoo_builtins.factorizers.glove.numba_backend import NumbaBackend

        return NumbaBackend(self._grid, settings, initial, self._job)
