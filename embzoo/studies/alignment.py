"""How well two models' vectors agree about each word. This needs no text, and tests nothing."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.artifacts.embedding import procrustes
from embzoo.model.space import Space
from embzoo.runtime.job import Job, spans

_FOLDS = 5
_POOL = 10_000
"""Neighbours are sought among this many frequent words, so that time grows only linearly."""
_MOST_FITTED = 50_000
_WORDS_PER_TASK = 1024
_PEERS = 200


class Alignment:
    """Two models over `words`, which both have, the commonest first. The first are `judged`."""

    def __init__(
        self, first: Space, second: Space, words: Sequence[str], judged: int, job: Job
    ) -> None:
        self._sides, self.words, self._job = (first, second), words, job
        self._pool = words[: min(judged, _POOL)]
        self.neighbours = min(50, max(len(self._pool) // 10, 10))
        """How many neighbours the overlap compares."""

    @cached_property
    def cosines(self) -> Floats:
        """Each under a rotation that was fitted without it: a fitted word would look unchanged."""
        one, other = (side.unit_rows(side.rows(self.words)) for side in self._sides)
        folds, found = np.arange(len(one)) % _FOLDS, np.empty(len(one))

        def judge(fold: int) -> None:
            fitted, held = np.flatnonzero(folds[:_MOST_FITTED] != fold), folds == fold
            rotation = procrustes(other[fitted], one[fitted])[:, : one.shape[1]]
            found[held] = np.vecdot(one[held], other[held] @ rotation).clip(-1, 1)

        self._job.each(judge, range(_FOLDS))
        return found

    def overlaps(self, rows: Ints) -> Floats:
        """The share of each word's neighbours that both models name."""
        words = [self.words[row] for row in rows.tolist()]
        pools = [side.restricted(self._pool) for side in self._sides]

        def measure(span: tuple[int, int]) -> list[float]:
            part, size = words[slice(*span)], self.neighbours
            near = [
                pool.neighbours(side[part], size + 1)
                for side, pool in zip(self._sides, pools, strict=True)
            ]
            lists = (
                [[other for other, _ in found if other != word][:size] for found in both]
                for word, *both in zip(part, *near, strict=True)
            )
            return [len(set(one) & set(other)) / max(len(one), 1) for one, other in lists]

        return np.concatenate([[], *self._job.map(measure, spans(len(words), _WORDS_PER_TASK))])


def shortfalls(agreement: Floats) -> Floats:
    """How far each value lies below the median of the words that are about as frequent."""
    parts = np.array_split(
        np.arange(len(agreement)), max(len(agreement) // _PEERS, min(4, len(agreement)))
    )
    middles, medians = np.array([(part.mean(), np.median(agreement[part])) for part in parts]).T
    return np.interp(np.arange(len(agreement)), middles, medians) - agreement
