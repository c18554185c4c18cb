"""The memory that the Numba step works in."""

from typing import NamedTuple

import numpy as np

from embzoo.plugin import Floats, Ints, aligned_zeros
from embzoo_builtins.factorizers.word2vec.objective import BLOCK, TILE, Objective

SLICES = 2
"""The dimensions are cut in this many slices, each a table of its own."""
PRIVATE_ROWS = BLOCK + 1


class Layout(NamedTuple):
    """Where things lie in each slice's flat table, as offsets. The input rows come first."""

    stride: int
    outputs: int
    zeros: int
    hidden: int
    input_buffers: int
    output_buffers: int


class Sheets(NamedTuple):
    """What the two phases of a block share, as arrays of [slice, block of the step, ...].

    The matrices are flat, with a row for each place of the window and a column for each token.
    """

    band: Floats
    """The window's weight between places and tokens."""
    pairing: Floats
    """The examples between targets and tokens; the row past the window is for noise rows."""
    scores: Floats
    """The slice's part of each tile of scores."""
    input_rows: Ints
    output_rows: Ints
    hidden_rows: Ints
    slot_ranges: Ints
    """For each tile of tokens, the output slots from its first pair to its last."""


class Desk(NamedTuple):
    """What one thread keeps for the block that it is working on."""

    errors: Ints
    discard: int
    """Offsets in the table: the hidden vectors' errors, and a row for unused slots to write."""
    padded_weights: Floats
    """The window's weights between zeros, so that a row of the band is a stretch of them."""
    sums: Floats
    turns: Floats
    """The examples between turns and tokens, flat, with a spare row."""
    pulls: Floats
    """The examples times label − σ(score), flat, between output slots and tokens."""
    coming: Ints
    """The rows of the next block, which are fetched while this one is computed."""
    targets: Ints
    rates: Floats
    """These two describe one call of `combine`."""
    owned: Ints


def new_sheets(per_step: int, places: int, slots: int, cbow: bool) -> Sheets:
    def sheet(size: int, dtype: type = np.int64) -> Ints:
        return aligned_zeros((SLICES, per_step, size), dtype)

    band = sheet((places + TILE) * BLOCK, np.float32)
    pairing = sheet(band.shape[2], np.float32) if cbow else band
    inputs = sheet(places)
    hidden = sheet(BLOCK) if cbow else inputs
    scores, ranges = sheet(slots * BLOCK, np.float32), sheet(2 * BLOCK // TILE)
    return Sheets(band, pairing, scores, inputs, sheet(slots), hidden, ranges)  # type: ignore[arg-type]


def new_desk(private: int, stride: int, per_step: int, objective: Objective) -> Desk:
    places, slots = BLOCK + 2 * objective.reach, objective.output_slots

    def offsets(*shape: int) -> Ints:  # the spare rows keep other threads off its cache lines
        return aligned_zeros((shape[0] + 16, *shape[1:]), np.int64)

    return Desk(
        errors=private + stride * np.arange(BLOCK),
        discard=private + BLOCK * stride,
        padded_weights=np.pad(objective.weights, BLOCK - 1),
        sums=aligned_zeros((2 * BLOCK,)),
        turns=aligned_zeros(((2 * objective.common_rows + 1) * BLOCK,)),
        pulls=aligned_zeros((slots * BLOCK,)),
        coming=offsets(places + slots),
        targets=offsets(TILE, 2),
        rates=aligned_zeros((BLOCK,)),
        owned=offsets(per_step * max(places, slots), 2),
    )
