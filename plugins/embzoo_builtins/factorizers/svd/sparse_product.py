"""A sparse matrix times a block of dense columns, on the CPU."""

from functools import partial

import numpy as np

from embzoo.plugin import Floats, Ints, Job, Matrix, balanced_spans, release
from embzoo.plugin.dense import LINE
from embzoo.plugin.kernels import lean_kernel, prefetch, prefetch_once
from embzoo.plugin.simd import fma, full, load, store
from embzoo_builtins.factorizers.svd.lanczos import BLOCK

_PANEL_WIDTH = 1 << 16
"""So many rows of a block, 8 MB, stay in the processor's cache."""
_FEWEST_PANELS, _MOST_PANELS = 3, 16
"""Fewer are not worth a copy of the matrix; each costs an offset for every row."""
_ROWS_AHEAD, _CELLS_AHEAD = 32, 512


class SparseProduct:
    """A wide matrix is multiplied by panels of columns, each of which reads few rows of a block."""

    def __init__(self, matrix: Matrix, job: Job) -> None:
        self.size, self._matrix, self._job = matrix.size, matrix, job
        panels = min(matrix.shape[1] // _PANEL_WIDTH, _MOST_PANELS)
        self._panels = panels if panels >= _FEWEST_PANELS else 1
        cells = min(matrix.cells // 4, job.memory // 128) // job.threads + 1
        self._spans = balanced_spans(matrix.offsets, cells)
        if self._panels > 1:
            self._matrix = Matrix.from_rows(job.map(self._by_panel, self._spans), job)
            release(matrix.columns, matrix.values)

    def multiply(self, block: Floats, out: Floats) -> None:
        matrix = self._matrix

        def multiply_span(panel: int, span: tuple[int, int]) -> None:
            rows = span[1] - span[0]
            offsets = matrix.offsets[span[0] * self._panels + panel * rows :][: rows + 1]
            multiply_rows(offsets, matrix.columns, matrix.values, block, out[span[0] :], panel > 0)

        for panel in range(self._panels):
            self._job.each(partial(multiply_span, panel), self._spans)

    def release(self) -> None:
        release(self._matrix.columns, self._matrix.values)

    def _by_panel(self, span: tuple[int, int]) -> tuple[Ints, Ints, Floats]:
        """The span's rows within the first panel, then within the second, and so on."""
        matrix = self._matrix
        offsets = matrix.offsets[span[0] : span[1] + 1]
        lengths = np.zeros((self._panels, len(offsets) - 1), np.int64)
        cells = offsets[-1] - offsets[0]
        out = np.empty(cells, np.int32), np.empty(cells, np.float32)
        width, cursors = -(-matrix.shape[1] // self._panels), np.zeros(self._panels + 1, np.int64)
        _sort_by_panel(offsets, matrix.columns, matrix.values, width, cursors, lengths, *out)
        return lengths.ravel(), *out


@lean_kernel
def _sort_by_panel(
    offsets: Ints, columns: Ints, values: Floats, width: int, cursors: Ints, lengths: Ints,
    out_columns: Ints, out_values: Floats,
) -> None:  # fmt: skip
    """A counting sort of some rows' cells."""
    for at in range(offsets[0], offsets[-1]):
        cursors[np.uint32(columns[at]) // np.uint32(width) + 1] += 1
    for panel in range(len(lengths)):
        cursors[panel + 1] += cursors[panel]
    for row in range(len(offsets) - 1):
        for at in range(offsets[row], offsets[row + 1]):
            panel = int(np.uint32(columns[at]) // np.uint32(width))
            out_columns[cursors[panel]], out_values[cursors[panel]] = columns[at], values[at]
            cursors[panel] += 1
            lengths[panel, row] += 1


@lean_kernel
def multiply_rows(
    offsets: Ints, columns: Ints, values: Floats, block: Floats, out: Floats, add: bool
) -> None:
    """Some rows of a sparse matrix times `block`, into `out` or added to it."""
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    last = np.uint64(max(len(columns) - 4, 0))
    for row in range(len(offsets) - 1):
        # Unsigned indices spare Numba's test for negative ones; four sums hide the FMA's latency.
        at, end = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        a = b = c = d = full(0, BLOCK)
        if add:
            if at == end:
                continue
            a = load(out, row * BLOCK, BLOCK)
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
            column = columns[min(at + np.uint64(_ROWS_AHEAD), last)]
            prefetch(block, column * BLOCK)
            prefetch(block, column * BLOCK + LINE)
            a = fma(values[at], load(block, columns[at] * BLOCK, BLOCK), a)
            at += one
        store(out, row * BLOCK, (a + b) + (c + d))
