"""How far a word's neighbours can be trusted: rebuild many times, and see what stays."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.artifacts.documents import Documents
from embzoo.building import DEFAULT_SPEC, open_session
from embzoo.corpus.sources import CorpusLike, Reading, find_source
from embzoo.errors import BuildError, ClusterError, CorpusError, QueryError, check_count
from embzoo.model.space import Space
from embzoo.pipeline.executor import Executor, Steps
from embzoo.pipeline.graph import Build, lay_out, read_text_of, resampled
from embzoo.pipeline.recipe import Binder, make_recipe
from embzoo.plotting.figures import COLOURS, FAINT, INK, check_picture, label, new_figure, save
from embzoo.registry.registry import Registry, RegistryLike
from embzoo.runtime.job import Listener, derive_long_seed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Varied = Literal["documents", "seed"]
MOST_RUNS = 10_000
LEVEL = 0.95
_FEW_DOCUMENTS = 10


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
    high: float | None
    in_top: float
    """The share of all runs that had it among the `topn` nearest."""
    runs: int
    """The runs in which both words had a vector."""


@dataclass(frozen=True)
class WordStability:
    word: str
    count: int | None
    runs: int
    """The runs in which it had a vector."""
    overlap: float
    """The share of the whole corpus's `topn` neighbours that a run keeps, on average."""
    neighbours: list[Neighbour]
    """The whole corpus's `topn` and the `topn` most often on top, the steadiest first."""


@dataclass(frozen=True)
class Stability:
    spec: str
    vary: Varied
    runs: int
    documents: int
    topn: int
    words: list[WordStability]


