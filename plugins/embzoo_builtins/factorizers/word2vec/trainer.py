"""Streams the corpus through a back end: batching, sampling and the schedule, written once."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib import import_module
from itertools import islice, product
from typing import Any, NamedTuple, Protocol

import numpy as np

from embzoo.plugin import (
    Array,
    Association,
    CorpusError,
    Floats,
    Ints,
    Job,
    Window,
    derive_long_seed,
    release,
    spans,
)
from embzoo.plugin.training import Piece
from embzoo_builtins.factorizers.word2vec.batches import Batch, Rows, draw_with_margins, make_batch
from embzoo_builtins.factorizers.word2vec.objective import BLOCK, Objective

BLOCKS_PER_STEP = {"cpu": 16, "gpu": 256}
_SLOTS_PER_BATCH = {"cpu": 1 << 19, "gpu": 1 << 22}
_FEWEST_STEPS = 1000
"""A small corpus takes smaller steps, so that an epoch still has about this many."""
_TOKENS_MAPPED = 1 << 24
_LAST_RATE = 1e-4
_INITIAL_LENGTH = 0.35
"""Of a word's first vector. From word2vec's far shorter ones, learning is slow to start."""
_START_LENGTH = 3.0
"""For the unit vectors of a parent whose contexts are learnt anew."""
_ROWS_AT_ONCE = 2048
_VALUES_COMPARED = 4
"""The first values of each row are remembered, to tell which rows were never trained."""


class Backend(Protocol):
    uses_threads: bool
    """Whether it trains on the job's threads."""

    def stage(self, batch: Batch) -> Any:
        """The batch as `train` takes it. Any thread may call this."""

    def tables(self) -> tuple[Floats, Floats]:
        """New float32 arrays of the input and the output rows."""

    def state(self) -> Mapping[str, Array]: ...
    def restore(self, state: Mapping[str, Array]) -> None: ...
    def train(self, staged: Iterable[Any]) -> Iterator[Floats]:
        """Take each batch's steps, and give the loss and examples of its blocks."""


class InitialRows:
    """The rows before training: random word vectors, or a parent's."""

    def __init__(self, association: Association, objective: Objective, d: int, seed: int) -> None:
        self._start, self._seed, self._has_contexts = (
            association.start,
            seed,
            objective.negatives > 0,
        )
        self.shapes = (len(association.corpus.words), d), (len(objective.expected_load), d)
        self._scale = _START_LENGTH if self._start and self._start.contexts is None else 1.0
        self._first_values = np.empty((self.shapes[0][0], min(d, _VALUES_COMPARED)), np.float32)

    def parts(self) -> Iterator[Rows]:
        """A few rows at a time, so that no second table is held. Rows not given are zeros."""
        (words, d), random, parent = self.shapes[0], np.random.default_rng(self._seed), self._start
        for start, stop in spans(words, _ROWS_AT_ONCE):
            if parent is None:
                rows = random.random((stop - start, d), np.float32)
                rows -= 0.5
                rows *= _INITIAL_LENGTH * (12 / d) ** 0.5
            else:
                rows = parent.vectors[start:stop] * self._scale
            self._first_values[start:stop] = rows[:, :_VALUES_COMPARED]
            yield 0, start, rows
        if parent is not None and parent.contexts is not None:
            yield 1, 0, parent.contexts

    def finished(self, inputs: Floats, outputs: Floats) -> tuple[Floats, Floats | None]:
        """The word vectors and any context vectors. A word that never had a context gets zeros."""
        trained = (np.abs(inputs[:, :_VALUES_COMPARED] - self._first_values) > 2**-24).any(1)
        if not trained.any() and (self._start is None or self._start.rates.any()):
            raise CorpusError(
                "Hardly any two words shared a window, so nothing was learnt. "
                "Put several words on each line, and try more epochs and no subsampling."
            )
        inputs[~trained] = 0
        if self._scale != 1:
            inputs /= self._scale
        if not self._has_contexts:
            return inputs, None
        outputs[~trained] = 0
        return inputs, outputs


