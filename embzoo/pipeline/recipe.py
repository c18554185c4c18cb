"""All that decides a model's vectors, and the keys that follow from it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from embzoo.compute.resources import choose_backend
from embzoo.contracts.catalog import Catalog, installed
from embzoo.contracts.roles import (
    CorpusStage,
    Factorizer,
    Measure,
    PostProcessor,
    Smoothing,
    Tokenizer,
    WindowStage,
)
from embzoo.contracts.stage import Stage
from embzoo.data import content_hash
from embzoo.errors import BuildError, SpecError
from embzoo.hashing import key_of
from embzoo.model.manifest import ID_LENGTH, StageRecord
from embzoo.pipeline.guards import blamed
from embzoo.spec.plan import Input, Plan, plan

MAX_SEED = 2**63 - 1


def record_stage(stage: Stage, catalog: Catalog) -> StageRecord:
    """A stage as the manifest shows it. This reads the files that its options name."""
    files = {}
    for name, declared in stage.options.items():
        if declared.file:
            try:
                files[name] = content_hash(stage.locate(name))
            except OSError as error:
                raise SpecError(f"Cannot read the {name} of {stage.name}: {error}") from error
    origin = catalog.origins[type(stage)]
    record = StageRecord(
        name=stage.name,
        kind=stage.kind,
        options=stage.values,
        revision=stage.revision,
        package=origin.package,
        version=origin.version,
        files=files,
    )
    if source := catalog.source(type(stage)):
        record["source"] = source
    return record


def chain_key(parent: str, stages: Iterable[tuple[Stage, StageRecord]], catalog: Catalog) -> str:
    """The key of what `stages` make of `parent`. A file counts by its content, not its path."""
    for stage, record in stages:
        parent = key_of(parent, catalog.identity(stage), record["options"] | record["files"])
    return parent


class Keys(NamedTuple):
    """The cache keys of a build, and the id of its model."""

    corpus: str
    counts: str
    factors: str
    model: str


@dataclass(frozen=True)
class Recipe:
    """A plan with its seed and back end. With a corpus's hash it gives the keys."""

    plan: Plan
    catalog: Catalog
    seed: int
    device: str
    backend: str

    @cached_property
    def records(self) -> list[StageRecord]:
        return [record_stage(stage, self.catalog) for stage in self.plan.stages]

    def keys(self, text_hash: str) -> Keys:
        corpus = self._key(text_hash, Tokenizer, CorpusStage)
        counts = key_of(self._key(corpus, WindowStage), self.seed)
        association = self._key(counts, Measure, Smoothing)
        factors = key_of(self._key(association, Factorizer), self.device, self.backend)
        model = key_of(self._key(factors, PostProcessor))[:ID_LENGTH]
        return Keys(corpus, counts, factors, model)

    def _key(self, parent: str, *roles: type) -> str:
        stages = zip(self.plan.stages, self.records, strict=True)
        return chain_key(parent, (p for p in stages if isinstance(p[0], roles)), self.catalog)


@blamed()
def make_recipe(
    spec: str, input: Input, *, seed: int = 0, device: str = "auto", backend: str | None = None
) -> Recipe:
    """Everything about a build that can be settled, or refused, before the corpus is read."""
    if not 0 <= seed <= MAX_SEED:
        raise BuildError(f"The seed must be a whole number from 0 to {MAX_SEED}, not {seed}.")
    planned = plan(spec, input=input)
    factorizer = planned.factorizer
    device, backend = choose_backend(factorizer.name, factorizer.backends, device, backend)
    recipe = Recipe(planned, installed(), int(seed), device, backend)
    recipe.records  # noqa: B018 - a file that an option names must be there before any work
    return recipe
