"""Finds the best word for many analogies at once.

Questions share their words, so the cosines of each distinct word with a block of candidates are
computed once, and every question then scans three of those rows while they are in the cache.
"""

from collections.abc import Callable

import numpy as np

from embzoo.plugin import Floats, Ints, Job, spans, unit
from embzoo.plugin.kernels import kernel
from embzoo.plugin.tasks import COSMUL_EPSILON, UNKNOWN, Vocabulary

EPSILON = np.float32(COSMUL_EPSILON)
BLOCK = 256
_DENSE_SHARE = 0.35
"""Where more of the asked words than this have a context, a dense row is quicker than a list."""


def best_words(questions: Ints, vocabulary: Vocabulary, job: Job) -> Ints:
    """The best row for each `a, a2, b` by 3CosAdd and by 3CosMul. The first row wins a tie."""
    asked, places = np.unique(questions, return_inverse=True)
    places = places.reshape(-1, 3).astype(np.int32)
    cosines = (_dense_cosines if vocabulary.embedding.dense else _sparse_cosines)(vocabulary, asked)
    shift = np.float32(0 if vocabulary.embedding.nonnegative else 0.5)
    blocks = spans(len(vocabulary), BLOCK)

    def search(share: int) -> tuple[Floats, Ints]:
        best = np.full((2, len(places)), -np.inf, np.float32)
        rows = np.full((2, len(places)), len(vocabulary), np.int32)
        for start, stop in blocks[share :: job.threads]:
            near = cosines(start, stop)
            _scan(
                near,
                shift,
                places,
                asked,
                vocabulary.representatives[start:stop],
                start,
                best,
                rows,
            )
        return best, rows

    best, rows = map(np.stack, zip(*job.map(search, range(job.threads)), strict=True))
    winners = np.where(best == best.max(axis=0), rows, len(vocabulary)).min(axis=0)
    return np.append(vocabulary.representatives, UNKNOWN)[winners]  # type: ignore[no-any-return]


def _dense_cosines(vocabulary: Vocabulary, asked: Ints) -> Callable[[int, int], Floats]:
    queries, vectors = vocabulary.unit(asked), np.asarray(vocabulary.embedding.vectors)

    def cosines(start: int, stop: int) -> Floats:
        block = vectors[start:stop]
        return queries @ unit(block).T  # type: ignore[no-any-return]

    return cosines


def _sparse_cosines(vocabulary: Vocabulary, asked: Ints) -> Callable[[int, int], Floats]:
    by_context, vectors = vocabulary.unit(asked).T.tocsr(), vocabulary.embedding.vectors
    starts = by_context.indptr.astype(np.int64)
    common = np.flatnonzero(np.diff(starts) > len(asked) * _DENSE_SHARE)
    slots = np.full(len(starts), -1, np.int32)
    slots[common] = np.arange(len(common))
    listed = starts, by_context.indices.astype(np.uint32), by_context.data
    tabled = slots, by_context[common].toarray()
    columns, values = np.asarray(vectors.indices), np.asarray(vectors.data)

    def cosines(start: int, stop: int) -> Floats:
        near = np.zeros((stop - start, len(asked)), np.float32)
        offsets = np.asarray(vectors.indptr[start : stop + 1], np.int64)
        _multiply(offsets, columns, values, *listed, *tabled, near)
        return np.ascontiguousarray(near.T)

    return cosines


@kernel
def _multiply(
    offsets: Ints, columns: Ints, values: Floats, starts: Ints, queries: Ints, weights: Floats,
    slots: Ints, table: Floats, near: Floats,
) -> None:  # fmt: skip
    """The cosines of sparse rows with unit queries, which are listed or tabled by context."""
    for row in range(len(near)):
        sums, square = near[row], 0.0
        for cell in range(offsets[row], offsets[row + 1]):
            value, context = values[cell], columns[cell]
            square += value * value
            if slots[context] >= 0:
                dense = table[slots[context]]
                for query in range(len(sums)):
                    sums[query] += value * dense[query]
                continue
            for entry in range(np.uint64(starts[context]), np.uint64(starts[context + 1])):
                sums[queries[entry]] += value * weights[entry]
        if square > 0:
            sums *= np.float32(square**-0.5)


@kernel
def _scan(
    near: Floats, shift: np.float32, places: Ints, asked: Ints, representatives: Ints, start: int,
    best: Floats, rows: Ints,
) -> None:  # fmt: skip
    """Update each question's best rows from a block of candidates, leaving out its own words."""
    shifted = near * (np.float32(1) - shift) + shift
    for question in range(len(places)):
        a, a2, b = places[question]
        add, mul = best[0, question], best[1, question]
        better = False
        for x in range(len(representatives)):  # without branches, so that it is vectorised
            better |= near[a2, x] - near[a, x] + near[b, x] > add
            better |= shifted[a2, x] * shifted[b, x] / (shifted[a, x] + EPSILON) > mul
        if not better:
            continue
        for x in range(len(representatives)):
            if (
                representatives[x] == asked[a]
                or representatives[x] == asked[a2]
                or representatives[x] == asked[b]
            ):
                continue
            score = near[a2, x] - near[a, x] + near[b, x]
            if score > add:
                add, rows[0, question] = score, start + x
            score = shifted[a2, x] * shifted[b, x] / (shifted[a, x] + EPSILON)
            if score > mul:
                mul, rows[1, question] = score, start + x
        best[0, question], best[1, question] = add, mul
