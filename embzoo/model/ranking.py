"""The best few of many scores, for many queries at once, in bounded memory."""

from collections.abc import Callable

import numpy as np

from embzoo.arrays import Floats, Ints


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
        promising = scores > values[:, -1:] if start else None
        if promising is None or np.count_nonzero(promising) > 8 * values.size:
            cut = max(scores.shape[1] - count, 0)
            promising = scores >= np.partition(scores, cut)[:, cut, None]
        query, column = np.divmod(np.flatnonzero(promising), scores.shape[1])
        found = np.concatenate([values.ravel(), scores[query, column]])
        where = np.concatenate([places.ravel(), start + column])
        query = np.concatenate([np.repeat(np.arange(queries), values.shape[1]), query])
        order = np.argsort(_sort_keys(query, found), kind="stable")
        kept = order[np.searchsorted(query[order], np.arange(queries))[:, None] + np.arange(count)]
        places, values = where[kept], found[kept]
    return places, values


def _sort_keys(groups: Ints, values: Floats) -> Ints:
    """Integers that order by group, then by falling float32 value: quicker than two sorts."""
    bits = (values + np.float32(0)).view(np.int32).astype(np.int64)  # the sum turns -0 into 0
    keys: Ints = (groups << 32) - np.where(bits < 0, bits ^ 0x7FFFFFFF, bits)
    return keys
