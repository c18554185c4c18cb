"""The Lanczos workspace for the CPU. Work is split at fixed rows, so threads change no bit."""

import weakref

import numpy as np

from embzoo.plugin import Floats, Ints, Job, Matrix, balanced_spans, release, spans
from embzoo.plugin.dense import LINE
from embzoo.plugin.kernels import lean_kernel, prefetch, prefetch_once
from embzoo.plugin.simd import REGISTER, fma, full, load, store
from embzoo_builtins.factorizers.svd.lanczos import BLOCK

_ROWS_PER_TASK = 4096
_ROWS_COMBINED = 512


class Workspace:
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
        self._context_block = job.zeros((transpose.size, BLOCK))  # each use ends before the next

    def put(self, array: Floats) -> Floats:
        block = self._new_block()
        rows, columns = array.shape
        block[:rows, :columns], block[:rows, columns:], block[rows:] = array, 0, 0
        return block

    def multiply(self, block: Floats, transposed: bool = False) -> Floats:
        matrix, tasks = self._sides[transposed]
        out = self._context_block if transposed else self._new_block()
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


_TILE = BLOCK * BLOCK
_WIDTH = 2 * REGISTER
_ROWS_AHEAD, _CELLS_AHEAD = 32, 512


@lean_kernel
def multiply_rows(offsets: Ints, columns: Ints, values: Floats, block: Floats, out: Floats) -> None:
    """Some rows of a sparse matrix times `block`, into `out`."""
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    last = np.uint64(max(len(columns) - 4, 0))
    for row in range(len(offsets) - 1):
        # Unsigned indices spare Numba's test for negative ones; four sums hide the FMA's latency.
        at, end = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        a = b = c = d = full(0, BLOCK)
        while at + four <= end:
            prefetch_once(columns, at + np.uint64(_CELLS_AHEAD))
            prefetch_once(values, at + np.uint64(_CELLS_AHEAD))
            ahead = min(at + np.uint64(_ROWS_AHEAD), last)
            for cell in range(4):
                prefetch(block, columns[ahead + np.uint64(cell)] * BLOCK)
                prefetch(block, columns[ahead + np.uint64(cell)] * BLOCK + LINE)
            a = fma(values[at], load(block, columns[at] * BLOCK, BLOCK), a)
            b = fma(values[at + one], load(block, columns[at + one] * BLOCK, BLOCK), b)
            c = fma(values[at + two], load(block, columns[at + two] * BLOCK, BLOCK), c)
            d = fma(values[at + three], load(block, columns[at + three] * BLOCK, BLOCK), d)
            at += four
        while at < end:
            a = fma(values[at], load(block, columns[at] * BLOCK, BLOCK), a)
            at += one
        store(out, row * BLOCK, (a + b) + (c + d))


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
