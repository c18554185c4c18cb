"""One step of training: a sampled softmax, AdaGrad for word rows and Adam for the hidden layer."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from embzoo.plugin import LINE_END
from embzoo_lm.networks import Network, with_ones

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
    states: Array, right: Array, wrong: Array, targets: Array, noise: Array, log_noise: Array
) -> Array:
    """Each target's cross-entropy, with the softmax's sum over other words estimated from noise.

    `right` and `wrong` are the output rows of the targets and of the noise words.
    """
    states = with_ones(states)
    true = jnp.sum(states * right, axis=1)
    false = states @ wrong.T - (log_noise[noise] + jnp.log(len(noise)))
    false = jnp.where(targets[:, None] == noise, -jnp.inf, false)
    peak = jax.lax.stop_gradient(jnp.maximum(true, false.max(axis=1)))
    total = jnp.exp(true - peak) + jnp.exp(false - peak[:, None]).sum(axis=1)
    return jnp.log(total) + peak - true


def step(
    network: Network, state: State, last: Array, batch: Batches, log_noise: Array
) -> tuple[State, Array, Array]:
    """The new state, each lane's last hidden state, and the summed loss with its examples."""
    block, noise, rate = batch
    words, ends = block[:-1], block[:-1] <= LINE_END
    targets = block[network.history :].ravel()
    # The first word of a line has nothing before it to learn from.
    asked = (targets >= 0) & ~ends[network.history - 1 :].ravel()

    def loss(inputs: Array, outputs: Array, hidden: Array) -> tuple[Array, Array]:
        inputs = jnp.where(words[..., None] >= 0, inputs, 0)
        states = network.states(hidden, inputs, ends, last)
        right, wrong = outputs[: len(targets)], outputs[len(targets) :]
        losses = sampled_loss(
            states.reshape(len(targets), -1), right, wrong, targets, noise, log_noise
        )
        return jnp.sum(losses, where=asked), states[-1]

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
    return state, last, jnp.stack([total, asked.sum(dtype=total.dtype)])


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
