"""How far a word's neighbours can be trusted: rebuild many times, and see what stays."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Unpack

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.building import DEFAULT_SPEC
from embzoo.corpus.sources import CorpusLike
from embzoo.errors import QueryError, check_count
from embzoo.model.model import Model
from embzoo.model.space import Space
from embzoo.pipeline.recipe import spec_of
from embzoo.plotting.figures import check_picture, check_rows
from embzoo.plotting.intervals import plot_stability
from embzoo.studies.contrast import spelled
from embzoo.studies.resampling import Resampling, Varied, open_resampler, with_interval


@dataclass(frozen=True)
class Neighbour:
    """A neighbour over the runs. A figure is `None` if too few runs had both words."""

    word: str
    count: int | None
    """Its occurrences in the whole corpus."""
    cosine: float
    """In the model of the whole corpus."""
    mean: float | None
    low: float | None
    """With `high`, a 95% interval around `cosine`."""
    high: float | None
    in_top: float
    """The share of all runs that had it among the `topn` nearest."""
    runs: int
    """The runs in which both words had a vector."""
    lacking: int
    """The other runs."""


@dataclass(frozen=True)
class WordStability:
    word: str
    count: int | None
    runs: int
    """The runs in which it had a vector."""
    lacking: int
    overlap: float
    """The share of the whole corpus's `topn` neighbours that a run keeps, on average."""
    neighbours: list[Neighbour]
    """The whole corpus's `topn` and the `topn` most often on top, the steadiest first."""


@dataclass(frozen=True)
class Stability:
    spec: str
    vary: Varied
    resampled: str
    """What was drawn: documents, files, a column's values, or seeds."""
    runs: int
    documents: int
    topn: int
    words: list[WordStability]


def stability(
    spec: Model | str = DEFAULT_SPEC,
    corpus: CorpusLike = None,
    *,
    words: str | Sequence[str],
    runs: int = 20,
    topn: int = 10,
    vary: Varied = "documents",
    plot: str | os.PathLike[str] | None = None,
    **options: Unpack[Resampling],
) -> Stability:
    """Build a spec or a stored model `runs` times, and report how the neighbours of `words` vary.

    The runs are those of `resample`.
    """
    if not (words := [words] if isinstance(words, str) else list(words)):
        raise QueryError("Give at least one word whose neighbours to study.")
    check_count(topn, "neighbour")
    if plot is not None:
        check_picture(plot)
        check_rows(len(words) * topn, 200, "neighbours")
    with open_resampler(spec, corpus, runs, vary, **options) as sampler:
        whole, listener = sampler.whole, sampler.executor.job.listener
        words = spelled(whole, words, listener)
        totals = [_RunningCosines(whole, word, topn) for word in words]
        for cosines in sampler.run(partial(_measure, words, whole.words)):
            for total, row in zip(totals, cosines, strict=True):
                total.add(row)
    summaries = [total.summary(runs) for total in totals]
    for summary in summaries:
        if summary.lacking:
            listener.noted(
                f"{summary.word!r} is so rare that {summary.lacking} of the runs had no "
                "vector for it."
            )
    sized = spec_of(list(map(sampler.recipe.binder.bind, sampler.recipe.plan.stages)))
    result = Stability(sized, vary, sampler.drawn, runs, sampler.documents, topn, summaries)
    if plot is not None:
        plot_stability(result, plot)
    return result


def _measure(words: list[str], vocabulary: list[str], run: Space) -> list[Floats | None]:
    return [_cosines(run, word, vocabulary) if word in run else None for word in words]


def _cosines(run: Space, word: str, vocabulary: list[str]) -> Floats:
    """NaN stands for the word itself, and for the words that the run lacks."""
    cosines = np.append(run.cosines(run.unit_rows(run.rows([word])))[0], np.nan)
    cosines[run.index[word]] = np.nan
    return cosines[[run.index.get(other, -1) for other in vocabulary]].clip(-1, 1)


class _RunningCosines:
    """Running totals of one word's cosines with each word of the whole corpus's model.

    No other word can be a neighbour: it passed a run's minimum count only by being drawn twice.
    """

    def __init__(self, whole: Space, word: str, topn: int) -> None:
        self._whole, self._word, self._topn = whole, word, topn
        self._cosines = _cosines(whole, word, whole.words)
        self._runs = 0
        self._seen, self._on_top = np.zeros((2, len(whole)), np.int32)
        self._means, self._squares = np.zeros((2, len(whole)))

    def add(self, cosines: Floats | None) -> None:
        if cosines is None:
            return
        seen = np.flatnonzero(~np.isnan(cosines))
        self._runs += 1
        self._seen[seen] += 1
        self._on_top[self._top(cosines)] += 1
        self._means[seen] += (cosines[seen] - self._means[seen]) / self._seen[seen]
        self._squares[seen] += (cosines[seen] - self._cosines[seen]) ** 2

    def summary(self, runs: int) -> WordStability:
        first = self._top(self._cosines)
        order = np.lexsort((-self._means, -self._on_top))
        shown = np.isin(order, first)
        shown[: self._topn] |= self._on_top[order[: self._topn]] > 0
        return WordStability(
            self._word,
            self._whole.count(self._word),
            self._runs,
            runs - self._runs,
            float(self._on_top[first].sum() / max(runs * len(first), 1)),
            [self._neighbour(row, runs) for row in order[shown]],
        )

    def _top(self, cosines: Floats) -> Ints:
        rows = np.argsort(-cosines, kind="stable")[: self._topn]
        return rows[~np.isnan(cosines[rows])]

    def _neighbour(self, row: int, runs: int) -> Neighbour:
        seen, mean = int(self._seen[row]), float(self._means[row])
        found = with_interval(
            self._cosines[row], np.sqrt(self._squares[row] / max(seen, 1)), seen - 1
        )
        low, high = (end and min(max(end, -1.0), 1.0) for end in (found.low, found.high))
        return Neighbour(
            word=self._whole.words[row],
            count=self._whole.count(self._whole.words[row]),
            cosine=float(self._cosines[row]),
            mean=mean if seen else None,
            low=low,
            high=high,
            in_top=int(self._on_top[row]) / runs,
            runs=seen,
            lacking=runs - seen,
        )
