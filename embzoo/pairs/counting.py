"""Counts pairs by row range: no hash table, no merge, and any split gives the same bytes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.compute.job import Job, balanced_spans, spans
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
    per_pass = min(max(_POSITIONS_PER_PASS, len(tokens) // 16), max(job.memory // 32, 1))
    parts = (
        rows
        for span in balanced_spans(starts, per_pass)
        for rows in _count_span(tokens, starts, span, weights, totals, job)
    )
    matrix = Matrix.from_rows(parts, job)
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
    tasks = [
        (*span, draw)
        for draw in range(window.draws)
        for span in spans(len(tokens), _TOKENS_PER_TASK)
    ]
    for part in job.map(lambda task: window.draw(tokens, *task), tasks):
        spool.append(part)
        tally(part, occurrences)
    return spool.finish(), occurrences


def _count_span(
    tokens: Ints, starts: Ints, span: tuple[int, int], weights: Floats, totals: Floats, job: Job
) -> Iterator[Rows]:
    """Index the positions of a range of words in one pass, then fill their rows."""
    from embzoo.pairs.kernels import count_rows, index_positions

    first, last = span
    local = starts[first : last + 1] - starts[first]
    positions = job.zeros((int(local[-1]),), np.int64)
    index_positions(tokens, first, local[:-1].copy(), positions)

    def count(rows: tuple[int, int]) -> Rows:
        low, high = rows
        lengths, columns, values, totals[first + low : first + high] = count_rows(
            tokens, positions, local[low : high + 1], weights, len(totals)
        )
        return lengths, columns, values

    # Each task clears an accumulator of a row's size, so it must have more work than that.
    tasks = balanced_spans(local, max(_PAIRS_PER_TASK, len(totals)) // (2 * len(weights)) + 1)
    for (_, high), rows in zip(tasks, job.map(count, tasks), strict=True):
        job.progress(starts[first + high] / max(starts[-1], 1))
        yield rows