def stability(
    spec: str = DEFAULT_SPEC,
    corpus: CorpusLike = None,
    *,
    words: str | Sequence[str],
    runs: int = 20,
    topn: int = 10,
    vary: Varied = "documents",
    plot: str | os.PathLike[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    backend: str | None = None,
    memory: int | str | None = None,
    scheduler: str | None = None,
    registry: RegistryLike = None,
    listener: Listener | None = None,
    **reading: Unpack[Reading],
) -> Stability:
    """Build `runs` times, and report how much the neighbours of `words` vary.

    Each run has a seed of its own and, unless `vary="seed"`, as many documents as the corpus has,
    drawn with replacement. The corpus is read once, and nothing is stored.
    """
    words = list(dict.fromkeys([words] if isinstance(words, str) else words))
    _check(words, runs, topn, vary)
    if plot is not None:
        check_picture(plot)
        check_size(len(words), topn)
    home, source = Registry(registry), find_source(corpus, **reading)
    recipe = make_recipe(spec, source.input, Binder(home), seed, device, backend)
    stages = recipe.plan.stages
    with open_session(home, threads, memory, False, listener, scheduler, stages) as executor:
        text = read_text_of(source, executor)
        documents, listener = executor.run(text.node).value, executor.job.listener
        if vary == "documents":
            _check_documents(documents, listener)
        build = lay_out(recipe, text, executor)
        stored = home.stored(build.id)
        whole = Space(executor.run(build.node).value) if stored is None else stored
        spelled = list(dict.fromkeys(whole.respell(words, listener.noted)))
        totals = [_RunningCosines(whole, word, topn) for word in spelled]
        sized = build.origin["spec"]
        recipe = make_recipe(sized, source.input, recipe.binder, seed, device, backend)
        builds = []
        for run in range(1, runs + 1):
            own = derive_long_seed(seed, "run", run)
            sample = text if vary == "seed" else resampled(text.node, partial(_bootstrap, own))
            builds.append(lay_out(replace(recipe, seed=own), sample, executor))
        with Steps(executor.job).run("runs") as job:
            measured = dict[int, Any]()
            for run, outcome in executor.each(partial(_measure_run, spelled, whole.words), builds):
                measured[run] = outcome
                while (done := totals[0].added) in measured:  # in order, whichever ends first
                    if isinstance(cosines := measured.pop(done), ClusterError):
                        raise cosines
                    for total, row in zip(totals, cosines, strict=True):
                        total.add(row)
                job.progress(done / runs, f"{done} of {runs}")
    summaries = [total.summary(runs) for total in totals]
    for summary in summaries:
        if lacking := runs - summary.runs:
            listener.noted(
                f"{summary.word!r} is so rare that {lacking} of the runs had no vector for it."
            )
    result = Stability(sized, vary, runs, len(documents), topn, summaries)
    if plot is not None:
        plot_stability(result, plot)
    return result


def _check(words: list[str], runs: int, topn: int, vary: str) -> None:
    if not words:
        raise QueryError("Give at least one word whose neighbours to study.")
    if not 2 <= runs <= MOST_RUNS:
        raise QueryError(f"The number of runs must be 2 to {MOST_RUNS:,}, not {runs}.")
    check_count(topn, "neighbour")
    if vary not in ("documents", "seed"):
        raise QueryError(f"Vary the documents or the seed, not {vary!r}.")


def _check_documents(documents: Documents, listener: Listener) -> None:
    if len(documents) < 2:
        raise CorpusError(
            "The corpus is one document, so there is nothing to resample. "
            "Split the text with --unit line or --unit paragraph, or use --vary seed."
        )
    # Kish's effective number: one long document among short ones counts as little more than one.
    shares = documents.lengths / documents.lengths.sum()
    if (effective := round(1 / (shares @ shares))) < _FEW_DOCUMENTS:
        listener.noted(
            f"Most of the text lies in about {effective} of the documents, "
            "so the intervals are rough."
        )


def _bootstrap(seed: int, documents: Documents) -> Ints:
    return np.random.default_rng(seed).integers(len(documents), size=len(documents))


def _measure_run(
    words: list[str], vocabulary: list[str], executor: Executor, build: Build
) -> list[Floats | None]:
    try:
        run = Space(executor.quiet().run(build.node).value)
    except (BuildError, CorpusError) as error:
        raise type(error)(f"A run failed on its sample of the corpus. {error}") from error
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
        self.added = self._runs = 0
        self._seen, self._on_top = np.zeros((2, len(whole)), np.int32)
        self._means, self._squares = np.zeros((2, len(whole)))

    def add(self, cosines: Floats | None) -> None:
        self.added += 1
        if cosines is None:
            return
        seen = np.flatnonzero(~np.isnan(cosines))
        self._runs += 1
        self._seen[seen] += 1
        self._on_top[self._top(cosines)] += 1
        # Welford's update, which gives exactly no spread where the runs agree.
        step = cosines[seen] - self._means[seen]
        self._means[seen] += step / self._seen[seen]
        self._squares[seen] += step * (cosines[seen] - self._means[seen])

    def summary(self, runs: int) -> WordStability:
        first = self._top(self._cosines)
        order = np.lexsort((-self._means, -self._on_top))
        shown = np.isin(order, first)
        shown[: self._topn] |= self._on_top[order[: self._topn]] > 0
        return WordStability(
            self._word,
            self._count(self._whole.index[self._word]),
            self._runs,
            float(self._on_top[first].sum() / max(runs * len(first), 1)),
            [self._neighbour(row, runs) for row in order[shown]],
        )

    def _top(self, cosines: Floats) -> Ints:
        rows = np.argsort(-cosines, kind="stable")[: self._topn]
        return rows[~np.isnan(cosines[rows])]

    def _count(self, row: int) -> int | None:
        counts = self._whole.embedding.counts
        return None if counts is None else int(counts[row])

    def _neighbour(self, row: int, runs: int) -> Neighbour:
        from scipy.special import stdtrit

        seen, mean = int(self._seen[row]), float(self._means[row])
        low = high = None
        if seen > 1:
            # Student's t, because the percentiles of a few runs are too narrow.
            deviation = np.sqrt(self._squares[row] / (seen - 1))
            margin = float(stdtrit(seen - 1, (1 + LEVEL) / 2) * deviation)
            low, high = max(mean - margin, -1.0), min(mean + margin, 1.0)
        return Neighbour(
            word=self._whole.words[row],
            count=self._count(row),
            cosine=float(self._cosines[row]),
            mean=mean if seen else None,
            low=low,
            high=high,
            in_top=int(self._on_top[row]) / runs,
            runs=seen,
        )


MOST_ROWS = 200


def check_size(words: int, topn: int) -> None:
    if words * topn > MOST_ROWS:
        raise QueryError(
            f"A picture holds up to {MOST_ROWS} neighbours. Ask for fewer words or neighbours."
        )


def plot_stability(result: Stability, path: str | os.PathLike[str]) -> None:
    """A panel for each word, with the steadiest neighbour at the top."""
    heights = [0.22 * (len(word.neighbours) + 1) for word in result.words]
    with new_figure(7.5, sum(heights) + 0.6 * len(heights) + 0.7) as figure:
        grid = figure.subplots(
            len(heights),
            2,
            sharex="col",
            sharey="row",
            squeeze=False,
            height_ratios=heights,
            width_ratios=[3.5, 1],
        )
        for word, (intervals, shares) in zip(result.words, grid, strict=True):
            _draw(word, intervals, shares)
        runs = "resamples" if result.vary == "documents" else "seeds"
        intervals.set_xlabel("cosine")
        shares.set_xlabel(f"{runs} with it\nin the top {result.topn}")
        figure.legend(
            intervals.get_legend_handles_labels()[0],
            [f"mean of {result.runs} {runs}", "95% interval", "whole corpus"],
            loc="outside lower center",
            ncols=3,
        )
        save(figure, path)


def _draw(word: WordStability, intervals: Axes, shares: Axes) -> None:
    rows = np.arange(len(word.neighbours))
    mean, low, high, whole, in_top = (
        np.array([getattr(near, field) for near in word.neighbours], float)
        for field in ("mean", "low", "high", "cosine", "in_top")
    )
    colour = COLOURS[0]
    intervals.plot(mean, rows, "o", color=colour, ms=5.5, label="mean")
    intervals.hlines(rows, low, high, color=colour, alpha=0.3, lw=5, label="interval")
    intervals.plot(whole, rows, "|", color=INK, ms=9, label="whole")
    intervals.set_yticks(rows, [_counted(n.word, n.count) for n in word.neighbours], color=INK)
    intervals.set_ylim(len(rows), -1)
    intervals.set_title(f"Neighbours of {_counted(word.word, word.count)}")
    intervals.grid(axis="x")
    shares.barh(rows, 1, 0.6, color=FAINT)
    shares.barh(rows, in_top, 0.6, color=colour)
    shares.set_xticks([0, 0.5, 1], ["0", "50%", "100%"])
    for axes in (intervals, shares):
        axes.tick_params(left=False, labelbottom=True)
        axes.spines["left"].set_visible(False)


def _counted(word: str, count: int | None) -> str:
    return label(word, 24) + ("" if count is None else f" ({count:,}×)")
