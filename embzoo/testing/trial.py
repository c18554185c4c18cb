"""Runs one stage in a real build, and watches what goes into it and comes out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import numpy as np

from embzoo.compute.job import Job
from embzoo.compute.resources import choose_backend
from embzoo.contracts.catalog import Catalog, installed
from embzoo.contracts.roles import Factorizer, Measure, PostProcessor, Smoothing, Tokenizer
from embzoo.contracts.stage import Form, Stage
from embzoo.corpus.sources import find_source
from embzoo.corpus.stream import Corpus
from embzoo.model.embedding import Embedding
from embzoo.pairs.association import Association, Cells
from embzoo.pairs.counting import Counts
from embzoo.pairs.window import Window
from embzoo.pipeline.builder import open_builder
from embzoo.pipeline.recipe import Recipe
from embzoo.pipeline.runner import Runner
from embzoo.pipeline.steps import Steps
from embzoo.spec.grammar import spell
from embzoo.spec.plan import plan

_METHODS = {Tokenizer: "tokenize", Measure: "score", Smoothing: "smooth", Factorizer: "fit"}
_HOST_DIMENSIONS = 16


class SparseHost(Factorizer):
    """The scores as they are."""

    name = "sparse_host"
    provides = frozenset()

    def fit(self, association: Association, job: Job) -> Embedding:
        return Embedding(association.corpus.words, association.scores().to_scipy())


class DenseHost(Factorizer):
    """An exact SVD, with every part that a post-processor may need."""

    name = "dense_host"
    provides = frozenset({"dense", "contexts", "spectrum"})

    def fit(self, association: Association, job: Job) -> Embedding:
        left, values, right = np.linalg.svd(association.scores().to_scipy().toarray())
        kept = slice(_HOST_DIMENSIONS)
        return Embedding(association.corpus.words, left[:, kept], right[kept].T, values[kept])


@dataclass(frozen=True)
class Call:
    """What a stage's method was given, and what it returned."""

    given: Any
    result: Any


class Trial:
    """Builds with stages of one class on one corpus, and leaves no trace in any registry."""

    def __init__(self, declared: type[Stage], corpus: Path, home: Path) -> None:
        self._corpus, self._home = corpus, home
        # Other plugins stay out: one may be an older, installed copy of this one.
        plugins = installed().plugins
        self.catalog = Catalog([p for p in plugins if p.origin.built_in])
        for stage in (declared, SparseHost, DenseHost):
            self.catalog.register(stage)

    def hosts(self, stage: Stage) -> list[str]:
        """The factorizers to run a stage with."""
        if isinstance(stage, Factorizer):
            return [""]
        if isinstance(stage, PostProcessor):
            return [DenseHost.name] + [SparseHost.name] * (not stage.needs)
        return [SparseHost.name if stage.serves(Form.SCORES) else self._host_for(stage)]

    def run(
        self, stage: Stage, host: str, inspect: Callable[[Stage, Call], None], **resources: Any
    ) -> list[object]:
        """The content of the finished embedding. `inspect` hears of each call to the stage."""
        planned = plan(f"{host}|{spell(stage)}", catalog=self.catalog)
        for step in planned.stages:
            if type(step) is type(stage):
                _watch(step, inspect)
        backends = planned.factorizer.backends
        chosen = choose_backend(stage.name, backends, "cpu" if "cpu" in backends else "gpu", None)
        recipe = Recipe(planned, self.catalog, 0, *chosen)
        source = find_source(self._corpus)
        with open_builder(source, registry=self._home, cache=False, **resources) as builder:
            keys, steps = recipe.keys(builder.text.facts["sha256"]), Steps(builder.job)
            runner = Runner(recipe, keys, lambda: builder.text.chunks, builder.cache, steps)
            result = content(runner.embedding())
            _require_json(stage, steps)
        return result

    def _host_for(self, stage: Stage) -> str:
        for declared in self.catalog.stages:
            if issubclass(declared, Factorizer) and stage.serves(declared.form):
                return declared.name
        raise stage.fault("serves no form that a built-in factorizer learns from")


@contextmanager
def open_trial(declared: type[Stage], lines: list[str]) -> Iterator[Trial]:
    with TemporaryDirectory() as folder:
        corpus = Path(folder, "sample.txt")
        corpus.write_text("".join(f"{line}\n" for line in lines), "utf-8")
        yield Trial(declared, corpus, Path(folder, "home"))


def content(value: Any) -> list[object]:
    """A copy of all that a value holds, to compare with another."""
    if isinstance(value, np.ndarray):
        return [value.shape, value.dtype, value.tobytes()]
    if isinstance(value, Corpus):
        return [list(value.words), content(value.counts), content(value.tokens)]
    if isinstance(value, Embedding):
        return [list(value.words), *map(content, value.to_arrays().values())]
    if isinstance(value, Window | Cells | Counts):
        return list(map(content, vars(value).values()))
    if isinstance(value, Association):
        counts = value.counts if value.window.size else None
        return [content(value.corpus), content(value.window), content(counts)]
    return [None if isinstance(value, Job) else value]


def _watch(stage: Stage, inspect: Callable[[Stage, Call], None]) -> None:
    name = next((name for role, name in _METHODS.items() if isinstance(stage, role)), "apply")
    unwatched = copy(stage)

    def watched(*arguments: Any) -> Any:
        before = list(map(content, arguments))
        result = getattr(unwatched, name)(*arguments)
        if list(map(content, arguments)) != before:
            raise stage.fault("changed what it was given, where it should return a changed copy")
        inspect(unwatched, Call(arguments[0], result))
        return result

    object.__setattr__(stage, name, watched)


def _require_json(stage: Stage, steps: Steps) -> None:
    try:
        msgspec.json.encode(steps.records)
    except TypeError as error:
        raise stage.fault(f"put something other than JSON values in job.facts ({error})") from error
