"""GloVe's updates in JAX, for GPUs: a step takes some cells from every tile of a diagonal."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from embzoo.plugin import Array, Floats, Job
from embzoo.plugin.devices import (
    check_indexable,
    compiled,
    devices_of,
    from_fixed,
    to_fixed,
    to_host,
)
from embzoo_builtins.factorizers.glove.trainer import PLACE_BITS, Grid, Settings

_FEWEST_STEPS = 8
_MOST_CELLS_PER_TILE = 4096
_SUM_UNIT = 2.0**-14
_LARGEST_TERM = 30.0
"""With these, a row's sums over a step fit in int32, where their order cannot matter."""
_MOST_BIAS_GAIN, _MOST_VECTOR_GAIN = 0.5, 2.0
"""Bounds on rate × curvature, past which a row's summed updates would overshoot."""


def _take_step(
    settings: Settings, state: Any, rows: Any, logs: Any, weights: Any
) -> tuple[Any, Any]:
    """`rows` holds each cell's word and context. A row of the table ends with its bias."""
    table, squares = state
    own = from_fixed(table.at[rows].get(mode="promise_in_bounds"))
    vectors = own[..., :-1]
    errors = (vectors[0] * vectors[1]).sum(-1) + own[..., -1].sum(0) - logs
    gradients = weights * errors

    # Per row, for its vector and its bias: the squared gradients, and the curvature.
    sizes = jnp.stack([jnp.square(vectors[::-1]).sum(-1), jnp.ones(rows.shape)], -1)
    terms = jnp.concatenate([sizes * gradients[:, None] ** 2, sizes * weights[:, None]], -1)
    terms = jnp.round(jnp.minimum(terms, _LARGEST_TERM) / _SUM_UNIT).astype(jnp.int32)
    sums = jnp.zeros((len(table), 4), jnp.int32).at[rows].add(terms) * _SUM_UNIT
    limits = jnp.array([_MOST_VECTOR_GAIN, _MOST_BIAS_GAIN]) / sums[:, 2:]
    rates = jnp.minimum(jnp.array([settings.rate, 1]) * jax.lax.rsqrt(squares), limits)
    squares += sums[:, :2] * jnp.array([settings.rate**2 / settings.dimensions, 1])

    steps = rates[rows] * -gradients[:, None]
    partners = from_fixed(table.at[rows[::-1]].get(mode="promise_in_bounds"))
    is_bias = jnp.arange(table.shape[1]) == settings.dimensions
    updates = jnp.where(is_bias, steps[..., 1:], steps[..., :1] * partners)
    table = table.at[rows].add(to_fixed(updates), mode="promise_in_bounds")
    return (table, squares.astype(jnp.float32)), (gradients * errors).sum() / 2


def _train_diagonal(
    settings: Settings, steps: int, width: int, state: Any, grid: Any, shift: Any
) -> Any:
    starts, places, logs = grid
    parts = round((len(starts) - 1) ** 0.5)
    per_part, word_parts = len(state[0]) // (2 * parts), jnp.arange(parts)[:, None]
    context_parts = (word_parts + shift) % parts
    tiles = word_parts * parts + context_parts

    def step(state: Any, number: Any) -> tuple[Any, Any]:
        cells = starts[tiles] + number * width + jnp.arange(width)
        real, packed = cells < starts[tiles + 1], places[cells]
        words = word_parts * per_part + (packed >> PLACE_BITS).astype(jnp.int32)
        places_in_part = (packed % (1 << PLACE_BITS)).astype(jnp.int32)
        contexts = (parts + context_parts) * per_part + places_in_part
        weights = real * settings.weights(logs[cells], jnp)
        rows = jnp.stack([words.ravel(), contexts.ravel()])
        return _take_step(settings, state, rows, logs[cells].ravel(), weights.ravel())

    state, losses = jax.lax.scan(step, state, jnp.arange(steps))
    return state, losses.sum()


class Backend:
    def __init__(
        self, grid: Grid, settings: Settings, initial: Floats, squares: Floats, job: Job
    ) -> None:
        largest = int(np.diff(grid.starts).max())
        check_indexable(len(grid.logs) + 2 * largest)
        steps = max(_FEWEST_STEPS, -(-largest // _MOST_CELLS_PER_TILE))
        train = partial(_train_diagonal, settings, steps, -(-largest // steps))
        self._train = compiled(train, job, donate_argnums=0)
        self._device, self._shape = devices_of(job)[0], initial.shape
        self._grid = jax.device_put((grid.starts, grid.places, grid.logs), self._device)
        table = to_fixed(jax.device_put(initial.reshape(-1, initial.shape[-1]), self._device))
        both = np.column_stack([squares.ravel(), np.ones(len(table), np.float32)])
        self._state = table, jax.device_put(both, self._device)

    def state(self) -> Mapping[str, Array]:
        return {"table": np.asarray(self._state[0]), "squares": np.asarray(self._state[1])}

    def restore(self, state: Mapping[str, Array]) -> None:
        self._state = jax.device_put((state["table"], state["squares"]), self._device)

    def vectors(self) -> Floats:
        return to_host(self._state[0]).reshape(self._shape)[..., :-1]

    def train_diagonal(self, shift: int) -> float:
        self._state, loss = self._train(self._state, self._grid, shift)
        return float(loss)
