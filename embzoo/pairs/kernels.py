"""Kernels that subsample, count and score pairs."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from embzoo.arrays import Floats, Ints
from embzoo.compute.kernels import kernel, prefetch, random_unit
from embzoo.corpus.marks import HOLE, LINE_END

_LOOK_AHEAD = 12


@kernel
def subsample(tokens: Ints, start: int, keep: Floats, clean: bool, seed: int) -> Ints:
    """Drop tokens at random. A token's fate depends only on the seed and its position."""
    result = np.empty(len(tokens), np.int32)
    size = 0
    for at, token in enumerate(tokens):
        # No branch: the processor could not predict it.
        kept = (token < 0) | (random_unit(seed, start + at) < keep[max(token, 0)])
        result[size] = token if kept else HOLE
        size += kept | clean
    return result[:size]


@kernel
def tally(tokens: Ints, counts: Ints) -> None:
    for token in tokens:
        if token >= 0:
            counts[token] += 1


@kernel
def index_positions(tokens: Ints, first: int, cursors: Ints, positions: Ints) -> None:
    """A counting sort of the positions of the words from `first` on, one for each cursor."""
    for at, token in enumerate(tokens):
        word = token - first
        if 0 <= word < len(cursors):
            positions[cursors[word]] = at
            cursors[word] += 1


@kernel
def count_rows(
    tokens: Ints, positions: Ints, starts: Ints, weights: Floats, size: int
) -> tuple[Ints, Ints, Floats, Floats]:
    """Fill one row at a time through a dense accumulator: lengths, columns, values, totals.

    Row `i` is the word at `positions[starts[i]:starts[i + 1]]`.
    """
    rows = len(starts) - 1
    room = 0
    for row in range(rows):
        room += min(size, 2 * len(weights) * (starts[row + 1] - starts[row]))
    lengths, totals = np.zeros(rows, np.int64), np.zeros(rows)
    columns, values = np.empty(room, np.int32), np.empty(room, np.float32)
    sums = np.zeros(size)
    # Two levels of flags give the touched columns in order without a scan of the whole row.
    bits = np.zeros(size // 64 + 1, np.int64)
    groups = np.zeros(size // 512 + 1, np.int64)
    flags = groups.view(np.uint8)
    cells = 0
    for row in range(rows):
        for entry in range(starts[row], starts[row + 1]):
            ahead = positions[min(entry + _LOOK_AHEAD, len(positions) - 1)]
            prefetch(tokens, ahead - len(weights))
            prefetch(tokens, ahead + len(weights))
            centre = positions[entry]
            for side in range(-1, 2, 2):
                for distance in range(len(weights)):
                    # Index -1 is the stream's last token, which ends a line.
                    context = tokens[centre + side * (distance + 1)]
                    if context <= LINE_END:
                        break
                    if context >= 0:
                        sums[context] += weights[distance]
                        bits[context >> 6] |= 1 << (context & 63)
                        flags[context >> 6] = 1
        before = cells
        for group in range(len(groups)):
            while groups[group]:
                word = 8 * group + (trailing_zeros(groups[group]) >> 3)
                groups[group] &= groups[group] - 1
                touched, bits[word] = bits[word], 0
                while touched:
                    column = 64 * word + trailing_zeros(touched)
                    touched &= touched - 1
                    columns[cells], values[cells] = column, sums[column]
                    totals[row] += sums[column]
                    cells += sums[column] > 0
                    sums[column] = 0
        lengths[row] = cells - before
    return lengths, columns[:cells], values[:cells], totals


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
