"""Builds and scores every spec of a grid, sharing all the work that they have in common."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, islice
from typing import Literal, Unpack

import numpy as np

from embzoo.building import open_session, store
from embzoo.contracts.catalog import installed
from embzoo.contracts.roles import Withholding
from embzoo.corpus.sources import CorpusLike, Reading, find_source
from embzoo.errors import BuildError, ClusterError, EmbzooError, SpecError
from embzoo.evaluation.evaluate import score_and_store, stored_scores
from embzoo.evaluation.outcomes import TOO_FEW_REMEDY, PooledItems, number, read_outcomes
from embzoo.evaluation.sets import SetsLike, Suite, corpus_tasks, load_suite
from embzoo.evaluation.task import CorpusTask, Policy
from embzoo.pipeline.executor import Executor
from embzoo.pipeline.graph import Build, Text, lay_out, read_text_of
from embzoo.pipeline.recipe import Binder, Recipe, make_recipe
from embzoo.registry.registry import Registry, RegistryLike
from embzoo.registry.scores import Score
from embzoo.runtime.job import Listener
from embzoo.spec.grammar import MAX_COMBINATIONS, expand, parse, split_stages
from embzoo.spec.plan import Input, plan, resolve
from embzoo.studies.estimating import Work, estimate
from embzoo.studies.scoring import shared_holdout, withheld_items


@dataclass(frozen=True)
class Skipped:
    spec: str
    reason: str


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
    best: str | None = None
    """The spec with the best mean over the seeds, less any stage that withholds text."""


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
    home, source = Registry(registry), find_source(corpus, **reading)
    sets = [sets] if isinstance(sets, str | os.PathLike) else None if sets is None else list(sets)
    own = [
        one for name, one in corpus_tasks().items() if name in (str(s).lower() for s in sets or ())
    ]
    recipes, skipped = _plan_grid(grid, own[:1], source.input, Binder(home), seeds, device, backend)
    holdouts = {one.name: shared_holdout(one, (r.plan.stages for r in recipes)) for one in own}
    load = partial(
        load_suite,
        policy=Policy(unknown, case, top),
        task=task,
        encoding=set_encoding,
        homes=[home.home],
    )
    suite = load(sets and [one for one in sets if str(one).lower() not in holdouts])
    stages = (stage for recipe in recipes for stage in recipe.plan.stages)
    tasks = {*holdouts, *(one.task.name for one in suite.sets)}
    with open_session(home, threads, memory, True, listener, scheduler, stages, tasks) as executor:
        for combination in skipped:
            executor.job.listener.noted(f"Skipped {combination.spec}: {combination.reason}")
        text = read_text_of(source, executor)
        groups, failed = _grouped(recipes, text, executor)
        if holdouts:
            documents, job = executor.run(text.node).value, executor.job
            suite = load(
                sets, withheld=lambda t: withheld_items(t, holdouts[t.name], documents, job)
            )
        if dry_run:
            planned = [(b, _stored_run(home, b, suite, keep_vectors)) for g in groups for b in g]
            work = estimate(
                executor, [b for b, run in planned if run.status == "planned"], keep_vectors
            )
            return Sweep([run for _, run in planned] + failed, skipped, work)
        runs = _ranked(_run_groups(executor, groups, suite, keep_vectors), suite, executor)
        kept = (home.stored(run.id) for run in reversed(runs))
        if (newest := next((model for model in kept if model is not None), None)) is not None:
            home.announce(newest)
    typed = {build.id: build.origin["spec_as_typed"] for group in groups for build in group}
    return Sweep(runs + failed, skipped, best=_best(runs, typed))


def _best(runs: list[Run], typed: dict[str, str]) -> str | None:
    scores: dict[str, list[float]] = {}
    for run in runs:
        if run.score is not None:
            scores.setdefault(typed.get(run.id, run.spec), []).append(run.score)
    best = max(scores, key=lambda spec: np.mean(scores[spec]), default="")
    withholding = {stage.name for stage in installed().stages if issubclass(stage, Withholding)}
    return "|".join(t for t in split_stages(best) if parse(t)[0].name not in withholding) or None


def _grouped(
    recipes: list[Recipe], text: Text, executor: Executor
) -> tuple[list[list[Build]], list[Run]]:
    """Each model once, with those that share their factors together; and any that cannot be sized.

    Groups that share a corpus, and then counts, follow one another.
    """
    order: dict[str | None, int] = {}
    builds: dict[str, Build] = {}
    failed = []
    for recipe in recipes:
        try:
            build = lay_out(recipe, text, executor)
            builds.setdefault(build.id, build)
        except EmbzooError as error:
            executor.job.listener.noted(f"Failed {recipe.plan.typed}: {error}")
            failed.append(Run("", recipe.plan.spec, recipe.seed, "failed", str(error)))
    places = {
        id: [order.setdefault(n.key, len(order)) for n in b.shared] for id, b in builds.items()
    }
    ordered = sorted(builds.values(), key=lambda build: places[build.id])
    return [list(group) for _, group in groupby(ordered, lambda b: b.shared[-1].key)], failed


def _run_groups(
    executor: Executor, groups: list[list[Build]], suite: Suite, keep_vectors: bool
) -> list[Run]:
    """Run the groups that have work left, and keep the cache within its cap meanwhile."""
    stored_run = partial(_stored_run, executor.registry, suite=suite, keep_vectors=keep_vectors)
    runs = [list(map(stored_run, group)) for group in groups]
    pending = [at for at, some in enumerate(runs) if any(run.status == "planned" for run in some)]
    # Groups on a cluster run at the same time, so none may lose a stage to the end of another.
    needed = Counter(n.key for at in pending for n in groups[at][0].shared if executor.concurrent)
    items = [(f"[{n} of {len(pending)}]", groups[at]) for n, at in enumerate(pending, 1)]
    for index, outcome in executor.each(partial(_run_group, suite, keep_vectors), items):
        group = groups[pending[index]]
        if isinstance(outcome, ClusterError):
            error = str(outcome)
            executor.job.listener.noted(f"Failed {group[0].origin['spec_as_typed']}: {error}")
            outcome = [
                r if r.status == "reused" else replace(r, status="failed", error=error)
                for r in map(stored_run, group)
            ]
        runs[pending[index]] = outcome
        needed -= Counter(node.key for node in group[0].shared)
        executor.cache.trim(spared=needed)
    return [run for some in runs for run in some]


def _run_group(
    suite: Suite, keep_vectors: bool, executor: Executor, item: tuple[str, list[Build]]
) -> list[Run]:
    """Build and score models that share their factors."""
    (place, builds), runs, shared_failure = item, [], None
    executor.job.listener.status(
        f"{place} {builds[0].origin['spec_as_typed']}, seed {builds[0].origin['seed']}"
    )
    for build in builds:
        run = _stored_run(executor.registry, build, suite, keep_vectors)
        if run.status == "planned" and shared_failure:
            run = replace(run, status="failed", error=shared_failure)
        elif run.status == "planned":
            try:
                model = store(executor, build, keep_vectors)
                scores = score_and_store(model, suite, executor.job) if suite.sets else []
                run = replace(run, id=model.id, status="built", scores=scores)
            except Exception as error:  # whatever a plugin raises, the other builds go on
                message = str(error) if isinstance(error, EmbzooError) else repr(error)
                executor.job.listener.noted(f"Failed {build.origin['spec_as_typed']}: {message}")
                run = replace(run, status="failed", error=message)
                if executor.cache.trace(build.shared[-1].key) is None:
                    shared_failure = message
        runs.append(run)
    return runs


def _stored_run(registry: Registry, build: Build, suite: Suite, keep_vectors: bool) -> Run:
    """A build's run: `reused` if nothing is left to do, else `planned`."""
    run = Run(build.id, build.origin["spec"], build.origin["seed"])
    scores = stored_scores(registry.home, build.id, suite) if build.id in registry else None
    if scores is None or (keep_vectors and registry.stored(build.id) is None):
        return run
    return replace(run, status="reused", scores=scores)


