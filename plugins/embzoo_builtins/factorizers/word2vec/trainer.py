"""Streams the corpus through a back end: batching, sampling and the schedule, written once."""

from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from itertools import islice, product
from typing import Any, Protocol

import numpy as np

from embzoo.plugin import (
    Array,
    Association,
    CorpusError,
    Floats,
    Job,
    derive_long_seed,
    release,
    spans,
)
from embzoo.plugin.training import Piece
from embzoo_builtins.factorizers.word2vec.batches import Batch, draw_with_margins, make_batch
from embzoo_builtins.factorizers.word2vec.objective import BLOCK, Objective

BLOCKS_PER_STEP = {"cpu": 16, "gpu": 256}
_SLOTS_PER_BATCH = {"cpu": 1 << 19, "gpu": 1 << 22}
_FEWEST_STEPS = 1000
"""A small corpus takes smaller steps, so that an epoch still has about this many."""
_TOKENS_MAPPED = 1 << 24
_LAST_RATE = 1e-4
_INITIAL_LENGTH = 0.35
"""Of a word's first vector. From word2vec's far shorter ones, learning is slow to start."""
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


class Word2VecTrainer:
    unit = "words"

    def __init__(
        self, association: Association, objective: Objective, d: int, epochs: int, rate: float,
        job: Job,
    ) -> None:  # fmt: skip
        corpus, self._window = association.corpus, association.window
        self._tokens, self._objective = corpus.tokens, objective
        self._epochs, self._rate, self._job = epochs, rate, job
        self.units_per_epoch = int(corpus.counts.sum())
        self.untrained_loss = objective.untrained_loss
        self.state_bytes = 8 * len(corpus.words) * d

        kept = (corpus.counts * (1 if self._window.keep is None else self._window.keep)).sum()
        most = BLOCKS_PER_STEP[job.device]
        self._blocks_per_step = 1 << int(np.log2(np.clip(kept / BLOCK / _FEWEST_STEPS, 1, most)))
        blocks = max(_SLOTS_PER_BATCH[job.device] // objective.output_slots, 4 * most)
        self._spans = spans(len(self._tokens), blocks * BLOCK)

        random = np.random.default_rng(job.long_seed)
        initial = random.random((len(corpus.words), d), np.float32)
        initial -= 0.5
        initial *= _INITIAL_LENGTH * (12 / d) ** 0.5
        self._initial = initial[:, :_VALUES_COMPARED].copy()
        self._batches: Iterator[Any] | None = None
        backend = import_module(f"{__package__}.{job.backend}_backend").Backend
        self._backend: Backend = backend(objective, initial, self._blocks_per_step, job)
        self.state, self.restore = self._backend.state, self._backend.restore

    def epoch(self, number: int) -> Iterator[Piece]:
        self._batches = self._batches or self._batches_from(number)
        trained = self._backend.train(islice(self._batches, len(self._spans)))
        for (_, stop), results in zip(self._spans, trained, strict=True):
            loss, examples = results.sum(0, dtype=np.float64).tolist()
            yield Piece(loss, examples, stop / len(self._tokens))

    def vectors(self) -> tuple[Floats, Floats | None]:
        """The word vectors and any context vectors. A word that never had a context gets zeros."""
        inputs, outputs = self._backend.tables()
        trained = (np.abs(inputs[:, :_VALUES_COMPARED] - self._initial) > 2**-24).any(1)
        if not trained.any():
            raise CorpusError(
                "Hardly any two words shared a window, so nothing was learnt. "
                "Put several words on each line, and try more epochs and no subsampling."
            )
        inputs[~trained] = 0
        if not self._objective.negatives:
            return inputs, None
        outputs[~trained] = 0
        return inputs, outputs

    def _batches_from(self, first_epoch: int) -> Iterator[Any]:
        tasks = product(range(first_epoch, self._epochs), self._spans)
        if not self._backend.uses_threads:
            yield from self._job.map(self._prepare, tasks)
        # Where the threads that prepare batches also train, they do one thing at a time.
        while some := list(islice(tasks, self._job.threads)):
            yield from list(self._job.map(self._prepare, some))

    def _prepare(self, task: tuple[int, tuple[int, int]]) -> Any:
        epoch, span = task
        first, last = (1 - (epoch + at / len(self._tokens)) / self._epochs for at in span)
        batch = make_batch(
            draw_with_margins(self._tokens, self._window, span, epoch),
            self._objective,
            self._blocks_per_step,
            (self._rate * max(first, _LAST_RATE), self._rate * max(last, _LAST_RATE)),
            derive_long_seed(self._job.long_seed, epoch, span[0]),
        )
        if span[0] % _TOKENS_MAPPED < span[1] - span[0]:
            release(self._tokens)
        return self._backend.stage(batch)
