"""Which tokens pair up: the one description that the counter and the trainers all follow."""

from dataclasses import dataclass

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.compute.job import derive_seed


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
        from embzoo.pairs.kernels import subsample

        seed = derive_seed(self.seed, number)
        return subsample(tokens[start:stop], start, self.keep, self.clean, seed)
