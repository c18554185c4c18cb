"""The training step in JAX, for GPUs and CPUs. Several devices share each step's blocks."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from embzoo.plugin import Array, Floats, Ints, Job, spans
from embzoo_builtins.factorizers.devices import compiled, devices_of, from_fixed, to_fixed, to_host
from embzoo_builtins.factorizers.dimensions import padded
from embzoo_builtins.factorizers.word2vec.batches import Batch
from embzoo_builtins.factorizers.word2vec.objective import BLOCK, Objective

_STEPS_PER_CALL = {"cpu": 16, "gpu": 8}
Tables = tuple[Any, Any]


class Blocks(NamedTuple):
    """The arrays of a `Batch` that a device needs, each with the blocks as its first axis."""

    lines: Any
    turns: Any
    active: Any
    input_rows: Any
    input_rates: Any
    output_rows: Any
    output_rates: Any
    anchors: Any
    labels: Any


def take_step(
    objective: Objective, operand: Any, gather: Callable[[Any], Any], tables: Tables, blocks: Blocks
) -> tuple[Tables, Any]:
    """One step. Products take `operand` floats; `gather` brings every device's updates to each."""

    def product(left: Any, right: Any, result: Any = operand) -> Any:
        return jnp.matmul(
            left.astype(operand), right.astype(operand), preferred_element_type=result
        )

    reach = objective.reach
    offsets = np.arange(BLOCK + 2 * reach) - np.arange(BLOCK)[:, None]
    inside = (offsets >= 0) & (offsets <= 2 * reach)
    own = blocks.lines[:, reach : reach + BLOCK, None]
    real = (own >= 0) & (jnp.arange(BLOCK)[:, None] < blocks.active[:, None, None])
    weights = inside * objective.weights[offsets.clip(0, 2 * reach)]
    band = jnp.where(real & (own == blocks.lines[:, None, :]), weights, 0)
    sums = band.sum(2, keepdims=True)

    inputs, outputs = (
        from_fixed(table.at[rows].get(mode="clip"))
        for table, rows in zip(tables, (blocks.input_rows, blocks.output_rows), strict=True)
    )
    if objective.averages_context:
        hidden = product(band / jnp.where(sums > 0, sums, 1), inputs)
        pairing = ((offsets == reach) & (sums > 0)).astype(jnp.float32)
    else:
        hidden, pairing = inputs, band
    noise = pairing.sum(2, keepdims=True) * (objective.negatives / max(objective.common_rows, 1))
    anchors = blocks.anchors[:, None, :].astype(jnp.int32)
    examples = jnp.take_along_axis(jnp.concatenate([pairing, noise], 2), anchors, 2, mode="clip")
    examples *= blocks.output_rows[:, None, :] >= 0

    ones = examples * blocks.labels[:, None, :]
    if not objective.negatives and (forks := objective.common_rows):
        taken = (blocks.turns[..., None] == jnp.arange(2 * forks)).any(2)
        turning = product(pairing, taken, jnp.float32)
        examples = examples.at[..., :forks].set(turning[..., ::2] + turning[..., 1::2])
        ones = ones.at[..., :forks].set(turning[..., 1::2])

    scores = product(hidden, outputs.mT, jnp.float32)
    pulls = ones - examples * jax.nn.sigmoid(scores)
    losses = examples * jax.nn.softplus(scores) - ones * scores
    errors = product(pulls, outputs)
    if objective.averages_context:
        errors = product(band.mT, errors)

    def moved(table: Any, rows: Any, rates: Any, gradients: Any) -> Any:
        rows = gather(jnp.where(rows < 0, len(table), rows))  # unused slots fall off the end
        return table.at[rows].add(
            to_fixed(gather(rates)[..., None] * gather(gradients)), mode="drop"
        )

    return (
        moved(tables[0], blocks.input_rows, blocks.input_rates, errors),
        moved(tables[1], blocks.output_rows, blocks.output_rates, product(pulls.mT, hidden)),
    ), jnp.stack([losses.sum((1, 2)), pairing.sum((1, 2))], 1)


class JaxBackend:
    uses_threads = False

    def __init__(self, objective: Objective, initial: Floats, per_step: int, job: Job) -> None:
        self._reach, self._per_step, self._dimensions = objective.reach, per_step, initial.shape[1]
        devices, gpu = devices_of(job), job.device == "gpu"
        mesh = Mesh(np.array(devices[: math.gcd(len(devices), per_step)]), ("blocks",))
        job.facts["devices"] = mesh.size
        self._everywhere = NamedSharding(mesh, PartitionSpec())
        self._by_block = NamedSharding(mesh, PartitionSpec(None, "blocks"))
        gather = partial(jax.lax.with_sharding_constraint, shardings=self._everywhere)
        # A GPU multiplies float32 with float16's 10 bits anyway, and moves half the bytes in it.
        step = partial(take_step, objective, jnp.float16 if gpu else jnp.float32, gather)
        self._steps_per_call = _STEPS_PER_CALL[job.device]
        self._take_steps = compiled(
            partial(jax.lax.scan, step, unroll=gpu),
            job,
            out_shardings=self._everywhere,
            donate_argnums=0,
        )
        width = padded(self._dimensions)
        inputs = to_fixed(jax.device_put(initial, self._everywhere))
        self._tables: Tables = (
            jnp.pad(inputs, ((0, 0), (0, width - self._dimensions))),
            jnp.zeros((len(objective.expected_load), width), jnp.int32, device=self._everywhere),
        )

    def state(self) -> Mapping[str, Array]:
        return {"inputs": np.asarray(self._tables[0]), "outputs": np.asarray(self._tables[1])}

    def restore(self, state: Mapping[str, Array]) -> None:
        self._tables = jax.device_put((state["inputs"], state["outputs"]), self._everywhere)

    def tables(self) -> tuple[Floats, Floats]:
        inputs, outputs = (to_host(table[:, : self._dimensions]) for table in self._tables)
        return inputs, outputs

    def stage(self, batch: Batch) -> list[Blocks]:
        """The batch on the devices, in calls of one size so that one program serves them all."""
        count, call = len(batch.anchors), self._steps_per_call * self._per_step
        blocks = Blocks(
            _block_windows(batch.lines, BLOCK + 2 * self._reach, count),
            _block_windows(batch.turns, BLOCK + 2 * self._reach, count),
            (batch.tokens - BLOCK * np.arange(count)).astype(np.int32),
            *batch.inputs[:2],
            *batch.outputs[:2],
            batch.anchors,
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
            array = np.concatenate(
                [array, np.full((call - len(array), *array.shape[1:]), -1, array.dtype)]
            )
        return array.reshape(self._steps_per_call, self._per_step, *array.shape[1:])


def _block_windows(positions: Ints, width: int, blocks: int) -> Ints:
    """A view with a row for each block: `width` positions from its start."""
    shape, steps = (blocks, width, *positions.shape[1:]), positions.strides
    return np.lib.stride_tricks.as_strided(positions, shape, (BLOCK * steps[0], *steps))


def _collected(results: list[Any]) -> Floats:
    return np.array(jax.device_get(results), np.float32).reshape(-1, 2)
