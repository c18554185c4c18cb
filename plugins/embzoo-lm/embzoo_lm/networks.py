"""The hidden layers, and one step of training: a sampled softmax, AdaGrad and Adam.

Arrays run over time, then streams (stretches of the corpus that are read side by side), then
dimensions. The vector of a hole or a line end is zero.
"""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from embzoo.plugin import LINE_END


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
        length = len(ends) - self.history + 1
        on_line, seen = jnp.ones_like(ends[:length]), []
        for start in reversed(range(self.history)):  # the nearest word first
            on_line &= ~ends[start : start + length]
            seen.append(inputs[start : start + length] * on_line[..., None])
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


_HIDDEN_RATE = 0.005
"""The hidden layer's learning rate, as a share of the word vectors'."""
_FIRST_SQUARES = 0.1
"""Without it, a rare word's first, faint gradient would move it as far as a strong one."""
_BETAS = 0.9, 0.99
_EPSILON = 1e-8


class State(NamedTuple):
    """The parameters, and what the optimisers remember of their gradients."""

    inputs: Array
    outputs: Array
    """Each word's vector, then its bias."""
    hidden: Array
    """The weights, then a row of biases."""
    input_squares: Array
    output_squares: Array
    hidden_mean: Array
    hidden_squares: Array


class Batches(NamedTuple):
    """What consecutive steps learn from. Each array has a row for each step."""

    blocks: Array
    noise: Array
    rates: Array


def sampled_loss(
    states: Array, positive: Array, negative: Array, targets: Array, noise: Array, log_noise: Array
) -> Array:
    """Each target's cross-entropy, with the softmax's sum over other words estimated from noise.

    `positive` and `negative` are the output rows of the targets and of the noise words.
    """
    states = with_ones(states)
    true = jnp.sum(states * positive, axis=1)
    false = states @ negative.T - (log_noise[noise] + jnp.log(len(noise)))
    false = jnp.where(targets[:, None] == noise, -jnp.inf, false)
    peak = jax.lax.stop_gradient(jnp.maximum(true, false.max(axis=1)))
    total = jnp.exp(true - peak) + jnp.exp(false - peak[:, None]).sum(axis=1)
    return jnp.log(total) + peak - true


def step(
    network: Network, state: State, last: Array, batch: Batches, log_noise: Array
) -> tuple[State, Array, Array]:
    """The new state, each stream's last hidden state, and the summed loss with its examples."""
    block, noise, rate = batch
    words, ends = block[:-1], block[:-1] <= LINE_END
    targets = block[network.history :].ravel()
    # The first word of a line has nothing before it to learn from.
    predictable = (targets >= 0) & ~ends[network.history - 1 :].ravel()

    def loss(inputs: Array, outputs: Array, hidden: Array) -> tuple[Array, Array]:
        inputs = jnp.where(words[..., None] >= 0, inputs, 0)
        states = network.states(hidden, inputs, ends, last)
        positive, negative = outputs[: len(targets)], outputs[len(targets) :]
        losses = sampled_loss(
            states.reshape(len(targets), -1), positive, negative, targets, noise, log_noise
        )
        return jnp.sum(losses, where=predictable), states[-1]

    read, predicted = words.clip(0), jnp.concatenate([targets.clip(0), noise])
    (total, last), (to_inputs, to_outputs, to_hidden) = jax.value_and_grad(loss, (0, 1, 2), True)(
        state.inputs[read], state.outputs[predicted], state.hidden
    )
    inputs, input_squares = _adagrad(state.inputs, state.input_squares, read, to_inputs, rate)
    outputs, output_squares = _adagrad(
        state.outputs, state.output_squares, predicted, to_outputs, rate
    )
    mean = _BETAS[0] * state.hidden_mean + (1 - _BETAS[0]) * to_hidden
    squares = _BETAS[1] * state.hidden_squares + (1 - _BETAS[1]) * to_hidden**2
    hidden = state.hidden - _HIDDEN_RATE * rate * mean / (jnp.sqrt(squares) + _EPSILON)
    state = State(inputs, outputs, hidden, input_squares, output_squares, mean, squares)
    return state, last, jnp.stack([total, predictable.sum(dtype=total.dtype)])


# A GPU would otherwise add the updates of a repeated word in any order.
@partial(
    jax.jit,
    static_argnums=0,
    donate_argnums=1,
    compiler_options={"xla_gpu_deterministic_ops": True},
)
def run_steps(
    network: Network, state: State, last: Array, batches: Batches, count: int, log_noise: Array
) -> tuple[State, Array, Array]:
    """Take a step for each of the first `count` batches, so that fewer need no new compiling."""

    def take(number: int, carried: tuple[State, Array, Array]) -> tuple[State, Array, Array]:
        batch = Batches(*(array[number] for array in batches))
        state, last, sums = step(network, carried[0], carried[1], batch, log_noise)
        return state, last, carried[2] + sums

    return jax.lax.fori_loop(0, count, take, (state, last, jnp.zeros(2, last.dtype)))  # type: ignore[no-any-return]


def _adagrad(
    table: Array, squares: Array, rows: Array, gradients: Array, rate: Array
) -> tuple[Array, Array]:
    """One accumulator for each row. It grows first, which bounds the step of a repeated word."""
    squares = squares.at[rows].add(jnp.mean(gradients**2, axis=-1))
    steps = -rate * jax.lax.rsqrt(squares[rows] + _FIRST_SQUARES)
    return table.at[rows].add(steps[..., None] * gradients), squares
