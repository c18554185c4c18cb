"""The training step in JAX, for GPUs and CPUs. Several devices share each step's blocks."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from embzoo.plugin import Array, Floats, Job, spans
from embzoo_builtins.factorizers.devices import compiled, devices_of, from_fixed, to_fixed, to_host
from embzoo_builtins.factorizers.word2vec.batches import Batch, block_windows
from embzoo_builtins.factorizers.word2vec.objective import BLOCK, Objective

_STEPS_PER_CALL = 16
Tables = tuple[Any, Any]


class Blocks(NamedTuple):
    """The arrays of a `Batch` that a device needs, each with the blocks as its first axis."""

    lines: Any
    active: Any
    input_rows: Any
    input_rates: Any
    output_rows: Any
    output_rates: Any
    anchors: Any
    labels: Any


def take_step(
    objective: Objective, gather: Callable[[Any], Any], tables: Tables, blocks: Blocks
) -> tuple[Tables, Any]:
    """One step. `gather` brings the updates from every device to each."""
    reach = objective.reach
    offsets = np.arange(BLOCK + 2 * reach) - np.arange(BLOCK)[:, None]
    inside = (offsets >= 0) & (offsets <= 2 * reach)
    own = blocks.lines[:, reach : reach + BLOCK, None]
    real = (own >= 0) & (jnp.arange(BLOCK)[:, None] < blocks.active[:, None, None])
    weights = inside * objective.weights[offsets.clip(0, 2 * reach)]
    band = jnp.where(real & (own == blocks.lines[:, None, :]), weights, 0)
    sums = band.sum(2, keepdims=True)

    inputs, outputs = (
        from_fixed(tables[0][blocks.input_rows]),
        from_fixed(tables[1][blocks.output_rows]),
    )
    if objective.averages_context:
        hidden = band / jnp.where(sums > 0, sums, 1) @ inputs
        pairing = ((offsets == reach) & (sums > 0)).astype(jnp.float32)
    else:
        hidden, pairing = inputs, band
    noise = pairing.sum(2, keepdims=True) * (objective.negatives / max(objective.noise_rows, 1))
    anchors = blocks.anchors[:, None, :].astype(jnp.int32)
    examples = jnp.take_along_axis(jnp.concatenate([pairing, noise], 2), anchors, 2, mode="clip")
    examples *= blocks.output_rows[:, None, :] >= 0

    scores, labels = hidden @ outputs.mT, blocks.labels[:, None, :]
    pulls = examples * (labels - jax.nn.sigmoid(scores))
    losses = examples * (jax.nn.softplus(scores) - labels * scores)
    errors = band.mT @ (pulls @ outputs) if objective.averages_context else pulls @ outputs

    def moved(table: Any, rows: Any, rates: Any, gradients: Any) -> Any:
        return table.at[gather(rows)].add(gather(to_fixed(rates[..., None] * gradients)))

    return (
        moved(tables[0], blocks.input_rows, blocks.input_rates, errors),
        moved(tables[1], blocks.output_rows, blocks.output_rates, pulls.mT @ hidden),
    ), jnp.stack([losses.sum((1, 2)), pairing.sum((1, 2))], 1)


class JaxBackend:
    def __init__(self, objective: Objective, initial: Floats, per_step: int, job: Job) -> None:
        self._reach, self._per_step = objective.reach, per_step
        devices = devices_of(job)
        mesh = Mesh(np.array(devices[: math.gcd(len(devices), per_step)]), ("blocks",))
        job.facts["devices"] = mesh.size
        self._everywhere = NamedSharding(mesh, PartitionSpec())
        gather = partial(jax.lax.with_sharding_constraint, shardings=self._everywhere)
        self._take_steps = compiled(
            partial(jax.lax.scan, partial(take_step, objective, gather)),
            job,
            in_shardings=(self._everywhere, NamedSharding(mesh, PartitionSpec(None, "blocks"))),
            out_shardings=self._everywhere,
            donate_argnums=0,
        )
        inputs = to_fixed(jax.device_put(initial, self._everywhere))
        shape = len(objective.expected_load), initial.shape[1]
        self._tables: Tables = inputs, jnp.zeros(shape, jnp.int32, device=self._everywhere)

    def state(self) -> Mapping[str, Array]:
        return {"inputs": np.asarray(self._tables[0]), "outputs": np.asarray(self._tables[1])}

    def restore(self, state: Mapping[str, Array]) -> None:
        self._tables = jax.device_put((state["inputs"], state["outputs"]), self._everywhere)

    def tables(self) -> tuple[Floats, Floats]:
        return to_host(self._tables[0]), to_host(self._tables[1])

    def train(self, batches: Iterable[Batch]) -> Iterator[Floats]:
        # Results are read a batch late, so that the device never waits for the host.
        running: list[list[Any]] = []
        for batch in batches:
            running.append(list(self._start(batch)))
            if len(running) > 1:
                yield _collected(running.pop(0))
        yield from map(_collected, running)

    def _start(self, batch: Batch) -> Iterator[Any]:
        count, call = len(batch.anchors), _STEPS_PER_CALL * self._per_step
        blocks = Blocks(
            block_windows(batch.lines, BLOCK + 2 * self._reach, count),
            (batch.tokens - BLOCK * np.arange(count)).astype(np.int32),
            *batch.inputs[:2],
            *batch.outputs[:2],
            batch.anchors,
            batch.labels,
        )
        for start, stop in spans(count, call):
            steps = Blocks(*(self._as_steps(array[start:stop], call) for array in blocks))
            self._tables, results = self._take_steps(self._tables, steps)
            yield results

    def _as_steps(self, array: Array, call: int) -> Array:
        if len(array) < call:  # blocks with no active token do nothing
            array = np.concatenate(
                [array, np.zeros((call - len(array), *array.shape[1:]), array.dtype)]
            )
        return array.reshape(_STEPS_PER_CALL, self._per_step, *array.shape[1:])


def _collected(results: list[Any]) -> Floats:
    return np.array(jax.device_get(results), np.float32).reshape(-1, 2)
