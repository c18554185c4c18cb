"""The Lanczos workspace in JAX, for GPUs."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from embzoo.plugin import Floats, Ints, Job, Matrix
from embzoo.plugin.devices import check_indexable, compiled, devices_of
from embzoo_builtins.factorizers.svd.lanczos import BLOCK

_RUN = 32
_SLAB = 16 * BLOCK
Level = tuple[Any, Any]
"""Sources and factors as arrays of [place in a run, run]. Each run is summed into one row."""

_matmul = partial(jnp.matmul, precision="highest")


def _runs(lengths: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Cut rows into runs, and each row's runs into runs again, until one is left for each row.

    Sums of equal length keep a GPU busy and need no atomic additions, whose order would vary.
    """
    while True:
        counts, ends = np.maximum(-(-lengths // _RUN), 1), np.cumsum(lengths)
        before = np.repeat(ends - lengths - _RUN * (np.cumsum(counts) - counts), counts)
        yield before + _RUN * np.arange(counts.sum()), np.repeat(ends, counts)
        if counts.max() == 1:
            return
        lengths = counts


def _lay_out(columns: Any, values: Any, runs: list[tuple[Any, Any]]) -> list[Level]:
    levels: list[Level] = []
    for starts, ends in runs:
        entries = starts + jnp.arange(_RUN)[:, None]
        sources, factors = (entries, 1.0) if levels else (columns[entries], values[entries])
        inside = entries < ends
        levels.append((jnp.where(inside, sources, 0), jnp.where(inside, factors, 0)))
    return levels


def _multiply(levels: list[Level], block: Any) -> Any:
    for sources, factors in levels:
        rows = (block.at[source].get(mode="promise_in_bounds") for source in sources)
        summed = sum(factor[:, None] * row for factor, row in zip(factors, rows, strict=True))
        block = jax.lax.optimization_barrier(summed)  # else XLA may recompute it for each use
    return block


class Workspace:
    def __init__(self, matrix: Matrix, transpose: Matrix, job: Job) -> None:
        self.size = -(-matrix.size // BLOCK) * BLOCK
        self._device = devices_of(job)[0]
        self._slabs: list[Any] = []
        self._columns = 0
        self._multiply = compiled(_multiply, job)
        self._inner = compiled(_inner, job)
        self._mix = compiled(_mix, job)
        self._project_out = compiled(_project_out, job)
        self._write = compiled(_write, job, donate_argnums=0)
        forward = self._upload(matrix, job)
        self._sides = forward, forward if transpose is matrix else self._upload(transpose, job)

    def put(self, array: Floats) -> Any:
        padding = (0, self.size - array.shape[0]), (0, BLOCK - array.shape[1])
        return jax.device_put(np.pad(array, padding), self._device)

    def multiply(self, block: Any, transposed: bool = False) -> Any:
        return self._multiply(self._sides[transposed], block)

    def inner(self, first: Any, second: Any) -> Floats:
        return np.asarray(self._inner(first, second), np.float64)

    def mix(self, *terms: tuple[Any, Floats]) -> Any:
        return self._mix([(tall, small.astype(np.float32)) for tall, small in terms])

    def append(self, block: Any) -> None:
        if self._columns % _SLAB == 0:
            self._slabs.append(jnp.zeros((self.size, _SLAB), jnp.float32, device=self._device))
        self._slabs[-1] = self._write(self._slabs[-1], block, self._columns % _SLAB)
        self._columns += BLOCK

    def orthogonalize(self, block: Any) -> Any:
        for slab in self._slabs:
            block = self._project_out(slab, block)
        return block

    def combine(self, weights: Floats) -> Floats:
        weights = np.pad(weights, ((0, -len(weights) % _SLAB), (0, 0)))
        parts = np.split(weights, len(self._slabs))
        return np.array(self.mix(*zip(self._slabs, parts, strict=True)))

    def _upload(self, matrix: Matrix, job: Job) -> list[Level]:
        check_indexable(matrix.cells + _RUN)
        lengths = np.pad(np.diff(matrix.offsets), (0, -matrix.size % BLOCK))
        arrays = jax.device_put((matrix.columns, matrix.values, list(_runs(lengths))), self._device)
        return compiled(_lay_out, job)(*arrays)  # type: ignore[no-any-return]


def _inner(first: Any, second: Any) -> Any:
    return _matmul(first.T, second)


def _mix(terms: list[tuple[Any, Any]]) -> Any:
    return sum(_matmul(tall, small) for tall, small in terms)


def _project_out(slab: Any, block: Any) -> Any:
    return block - _matmul(slab, _inner(slab, block))


def _write(slab: Any, block: Any, column: Any) -> Any:
    return jax.lax.dynamic_update_slice(slab, block, (0, column))
