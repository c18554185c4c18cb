"""The hidden layers. Each turns the vectors of a block of tokens into a state for each position.

Arrays run over time, then lanes (stretches of the corpus that are read side by side), then
dimensions. The vector of a hole or a line end is zero.
"""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array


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

    def states(self, weights: Array, bias: Array, inputs: Array, ends: Array, last: Array) -> Array:
        on_line, seen = jnp.ones_like(ends[: self.length]), []
        for start in reversed(range(self.history)):  # the nearest word first
            on_line &= ~ends[start : start + self.length]
            seen.append(inputs[start : start + self.length] * on_line[..., None])
        return jnp.tanh(jnp.concatenate(seen, axis=-1) @ weights + bias)


@dataclass(frozen=True)
class Recurrent:
    length: int
    history: ClassVar[int] = 1

    @property
    def reach(self) -> int:
        return self.length

    def fan_in(self, d: int) -> int:
        return d

    def states(self, weights: Array, bias: Array, inputs: Array, ends: Array, last: Array) -> Array:
        def read(state: Array, token: tuple[Array, Array]) -> tuple[Array, Array]:
            vector, end = token
            state = jnp.where(end[:, None], 0, jnp.tanh(state @ weights + vector))
            return state, state

        return jax.lax.scan(read, last, (inputs + bias, ends))[1]


Network = FeedForward | Recurrent
