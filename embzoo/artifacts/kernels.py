"""Numba kernels over the stream of tokens and over rows of counts."""

from typing import Any

import numpy as np
from numba.core import types
from numba.cpython.unsafe.numbers import trailing_zeros

from embzoo.arrays import Floats, Ints
from embzoo.artifacts.marks import DRAWS_PER_MASK, HOLE, LINE_END
from embzoo.runtime.kernels import (
    intrinsic,
    kernel,
    lean_inline,
    lean_kernel,
    prefetch,
    random_unit,
)


@kernel
def expand(tokens: Ints, starts: Ints, ids: Ints) -> Ints:
    """Replace each token `t` by `ids[starts[t + 4]:starts[t + 5]]`."""
    size = 0
    for token in tokens:
        size += starts[token + 5] - starts[token + 4]
    result = np.empty(size, np.int32)
    size = 0
    for token in tokens:
        for entry in range(starts[token + 4], starts[token + 5]):
            result[size] = ids[entry]
            size += 1
    return result


@kernel
def line_starts(tokens: Ints, step: int) -> Ints:
    """Starts of lines that lie at least `step` apart, and the stream's end."""
    starts = np.zeros(len(tokens) // step + 2, np.int64)
    found, at = 1, step
    while at < len(tokens):
        if tokens[at - 1] <= LINE_END:
            starts[found] = at
            found += 1
            at += step
        else:
            at += 1
    starts[found] = len(tokens)
    return starts[: found + 1]


@lean_inline
def _chance(token: int, keep: Floats) -> float:
    # No branch: the processor could not predict it.
    return max(float(keep[max(token, 0)]), 1.0 * (token < 0))


@kernel
def subsample(tokens: Ints, start: int, keep: Floats, clean: bool, seed: int) -> Ints:
    """What one draw leaves of the tokens."""
    result = np.empty(len(tokens), np.int32)
    size = 0
    for at, token in enumerate(tokens):
        kept = random_unit(seed, start + at) < _chance(token, keep)
        result[size] = token if kept else HOLE
        size += kept | clean
    return result[:size]


@kernel
def draw_masks(tokens: Ints, start: int, keep: Floats, seeds: Ints) -> Ints:
    """For each token, a bit for each of up to 16 draws, set if that draw keeps it."""
    masks, chances = np.zeros(len(tokens), np.uint16), np.empty(len(tokens))
    for at, token in enumerate(tokens):
        chances[at] = _chance(token, keep)
    for bit, seed in enumerate(seeds):
        for at in range(len(tokens)):
            masks[at] |= (random_unit(seed, start + at) < chances[at]) << bit
    return masks


_LOOK_AHEAD = 12

Row = tuple[Floats, Ints, Ints]
"""A sum for each column, and two levels of flags that give the touched columns in order."""


@kernel
def tally(tokens: Ints, first: int, last: int) -> Ints:
    """How often each word from `first` up to `last` occurs."""
    counts = np.zeros(last - first + 1, np.int64)
    for token in tokens:
        counts[min(np.uint64(token - first), np.uint64(last - first))] += 1
    return counts[:-1]


@lean_kernel
def index_positions(tokens: Ints, start: int, first: int, cursors: Ints, positions: Ints) -> None:
    """A counting sort of the positions of the words from `first` on, one for each cursor."""
    for at, token in enumerate(tokens):
        word = np.uint64(token - first)
        if word < len(cursors):
            positions[cursors[word]] = start + at
            cursors[word] += 1
            prefetch(positions, cursors[word] + 8)


@kernel
def count_rows(
    tokens: Ints, masks: Ints | None, clean: bool, positions: Ints, starts: Ints, weights: Floats,
    size: int, only_side: int,
) -> tuple[Ints, Ints, Floats, Floats]:  # fmt: skip
    """Fill one row at a time through a dense accumulator: lengths, columns, values, totals.

    Row `i` is the word at `positions[starts[i]:starts[i + 1]]`. `masks` has a row for each token,
    with a bit for each draw that keeps it; the counts are then summed over the draws. Without
    masks, contexts may be limited to the first `size` words.
    """
    rows, reach = len(starts) - 1, len(weights)
    draws = 1 if masks is None else DRAWS_PER_MASK * masks.shape[1]
    room = 0
    for row in range(rows):
        room += min(size, 2 * reach * draws * (starts[row + 1] - starts[row]))
    lengths, totals = np.zeros(rows, np.int64), np.zeros(rows)
    columns, values = np.empty(room, np.int32), np.empty(room, np.float32)
    groups = np.zeros(size // 512 + 1, np.int64)
    sums, bits = np.zeros(size), np.zeros(size // 64 + 1, np.int64)
    accumulator, waiting = (sums, bits, groups.view(np.uint8)), np.empty(reach, np.uint64)
    cells = 0
    for row in range(rows):
        for entry in range(starts[row], starts[row + 1]):
            centre = int(np.int64(positions[entry]))
            ahead = np.int64(positions[min(entry + _LOOK_AHEAD, len(positions) - 1)])
            for side in range(only_side or -1, (only_side or 1) + 1, 2):
                prefetch(tokens, ahead + side * reach)
                if masks is None:
                    _add_window(tokens, centre, side, weights, accumulator)
                else:
                    prefetch(tokens, ahead + 3 * side * reach)
                    prefetch(masks, (ahead + 2 * side * reach) * masks.shape[1])
                    _add_draws(tokens, masks, clean, centre, side, weights, waiting, accumulator)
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


@lean_inline
def _add_window(tokens: Ints, centre: int, side: int, weights: Floats, row: Row) -> None:
    for distance in range(len(weights)):
        # Index -1 is the stream's last token, which ends a line.
        context = tokens[centre + side * (distance + 1)]
        if context <= LINE_END:
            break
        if np.uint64(context) < len(row[0]):
            _add(row, context, weights[distance])


@lean_inline
def _add_draws(
    tokens: Ints, masks: Ints, clean: bool, centre: int, side: int, weights: Floats, waiting: Ints,
    row: Row,
) -> None:  # fmt: skip
    """Walk the windows of 16 draws at once. `waiting` says which have reached each distance."""
    for group in range(masks.shape[1]):
        at, unfinished = centre + side, np.uint64(masks[centre, group])
        for distance in range(len(weights)):
            waiting[distance] = unfinished if distance == 0 else np.uint64(0)
        while unfinished and tokens[at] > LINE_END:
            context, kept = tokens[at], np.uint64(masks[np.uint64(at), group])
            passing, passed, weight = unfinished if clean else kept, np.uint64(0), 0.0
            for distance in range(len(weights)):
                here = waiting[distance]
                weight += weights[distance] * _count_bits(here & kept)
                waiting[distance], passed = here & ~passing | passed, here & passing
            at, unfinished = at + side, unfinished ^ passed
            if context >= 0:
                _add(row, context, weight)


@lean_inline
def _add(row: Row, context: int, weight: float) -> None:
    (sums, bits, flags), column = row, np.uint64(context)
    sums[column] += weight
    bits[column >> np.uint64(6)] |= 1 << (context & 63)
    flags[column >> np.uint64(6)] = 1


@intrinsic
def _count_bits(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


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


@lean_kernel
def append_rows(
    cursors: Ints, lengths: Ints, columns: Ints, values: Floats, shift: int, out_columns: Ints,
    out_values: Floats,
) -> None:  # fmt: skip
    """Add a block's cells to each row of a wider matrix, `shift` columns to the right."""
    cell = 0
    for row, length in enumerate(lengths):
        for at in range(cursors[row], cursors[row] + length):
            out_columns[at], out_values[at] = columns[cell] + shift, values[cell]
            cell += 1
        cursors[row] += length
