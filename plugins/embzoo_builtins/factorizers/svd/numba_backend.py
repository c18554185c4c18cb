"""The Lanczos workspace for the CPU. Work is split at fixed rows, so threads change no bit."""

import weakref

import numpy as np

from embzoo.plugin import Floats, Job, Matrix, spans
from embzoo.plugin.dense import LINE
from embzoo.plugin.kernels import lean_kernel, prefetch
from embzoo.plugin.simd import REGISTER, fma, full, load, store
from embzoo_builtins.factorizers.svd.lanczos import BLOCK
from embzoo_builtins.factorizers.svd.sparse_product import SparseProduct

_ROWS_PER_TASK = 4096
_ROWS_COMBINED = 512


class Workspace:
    def __init__(self, matrix: Matrix, transpose: Matrix, job: Job) -> None:
        self.size = -(-matrix.size // BLOCK) * BLOCK
        self._job = job
        forward = SparseProduct(matrix, job)
        self._sides = forward, forward if transpose is matrix else SparseProduct(transpose, job)
        self._parts = [slice(*span) for span in spans(self.size * BLOCK, _ROWS_PER_TASK * BLOCK)]
        self._basis: list[Floats] = []
        self._spare: list[memoryview] = []
        self._context_block = job.zeros((transpose.size, BLOCK))  # each use ends before the next

    def put(self, array: Floats) -> Floats:
        block = self._new_block()
        rows, columns = array.shape
        block[:rows, :columns], block[:rows, columns:], block[rows:] = array, 0, 0
        return block

    def multiply(self, block: Floats, transposed: bool = False) -> Floats:
        side = self._sides[transposed]
        out = self._context_block if transposed else self._new_block()
        out[side.size :] = 0
        side.multiply(block, out)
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
        for side in self._sides:
            side.release()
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


_TILE = BLOCK * BLOCK
_WIDTH = 2 * REGISTER


@lean_kernel
def add_product(left: Floats, right: Floats, out: Floats, inner: bool) -> None:
    """Add `left @ right` to `out`, where `right` is square; or if `inner`, `left.T @ right`.

    All are flat, with `BLOCK` columns and a multiple of `BLOCK` rows.
    """
    across, along = (1, BLOCK) if inner else (BLOCK, 1)
    for tile in range(0, len(left), _TILE):
        source, target = (tile, 0) if inner else (0, tile)
        for row in range(0, BLOCK, 4):
            for line in range(0, 4 * BLOCK, LINE):
                prefetch(left, tile + 2 * _TILE + row * BLOCK + line)
            for column in range(0, BLOCK, _WIDTH):
                a = b = c = d = full(0, _WIDTH)
                for term in range(BLOCK):
                    terms = load(right, source + term * BLOCK + column, _WIDTH)
                    at = tile + row * across + term * along
                    a = fma(left[np.uint64(at)], terms, a)
                    b = fma(left[np.uint64(at + across)], terms, b)
                    c = fma(left[np.uint64(at + 2 * across)], terms, c)
                    d = fma(left[np.uint64(at + 3 * across)], terms, d)
                at = target + row * BLOCK + column
                store(out, at, load(out, at, _WIDTH) + a)
                store(out, at + BLOCK, load(out, at + BLOCK, _WIDTH) + b)
                store(out, at + 2 * BLOCK, load(out, at + 2 * BLOCK, _WIDTH) + c)
                store(out, at + 3 * BLOCK, load(out, at + 3 * BLOCK, _WIDTH) + d)
