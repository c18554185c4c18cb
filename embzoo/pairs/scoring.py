"""Kernels on either side of a measure: what it is given, and what is kept of its scores."""

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.compute.kernels import kernel


@kernel
def outer_cells(offsets: Ints, columns: Ints, by_row: Floats, by_column: Floats) -> Floats:
    """`by_row[i] * by_column[j]` for each cell of some rows."""
    result = np.empty(offsets[-1] - offsets[0], np.float32)
    for row in range(len(by_row)):
        for cell in range(offsets[row], offsets[row + 1]):
            result[cell - offsets[0]] = by_row[row] * by_column[columns[cell]]
    return result


@kernel
def drop_zeros(offsets: Ints, columns: Ints, scores: Floats) -> tuple[Ints, Ints, Floats]:
    """The cells of some rows that have a score other than zero: lengths, columns, values."""
    lengths = np.empty(len(offsets) - 1, np.int64)
    kept_columns, kept_scores = np.empty(len(scores), np.int32), np.empty(len(scores), np.float32)
    cells = 0
    for row in range(len(lengths)):
        before = cells
        for cell in range(offsets[row], offsets[row + 1]):
            score = scores[cell - offsets[0]]
            kept_columns[cells], kept_scores[cells] = columns[cell], score
            cells += score != 0
        lengths[row] = cells - before
    return lengths, kept_columns[:cells], kept_scores[:cells]
