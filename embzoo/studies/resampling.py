"""Any statistic of a model, on resamples of its corpus. Nothing is stored."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Unpack

import numpy as np

from embzoo.arrays import Ints
from embzoo.artifacts.documents import Documents
from embzoo.building import DEFAULT_SPEC, open_session
from embzoo.corpus.sources import CorpusLike, Reading, find_source
from embzoo.corpus.tables import Mode
from embzoo.errors import (
    BuildError,
    ClusterError,
    CorpusError,
    QueryError,
    RegistryError,
    SpecError,
    UnknownWordError,
)
from embzoo.model.model import Model
from embzoo.model.space import Space
from embzoo.pipeline.executor import Executor, Steps
from embzoo.pipeline.graph import Build, Text, lay_out, read_text_of, resampled
from embzoo.pipeline.recipe import Binder, Recipe, make_recipe
from embzoo.registry.inputs import checked_spec
from embzoo.registry.registry import Registry, RegistryLike, load
from embzoo.runtime.job import Listener, derive_long_seed
from embzoo.spec.plan import plan
from embzoo.studies.groups import FEWEST_FILES, clusters_of, files_of
from embzoo.studies.text import ModelText, are_pieces, text_of

Varied = Literal["documents", "seed"]
MOST_RUNS = 10_000
LEVEL = 0.95
_FEW_CLUSTERS = 10


class Resampling(Reading, total=False):
    """How to resample, and where to run."""

    cluster: str | None
    seed: int
    threads: int | None
    device: str
    backend: str | None
    memory: int | str | None
    scheduler: str | None
    registry: RegistryLike
    listener: Listener | None


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% interval. `None` stands for too little data."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


def with_interval(value: float, error: float, freedom: int) -> Estimate:
    """Student's t, because the percentiles of a few runs are too narrow."""
    from scipy.special import stdtrit

    if freedom < 1:
        return Estimate(float(value))
    margin = stdtrit(freedom, (1 + LEVEL) / 2) * error
    return Estimate(float(value), float(value - margin), float(value + margin))


def around(value: float, runs: Any) -> Estimate:
    """An interval from the runs' root mean square error, which counts their bias too."""
    errors = np.array(runs, float) - value
    errors = errors[~np.isnan(errors)]
    return with_interval(value, np.sqrt(errors @ errors / max(len(errors), 1)), len(errors) - 1)


@dataclass(frozen=True)
class Resampled:
    estimate: Any
    """The statistic of the whole corpus's model."""
    values: list[Any]
    """That of each run; `None` where it asked for a word that the run lacked."""
    resampled: str
    """What was drawn: documents, files, a column's values, or only seeds."""

    @property
    def lacking(self) -> int:
        return sum(value is None for value in self.values)

    @property
    def interval(self) -> tuple[float | None, float | None]:
        """95%, for a statistic that is a number."""
        found = around(self.estimate, self.values)
        return found.low, found.high


def resample(
    statistic: Callable[[Space], Any],
    model: Model | str = DEFAULT_SPEC,
    corpus: CorpusLike = None,
    *,
    runs: int = 20,
    vary: Varied = "documents",
    **options: Unpack[Resampling],
) -> Resampled:
    """Build a model, or a spec, `runs` times, and take a statistic of each.

    Each run has a seed of its own and, unless `vary="seed"`, as many documents as the corpus has,
    drawn with replacement. A folder's files are drawn whole, or the values of the column `cluster`.
    """
    with open_resampler(model, corpus, runs, vary, **options) as sampler:
        estimate = statistic(sampler.whole)
        return Resampled(estimate, list(sampler.run(statistic)), sampler.drawn)


@dataclass(frozen=True)
class Resampler:
    whole: Space
    recipe: Recipe
    text: Text
    clusters: Ints | None
    """Of each document; `None` if only the seed varies."""
    drawn: str
    documents: int
    runs: int
    executor: Executor

    def run(self, statistic: Callable[[Space], Any]) -> Iterator[Any]:
        """Each run's statistic, in order."""
        builds = []
        for run in range(1, self.runs + 1):
            seed, text = derive_long_seed(self.recipe.seed, "run", run), self.text
            if self.clusters is not None:
                text = resampled(text.node, partial(_bootstrap, seed, self.clusters))
            builds.append(lay_out(replace(self.recipe, seed=seed), text, self.executor))
        measured, done = dict[int, Any](), 0
        with Steps(self.executor.job).run("runs") as job:
            for run, outcome in self.executor.each(partial(_measure, statistic), builds):
                measured[run] = outcome
                while done in measured:
                    if isinstance(value := measured.pop(done), ClusterError):
                        raise value
                    yield value
                    done += 1
                job.progress(done / self.runs, f"{done} of {self.runs}")


