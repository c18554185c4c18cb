"""Kernels that subsample. A token's fate depends only on the seed and its position."""

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.compute.kernels import inline, kernel, random_unit
from embzoo.corpus.marks import HOLE


@inline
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
