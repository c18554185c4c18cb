"""Cuts a stream of tokens into lanes that are read side by side, a block of each in every step."""

import math

import numpy as np

from embzoo.plugin import LINE_END, Ints, release

_TOKENS_PER_STEP = 512
_FEWEST_STEPS = 200
"""A small corpus takes smaller steps, so that an epoch has about this many."""


class Lanes:
    """Blocks of `length` positions, each with the `history` tokens before it."""

    def __init__(self, tokens: Ints, history: int, length: int) -> None:
        self._tokens, self._history, self._length = tokens, history, length
        self.count = max(min(_TOKENS_PER_STEP, len(tokens) // _FEWEST_STEPS) // length, 1)
        self.steps = math.ceil(len(tokens) / (self.count * length))

    def blocks(self, steps: Ints, shift: int) -> Ints:
        """Tokens by step, time and lane, from the stream rotated by `shift`."""
        size = len(self._tokens)
        starts = (steps[:, None, None] + self.steps * np.arange(self.count)) * self._length
        places = starts + np.arange(-self._history, self._length)[:, None]
        blocks = np.where(places < size, self._tokens[(places + shift) % size], LINE_END)
        release(self._tokens)
        return blocks