def _ranked(runs: list[Run], suite: Suite, executor: Executor) -> list[Run]:
    """The runs with scores that can be compared, whatever their vocabularies."""
    outcomes = {run.id: read_outcomes(executor.registry.home, run.id) for run in runs if run.scores}
    names = next(iter(suite.means.values()), [one.name for one in suite.sets]) if outcomes else []
    pools = {name: PooledItems([own[name] for own in outcomes.values()]) for name in names}
    if few := [name for name, pool in pools.items() if not pool.enough]:
        executor.job.listener.noted(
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


def _plan_grid(
    grid: str,
    needing: list[CorpusTask],
    input: Input,
    binder: Binder,
    seeds: Iterable[int],
    device: str,
    backend: str | None,
) -> tuple[list[Recipe], list[Skipped]]:
    """A recipe for each spec and seed. A misspelt stage is an error; a contradiction is skipped."""
    specs = expand(grid)
    seeds = list(dict.fromkeys(islice(seeds, MAX_COMBINATIONS + 1)))
    if not 1 <= len(specs) * len(seeds) <= MAX_COMBINATIONS:
        raise SpecError(
            f"A sweep takes 1 to {MAX_COMBINATIONS:,} combinations of a spec and a seed. "
            f"With this grid, use 1 to {MAX_COMBINATIONS // len(specs):,} seeds."
        )
    recipes, skipped = [], []
    for spec in specs:
        if not any(isinstance(stage, Withholding) for stage in resolve(spec, installed())):
            spec = "|".join([spec, *(task.stage for task in needing)])
        try:
            plan(spec, input=input)
        except SpecError as error:
            skipped.append(Skipped(spec, str(error).partition(" This works:")[0]))
            continue
        try:
            recipes += [make_recipe(spec, input, binder, s, device, backend) for s in seeds]
        except BuildError as error:  # the method does not run on that device or back end
            skipped.append(Skipped(spec, str(error)))
    if not recipes:
        raise SpecError(f"Nothing in the grid can be built. {skipped[0].reason}")
    return recipes, skipped
