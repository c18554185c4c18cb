"""Builds and scores every spec of a grid, sharing all the work that they have in common."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, Unpack

import numpy as np

from embzoo.compute.progress import Listener
from embzoo.compute.resources import check_budget
from embzoo.corpus.source import Reading
from embzoo.corpus.sources import CorpusLike, find_source
from embzoo.errors import ClusterError, EmbzooError
from embzoo.evaluation.evaluate import examine, stored_scores
from embzoo.evaluation.outcomes import read_outcomes
from embzoo.evaluation.sets import Exam, SetsLike, prepare_exam
from embzoo.evaluation.statistics import TOO_FEW_REMEDY, PooledItems, number
from embzoo.evaluation.vocabulary import Policy
from embzoo.pipeline.builder import Builder, open_builder
from embzoo.pipeline.recipe import Recipe
from embzoo.registry.registry import Registry, RegistryLike
from embzoo.registry.scores import Score
from embzoo.studies.sweep_plan import Skipped, Work, estimate_work, group_by_factors, plan_grid


@dataclass(frozen=True)
class Run:
    """One model of a sweep."""

    id: str
    spec: str
    seed: int
    status: Literal["planned", "built", "reused", "failed"] = "planned"
    error: str | None = None
    scores: list[Score] = field(default_factory=list)
    """On the items that this model knows."""
    score: float | None = None
    """The mean over the sets, on the items that any model of the sweep knows. It ranks the runs."""
    coverage: float | None = None


@dataclass(frozen=True)
class Sweep:
    """What a sweep did, or in a dry run would do."""

    runs: list[Run]
    skipped: list[Skipped]
    """The combinations that have no meaning."""
    work: Work | None = None
    """Only a dry run estimates it."""


def sweep(
    grid: str,
    corpus: CorpusLike = None,
    *,
    sets: SetsLike = None,
    seeds: Iterable[int] = (0,),
    keep_vectors: bool = True,
    dry_run: bool = False,
    unknown: str = "drop",
    case: str = "fold",
    top: int | None = None,
    task: str | None = None,
    set_encoding: str | None = None,
    threads: int | None = None,
    device: str = "auto",
    backend: str | None = None,
    memory: int | str | None = None,
    scheduler: str | None = None,
    registry: RegistryLike = None,
    listener: Listener | None = None,
    **reading: Unpack[Reading],
) -> Sweep:
    """Build each spec of `grid` with each seed, and score it on `sets` (on none if empty).

    What the registry already has is not done again, so running a sweep again resumes it. A build
    that fails is recorded in its `Run`, and the rest go on. `scheduler` is the address of a Dask
    scheduler, whose workers then build side by side, with `threads` and `memory` for each build.
    """
    check_budget(memory)
    source = find_source(corpus, **reading)
    recipes, skipped = plan_grid(grid, source.input, seeds, device, backend)
    exam = prepare_exam(
        sets, Policy(unknown, case, top), task, set_encoding, [Registry(registry).home]
    )
    tasks = {one.task.name for one in exam.sets}
    with (
        open_builder(
            source, registry=registry, threads=threads, memory=memory, listener=listener
        ) as local,
        local.on_cluster(scheduler, recipes, threads, memory, tasks) as builder,
    ):
        note = builder.job.listener.noted
        for combination in skipped:
            note(f"Skipped {combination.spec}: {combination.reason}")
        recipes = [_sized(builder, recipe) for recipe in recipes]
        groups = group_by_factors(recipes, builder.text.facts["sha256"])
        if dry_run:
            surveyed = [(r, _survey(builder, r, exam, keep_vectors)) for g in groups for r in g]
            pending = [recipe for recipe, run in surveyed if run.status == "planned"]
            work = estimate_work(builder, pending, keep_vectors)
            return Sweep([run for _, run in surveyed], skipped, work)
        runs = _ranked(_run_groups(builder, groups, exam, keep_vectors), exam, builder)
        kept = (builder.registry.stored(run.id) for run in reversed(runs))
        if (newest := next((model for model in kept if model is not None), None)) is not None:
            builder.registry.announce(newest)
    return Sweep(runs, skipped)


def _sized(builder: Builder, recipe: Recipe) -> Recipe:
    try:
        return builder.sized(recipe)
    except EmbzooError:  # its run will fail for the same reason, and record it
        return recipe


def _ranked(runs: list[Run], exam: Exam, builder: Builder) -> list[Run]:
    """The runs with scores that can be compared, whatever their vocabularies."""
    outcomes = {run.id: read_outcomes(builder.registry.home, run.id) for run in runs if run.scores}
    names = next(iter(exam.means.values()), [one.name for one in exam.sets]) if outcomes else []
    pools = {name: PooledItems([own[name] for own in outcomes.values()]) for name in names}
    if few := [name for name, pool in pools.items() if not pool.enough]:
        builder.job.listener.noted(
            f"Too few items are known to rank by {', '.join(few)}. {TOO_FEW_REMEDY}"
        )

    def ranked(run: Run) -> Run:
        own = outcomes[run.id]
        scores = [
            pool.scores(own[name], next(iter(own[name].answers)))[0]
            for name, pool in pools.items()
            if pool.enough
        ]
        coverage = number(np.mean([own[name].known.mean() for name in pools]))
        return replace(run, score=number(np.mean(scores)) if scores else None, coverage=coverage)

    return [ranked(run) if run.scores else run for run in runs]


def _run_groups(
    builder: Builder, groups: list[list[Recipe]], exam: Exam, keep_vectors: bool
) -> list[Run]:
    """Run the groups here or on the cluster, and keep the cache within its cap meanwhile."""
    results = {}
    if builder.cluster:  # what is done needs no worker
        for index, group in enumerate(groups):
            runs = [_survey(builder, recipe, exam, keep_vectors) for recipe in group]
            if all(run.status == "reused" for run in runs):
                results[index] = runs
    pending = [index for index in range(len(groups)) if index not in results]
    keys = [groups[index][0].keys(builder.text.facts["sha256"]) for index in pending]
    # Groups on a cluster run at the same time, so none may lose a stage to the end of another.
    needed = Counter(key for group in keys for key in group if builder.cluster)
    task = partial(_run_numbered, _places(groups), exam, keep_vectors)
    for at, outcome in builder.each(task, [groups[index] for index in pending]):
        if isinstance(outcome, ClusterError):
            group, error = groups[pending[at]], str(outcome)
            builder.job.listener.noted(f"Failed {group[0].plan.typed}: {error}")
            surveyed = (_survey(builder, recipe, exam, keep_vectors) for recipe in group)
            results[pending[at]] = [
                run if run.status == "reused" else replace(run, status="failed", error=error)
                for run in surveyed
            ]
        else:
            results[pending[at]] = outcome
        needed -= Counter(keys[at])
        builder.cache.trim(spared=needed)
    return [run for index in sorted(results) for run in results[index]]


def _places(groups: list[list[Recipe]]) -> dict[tuple[str, int], str]:
    """Where each group stands among the sweep's models, by its first spec and seed."""
    places, total, last = {}, sum(map(len, groups)), 0
    for group in groups:
        first, last = last + 1, last + len(group)
        place = f"{first}-{last}" if len(group) > 1 else last
        places[group[0].plan.spec, group[0].seed] = f"[{place} of {total}]"
    return places


