"""The Lanczos workspace for the CPU. Work is split at fixed rows, so threads change no bit."""

import weakref

import numpy as np

from embzoo.plugin import Floats, Job, Matrix, balanced_spans, release, spans
from embzoo_builtins.factorizers.svd.kernels import add_product, multiply_rows
from embzoo_builtins.factorizers.svd.lanczos import BLOCK

_ROWS_PER_TASK = 4096
_ROWS_COMBINED = 512


class ThreadedWorkspace:
    def __init__(self, matrix: Matrix, transpose: Matrix, job: Job) -> None:
        self.size = -(-matrix.size // BLOCK) * BLOCK
        self._job = job
        self._sides = [
            (side, balanced_spans(side.offsets, side.cells // (4 * job.threads) + 1))
            for side in (matrix, transpose)
        ]
        self._parts = [slice(*span) for span in spans(self.size * BLOCK, _ROWS_PER_TASK * BLOCK)]
        self._basis: list[Floats] = []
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
        return self._inners([first], second)[0]  # type: ignore[no-any-return]

    def mix(self, *terms: tuple[Floats, Floats]) -> Floats:
        out = self._new_block()
        flat = [(tall.ravel(), small.astype(np.float32).ravel()) for tall, small in terms]

        def add(part: slice) -> None:
            target = out.ravel()[part]
            target[:] = 0
            for tall, small in flat:
                add_product(tall[part], small, target, False)

        self._job.each(add, self._parts)
        return out

    def append(self, block: Floats) -> None:
        self._basis.append(block)

    def orthogonalize(self, block: Floats) -> Floats:
        overlaps = self._inners(self._basis, block)
        return self.mix((block, np.eye(BLOCK)), *zip(self._basis, -overlaps, strict=True))

    def combine(self, weights: Floats) -> Floats:
        self._spare.clear()
        release(*(array for side, _ in self._sides for array in (side.columns, side.values)))
        out, weights = self._job.zeros((self.size, weights.shape[1])), weights.astype(np.float32)

        def fill(rows: slice) -> None:
            np.matmul(np.hstack([block[rows] for block in self._basis]), weights, out=out[rows])

        self._job.each(fill, (slice(*span) for span in spans(self.size, _ROWS_COMBINED)))
        self._basis.clear()
        del self._spare[2:]
        return out

    def _inners(self, firsts: list[Floats], second: Floats) -> Floats:
        def add(part: slice) -> Floats:
            sums = np.zeros((len(firsts), BLOCK * BLOCK), np.float32)
            for first, out in zip(firsts, sums, strict=True):
                add_product(first.ravel()[part], second.ravel()[part], out, True)
            return sums

        total = sum(self._job.map(add, self._parts), np.zeros((len(firsts), BLOCK * BLOCK)))
        return total.reshape(-1, BLOCK, BLOCK)

    def _new_block(self) -> Floats:
        """A block of any content. Dead blocks are reused, as fresh pages cost a fault each."""
        memory = self._spare.pop() if self._spare else self._job.zeros((self.size, BLOCK)).data
        block = np.ndarray((self.size, BLOCK), np.float32, memory.cast("B"))
        weakref.finalize(block, self._spare.append, memory)
        return block
