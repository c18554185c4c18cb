"""One query's nearest rows: a first pass bounds every cosine, and a second scores few exactly.

The first pass is bound by memory, so after some queries a large model reads an int8 copy. By
Cauchy-Schwarz, a cosine is then off by at most the lengths of the two rounding errors.
"""

from functools import cached_property

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.artifacts.embedding import reciprocal, row_norms
from embzoo.runtime.job import spans
from embzoo.runtime.threads import query_threads

_QUERIES_BEFORE_QUANTIZING = 20
_VALUES_PER_THREAD = 1 << 21
"""Fewer than twice as many stay in the processor's cache, and are not worth quantizing."""
_ROUNDING = 1e-4
_BLOCKS_PER_ANSWER = 4
_GATHERING_COST = 24
"""Scoring a scattered row exactly costs as much as the first pass over so many."""
_ROWS_AT_ONCE, _CODES_PER_REGISTER = 4096, 32


class Search:
    def __init__(self, vectors: Floats, inverse_norms: Floats) -> None:
        self._vectors, self._inverse_norms, self._queries = vectors, inverse_norms, 0

    def nearest(self, query: Floats, pool: Ints | None, count: int) -> tuple[Ints, Floats]:
        """The rows and cosines for a unit vector. Of equal ones, the earlier row comes first."""
        first, last = (0, len(self._vectors)) if pool is None else (int(pool[0]), int(pool[-1]) + 1)
        if pool is not None and len(pool) * _GATHERING_COST < last - first:
            rows = pool
        else:
            threads = (last - first) * len(query) // _VALUES_PER_THREAD
            self._queries += threads > 1
            if is_rough := threads > 1 and self._queries > _QUERIES_BEFORE_QUANTIZING:
                bounds, slack = self._upper_bounds(query, first, last, threads)
            else:
                bounds, slack = self._vectors[first:last].dot(query), _ROUNDING
                bounds *= self._inverse_norms[first:last]
            if pool is not None and len(pool) < len(bounds):
                bounds = bounds[pool - first]
            maxima = _block_maxima(bounds, count)
            own = maxima if pool is None else pool[maxima]
            reached = self._exact(query, own) if is_rough else bounds[maxima]
            reached.sort()
            (places,) = (bounds >= reached[-count] - slack).nonzero()
            rows = places if pool is None else pool[places]
        cosines = self._exact(query, rows)
        order = (-cosines).argsort(kind="stable")[:count]
        return rows[order], cosines[order]

    def _exact(self, query: Floats, rows: Ints) -> Floats:
        """Row by row, so that a cosine does not depend on which others are scored."""
        if len(rows) > _ROWS_AT_ONCE:
            parts = spans(len(rows), _ROWS_AT_ONCE)
            return np.concatenate([self._exact(query, rows[a:b]) for a, b in parts])
        return np.vecdot(self._vectors.take(rows, 0), query) * self._inverse_norms[rows]  # type: ignore[no-any-return]

    def _upper_bounds(
        self, query: Floats, first: int, last: int, threads: int
    ) -> tuple[Floats, float]:
        """No row's cosine is above its bound plus the slack."""
        import numkong

        (codes, steps, errors, longest), (code, step, error) = (
            self._quantized,
            _quantize(query[None]),
        )
        bounds = np.empty(last - first, np.float32)

        def fill(start: int, stop: int) -> None:
            rows, out = slice(first + start, first + stop), bounds[start:stop]
            products = numkong.cdist(code, codes[rows], "dot", out_dtype="float32")
            np.multiply(np.asarray(products)[0], steps[rows], out=out)
            out *= step[0]
            out += errors[rows]

        pool, cores = query_threads()
        own, *others = spans(len(bounds), -(-len(bounds) // min(threads, cores)))
        running = [pool.submit(fill, *span) for span in others]
        fill(*own)
        for one in running:
            one.result()
        return bounds, float(error[0]) * longest + _ROUNDING

    @cached_property
    def _quantized(self) -> tuple[Ints, Floats, Floats, float]:
        parts = (slice(*span) for span in spans(len(self._vectors), 512))
        quantized = (_quantize(self._vectors[p] * self._inverse_norms[p, None]) for p in parts)
        codes, steps, errors = map(np.concatenate, zip(*quantized, strict=True))
        return codes, steps, errors, 1 + float(errors.max())


def highest(scores: Floats, count: int) -> Ints:
    """The places of the highest scores. Of equal ones, the earlier comes first."""
    (places,) = (scores >= np.sort(scores[_block_maxima(scores, count)])[-count]).nonzero()
    return places[(-scores[places]).argsort(kind="stable")[:count]]  # type: ignore[no-any-return]


def _block_maxima(scores: Floats, count: int) -> Ints:
    """The place of each block's best, which the highest scores must reach."""
    width = len(scores) // (_BLOCKS_PER_ANSWER * count) or 1
    end = len(scores) // width * width
    return scores[:end].reshape(-1, width).argmax(1) + np.arange(0, end, width)  # type: ignore[no-any-return]


def _quantize(vectors: Floats) -> tuple[Ints, Floats, Floats]:
    """Each row as int8, what a step of it stands for, and the length of its rounding error."""
    steps, (size, width) = np.abs(vectors).max(1) / 127, vectors.shape
    rounded = np.rint(vectors * reciprocal(steps)[:, None])
    codes = np.zeros((size, width + -width % _CODES_PER_REGISTER), np.int8)
    codes[:, :width] = rounded
    return codes, steps, row_norms(vectors - rounded * steps[:, None])
