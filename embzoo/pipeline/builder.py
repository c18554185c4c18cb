"""A build from end to end: parse, plan, run, record."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Unpack

from embzoo.compute.job import Job
from embzoo.compute.progress import Listener
from embzoo.compute.resources import check_budget, choose_backend, open_job
from embzoo.contracts.catalog import installed
from embzoo.corpus.source import Reading, Source
from embzoo.corpus.sources import CorpusLike, find_source
from embzoo.errors import BuildError
from embzoo.model.model import Model
from embzoo.pipeline.cache import StageCache
from embzoo.pipeline.guards import blamed
from embzoo.pipeline.provenance import record
from embzoo.pipeline.recipe import Recipe
from embzoo.pipeline.runner import Runner
from embzoo.pipeline.steps import Steps
from embzoo.pipeline.text import Text
from embzoo.registry.home import clear_debris, scratch_folder
from embzoo.registry.registry import Registry, RegistryLike, check_name
from embzoo.spec.plan import Input, plan

DEFAULT_SPEC = "@default"
MAX_SEED = 2**63 - 1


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


@dataclass(frozen=True)
class Builder:
    """Builds any number of recipes on one corpus, which it reads at most once."""

    source: Source
    registry: Registry
    cache: StageCache
    job: Job

    @cached_property
    def text(self) -> Text:
        return Text(self.source, self.cache, self.job)

    def build(self, recipe: Recipe) -> Model:
        """The recipe's model: the stored one if the registry has it."""
        text = self.text
        keys = recipe.keys(text.facts["sha256"])
        stored = self.registry.stored(keys.model)
        if stored is not None and self.cache.enabled:
            self.job.listener.noted(f"Reused the stored model {stored.id}; nothing was computed.")
            return stored
        with scratch_folder(self.registry.home) as scratch:
            steps = Steps(replace(self.job, seed=recipe.seed, scratch=scratch))
            text.report(steps)
            embedding = Runner(recipe, keys, lambda: text.chunks, self.cache, steps).embedding()
            model = record(
                self.registry,
                embedding,
                steps,
                id=keys.model,
                spec=recipe.plan.spec,
                spec_as_typed=recipe.plan.typed,
                stages=recipe.records,
                corpus=self.source.description | text.facts,
                device=recipe.device,
                backend=recipe.backend,
            )
        self.cache.trim()
        return model


@contextmanager
def open_builder(
    source: Source,
    *,
    registry: RegistryLike = None,
    threads: int | None = None,
    memory: int | str | None = None,
    cache: bool = True,
    listener: Listener | None = None,
) -> Iterator[Builder]:
    registry = Registry(registry)
    with (
        scratch_folder(registry.home) as scratch,
        open_job(scratch, threads=threads, memory=memory, listener=listener) as job,
    ):
        clear_debris(registry.home)
        yield Builder(source, registry, StageCache(registry.home, cache), job)


def build(
    spec: str = DEFAULT_SPEC,
    corpus: CorpusLike = None,
    *,
    name: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    backend: str | None = None,
    memory: int | str | None = None,
    cache: bool = True,
    registry: RegistryLike = None,
    listener: Listener | None = None,
    **reading: Unpack[Reading],
) -> Model:
    """Build the model that `spec` describes, store it and return it.

    `corpus` is a path, several paths or an iterable of token lists; without one, the demo corpus
    is used. With `cache=False` every stage is computed anew. Neither `threads` nor `memory`
    changes the result.
    """
    if name is not None:
        check_name(name)
    check_budget(memory)
    source = find_source(corpus, **reading)
    recipe = make_recipe(spec, source.input, seed=seed, device=device, backend=backend)
    with open_builder(
        source, registry=registry, threads=threads, memory=memory, cache=cache, listener=listener
    ) as builder:
        return builder.registry.announce(builder.build(recipe), name)
