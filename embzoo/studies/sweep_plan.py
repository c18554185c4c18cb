"""What a sweep will build, in which order, and what that will take."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from embzoo.compute.progress import Listener
from embzoo.contracts.catalog import installed
from embzoo.contracts.stage import Form
from embzoo.errors import BuildError, EmbzooError, SpecError
from embzoo.pairs.association import Association
from embzoo.pipeline.builder import Builder
from embzoo.pipeline.recipe import Recipe, make_recipe
from embzoo.pipeline.runner import Runner
from embzoo.pipeline.steps import Steps
from embzoo.spec.grid import MAX_COMBINATIONS, expand
from embzoo.spec.plan import Input, plan
from embzoo.spec.resolve import resolve

_BYTES_PER_CELL = 8
_BYTES_PER_RECORD = 40_000
_USUAL_DIMENSIONS = 300


@dataclass(frozen=True)
class Skipped:
    spec: str
    reason: str


@dataclass(frozen=True)
class Work:
    """The steps that are not stored yet, and an estimate of the disk that they will take."""

    factorizations: dict[str, int]
    models: int
    registry_bytes: int
    cache_bytes: int
    """Before the cache's cap applies."""
    free_bytes: int


def plan_grid(
    grid: str, input: Input, seeds: Iterable[int], device: str, backend: str | None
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
        resolve(spec, installed())
        try:
            plan(spec, input=input)
        except SpecError as error:
            skipped.append(Skipped(spec, str(error).partition(" This works:")[0]))
            continue
        try:
            recipes += [
                make_recipe(spec, input, seed=s, device=device, backend=backend) for s in seeds
            ]
        except BuildError as error:  # the method does not run on that device or back end
            skipped.append(Skipped(spec, str(error)))
    if not recipes:
        raise SpecError(f"Nothing in the grid can be built. {skipped[0].reason}")
    return recipes, skipped


def group_by_factors(recipes: Iterable[Recipe], text_hash: str) -> list[list[Recipe]]:
    """Each model once. Groups that share a corpus, and then counts, follow one another."""
    tree: dict[str, dict[str, dict[str, dict[str, Recipe]]]] = {}
    for recipe in recipes:
        keys = recipe.keys(text_hash)
        groups = tree.setdefault(keys.corpus, {}).setdefault(keys.counts, {})
        groups.setdefault(keys.factors, {}).setdefault(keys.model, recipe)
    return [
        list(group.values())
        for windows in tree.values()
        for groups in windows.values()
        for group in groups.values()
    ]


def estimate_work(builder: Builder, recipes: Sequence[Recipe], keep_vectors: bool) -> Work:
    """This tokenises and filters the corpus, to learn the size of each vocabulary."""
    text, cache = builder.text, builder.cache
    groups = group_by_factors(recipes, text.facts["sha256"])
    cached: dict[str, int] = {}
    factorizations: dict[str, int] = {}
    models = []
    for group in groups:
        keys, factorizer = group[0].keys(text.facts["sha256"]), group[0].plan.factorizer
        ids = [recipe.keys(text.facts["sha256"]).model for recipe in group]
        missing = sum(builder.registry.stored(model_id) is None for model_id in ids)
        if not missing:
            continue
        steps = Steps(replace(builder.job, seed=group[0].seed, listener=Listener()))
        try:
            association = Runner(group[0], keys, lambda: text.chunks, cache, steps).association()
        except EmbzooError as error:
            builder.job.listener.noted(f"{group[0].plan.typed} will fail: {error}")
            continue
        size = matrix = _expected_cells(association) * _BYTES_PER_CELL
        if "dense" in factorizer.provides:
            dimensions = int(factorizer.values.get("d", _USUAL_DIMENSIONS))
            sides = 1 + ("contexts" in factorizer.provides)
            size = len(association.corpus.words) * dimensions * sides * 4
        models += [size] * missing
        if cache.recorded_steps(keys.factors) is None:
            factorizations[factorizer.name] = factorizations.get(factorizer.name, 0) + 1
            cached[keys.factors] = size
            counts = factorizer.form in (Form.SCORES, Form.COUNTS)
            if counts and cache.recorded_steps(keys.counts) is None:
                cached[keys.counts] = matrix
    vectors = sum(models) if keep_vectors else max(models, default=0)
    return Work(
        factorizations=factorizations,
        models=len(models),
        registry_bytes=vectors + _BYTES_PER_RECORD * len(recipes),
        cache_bytes=sum(cached.values()),
        free_bytes=shutil.disk_usage(builder.registry.home).free,
    )


def _expected_cells(association: Association) -> int:
    """The distinct pairs if words fell together by chance. Real text repeats itself more."""
    window, counts = association.window, association.corpus.counts.astype(float)
    seen = counts if window.keep is None else counts * window.keep * window.draws
    seen = seen[seen > 0]
    if not len(seen):
        return 0
    levels = np.unique(np.round(4 * np.log(seen)), return_inverse=True)[1]
    words = np.bincount(levels)
    typical = np.bincount(levels, seen) / words
    meetings = np.outer(typical, typical) * 2 * window.size / seen.sum()
    return int(words @ -np.expm1(-meetings) @ words)
