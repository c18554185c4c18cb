"""How a model did on each item of a set, without the set's words, and the scores that follow.

A score is taken under weights on the items. A resample, a fold and a subset are all such weights.
"""

import lzma
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import msgspec
import numpy as np

from embzoo.arrays import Array, Floats, Ints, Mask
from embzoo.registry.scores import read_details
from embzoo.runtime.job import derive_long_seed

MAX_BYTES = 1 << 28
_FILTERS = [{"id": lzma.FILTER_LZMA2, "dict_size": 1 << 16, "lc": 0, "pb": 0}]
_TYPES = ("|u1", "<u2", "<u4", "<f4")


@dataclass(frozen=True)
class Outcome:
    """Each array has an entry for each item."""

    sha256: str
    known: Mask
    counted: Mask
    """The items that the score is taken over: the known ones, or all."""
    groups: Ints
    ratings: Ints | None
    """The ranks of the ratings. Where there are any, the answers are ranks too."""
    answers: dict[str, Array]
    code: str = ""
    """The hash of the task's code."""


class _Packed(msgspec.Struct, array_like=True):
    sha256: str
    ranked: bool
    metrics: list[str]
    arrays: list[tuple[str, bytes]]
    code: str = ""


def dense_ranks(values: Array) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def pack(outcome: Outcome) -> bytes:
    flags = outcome.known + 2 * outcome.counted
    ratings = np.zeros(len(flags)) if outcome.ratings is None else outcome.ratings
    # Groups mostly run in order, so the steps between them compress to almost nothing.
    steps = np.diff(outcome.groups, prepend=0).astype(np.int64) % (1 << 32)
    arrays = list(map(_planes, (flags, steps, ratings, *outcome.answers.values())))
    packed = _Packed(
        outcome.sha256, outcome.ratings is not None, list(outcome.answers), arrays, outcome.code
    )
    return lzma.compress(msgspec.msgpack.encode(packed), filters=_FILTERS)


def read_outcomes(home: Path, model_id: str) -> dict[str, Outcome]:
    """A model's outcomes by set. A damaged one counts as none; evaluating again restores it."""
    outcomes = {}
    for name, content in read_details(home, model_id).items():
        try:
            outcomes[name] = _unpack(content)
        except (lzma.LZMAError, msgspec.DecodeError, ValueError):
            continue
    return outcomes


def _unpack(content: bytes) -> Outcome:
    plain = lzma.LZMADecompressor(memlimit=MAX_BYTES).decompress(content, MAX_BYTES)
    packed = msgspec.msgpack.decode(plain, type=_Packed)
    flags, steps, ratings, *answers = np.stack([_array(*stored) for stored in packed.arrays])
    if not answers or not len(flags):
        raise ValueError("no answers")
    return Outcome(
        packed.sha256,
        known=flags % 2 == 1,
        counted=flags >= 2,
        groups=dense_ranks(np.cumsum(steps.astype(np.int64)) % (1 << 32)),
        ratings=dense_ranks(ratings) if packed.ranked else None,
        answers={m: a.astype(np.float32) for m, a in zip(packed.metrics, answers, strict=True)},
        code=packed.code,
    )


def _planes(array: Array) -> tuple[str, bytes]:
    """An array in the smallest type that holds it, with bytes of like significance together."""
    whole = array.min() >= 0 and array.max() < 1 << 32 and (array % 1 == 0).all()
    kind = np.min_scalar_type(int(array.max())) if whole else np.dtype(np.float32)
    small = array.astype(kind.newbyteorder("<"))
    return small.dtype.str, small.view(np.uint8).reshape(len(array), -1).T.tobytes()


def _array(kind: str, content: bytes) -> Array:
    if kind not in _TYPES:
        raise ValueError(f"unknown type {kind}")
    planes = np.frombuffer(content, np.uint8).reshape(np.dtype(kind).itemsize, -1)
    return np.frombuffer(planes.T.tobytes(), kind)


