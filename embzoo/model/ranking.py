"""The best few of many scores, for many queries at once, in bounded memory, and for one quickly."""

from collections.abc import Callable

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.artifacts.embedding import reciprocal, row_norms
from embzoo.runtime.job import spans

_QUERIES_BEFORE_QUANTIZING, _FEWEST_VALUES_QUANTIZED = 20, 1 << 19
_ROUNDING = 1e-4
_BLOCKS_PER_ANSWER = 4
_GATHERING_COST = 24
"""Scoring a scattered row exactly costs as much as the first pass over so many."""


class Search:
    """One query's nearest rows: a first pass bounds every cosine, and a second scores few exactly.

    The first pass is bound by memory, so after some queries it reads an int8 copy. By
    Cauchy-Schwarz, a cosine is off by at most the lengths of the two rounding errors.
    """

    def __init__(self, vectors: Floats, inverse_norms: Floats) -> None:
        self._vectors, self._inverse_norms, self._queries = vectors, inverse_norms, 0
        self._quantized: tuple[Ints, Floats, Floats] | None = None

    def nearest(self, query: Floats, pool: Ints | None, count: int) -> tuple[Ints, Floats]:
        """The rows and cosines for a unit vector. Of equal ones, the earlier row comes first."""
        first, last = (0, len(self._vectors)) if pool is None else (pool[0], pool[-1] + 1)
        size, blocks = last - first if pool is None else len(pool), _BLOCKS_PER_ANSWER * count
        if size > max((last - first) // _GATHERING_COST, 2 * blocks):
            bounds, slack = self._upper_bounds(query, slice(first, last))
            if pool is not None and size < len(bounds):
                bounds = bounds[pool - first]
            # The best of each block give a cosine that the answers must reach.
            width = size // blocks
            leads = bounds[: blocks * width].reshape(blocks, -1).argmax(1)
            leads += np.arange(0, blocks * width, width)
            floor = np.sort(self._exact(query, leads if pool is None else pool[leads]))[-count]
            places = np.flatnonzero(bounds >= floor - slack)
        else:
            places = np.arange(size)
        rows = places if pool is None else pool[places]
        cosines = self._exact(query, rows)
        order = np.argsort(-cosines, kind="stable")[:count]
        return rows[order], cosines[order]

    def _exact(self, query: Floats, rows: Ints) -> Floats:
        """Row by row, so that a cosine does not depend on which others are scored."""
        if len(rows) > 4096:
            return np.concatenate(
                [self._exact(query, rows[a:b]) for a, b in spans(len(rows), 4096)]
            )
        return np.vecdot(self._vectors.take(rows, 0), query) * self._inverse_norms[rows]  # type: ignore[no-any-return]

    def _upper_bounds(self, query: Floats, part: slice) -> tuple[Floats, float]:
        """No row's cosine is above its bound plus the slack."""
        self._queries += self._vectors.size >= _FEWEST_VALUES_QUANTIZED
        if self._queries <= _QUERIES_BEFORE_QUANTIZING:
            return self._vectors[part] @ query * self._inverse_norms[part], _ROUNDING
        import numkong

        if self._quantized is None:
            parts = (slice(*span) for span in spans(len(self._vectors), 512))
            quantized = (_quantize(self._vectors[p] * self._inverse_norms[p, None]) for p in parts)
            codes, steps, errors = map(np.concatenate, zip(*quantized, strict=True))
            self._quantized, self._longest = (codes, steps, errors), 1 + float(errors.max())
        (codes, steps, errors), (code, step, error) = self._quantized, _quantize(query[None])
        bounds = np.asarray(numkong.cdist(code, codes[part], "dot", out_dtype="float32"))[0]
        bounds *= steps[part]
        bounds *= step[0]
        bounds += errors[part]
        return bounds, float(error[0]) * self._longest + _ROUNDING


def _quantize(vectors: Floats) -> tuple[Ints, Floats, Floats]:
    """Each row as int8, what a step of it stands for, and the length of its rounding error."""
    steps = np.abs(vectors).max(1) / 127
    codes = np.rint(vectors * reciprocal(steps)[:, None])
    return codes.astype(np.int8), steps, row_norms(vectors - codes * steps[:, None])


def best_scores(
    score: Callable[[slice], Floats], queries: int, size: int, count: int, step: int
) -> tuple[Ints, Floats]:
    """For each query, the places and values of its `count` highest of `size` scores.

    `score` gives a row for each query and a column for each place in a slice of `step` places.
    Of equal scores, the earlier place comes first.
    """
    places, values = np.zeros((queries, 0), np.int64), np.zeros((queries, 0), np.float32)
    step = max(step, count)
    for start in range(0, size, step):
        scores = score(slice(start, start + step))
        # Few scores beat the worst that is kept, so one comparison disposes of nearly all.
        hopeful = scores > values[:, -1:] if start else None
        if hopeful is None or np.count_nonzero(hopeful) > 8 * values.size:
            cut = max(scores.shape[1] - count, 0)
            hopeful = scores >= np.partition(scores, cut)[:, cut, None]
        asker, column = np.divmod(np.flatnonzero(hopeful), scores.shape[1])
        found = np.concatenate([values.ravel(), scores[asker, column]])
        where = np.concatenate([places.ravel(), start + column])
        asker = np.concatenate([np.repeat(np.arange(queries), values.shape[1]), asker])
        order = np.argsort(_sort_keys(asker, found), kind="stable")
        kept = order[np.searchsorted(asker[order], np.arange(queries))[:, None] + np.arange(count)]
        places, values = where[kept], found[kept]
    return places, values


def _sort_keys(groups: Ints, values: Floats) -> Ints:
    """Integers that order by group, then by falling float32 value: quicker than two sorts."""
    bits = (values + np.float32(0)).view(np.int32).astype(np.int64)  # the sum turns -0 into 0
    keys: Ints = (groups << 32) - np.where(bits < 0, bits ^ 0x7FFFFFFF, bits)
    return keys
