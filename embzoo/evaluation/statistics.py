"""Scores under weights on the items. A resample, a fold and a subset are all such weights."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from embzoo.arrays import Array, Floats, Ints, Mask
from embzoo.compute.job import derive_seed
from embzoo.evaluation.outcomes import Outcome, dense_ranks

BATCHES, BATCH = 20, 50
"""A bootstrap has this many batches of this many resamples."""
CONFIDENCE = 0.95
Scorer: TypeAlias = Callable[[Floats], Floats]


class Sample:
    """Some items of one set, and the groups into which they fall."""

    def __init__(self, outcome: Outcome, chosen: Mask | Ints) -> None:
        self.items: Array = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        self.groups = dense_ranks(outcome.groups[self.items])
        self.size = int(self.groups.max(initial=-1)) + 1
        """The number of groups. Weights have a row for each."""
        self._sha256 = outcome.sha256
        self._ratings = None if outcome.ratings is None else _Ranking(outcome.ratings[self.items])

    def score(self, answers: Array) -> float:
        """The score of a model's answers; NaN if there is none."""
        return float(self.scorer(answers)(np.ones((self.size, 1)))[0])

    def scorer(self, answers: Array) -> Scorer:
        """Gives the score under each column of weights, as if each group occurred so often."""
        if self._ratings is None:
            totals, sizes = np.bincount(self.groups, answers[self.items]), np.bincount(self.groups)
            return lambda weights: _ratio(totals @ weights, sizes @ weights)
        ranking, ratings = _Ranking(answers[self.items]), self._ratings

        def spearman(weights: Floats) -> Floats:
            weights = weights[self.groups]
            x, y = ranking.centred(weights), ratings.centred(weights)
            xy, xx, yy = (np.einsum("ij,ij,ij->j", weights, *p) for p in ((x, y), (x, x), (y, y)))
            return np.clip(_ratio(xy, np.sqrt(xx) * np.sqrt(yy)), -1, 1)

        return spearman

    def resample(self, batch: int) -> Floats:
        """Bootstrap weights for a numbered batch of resamples. Every model gets the same."""
        drawn = self._random(f"batch {batch}").integers(self.size or 1, size=(self.size, BATCH))
        cells = (drawn * BATCH + np.arange(BATCH)).ravel()
        return np.bincount(cells, minlength=len(cells)).reshape(-1, BATCH).astype(np.float32)

    def bootstrap(self, answers: Array) -> Floats:
        """The score in each resample; NaN if there are too few groups to vary."""
        if self.size < 2:
            return np.full(BATCHES * BATCH, np.nan)
        scores = self.scorer(answers)
        return np.concatenate([scores(self.resample(batch)) for batch in range(BATCHES)])

    def halves(self, splits: int) -> Floats:
        """Weights of 0 and 1 for random halves. Columns `2i` and `2i + 1` complete each other."""
        random = self._random("halves")
        first = np.stack([random.permutation(self.size) % 2 for _ in range(splits)], axis=1)
        return np.stack([first, 1 - first], axis=2).reshape(self.size, 2 * splits).astype(float)

    def _random(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(derive_seed(0, self._sha256, purpose))


class _Ranking:
    """Values that are sorted once, and then ranked under any weights."""

    def __init__(self, values: Array) -> None:
        self._levels: Ints = dense_ranks(values)
        self._order = np.argsort(self._levels, kind="stable")
        edges = np.concatenate([[0], np.cumsum(np.bincount(self._levels))])
        self._first, self._last = edges[:-1][self._levels], edges[1:][self._levels]

    def centred(self, weights: Floats) -> Floats:
        """Twice the distance of each item's rank from the mean rank. Ties share their mean."""
        below = np.zeros((len(weights) + 1, weights.shape[1]), weights.dtype)
        np.cumsum(weights[self._order], axis=0, out=below[1:])
        return below[self._first] + below[self._last] - below[-1]  # type: ignore[no-any-return]


def _ratio(above: Floats, below: Floats) -> Floats:
    ratios = np.full(len(above), np.nan)
    np.divide(above, below, out=ratios, where=below > 0)
    return ratios


def interval(draws: Floats) -> list[float] | None:
    """The percentile interval of bootstrap draws, if most of them have a score."""
    valid = draws[np.isfinite(draws)]
    if 2 * len(valid) <= len(draws):
        return None
    tail = (1 - CONFIDENCE) / 2
    return [round(float(bound), 4) for bound in np.quantile(valid, [tail, 1 - tail])]


def number(value: float | np.floating) -> float | None:
    """A value for JSON: no score rather than NaN."""
    return round(float(value), 10) if np.isfinite(value) else None
