"""Which tokens pair up: the one description that the counter and the trainers all follow."""

from dataclasses import dataclass

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.compute.job import derive_seed, spans

DRAWS_PER_MASK = 16


@dataclass(frozen=True, eq=False)
class Window:
    """A weight for each distance, and a chance of being kept for each word."""

    weights: Floats
    """For the distances 1, 2, ... on both sides."""
    keep: Floats | None = None
    """The probability that an occurrence of each word is kept; `None` keeps all."""
    clean: bool = False
    """Whether a dropped occurrence leaves a hole."""
    draws: int = 1
    """How many independent draws the counts are averaged over."""
    seed: int = 0

    @property
    def size(self) -> int:
        return len(self.weights)

    @property
    def distances(self) -> Floats:
        return np.arange(1.0, self.size + 1)

    def draw(self, tokens: Ints, start: int, stop: int, number: int) -> Ints:
        """What is left of `tokens[start:stop]` in a numbered draw, however the stream is split."""
        if self.keep is None:
            return tokens[start:stop]
        from embzoo.pairs.drawing import subsample

        seed = derive_seed(self.seed, number)
        return subsample(tokens[start:stop], start, self.keep, self.clean, seed)

    def masks(self, tokens: Ints, start: int, stop: int) -> Ints:
        """All draws at once: for each token, uint16s with a bit set for each that keeps it."""
        from embzoo.pairs.drawing import draw_masks

        assert self.keep is not None
        seeds = np.array([derive_seed(self.seed, number) for number in range(self.draws)])
        groups = (seeds[first:last] for first, last in spans(self.draws, DRAWS_PER_MASK))
        return np.stack([draw_masks(tokens[start:stop], start, self.keep, g) for g in groups], 1)
