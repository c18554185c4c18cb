"""Replicas that train on shards of the text, each from the same rows, and are then merged.

In a round, a replica reads the rows that its text needs and returns their changes Δ. A row takes
ΣΔ · min(1, Σ‖Δ‖² / ‖ΣΔ‖²): the mean where the replicas agree, and the sum where they do not.
"""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import partial
from itertools import pairwise

import numpy as np

from embzoo.plugin import Array, Floats, Ints, Job, spans
from embzoo.plugin.kernels import kernel
from embzoo.plugin.training import Piece
from embzoo_builtins.factorizers.word2vec.batches import Batch
from embzoo_builtins.factorizers.word2vec.numba_backend import Backend
from embzoo_builtins.factorizers.word2vec.trainer import InitialRows, Schedule, Scheduled, prepared

_SHORTEST_ROUND, _ROUND_GROWTH = 1 / 512, 0.1
"""As a share of an epoch, and of the training so far."""
_TOKENS_HELD = 1 << 21
"""The batches of a longer shard are made twice: to find its rows, and to train."""


class ReplicaTrainer(Scheduled):
    def __init__(
        self, schedule: Schedule, initial: InitialRows, replicas: int, merges: int, job: Job
    ) -> None:
        super().__init__(schedule, initial, job)
        (self._words, d), (outputs, _) = initial.shapes
        self._replicas, self._sums = replicas, job.zeros((self._words + outputs, d))
        self._merges = merges
        spool = job.spool(np.float32)  # a file, which the workers map
        for start, stop in spans(len(self._sums), 1024):
            spool.append(np.zeros((stop - start, d), np.float32))
        self._table = spool.finish(writable=True).reshape(-1, d)
        for side, first, rows in initial.parts():
            self._table[side * self._words + first :][: len(rows)] = rows
        job.facts.update(rounds=0, bytes_sent=0)

    def state(self) -> Mapping[str, Array]:
        return {"table": self._table}

    def restore(self, state: Mapping[str, Array]) -> None:
        self._table[:] = state["table"]

    def tables(self) -> tuple[Floats, Floats]:
        return self._table[: self._words], self._table[self._words :]

    def epoch(self, number: int) -> Iterator[Piece]:
        size, replicas, facts = len(self._schedule.tokens), self._replicas, self._job.facts
        for done in pairwise(self._round_ends(number)):
            shards = [
                tuple(int((replica + share) / replicas * size) for share in done)
                for replica in range(replicas)
            ]
            task = partial(_train_shard, self._schedule, self._table, self._words, number, done)
            squares, totals = np.zeros(len(self._table)), np.zeros(2)
            for rows, changes, results in self._job.spread(task, shards):
                _accumulate(rows, changes, self._sums, squares)
                totals += results
                facts["bytes_sent"] += rows.nbytes + changes.nbytes
            _merge(self._table, self._sums, squares)
            facts["rounds"] += 1
            yield Piece(float(totals[0]), float(totals[1]), done[1])

    def _round_ends(self, epoch: int) -> list[float]:
        """As shares of the epoch. Rounds start short, while all rows still move alike."""
        ends = [0.0]
        while ends[-1] < 1:
            length = max((epoch + ends[-1]) * _ROUND_GROWTH, _SHORTEST_ROUND)
            ends.append(min(ends[-1] + min(length, 1 / self._merges), 1))
        return ends


def _train_shard(
    schedule: Schedule, table: Floats, words: int, epoch: int, done: tuple[float, float], job: Job,
    shard: tuple[int, int],
) -> Iterator[tuple[Array, ...]]:  # fmt: skip
    """The rows that changed, their changes, and the loss with its examples."""
    # A worker's arrays are read-only, for which Numba would compile every kernel again.
    schedule = schedule._replace(objective=deepcopy(schedule.objective))
    first, length = shard[0], shard[1] - shard[0]

    def prepare(span: tuple[int, int]) -> Batch:
        start, stop = (done[0] + (done[1] - done[0]) * at / length for at in span)
        return schedule.batch(epoch, (first + span[0], first + span[1]), (start, stop))

    parts = spans(length, min(schedule.tokens_per_batch, max(-(-length // 2), 4096)))
    held = list(job.map(prepare, parts)) if length <= _TOKENS_HELD else None
    is_used = np.zeros(words + 1, np.bool_), np.zeros(len(table) - words + 1, np.bool_)
    for batch in held or job.map(prepare, parts):
        is_used[0][batch.inputs.rows] = is_used[1][batch.outputs.rows] = True
    inputs, outputs = (np.flatnonzero(side[:-1]) for side in is_used)  # the last is for −1
    if not len(inputs):
        return
    places = [np.append(side[:-1].cumsum() - 1, -1).astype(np.int32) for side in is_used]

    def renumbered(batch: Batch) -> Batch:
        for slots, own in zip((batch.inputs, batch.outputs), places, strict=True):
            slots.rows[:] = own[slots.rows]
        return batch

    before = table[rows := np.concatenate([inputs, words + outputs], dtype=np.int32)]
    shapes = (len(inputs), table.shape[1]), (len(outputs), table.shape[1])
    backend = Backend(schedule.objective, shapes, [(0, 0, before)], schedule.blocks_per_step, job)
    batches = map(renumbered, held or prepared(prepare, parts, job))
    results = np.concatenate(list(backend.train(batches))).sum(0, dtype=np.float64)
    yield rows, np.subtract(backend.rows(), before, out=before), results


@kernel
def _accumulate(rows: Ints, changes: Floats, sums: Floats, squares: Floats) -> None:
    for at, row in enumerate(rows):
        square = np.float32(0)
        for column in range(sums.shape[1]):
            sums[row, column] += changes[at, column]
            square += changes[at, column] ** 2
        squares[row] += square


@kernel
def _merge(table: Floats, sums: Floats, squares: Floats) -> None:
    for row in range(len(table)):
        if squares[row] > 0:
            square = np.float32(0)
            for column in range(sums.shape[1]):
                square += sums[row, column] ** 2
            scale = np.float32(min(1.0, squares[row] / square))
            for column in range(sums.shape[1]):
                table[row, column] += scale * sums[row, column]
                sums[row, column] = 0