@contextmanager
def open_resampler(
    model: Model | str, corpus: CorpusLike, runs: int, vary: Varied, **options: Unpack[Resampling]
) -> Iterator[Resampler]:
    if not 2 <= runs <= MOST_RUNS:
        raise QueryError(f"The number of runs must be 2 to {MOST_RUNS:,}, not {runs}.")
    if vary not in ("documents", "seed"):
        raise QueryError(f"Vary the documents or the seed, not {vary!r}.")
    given: dict[str, Any] = dict(options)
    cluster, seed, device = (
        given.pop("cluster", None),
        given.pop("seed", 0),
        given.pop("device", "auto"),
    )
    registry, backend, scheduler = (
        given.pop(k, None) for k in ("registry", "backend", "scheduler")
    )
    resources = [given.pop(key, None) for key in ("threads", "memory", "listener")]
    stored = model_named(model, registry)
    if stored is None:
        home, spec = Registry(registry), str(model)
        source = find_source(corpus, Mode(all_metadata=cluster is not None), **given)
        recipe = make_recipe(spec, source.input, Binder(home), seed, device, backend)
    else:
        if not stored.manifest["corpus"] or given.pop("where", None):
            raise QueryError(
                "A stored model is resampled on its own corpus. For imported vectors, or with "
                "--where, give a spec and a corpus instead."
            )
        home = Registry(registry or stored.home)
        spec = checked_spec(stored.spec, stored.manifest["stages"])
        recipe = make_recipe(spec, "text", Binder(home), seed, device, backend)
    threads, memory, listener = resources
    stages = recipe.plan.stages
    with open_session(
        home, threads, memory, stored is not None, listener, scheduler, stages
    ) as executor:
        if stored is None:
            text = read_text_of(source, executor)
            found = ModelText(executor.run(text.node).value, are_pieces(text.description or {}))
        else:
            found = text_of(stored, executor, cluster is not None, corpus=corpus, **given)
            text = Text(executor.hold(found.documents))
        executor.cache.enabled = False
        drawn, clusters = (
            ("seeds", None) if vary == "seed" else _units(found, cluster, executor.job.listener)
        )
        whole: Space | None = stored
        if whole is None:
            build = lay_out(recipe, text, executor)
            whole = home.stored(build.id)
            whole = Space(executor.run(build.node).value) if whole is None else whole
            recipe = make_recipe(
                build.origin["spec"], source.input, recipe.binder, seed, device, backend
            )
        yield Resampler(whole, recipe, text, clusters, drawn, len(found.documents), runs, executor)


def model_named(reference: Model | str, registry: RegistryLike) -> Model | None:
    """The stored model that is meant, or `None` for a spec, which comes first."""
    if isinstance(reference, str):
        try:
            plan(reference)
        except SpecError:
            try:
                return load(reference, registry=registry)
            except RegistryError:
                return None  # the spec's own error says more
        return None
    return load(reference, registry=registry)


def _units(text: ModelText, column: str | None, listener: Listener) -> tuple[str, Ints]:
    documents = text.documents
    drawn = "documents"
    clusters: Ints = np.arange(len(documents))
    if column is not None:
        drawn, codes = clusters_of(text, clusters, column)
        clusters = np.unique(np.asarray(codes), return_inverse=True)[1]
    elif text.are_pieces and (files := files_of(text)).max() + 1 >= FEWEST_FILES:
        drawn, clusters = "files", files
    if not clusters.any():
        raise CorpusError(
            "The corpus is one document or cluster, so there is nothing to resample. "
            "Split the text with --unit line or --unit paragraph, or use --vary seed."
        )
    # Kish's effective number: one long document among short ones counts as little more than one.
    shares = np.bincount(clusters, documents.lengths) / documents.lengths.sum()
    if (effective := round(1 / (shares @ shares))) < _FEW_CLUSTERS:
        listener.noted(
            f"Most of the text lies in about {effective} of the {drawn}, so the intervals are "
            "rough."
        )
    return drawn, clusters


def _bootstrap(seed: int, clusters: Ints, documents: Documents) -> Ints:
    sizes = np.bincount(clusters)
    drawn = np.random.default_rng(seed).integers(len(sizes), size=len(sizes))
    shifts = (sizes.cumsum()[drawn] - sizes[drawn].cumsum()).repeat(sizes[drawn])
    chosen: Ints = np.argsort(clusters, kind="stable")[np.arange(len(shifts)) + shifts]
    return chosen


def _measure(statistic: Callable[[Space], Any], executor: Executor, build: Build) -> Any:
    try:
        run = Space(executor.quiet().run(build.node).value)
    except (BuildError, CorpusError) as error:
        raise type(error)(f"A run failed on its sample of the corpus. {error}") from error
    try:
        return statistic(run)
    except UnknownWordError:
        return None
