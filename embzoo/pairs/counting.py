"""Counts pairs by row range: no hash table, no merge, and any split gives the same bytes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.compute.job import Job, Part, balanced_spans, spans
from embzoo.compute.scratch import release
from embzoo.corpus.stream import Corpus
from embzoo.pairs.matrix import Matrix, Rows
from embzoo.pairs.window import Window

_TOKENS_PER_TASK = 1 << 20
_PAIRS_PER_TASK = 1 << 20
_POSITIONS_PER_PASS = 1 << 25


@dataclass(frozen=True, eq=False)
class Counts(Matrix):
    """The weighted count of each pair. The matrix is symmetric."""

    totals: Floats
    """The sum of each row, in float64."""


def count_pairs(corpus: Corpus, window: Window, job: Job) -> Counts:
    tokens, occurrences = _draw(corpus, window, job)
    starts = np.concatenate([[0], np.cumsum(occurrences)])
    weights = np.asarray(window.weights, np.float64) / window.draws
    totals = np.zeros(len(occurrences))
    per_pass = min(
        max(_POSITIONS_PER_PASS, len(tokens) // 16),
        max(job.memory // 32, 1),
        int(starts[-1]) // job.shares + 1,
    )
    parts = job.spread(
        partial(_count_span, tokens, starts, weights), balanced_spans(starts, per_pass)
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
    job.facts["cells"] = matrix.cells
    return Counts(matrix.offsets, matrix.columns, matrix.values, totals)


def _draw(corpus: Corpus, window: Window, job: Job) -> tuple[Ints, Ints]:
    """Every subsampling draw, end to end, and how often each word occurs in them."""
    from embzoo.pairs.kernels import tally

    tokens = corpus.tokens
    if window.keep is None:
        return tokens, corpus.counts
    spool, occurrences = job.spool(np.int32), np.zeros(len(corpus.words), np.int64)
    shards = spans(len(tokens), len(tokens) // job.shares + 1)
    tasks = [(*shard, draw) for draw in range(window.draws) for shard in shards]
    for (part,) in job.spread(partial(_draw_shard, tokens, window), tasks):
        spool.append(part)
        tally(part, occurrences)
    return spool.finish(), occurrences


def _draw_shard(
    tokens: Ints, window: Window, job: Job, shard: tuple[int, int, int]
) -> Iterator[Part]:
    start, stop, number = shard

    def draw(span: tuple[int, int]) -> Part:
        return (window.draw(tokens, start + span[0], start + span[1], number),)

    return job.map(draw, spans(stop - start, _TOKENS_PER_TASK))


def _count_span(
    tokens: Ints, starts: Ints, weights: Floats, job: Job, span: tuple[int, int]
) -> Iterator[Part]:
    """Index the positions of a range of words in one pass, then fill their rows."""
    from embzoo.pairs.kernels import count_rows, index_positions

    (first, last), size = span, len(starts) - 1
    local = starts[first : last + 1] - starts[first]
    positions = job.zeros((int(local[-1]),), np.int64)
    index_positions(tokens, first, local[:-1].copy(), positions)

    def count(rows: tuple[int, int]) -> Part:
        return count_rows(tokens, positions, local[rows[0] : rows[1] + 1], weights, size)

    # Each task clears an accumulator of a row's size, so it must have more work than that.
    load = max(_PAIRS_PER_TASK, size) // (2 * len(weights)) + 1
    return job.map(count, balanced_spans(local, load))
