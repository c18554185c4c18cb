"""The Numba step's memory, and its small matrix products, four rows at a time in registers.

Rows are addressed by their offset in one flat array, so none has to be gathered first.
The symbols are those of objective.py.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from embzoo.plugin import Array, Floats, Ints
from embzoo.plugin.dense import LINE
from embzoo.plugin.kernels import lean_inline, prefetch
from embzoo.plugin.simd import (
    REGISTER,
    absolute,
    copysign,
    fma,
    full,
    join,
    load,
    minimum,
    store,
    sum_runs,
)
from embzoo_builtins.factorizers.word2vec.objective import TILE

SLICES = 2
"""The dimensions are cut in this many slices, each a table of its own."""


class Layout(NamedTuple):
    """Offsets in a slice's flat table: U, V, a row of zeros, H, then the buffered updates."""

    stride: int
    outputs: int
    zeros: int
    hidden: int
    input_buffers: int
    output_buffers: int


class StepArrays(NamedTuple):
    """What the forward pass leaves for the backward one. Each is [slice, block, ...], flat."""

    context_weights: Floats
    """Aᵀ: [P, B]."""
    examples: Floats
    """[P + 1, B]: the examples of each token with each position's target, then with noise."""
    scores: Floats
    """The slice's term of S, in tiles of 4 × 4."""
    input_rows: Ints
    output_rows: Ints
    hidden_rows: Ints
    """These three hold offsets in the table."""
    slot_ranges: Ints
    """[B / 4, 2]: for each four tokens, the output slots that they have examples with."""


class Scratch(NamedTuple):
    """One thread's working memory for one block."""

    hidden_gradients: Ints
    discard: int
    """Offsets in the table: of each row of G·V, and of a row for unused slots to write to."""
    padded_weights: Floats
    """The window's weights between zeros, so that a row of Aᵀ is a slice of them."""
    sums: Floats
    """[B]: the row sums of A."""
    branch_examples: Floats
    """[2 · top nodes + 1, B]: each token's examples on each branch. The last row is unused."""
    score_gradients: Floats
    """Gᵀ: [K, B]."""
    next_rows: Ints
    """The next block's rows, which are prefetched while this one is computed."""
    targets: Ints
    rates: Floats
    """For one call of `combine`: [4, 2] rows to read and to write, and [4] learning rates."""
    owned: Ints
    """The rows that this thread adds buffers to, each with its buffer."""


_FOUR_REGISTERS = 4 * REGISTER
_MANY_REGISTERS = REGISTER == LINE
"""AVX-512 has 32 registers. Older x86 processors have 16."""


@lean_inline
def dot_tile(table: Floats, stride: int, hidden: Ints, outputs: Ints, next_row: int) -> Any:
    """The first four hidden rows times the first four output rows, hidden rows fastest.

    The row at `next_row` is prefetched meanwhile.
    """
    a, b, c, d = _products(table, stride, hidden, outputs, 0, next_row)
    if not _MANY_REGISTERS:
        c, d, _, _ = _products(table, stride, hidden, outputs, 2, next_row)
    return sum_runs(join(a, b, c, d), 16)


@lean_inline
def _products(
    table: Floats, stride: int, hidden: Ints, outputs: Ints, slot: int, next_row: int
) -> tuple[Any, Any, Any, Any]:  # fmt: skip
    """Lane by lane, with four output rows from `slot`, or two where 16 sums would not fit."""
    first, second, third, fourth = hidden[0], hidden[1], hidden[2], hidden[3]
    row_a, row_b, row_c, row_d = outputs[slot], outputs[slot + 1], outputs[2], outputs[3]
    a = b = c = d = full(0, _FOUR_REGISTERS)
    for line in range(0, stride, LINE):
        for lane in range(0, LINE, REGISTER):
            at = line + lane
            four = join(
                load(table, first + at, REGISTER),
                load(table, second + at, REGISTER),
                load(table, third + at, REGISTER),
                load(table, fourth + at, REGISTER),
            )
            a = fma(four, _fourfold(table, row_a + at), a)
            b = fma(four, _fourfold(table, row_b + at), b)
            if _MANY_REGISTERS:
                c = fma(four, _fourfold(table, row_c + at), c)
                d = fma(four, _fourfold(table, row_d + at), d)
        if slot == 0:
            prefetch(table, next_row + line)
    return a, b, c, d


