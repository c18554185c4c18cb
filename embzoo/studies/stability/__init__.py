"""How far a word's neighbours can be trusted: rebuild many times, and see what stays."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Unpack

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.compute.job import derive_seed
from embzoo.compute.progress import Listener
from embzoo.corpus.source import Reading
from embzoo.corpus.sources import CorpusLike, find_source
from embzoo.errors import BuildError, CorpusError, QueryError, check_count
from embzoo.model.space import Space
from embzoo.pipeline.builder import DEFAULT_SPEC, Builder, open_builder
from embzoo.pipeline.recipe import Recipe, make_recipe
from embzoo.pipeline.steps import Steps
from embzoo.plotting.figures import check_picture
from embzoo.registry.registry import RegistryLike
from embzoo.studies.resampling import Documents, build_unstored
from embzoo.studies.stability.picture import check_size, plot_stability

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
    source = find_source(corpus, **reading)
    recipe = make_recipe(spec, source.input, seed=seed, device=device, backend=backend)
    with open_builder(
        source, registry=registry, threads=threads, memory=memory, cache=False, listener=listener
    ) as builder:
        documents = Documents.of(builder.text.chunks)
        if vary == "documents":
            _check_documents(documents, builder.job.listener)
        steps, recipe = Steps(builder.job), builder.sized(recipe)
        with steps.run("build"):
            stored = builder.registry.stored(recipe.keys(builder.text.facts["sha256"]).model)
            whole = stored or build_unstored(
                recipe, documents.corpus.with_job, builder.registry, builder.job
            )
        spelled = dict.fromkeys(whole.respell(words, builder.job.listener.noted))
        tallies = [_Tally(whole, word, topn) for word in spelled]
        with steps.run("runs") as job:
            for done, run in enumerate(_runs(recipe, documents, vary, runs, builder), 1):
                for tally in tallies:
                    tally.add(run)
                job.progress(done / runs, f"{done} of {runs}")
    summaries = [tally.summary(runs) for tally in tallies]
    for summary in summaries:
        if lacking := runs - summary.runs:
            builder.job.listener.noted(
                f"{summary.word!r} is so rare that {lacking} of the runs had no vector for it."
            )
    result = Stability(recipe.plan.spec, vary, runs, len(documents), topn, summaries)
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


def _runs(
    recipe: Recipe, documents: Documents, vary: Varied, runs: int, builder: Builder
) -> Iterator[Space]:
    for run in range(1, runs + 1):
        seed, size = derive_seed(recipe.seed, "run", run), len(documents)
        drawn = np.random.default_rng(seed).integers(size, size=size)
        text = documents.corpus.with_job if vary == "seed" else partial(documents.take, drawn)
        try:
            yield build_unstored(replace(recipe, seed=seed), text, builder.registry, builder.job)
        except (BuildError, CorpusError) as error:
            raise type(error)(f"Run {run} failed on its sample of the corpus. {error}") from error


class _Tally:
    """Running totals of one word's cosines with each word of the whole corpus's model.

    No other word can be a neighbour: it passed a run's minimum count only by being drawn twice.
    """

    def __init__(self, whole: Space, word: str, topn: int) -> None:
        self._whole, self._word, self._topn = whole, word, topn
        self._cosines = self._measure(whole)
        self._runs = 0
        self._seen, self._on_top = np.zeros((2, len(whole)), np.int32)
        self._means, self._squares = np.zeros((2, len(whole)))

    def add(self, run: Space) -> None:
        if self._word not in run:
            return
        cosines = self._measure(run)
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

    def _measure(self, run: Space) -> Floats:
        """NaN stands for the word itself, and for the words that the run lacks."""
        cosines = np.append(run.cosines(run.unit_rows(run.rows([self._word])))[0], np.nan)
        cosines[run.index[self._word]] = np.nan
        return cosines[[run.index.get(word, -1) for word in self._whole.words]].clip(-1, 1)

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
            reach = float(stdtrit(seen - 1, (1 + LEVEL) / 2) * deviation)
            low, high = max(mean - reach, -1.0), min(mean + reach, 1.0)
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
