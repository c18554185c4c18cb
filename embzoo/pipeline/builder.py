"""A build from end to end: parse, plan, run, record."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar, Unpack

from embzoo.cluster.connecting import connect
from embzoo.cluster.needs import Needs
from embzoo.compute.job import Job
from embzoo.compute.progress import Listener
from embzoo.compute.resources import check_budget, open_job
from embzoo.contracts.options import CorpusSize
from embzoo.corpus.source import Reading, Source
from embzoo.corpus.sources import CorpusLike, find_source
from embzoo.errors import ClusterError
from embzoo.model.model import Model
from embzoo.pipeline.cache import StageCache
from embzoo.pipeline.provenance import record, reuse
from embzoo.pipeline.recipe import Recipe, make_recipe
from embzoo.pipeline.runner import Runner
from embzoo.pipeline.sent import SentRecipe, SentText
from embzoo.pipeline.steps import Steps
from embzoo.pipeline.text import ReadText, Text
from embzoo.registry.home import clear_debris, scratch_folder
from embzoo.registry.registry import Registry, RegistryLike

if TYPE_CHECKING:
    from embzoo.cluster.tasks import Cluster

R = TypeVar("R")
DEFAULT_SPEC = "@default"


@dataclass(frozen=True)
class Builder:
    """Builds any number of recipes on one corpus, which it reads at most once."""

    source: Source
    registry: Registry
    cache: StageCache
    job: Job
    cluster: Cluster | None = None
    sent: Text | None = None
    """On a worker, the text that another machine has read."""
    _sizes: dict[str, CorpusSize] = field(default_factory=dict)

    @cached_property
    def text(self) -> Text:
        return self.sent or ReadText(self.source, self.cache, self.job)

    @contextmanager
    def on_cluster(
        self,
        scheduler: str | None,
        recipes: Iterable[Recipe],
        threads: int | None,
        memory: int | str | None,
        tasks: Iterable[str] = (),
    ) -> Iterator[Builder]:
        """A builder whose `each` uses the scheduler's workers. They must have what is named."""
        if scheduler is None:
            yield self
            return
        stages = (stage.name for recipe in recipes for stage in recipe.plan.stages)
        needs = Needs.of(self.registry.home, self.job.scratch, stages, tasks)
        with connect(scheduler, needs, threads, memory) as cluster:
            yield replace(self, cluster=cluster)
        clear_debris(self.registry.home)  # of workers that were lost

    def each(
        self,
        function: Callable[[Builder, Sequence[Recipe]], R],
        groups: Sequence[Sequence[Recipe]],
    ) -> Iterator[tuple[int, R | ClusterError]]:
        """Each group's index and result, as they come; an error if it killed its workers."""
        if self.cluster is None or not groups:
            return enumerate(function(self, group) for group in groups)
        text_hash = self.text.facts["sha256"]
        orders = [
            (index == 0, [SentRecipe.of(recipe, text_hash) for recipe in group])
            for index, group in enumerate(groups)
        ]
        text = SentText(self.text, self.job)
        task = partial(_on_worker, function, text, self.registry, self.cache)
        return self.cluster.run(self.job, task, orders, spreads=True)

    def sized(self, recipe: Recipe) -> Recipe:
        """The recipe with a number for each `auto`. This may prepare the corpus."""
        if not any(stage.automatic for stage in recipe.plan.stages):
            return recipe
        keys = recipe.keys(self.text.facts["sha256"])
        if keys.corpus not in self._sizes:
            records = self.cache.recorded_steps(keys.corpus)
            if records is None:
                steps = Steps(replace(self.job, seed=recipe.seed))
                Runner(recipe, keys, lambda: self.text.chunks, self.cache, steps).corpus()
                records = steps.records
            self._sizes[keys.corpus] = CorpusSize(
                *(records[-1]["facts"][n] for n in CorpusSize._fields)
            )
        return replace(recipe, plan=recipe.plan.sized(self._sizes[keys.corpus], recipe.catalog))

    def build(self, recipe: Recipe, keep_vectors: bool = True) -> Model:
        """The recipe's model: the stored one if the registry has it."""
        text, recipe = self.text, self.sized(recipe)
        keys = recipe.keys(text.facts["sha256"])
        stored = self.registry.stored(keys.model)
        if stored is not None and self.cache.enabled:
            return reuse(stored, self.job.listener)
        if self.cluster is not None:
            [(_, outcome)] = self.each(_build_only, [[recipe]])
            if isinstance(outcome, ClusterError):
                raise outcome
            return self.registry.load(outcome)
        with scratch_folder(self.registry.home) as scratch:
            steps = Steps(replace(self.job, seed=recipe.seed, scratch=scratch))
            text.report(steps)
            embedding = Runner(recipe, keys, lambda: text.chunks, self.cache, steps).embedding()
            model = record(
                self.registry,
                embedding,
                steps,
                keep_vectors,
                id=keys.model,
                spec=recipe.plan.spec,
                spec_as_typed=recipe.plan.typed,
                stages=recipe.records,
                corpus=self.source.description | text.facts,
                device=recipe.device,
                backend=recipe.backend,
            )
        return model


def _on_worker(
    function: Callable[[Builder, Sequence[Recipe]], R],
    text: SentText,
    registry: Registry,
    cache: StageCache,
    job: Job,
    group: tuple[bool, list[SentRecipe]],
) -> R:
    first, orders = group
    text.arrive(job, first)
    builder = Builder(text.source, registry, cache, job, sent=text)
    return function(builder, [order.recipe(text) for order in orders])


def _build_only(builder: Builder, recipes: Sequence[Recipe]) -> str:
    return builder.build(recipes[0]).id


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
    scheduler: str | None = None,
    registry: RegistryLike = None,
    listener: Listener | None = None,
    **reading: Unpack[Reading],
) -> Model:
    """Build the model that `spec` describes, store it and return it.

    `corpus` is a path, several paths or an iterable of token lists; without one, the demo corpus
    is used. With `cache=False` every stage is computed anew. `scheduler` is the address of a Dask
    scheduler, whose workers then do the work. Neither it nor `threads` or `memory` changes the
    result.
    """
    Registry(registry).check_name(name)
    check_budget(memory)
    source = find_source(corpus, **reading)
    recipe = make_recipe(spec, source.input, seed=seed, device=device, backend=backend)
    with (
        open_builder(
            source,
            registry=registry,
            threads=threads,
            memory=memory,
            cache=cache,
            listener=listener,
        ) as opened,
        opened.on_cluster(scheduler, [recipe], threads, memory) as builder,
    ):
        model = builder.build(recipe)
        builder.cache.trim()
        return builder.registry.announce(model, name)
