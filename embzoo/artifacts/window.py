"""Which tokens pair up, for the counter and the trainers alike, and the counter.

It counts by ranges of rows: no hash table, no merge, and any split gives the same bytes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.artifacts.corpus import Corpus
from embzoo.artifacts.marks import DRAWS_PER_MASK
from embzoo.artifacts.matrix import Counts, Matrix, Rows
from embzoo.runtime.job import Arrays, Job, balanced_spans, derive_long_seed, spans
from embzoo.runtime.scratch import release


@dataclass(frozen=True, eq=False)
class Window:
    """A weight for each distance, and a chance of being kept for each word."""

    weights: Floats
    """For the distances 1, 2, ... on both sides."""
    keep: Floats | None = None
    """The probability that an occurrence of each word is kept; `None` keeps all."""
    clean: bool = False
    """Whether a dropped occurrence leaves a hole."""
    draws: int = 1
    """How many independent draws the counts are averaged over."""
    seed: int = 0

    @property
    def size(self) -> int:
        return len(self.weights)

    @property
    def distances(self) -> Floats:
        return np.arange(1.0, self.size + 1)

    def draw(self, tokens: Ints, start: int, stop: int, number: int) -> Ints:
        """What is left of `tokens[start:stop]` in a numbered draw, however the stream is split."""
        if self.keep is None:
            return tokens[start:stop]
        from embzoo.artifacts.kernels import subsample

        return subsample(tokens[start:stop], start, self.keep, self.clean, self._seed_of(number))

    def masks(self, tokens: Ints, start: int, stop: int) -> Ints:
        """All draws at once: for each token, uint16s with a bit set for each that keeps it."""
        from embzoo.artifacts.kernels import draw_masks

        assert self.keep is not None
        seeds = np.array([self._seed_of(number) for number in range(self.draws)])
        groups = (seeds[first:last] for first, last in spans(self.draws, DRAWS_PER_MASK))
        return np.stack([draw_masks(tokens[start:stop], start, self.keep, g) for g in groups], 1)

    def _seed_of(self, draw: int) -> int:
        return derive_long_seed(derive_long_seed(self.seed, "window"), draw)


_TOKENS_PER_TASK = 1 << 17
_PAIRS_PER_TASK = 1 << 20
_POSITIONS_PER_PASS = 1 << 25


class _Drawn(NamedTuple):
    """Every subsampling draw: either end to end, or as masks beside the whole text."""

    tokens: Ints
    masks: Ints | None
    clean: bool


def count_offset(corpus: Corpus, offset: int, contexts: int, job: Job) -> Matrix:
    """How often each of the commonest words stands `offset` places after each word."""
    window, width = Window(np.eye(abs(offset))[-1]), min(contexts, len(corpus.words))
    return replace(_count(corpus, window, job, width, np.sign(offset))[0], width=width)


def count_pairs(corpus: Corpus, window: Window, job: Job) -> Counts:
    matrix, totals = _count(corpus, window, job, len(corpus.words), 0)
    job.facts["cells"] = matrix.cells
    return Counts(matrix.offsets, matrix.columns, matrix.values, totals, totals)


def _count(
    corpus: Corpus, window: Window, job: Job, width: int, side: int
) -> tuple[Matrix, Floats]:
    drawn, occurrences = _draw(corpus, window, job)
    starts = np.concatenate([[0], np.cumsum(occurrences)])
    weights = np.asarray(window.weights, np.float64) / window.draws
    totals = np.zeros(len(occurrences))
    per_pass = min(
        max(_POSITIONS_PER_PASS, len(drawn.tokens) // 16),
        max(job.memory // 32, 1),
        int(starts[-1]) // job.shares + 1,
    )
    parts = job.spread(
        partial(_count_span, drawn, starts, weights, width, int(side)),
        balanced_spans(starts, per_pass),
    )

    def rows() -> Iterator[Rows]:
        done = 0
        for lengths, columns, values, sums in parts:
            totals[done : done + len(sums)] = sums
            done += len(sums)
            job.progress(starts[done] / max(starts[-1], 1))
            yield lengths, columns, values

    matrix = Matrix.from_rows(rows(), job)
    release(corpus.tokens)
    return matrix, totals


def _draw(corpus: Corpus, window: Window, job: Job) -> tuple[_Drawn, Ints]:
    """The draws, and how often each word occurs in their tokens."""
    tokens = corpus.tokens
    if window.keep is None:
        return _Drawn(tokens, None, False), corpus.counts
    # Masks pay once a token is kept in about as many draws as a window has distances.
    masked = window.draws * np.average(window.keep, weights=corpus.counts) > 0.8 * window.size + 0.5
    spool = job.spool(np.uint16 if masked else np.int32)
    shards = spans(len(tokens), len(tokens) // job.shares + 1)
    tasks = [(*shard, n) for n in ([None] if masked else range(window.draws)) for shard in shards]
    for (part,) in job.spread(partial(_draw_shard, tokens, window), tasks):
        spool.append(part)
    drawn = spool.finish()
    if masked:
        return _Drawn(tokens, drawn.reshape(len(tokens), -1), window.clean), corpus.counts
    return _Drawn(drawn, None, False), _tally(drawn, (0, len(corpus.words)), job)[1].sum(0)


def _draw_shard(
    tokens: Ints, window: Window, job: Job, shard: tuple[int, int, int | None]
) -> Iterator[Arrays]:
    start, stop, number = shard

    def draw(span: tuple[int, int]) -> Arrays:
        place = tokens, start + span[0], start + span[1]
        return (window.masks(*place) if number is None else window.draw(*place, number),)

    return job.map(draw, spans(stop - start, _TOKENS_PER_TASK))


def _tally(tokens: Ints, words: tuple[int, int], job: Job) -> tuple[list[tuple[int, int]], Ints]:
    """A stretch of the text for each thread, and how often each of a range of words is in it."""
    from embzoo.artifacts.kernels import tally

    # No stretch is so short that its tally would outweigh its positions.
    stretches = spans(len(tokens), max(len(tokens) // job.threads + 1, 16 * (words[1] - words[0])))
    return stretches, np.array([*job.map(lambda s: tally(tokens[s[0] : s[1]], *words), stretches)])


def _count_span(
    drawn: _Drawn,
    starts: Ints,
    weights: Floats,
    size: int,
    side: int,
    job: Job,
    span: tuple[int, int],
) -> Iterator[Arrays]:
    """Index the positions of a range of words in one pass, then fill their rows."""
    from embzoo.artifacts.kernels import count_rows, index_positions

    (first, last), tokens = span, drawn.tokens
    local = starts[first : last + 1] - starts[first]
    positions = job.zeros((int(local[-1]),), np.uint32 if len(tokens) <= 2**32 else np.int64)
    stretches, tallies = _tally(tokens, span, job)
    cursors = local[:-1] + tallies.cumsum(0) - tallies

    def index(number: int) -> None:
        start, stop = stretches[number]
        index_positions(tokens[start:stop], start, first, cursors[number], positions)

    def count(rows: tuple[int, int]) -> Arrays:
        return count_rows(*drawn, positions, local[rows[0] : rows[1] + 1], weights, size, side)

    job.each(index, range(len(stretches)))
    # Each task clears an accumulator of a row's size, so it must have more work than that.
    load = max(_PAIRS_PER_TASK, size) // (2 * len(weights) * (1 if drawn.masks is None else 4)) + 1
    return job.map(count, balanced_spans(local, load))
