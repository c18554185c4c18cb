"""The step of objective.py in JAX, for GPUs and CPUs. Several devices share its blocks."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from embzoo.plugin import Array, Floats, Ints, Job, spans
from embzoo.plugin.dense import padded
from embzoo.plugin.devices import compiled, devices_of, from_fixed, to_fixed, to_host
from embzoo_builtins.factorizers.word2vec.batches import Batch, Rows, Shapes
from embzoo_builtins.factorizers.word2vec.objective import BLOCK, Objective

_STEPS_PER_CALL = {"cpu": 16, "gpu": 8}
Tables = tuple[Any, Any]


class Blocks(NamedTuple):
    """The arrays of a `Batch` that a device needs, each with the blocks as its first axis."""

    lines: Any
    branches: Any
    active: Any
    input_rows: Any
    input_rates: Any
    output_rows: Any
    output_rates: Any
    target_at: Any
    labels: Any


def take_step(
    objective: Objective, operand: Any, gather: Callable[[Any], Any], tables: Tables, blocks: Blocks
) -> tuple[Tables, Any]:
    """One step. Products take `operand` floats; `gather` brings every device's updates to each."""

    def product(left: Any, right: Any, result: Any = operand) -> Any:
        left, right = left.astype(operand), right.astype(operand)
        return jnp.matmul(left, right, preferred_element_type=result)

    radius = objective.radius
    offsets = np.arange(BLOCK + 2 * radius) - np.arange(BLOCK)[:, None]
    inside = (offsets >= 0) & (offsets <= 2 * radius)
    own = blocks.lines[:, radius : radius + BLOCK, None]
    real = (own >= 0) & (jnp.arange(BLOCK)[:, None] < blocks.active[:, None, None])
    weights = inside * objective.weights[offsets.clip(0, 2 * radius)]
    context_weights = jnp.where(real & (own == blocks.lines[:, None, :]), weights, 0)
    sums = context_weights.sum(2, keepdims=True)

    inputs, outputs = (
        from_fixed(table.at[rows].get(mode="clip"))
        for table, rows in zip(tables, (blocks.input_rows, blocks.output_rows), strict=True)
    )
    if objective.averages_context:
        hidden = product(context_weights / jnp.where(sums > 0, sums, 1), inputs)
        by_position = ((offsets == radius) & (sums > 0)).astype(jnp.float32)
    else:
        hidden, by_position = inputs, context_weights
    noise = by_position.sum(2, keepdims=True) * (
        objective.negatives / max(objective.common_rows, 1)
    )
    target_at = blocks.target_at[:, None, :].astype(jnp.int32)
    examples = jnp.take_along_axis(
        jnp.concatenate([by_position, noise], 2), target_at, 2, mode="clip"
    )
    examples *= blocks.output_rows[:, None, :] >= 0

    positives = examples * blocks.labels[:, None, :]
    if not objective.negatives and (top_nodes := objective.common_rows):
        taken = (blocks.branches[..., None] == jnp.arange(2 * top_nodes)).any(2)
        on_branches = product(by_position, taken, jnp.float32)
        examples = examples.at[..., :top_nodes].set(on_branches[..., ::2] + on_branches[..., 1::2])
        positives = positives.at[..., :top_nodes].set(on_branches[..., 1::2])

    scores = product(hidden, outputs.mT, jnp.float32)
    score_gradients = positives - examples * jax.nn.sigmoid(scores)
    losses = examples * jax.nn.softplus(scores) - positives * scores
    input_gradients = product(score_gradients, outputs)
    if objective.averages_context:
        input_gradients = product(context_weights.mT, input_gradients)

    def updated(table: Any, rows: Any, rates: Any, gradients: Any) -> Any:
        rows = gather(jnp.where(rows < 0, len(table), rows))  # unused slots fall off the end
        updates = to_fixed(gather(rates)[..., None] * gather(gradients))
        return table.at[rows].add(updates, mode="drop")

    output_gradients = product(score_gradients.mT, hidden)
    inputs = updated(tables[0], blocks.input_rows, blocks.input_rates, input_gradients)
    outputs = updated(tables[1], blocks.output_rows, blocks.output_rates, output_gradients)
    return (inputs, outputs), jnp.stack([losses.sum((1, 2)), by_position.sum((1, 2))], 1)