def _run_numbered(
    places: Mapping[tuple[str, int], str],
    exam: Exam,
    keep_vectors: bool,
    builder: Builder,
    group: Sequence[Recipe],
) -> list[Run]:
    planned, seed = group[0].plan, group[0].seed
    builder.job.listener.status(f"{places[planned.spec, seed]} {planned.typed}, seed {seed}")
    return run_group(builder, group, exam, keep_vectors)


def run_group(
    builder: Builder, recipes: Sequence[Recipe], exam: Exam, keep_vectors: bool
) -> list[Run]:
    """Build and score recipes that share their factors."""
    runs, shared_failure = [], None
    for recipe in recipes:
        run = _survey(builder, recipe, exam, keep_vectors)
        if run.status == "planned" and shared_failure:
            run = replace(run, status="failed", error=shared_failure)
        elif run.status == "planned":
            try:
                run = replace(
                    run, status="built", scores=_make(builder, recipe, exam, keep_vectors)
                )
            except Exception as error:  # whatever a plugin raises, the other builds go on
                message = str(error) if isinstance(error, EmbzooError) else repr(error)
                builder.job.listener.noted(f"Failed {recipe.plan.typed}: {message}")
                run = replace(run, status="failed", error=message)
                factors = recipe.keys(builder.text.facts["sha256"]).factors
                if builder.cache.recorded_steps(factors) is None:
                    shared_failure = message
        runs.append(run)
    return runs


def _survey(builder: Builder, recipe: Recipe, exam: Exam, keep_vectors: bool) -> Run:
    """A recipe's run: `reused` if nothing is left to do, else `planned`."""
    registry, model_id = builder.registry, recipe.keys(builder.text.facts["sha256"]).model
    run = Run(model_id, recipe.plan.spec, recipe.seed)
    scores = stored_scores(registry.home, model_id, exam) if model_id in registry else None
    if scores is None or (keep_vectors and registry.stored(model_id) is None):
        return run
    return replace(run, status="reused", scores=scores)


def _make(builder: Builder, recipe: Recipe, exam: Exam, keep_vectors: bool) -> list[Score]:
    model = builder.build(recipe, keep_vectors)
    return examine(model, exam, builder.job) if exam.sets else []