class Schedule(NamedTuple):
    """All that decides the batches."""

    tokens: Ints
    words: int
    """The tokens that are words."""
    window: Window
    objective: Objective
    blocks_per_step: int
    tokens_per_batch: int
    epochs: int
    rate: float
    row_rates: tuple[Floats, ...]
    """Factors of the rate, for the input rows and perhaps the output rows of a parent."""
    seed: int

    @classmethod
    def of(
        cls, association: Association, objective: Objective, epochs: int, rate: float, job: Job
    ) -> "Schedule":
        corpus, window, start = association.corpus, association.window, association.start
        kept = (corpus.counts * (1 if window.keep is None else window.keep)).sum()
        most = BLOCKS_PER_STEP[job.device]
        per_step = 1 << int(np.log2(np.clip(kept / BLOCK / _FEWEST_STEPS, 1, most)))
        per_batch = BLOCK * max(_SLOTS_PER_BATCH[job.device] // objective.output_slots, 4 * most)
        row_rates = (start.rates,) * (1 if start.contexts is None else 2) if start else ()
        text = corpus.tokens, int(corpus.counts.sum()), window
        return cls(*text, objective, per_step, per_batch, epochs, rate, row_rates, job.long_seed)

    def batch(self, epoch: int, span: tuple[int, int], done: tuple[float, float]) -> Batch:
        """`done` is the share of the epoch that is behind, at the span's start and at its end."""
        first, last = (max(1 - (epoch + share) / self.epochs, _LAST_RATE) for share in done)
        batch = make_batch(
            draw_with_margins(self.tokens, self.window, span, epoch),
            self.objective,
            self.blocks_per_step,
            (self.rate * first, self.rate * last),
            derive_long_seed(self.seed, epoch, span[0]),
        )
        for slots, factors in zip((batch.inputs, batch.outputs), self.row_rates, strict=False):
            slots.rates[:] *= factors[slots.rows]
        if span[0] % _TOKENS_MAPPED < span[1] - span[0]:
            release(self.tokens)
        return batch


class Scheduled:
    """What the loop over epochs asks of either trainer."""

    unit = "words"

    def __init__(self, schedule: Schedule, initial: InitialRows, job: Job) -> None:
        self._schedule, self._job = schedule, job
        self.units_per_epoch = schedule.words
        self.untrained_loss = schedule.objective.untrained_loss
        self.state_bytes = 4 * sum(map(math.prod, initial.shapes))


class Word2VecTrainer(Scheduled):
    def __init__(self, schedule: Schedule, initial: InitialRows, job: Job) -> None:
        super().__init__(schedule, initial, job)
        self._spans = spans(len(schedule.tokens), schedule.tokens_per_batch)
        self._batches: Iterator[Any] | None = None
        backend = import_module(f"{__package__}.{job.backend}_backend").Backend
        self._backend: Backend = backend(
            schedule.objective, initial.shapes, initial.parts(), schedule.blocks_per_step, job
        )
        self.state, self.restore = self._backend.state, self._backend.restore
        self.tables = self._backend.tables

    def epoch(self, number: int) -> Iterator[Piece]:
        self._batches = self._batches or self._batches_from(number)
        trained = self._backend.train(islice(self._batches, len(self._spans)))
        for (_, stop), results in zip(self._spans, trained, strict=True):
            loss, examples = results.sum(0, dtype=np.float64).tolist()
            yield Piece(loss, examples, stop / len(self._schedule.tokens))

    def _batches_from(self, first_epoch: int) -> Iterator[Any]:
        tasks = product(range(first_epoch, self._schedule.epochs), self._spans)
        if self._backend.uses_threads:
            return prepared(self._prepare, tasks, self._job)
        return self._job.map(self._prepare, tasks)

    def _prepare(self, task: tuple[int, tuple[int, int]]) -> Any:
        (epoch, span), size = task, len(self._schedule.tokens)
        return self._backend.stage(
            self._schedule.batch(epoch, span, (span[0] / size, span[1] / size))
        )


def prepared(prepare: Callable[[Any], Any], tasks: Iterable[Any], job: Job) -> Iterator[Any]:
    """`job.map` for threads that also train, and so must do one thing at a time."""
    pending = iter(tasks)
    while some := list(islice(pending, job.threads)):
        yield from list(job.map(prepare, some))
