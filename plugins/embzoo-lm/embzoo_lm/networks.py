"""The hidden layers. Each turns the vectors of a block of tokens into a state for each position.

Arrays run over time, then lanes (stretches of the corpus that are read side by side), then
dimensions. The vector of a hole or a line end is zero.
"""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array


def with_ones(*parts: Array) -> Array:
    """The parts side by side, then a column of ones, so that a matrix's last row is a bias.

    The gradient of an added bias is a sum over the batch, which XLA rounds differently on each
    number of cores. That of a matrix product it does not.
    """
    return jnp.concatenate([*parts, jnp.ones_like(parts[0][..., :1])], axis=-1)


@dataclass(frozen=True)
class FeedForward:
    history: int
    length: ClassVar[int] = 16
    """The positions that a block predicts. It also holds the `history` tokens before them."""

    @property
    def reach(self) -> int:
        """How far back a word can learn from a prediction."""
        return self.history

    def fan_in(self, d: int) -> int:
        return self.history * d

    def states(self, weights: Array, inputs: Array, ends: Array, last: Array) -> Array:
        on_line, seen = jnp.ones_like(ends[: self.length]), []
        for start in reversed(range(self.history)):  # the nearest word first
            on_line &= ~ends[start : start + self.length]
            seen.append(inputs[start : start + self.length] * on_line[..., None])
        return jnp.tanh(with_ones(*seen) @ weights)


@dataclass(frozen=True)
class Recurrent:
    length: int
    history: ClassVar[int] = 1

    @property
    def reach(self) -> int:
        return self.length

    def fan_in(self, d: int) -> int:
        return d

    def states(self, weights: Array, inputs: Array, ends: Array, last: Array) -> Array:
        def read(state: Array, token: tuple[Array, Array]) -> tuple[Array, Array]:
            vector, end = token
            state = jnp.where(end[:, None], 0, jnp.tanh(with_ones(state) @ weights + vector))
            return state, state

        return jax.lax.scan(read, last, (inputs, ends))[1]


Network = FeedForward | Recurrent
