"""Scores under weights on the items. A resample, a fold and a subset are all such weights."""

from collections.abc import Iterator

import numpy as np

from embzoo.arrays import Array, Floats, Ints, Mask
from embzoo.compute.job import derive_seed, spans
from embzoo.evaluation.outcomes import Outcome, dense_ranks

RESAMPLES = 1000
CONFIDENCE = 0.95
_WEIGHTS_AT_ONCE = 1 << 18


class Sample:
    """Some items of one set, and the groups into which they fall."""

    def __init__(self, outcome: Outcome, chosen: Mask) -> None:
        self.items = np.flatnonzero(chosen)
        self.groups = dense_ranks(outcome.groups[self.items])
        self.size = int(self.groups.max(initial=-1)) + 1
        """The number of groups. Weights have a row for each."""
        self._sha256 = outcome.sha256
        self._ratings = None if outcome.ratings is None else _Ranking(outcome.ratings[self.items])

    def score(self, answers: Array) -> float:
        """The score of a model's answers; NaN if there is none."""
        return float(self.scores(answers, np.ones((self.size, 1)))[0])

    def scores(self, answers: Array, weights: Floats) -> Floats:
        """The score under each column of weights, as if each group occurred that many times."""
        if not self.size:
            return np.full(weights.shape[1], np.nan)
        answers = answers[self.items]
        with np.errstate(invalid="ignore", divide="ignore"):
            if self._ratings is None:
                totals = np.bincount(self.groups, answers) @ weights
                return totals / (np.bincount(self.groups) @ weights)
            weights = weights[self.groups]
            x, y = _Ranking(answers).centred(weights), self._ratings.centred(weights)
            xy, xx, yy = (np.einsum("ij,ij,ij->j", weights, *p) for p in ((x, y), (x, x), (y, y)))
            return np.clip(xy / np.sqrt(xx) / np.sqrt(yy), -1, 1)  # type: ignore[no-any-return]

    def resamples(self, count: int = RESAMPLES) -> Iterator[Floats]:
        """Bootstrap weights, some columns at a time. They are the same for every model."""
        random = self._random("resamples")
        rows = self.size if self._ratings is None else len(self.items)
        for start, stop in spans(count, max(_WEIGHTS_AT_ONCE // max(rows, 1), 1)):
            columns = stop - start
            drawn = random.integers(max(self.size, 1), size=(self.size, columns))
            cells = (drawn * columns + np.arange(columns)).ravel()
            yield np.bincount(cells, minlength=len(cells)).reshape(-1, columns).astype(np.float32)

    def bootstrap(self, answers: Array) -> Floats:
        """The score in each resample; NaN if there are too few groups to vary."""
        if self.size < 2:
            return np.full(RESAMPLES, np.nan)
        return np.concatenate([self.scores(answers, weights) for weights in self.resamples()])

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