class Backend:
    uses_threads = False

    def __init__(
        self, objective: Objective, shapes: Shapes, initial: Iterable[Rows], per_step: int, job: Job
    ) -> None:
        self._radius, self._per_step = objective.radius, per_step
        self._dimensions = shapes[0][1]
        devices, gpu = devices_of(job), job.device == "gpu"
        mesh = Mesh(np.array(devices[: math.gcd(len(devices), per_step)]), ("blocks",))
        job.facts["devices"] = mesh.size
        self._everywhere = NamedSharding(mesh, PartitionSpec())
        self._by_block = NamedSharding(mesh, PartitionSpec(None, "blocks"))
        gather = partial(jax.lax.with_sharding_constraint, shardings=self._everywhere)
        # A GPU multiplies float32 with float16's 10 bits anyway, and moves half the bytes in it.
        step = partial(take_step, objective, jnp.float16 if gpu else jnp.float32, gather)
        self._steps_per_call = _STEPS_PER_CALL[job.device]
        scan = partial(jax.lax.scan, step, unroll=gpu)
        self._take_steps = compiled(scan, job, out_shardings=self._everywhere, donate_argnums=0)
        tables = [np.zeros((rows, padded(width)), np.float32) for rows, width in shapes]
        for side, first, rows in initial:
            tables[side][first : first + len(rows), : self._dimensions] = rows
        inputs, outputs = (to_fixed(jax.device_put(table, self._everywhere)) for table in tables)
        self._tables: Tables = inputs, outputs

    def state(self) -> Mapping[str, Array]:
        return {"inputs": np.asarray(self._tables[0]), "outputs": np.asarray(self._tables[1])}

    def restore(self, state: Mapping[str, Array]) -> None:
        self._tables = jax.device_put((state["inputs"], state["outputs"]), self._everywhere)

    def tables(self) -> tuple[Floats, Floats]:
        inputs, outputs = (to_host(table[:, : self._dimensions]) for table in self._tables)
        return inputs, outputs

    def stage(self, batch: Batch) -> list[Blocks]:
        """The batch on the devices, in calls of one size so that one program serves them all."""
        count, call = len(batch.target_at), self._steps_per_call * self._per_step
        blocks = Blocks(
            _block_windows(batch.lines, BLOCK + 2 * self._radius, count),
            _block_windows(batch.branches, BLOCK + 2 * self._radius, count),
            (batch.tokens - BLOCK * np.arange(count)).astype(np.int32),
            *batch.inputs[:2],
            *batch.outputs[:2],
            batch.target_at,
            batch.labels,
        )
        calls = [
            Blocks(*(self._as_steps(array[start:stop], call) for array in blocks))
            for start, stop in spans(count, call)
        ]
        return jax.device_put(calls, self._by_block)  # type: ignore[no-any-return]

    def train(self, staged: Iterable[list[Blocks]]) -> Iterator[Floats]:
        # Results are read late, so that the device never waits for the host.
        running: list[list[Any]] = []
        for calls in staged:
            running.append([])
            for steps in calls:
                self._tables, results = self._take_steps(self._tables, steps)
                results.copy_to_host_async()
                running[-1].append(results)
            if len(running) > 2:
                yield _collected(running.pop(0))
        yield from map(_collected, running)

    def _as_steps(self, array: Array, call: int) -> Array:
        if len(array) < call:  # blocks with no active token and no row do nothing
            padding = np.full((call - len(array), *array.shape[1:]), -1, array.dtype)
            array = np.concatenate([array, padding])
        return array.reshape(self._steps_per_call, self._per_step, *array.shape[1:])


def _block_windows(positions: Ints, width: int, blocks: int) -> Ints:
    """A view with a row for each block: `width` positions from its start."""
    shape, steps = (blocks, width, *positions.shape[1:]), positions.strides
    return np.lib.stride_tricks.as_strided(positions, shape, (BLOCK * steps[0], *steps))


def _collected(results: list[Any]) -> Floats:
    return np.array(jax.device_get(results), np.float32).reshape(-1, 2)