@lean_inline
def _fourfold(table: Floats, at: int) -> Any:
    part = load(table, at, REGISTER)
    return join(part, part, part, part)


@lean_inline
def logistic(scores: Any, labels: Any) -> tuple[Any, Any]:
    """label − σ(score), and the logistic loss, each good to about 1e-5."""
    size = absolute(scores)
    x = minimum(size, 20.0) * (-1 / 32)
    e = fma(fma(fma(fma(x, 1 / 5040, 1 / 720), x, 1 / 120), x, 1 / 24), x, 1 / 6)
    e = fma(fma(fma(e, x, 0.5), x, 1.0), x, 1.0)
    for _ in range(5):  # exp(−size) is exp(−size / 32) to the 32nd power
        e = e * e
    z = e / (e + 2.0)
    zz = z * z
    log1p = z * fma(fma(fma(fma(zz, 2 / 9, 2 / 7), zz, 2 / 5), zz, 2 / 3), zz, 2.0)
    side = labels - 0.5
    return side - copysign(1.0 / (e + 1.0) - 0.5, scores), fma(size, 0.5, log1p) - scores * side


@lean_inline
def _scalar(array: Array, index: int) -> Any:
    return array[np.uint64(index)]  # unsigned, to spare Numba's test for a negative index


Terms = tuple[int, int, int]
"""The rows to sum: so many from the start, then those from one place up to another."""
Strides = tuple[int, int, int]
"""Where factors lie: the first, and the steps from one sum and from one row to the next."""


def _strip_kernel(width: int) -> Callable[..., None]:
    @lean_inline
    def strip(
        table: Floats, at: int, rows: Ints, terms: Terms, factors: Floats, strides: Strides,
        targets: Ints, rates: Floats,
    ) -> None:  # fmt: skip
        (leading, first, last), (start, across, along) = terms, strides
        a = b = c = d = full(0, width)
        for count in range(leading + last - first):
            term = count if count < leading else count + first - leading
            row, factor = load(table, _scalar(rows, term) + at, width), start + term * along
            a = fma(_scalar(factors, factor), row, a)
            b = fma(_scalar(factors, factor + across), row, b)
            c = fma(_scalar(factors, factor + 2 * across), row, c)
            d = fma(_scalar(factors, factor + 3 * across), row, d)
        store(table, targets[0, 1] + at, fma(rates[0], a, load(table, targets[0, 0] + at, width)))
        store(table, targets[1, 1] + at, fma(rates[1], b, load(table, targets[1, 0] + at, width)))
        store(table, targets[2, 1] + at, fma(rates[2], c, load(table, targets[2, 0] + at, width)))
        store(table, targets[3, 1] + at, fma(rates[3], d, load(table, targets[3, 0] + at, width)))

    return strip


_four_lines, _two_lines, _one_line = (_strip_kernel(n * LINE) for n in (4, 2, 1))


@lean_inline
def combine(
    table: Floats, stride: int, rows: Ints, terms: Terms, factors: Floats, strides: Strides,
    scratch: Scratch,
) -> None:  # fmt: skip
    """Four weighted sums of the same rows, each scaled by its rate and added to a row.

    The scratch's targets are pairs: the row to add to, and where to write.
    """
    at, targets, rates = 0, scratch.targets, scratch.rates
    while at < stride:
        lines = (stride - at) // LINE if REGISTER == LINE else 1  # as wide as the registers allow
        if lines >= 4:
            _four_lines(table, at, rows, terms, factors, strides, targets, rates)
            at += 4 * LINE
        elif lines >= 2:
            _two_lines(table, at, rows, terms, factors, strides, targets, rates)
            at += 2 * LINE
        else:
            _one_line(table, at, rows, terms, factors, strides, targets, rates)
            at += LINE


@lean_inline
def set_target(scratch: Scratch, lane: int, source: int, target: int, rate: float) -> None:
    scratch.targets[lane, 0], scratch.targets[lane, 1], scratch.rates[lane] = source, target, rate


@lean_inline
def first_tile(common: int, low: int) -> int:
    """The tiles of four tokens are those of the common rows, then those from the slot `low` on."""
    return 0 if common else low // TILE * TILE


@lean_inline
def next_tile(slot: int, common: int, low: int) -> int:
    return low // TILE * TILE if slot + TILE == common else slot + TILE
