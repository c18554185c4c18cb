"""The Lanczos workspace for the CPU. Work is split at fixed rows, so threads change no bit."""

import weakref
from collections.abc import Callable

import numpy as np

from embzoo.plugin import Floats, Job, Matrix, balanced_spans, release, spans
from embzoo_builtins.factorizers.svd.kernels import multiply_rows
from embzoo_builtins.factorizers.svd.lanczos import BLOCK

_SLAB = 4 * BLOCK
_ROWS_PER_TASK = 2048
_MOST_TASKS = 64


class ThreadedWorkspace:
    def __init__(self, matrix: Matrix, transpose: Matrix, job: Job) -> None:
        self.size = -(-matrix.size // BLOCK) * BLOCK
        self._job = job
        self._sides = [
            (side, balanced_spans(side.offsets, side.cells // (4 * job.threads) + 1))
            for side in (matrix, transpose)
        ]
        step = max(_ROWS_PER_TASK, self.size // _MOST_TASKS)
        self._rows = [slice(*span) for span in spans(self.size, step)]
        self._slabs: list[Floats] = []
        self._columns = 0
        self._spare: list[memoryview] = []

    def put(self, array: Floats) -> Floats:
        block = self._new_block()
        rows, columns = array.shape
        block[:rows, :columns], block[:rows, columns:], block[rows:] = array, 0, 0
        return block

    def multiply(self, block: Floats, transposed: bool = False) -> Floats:
        (matrix, tasks), out = self._sides[transposed], self._new_block()
        out[matrix.size :] = 0

        def multiply_span(span: tuple[int, int]) -> None:
            offsets = matrix.offsets[span[0] : span[1] + 1]
            multiply_rows(offsets, matrix.columns, matrix.values, block, out[span[0] :])

        self._job.each(multiply_span, tasks)
        return out

    def inner(self, first: Floats, second: Floats) -> Floats:
        return self._total(lambda rows: first[rows].T @ second[rows])

    def mix(self, *terms: tuple[Floats, Floats]) -> Floats:
        return self._sum_products(terms, self._new_block())

    def append(self, block: Floats) -> None:
        start = self._columns % _SLAB
        if start == 0:
            self._slabs.append(self._job.zeros((self.size, _SLAB)))
        target = self._slabs[-1][:, start : start + BLOCK]
        self._job.each(lambda rows: np.copyto(target[rows], block[rows]), self._rows)
        self._columns += BLOCK

    def orthogonalize(self, block: Floats) -> Floats:
        if not self._columns:
            return block
        basis = self._basis()
        overlap = self._total(lambda rows: np.vstack([s[rows].T @ block[rows] for s in basis]))
        return self.mix((block, np.eye(BLOCK)), *self._basis_terms(-overlap))

    def combine(self, weights: Floats) -> Floats:
        self._spare.clear()
        release(*(array for side, _ in self._sides for array in (side.columns, side.values)))
        out = self._job.zeros((self.size, weights.shape[1]))
        self._sum_products(self._basis_terms(weights), out)
        self._slabs.clear()
        return out

    def _basis(self) -> list[Floats]:
        return [slab[:, : self._columns - place * _SLAB] for place, slab in enumerate(self._slabs)]

    def _basis_terms(self, weights: Floats) -> tuple[tuple[Floats, Floats], ...]:
        parts = np.split(weights, range(_SLAB, self._columns, _SLAB))
        return tuple(zip(self._basis(), parts, strict=True))

    def _sum_products(self, terms: tuple[tuple[Floats, Floats], ...], out: Floats) -> Floats:
        first, *others = [(tall, np.ascontiguousarray(small, np.float32)) for tall, small in terms]

        def add(rows: slice) -> None:
            np.matmul(first[0][rows], first[1], out=out[rows])
            for tall, small in others:
                out[rows] += tall[rows] @ small

        self._job.each(add, self._rows)
        return out

    def _total(self, part: Callable[[slice], Floats]) -> Floats:
        return np.sum(list(self._job.map(part, self._rows)), axis=0, dtype=np.float64)  # type: ignore[no-any-return]

    def _new_block(self) -> Floats:
        """A block of any content. Dead blocks are reused, as fresh pages cost a fault each."""
        memory = self._spare.pop() if self._spare else self._job.zeros((self.size, BLOCK)).data
        block = np.ndarray((self.size, BLOCK), np.float32, memory.cast("B"))
        weakref.finalize(block, self._spare.append, memory)
        return block