BATCHES, BATCH = 20, 50
"""A bootstrap has this many batches of this many resamples."""
CONFIDENCE = 0.95
FEWEST_ITEMS = 10
"""Independent items, below which there is no correlation, no interval and no ranking."""
_LOW_COVERAGE, _FEWEST_AT_LOW_COVERAGE = 0.1, 100
UNEVEN_COVERAGE = 0.9
"""A coverage below this share of another is worth a note."""
TOO_FEW_REMEDY = (
    "Use test sets in the model's language and field (--set FILE; `embzoo eval --list` shows the "
    "named ones), more text, or a lower minimum count."
)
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

    def scorer(self, answers: Array, counted: Mask | None = None) -> Scorer:
        """Gives the score under each column of weights, as if each group occurred so often.

        An item that is not `counted` earns nothing: the score on the others is scaled by their
        share. That is the accuracy if it is wrong, and about the expected ρ if it is ranked at
        random.
        """
        mask = np.ones(len(self.items), bool) if counted is None else counted[self.items]
        sizes, known = np.bincount(self.groups), np.bincount(self.groups, mask)
        totals = np.bincount(self.groups, answers[self.items] * mask)
        ranking, ratings = _Ranking(answers[self.items]) if self._ratings else None, self._ratings

        def on_counted(weights: Floats) -> Floats:
            if ranking is None or ratings is None:
                return _ratio(totals @ weights, known @ weights)
            weights = weights[self.groups] * mask[:, None]
            x, y = ranking.centred(weights), ratings.centred(weights)
            xy, xx, yy = (np.einsum("ij,ij,ij->j", weights, *p) for p in ((x, y), (x, x), (y, y)))
            return np.clip(_ratio(xy, np.sqrt(xx) * np.sqrt(yy)), -1, 1)

        def on_all(weights: Floats) -> Floats:
            scores = np.nan_to_num(on_counted(weights))
            return np.minimum(scores, scores * _ratio(known @ weights, sizes @ weights))

        return on_counted if mask.all() else on_all

    def resample(self, batch: int) -> Floats:
        """Bootstrap weights for a numbered batch of resamples. Every model gets the same."""
        drawn = self._random(f"batch {batch}").integers(self.size or 1, size=(self.size, BATCH))
        cells = (drawn * BATCH + np.arange(BATCH)).ravel()
        return np.bincount(cells, minlength=len(cells)).reshape(-1, BATCH).astype(np.float32)

    def bootstrap(self, answers: Array) -> Floats:
        """The score in each resample; NaN if there are too few groups to vary."""
        if self.size < FEWEST_ITEMS:
            return np.full(BATCHES * BATCH, np.nan)
        scores = self.scorer(answers)
        return np.concatenate([scores(self.resample(batch)) for batch in range(BATCHES)])

    def halves(self, splits: int) -> Floats:
        """Weights of 0 and 1 for random halves. Columns `2i` and `2i + 1` complete each other."""
        random = self._random("halves")
        first = np.stack([random.permutation(self.size) % 2 for _ in range(splits)], axis=1)
        return np.stack([first, 1 - first], axis=2).reshape(self.size, 2 * splits).astype(float)

    def _random(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(derive_long_seed(0, self._sha256, purpose))


def is_enough(outcome: Outcome, known: Mask) -> bool:
    """Whether the known items can stand for the set.

    The few that a model of another language knows are names and loan words, so a low coverage
    takes more of them.
    """
    needed = _FEWEST_AT_LOW_COVERAGE if known.mean() < _LOW_COVERAGE else FEWEST_ITEMS
    return len(np.unique(outcome.groups[known])) >= needed


class PooledItems:
    """Several models' outcomes on one set, on the items that any of them knows."""

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        known = np.logical_or.reduce([outcome.known for outcome in outcomes])
        counted = np.logical_or.reduce([outcome.counted for outcome in outcomes])
        self.coverage = float(known.mean())
        self.enough = is_enough(outcomes[0], known)
        self.sample = Sample(outcomes[0], counted & self.enough)

    def scores(self, outcome: Outcome, metric: str, weights: Floats | None = None) -> Floats:
        """One model's score under each column of weights. What it lacks counts against it."""
        weights = np.ones((self.sample.size, 1)) if weights is None else weights
        return self.sample.scorer(outcome.answers[metric], outcome.counted)(weights)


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
