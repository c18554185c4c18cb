"""Contract checks for a plugin's own tests. Each raises a `PluginError` that says what to mend."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import msgspec
import numpy as np

from embzoo.artifacts.association import Association, Cells
from embzoo.artifacts.corpus import Corpus
from embzoo.artifacts.embedding import Embedding
from embzoo.artifacts.marks import DOCUMENT_END
from embzoo.artifacts.matrix import Counts
from embzoo.artifacts.window import Window
from embzoo.contracts.catalog import Catalog, Origin, installed
from embzoo.contracts.declarations import check_declaration
from embzoo.contracts.roles import (
    Contexts,
    CorpusStage,
    Factorizer,
    Initialization,
    Measure,
    PostProcessor,
    Smoothing,
    Tokenizer,
)
from embzoo.contracts.stage import Form, Stage, Value
from embzoo.corpus.sources import find_source
from embzoo.errors import EmbzooError, PluginError
from embzoo.pipeline.cache import Trace
from embzoo.pipeline.continuing import suited_to
from embzoo.pipeline.executor import open_executor
from embzoo.pipeline.graph import lay_out, read_text_of
from embzoo.pipeline.recipe import Binder, Recipe
from embzoo.registry.registry import Registry
from embzoo.runtime.job import Job, Listener
from embzoo.runtime.resources import choose_backend
from embzoo.spec.grammar import spell
from embzoo.spec.plan import plan, resolve

__all__ = ["check_plugin", "check_stage", "sample_lines"]
_SLOW_IMPORTS = ("jax", "numba", "pandas", "scipy", "sklearn", "tensorflow", "torch")
_LITTLE_MEMORY = "64K"


def check_stage(
    stage: type[Stage], options: Mapping[str, object] = {}, *, lines: Iterable[str] | None = None
) -> None:
    """Check a stage class: its declaration, its options, and what it does in real builds.

    `options` replace defaults, and must include those that have none. `lines` is the text to
    build on, `sample_lines()` by default.
    """
    check_declaration(stage)
    _check_documented(stage)
    with open_sample_builds(stage, sample_lines() if lines is None else list(lines)) as builds:
        usual = _instance(stage, options, builds)
        for host in builds.hosts(usual):
            first = builds.run(usual, host, _check_call, threads=1)
            if builds.run(usual, host, _check_call, threads=3, memory=_LITTLE_MEMORY) != first:
                raise usual.fault(
                    "gave other vectors in a second build. Draw random numbers from job.seed "
                    "alone, and let nothing depend on threads or memory"
                )
        if isinstance(usual, Factorizer):
            _check_design_choices(usual, builds, first)
        for variant in _variants(usual):
            try:
                builds.run(variant, builds.hosts(variant)[0], _check_call, threads=1)
            except Exception as error:
                # Refusing options that do not suit a corpus is within the contract.
                if isinstance(error, PluginError) or not isinstance(error, EmbzooError):
                    error.add_note(f"This was with the options {spell(variant)}.")
                    raise


def check_plugin(
    module: ModuleType,
    options: Mapping[str, Mapping[str, object]] = {},
    *,
    lines: Iterable[str] | None = None,
) -> None:
    """Check a plugin's hooks, its presets, the speed of its import, and each of its stages.

    `options` holds, by the name of a stage, what `check_stage` should get for it.
    """
    name = module.__name__
    catalog = Catalog(plugin for plugin in installed().plugins if plugin.module != name)
    plugin = catalog.add(module, Origin(name, ""))
    callers = catalog.manager.get_hookcallers(module) or ()
    own = [i for caller in callers for i in caller.get_hookimpls() if i.plugin is module]
    if not plugin.declared and not any(i.wrapper or i.hookwrapper or i.argnames for i in own):
        raise PluginError(f"{name} declares nothing. Return its stages from a @hookimpl function.")
    if unknown := set(options) - set(plugin.names("stage")):
        raise PluginError(f"{name} has no stage {min(unknown)!r} to give options to.")
    for clash in catalog.clashes(plugin):
        raise PluginError(clash)
    for preset in plugin.names("preset"):
        try:
            plan(f"@{preset}", catalog=catalog)
        except (EmbzooError, RecursionError) as error:
            raise PluginError(f"The preset @{preset} does not work: {error}") from error
    _check_import(name)
    text = None if lines is None else list(lines)
    for stage in plugin.offers("stage"):
        check_stage(stage, options.get(stage.name, {}), lines=text)


def _check_design_choices(stage: Factorizer, builds: SampleBuilds, usual: list[object]) -> None:
    """A choice that the planner lets through must reach the vectors."""
    choices = [] if stage.form is Form.TOKENS else ["win2", "harm", "sub1e-3"]
    choices += ["cds"] * (stage.form in (Form.SCORES, Form.SAMPLES)) + ["docs"] * stage.rectangular
    for choice in choices:
        if builds.run(stage, choice, _check_call, threads=1) == usual:
            raise stage.fault(
                f"gave the same vectors with {choice} as without, so it ignores the window or the "
                "smoothing. Follow all that its form honours, or declare another form"
            )


def _check_documented(stage: type[Stage]) -> None:
    if not stage.summary():
        raise PluginError(f"The stage {stage.name} needs a docstring, for `embzoo stages`.")
    for option in stage.options.values():
        if not option.help:
            raise PluginError(
                f"The option {option.name} of {stage.name} has no help. "
                'Declare it with option("What it means.", default=...).'
            )


def _check_import(module: str) -> None:
    code = f"import sys, {module}; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    if done.returncode:
        raise PluginError(f"{module} cannot be imported by itself:\n{done.stderr}")
    if slow := sorted(set(done.stdout.split()).intersection(_SLOW_IMPORTS)):
        raise PluginError(
            f"Importing {module} imports {' and '.join(slow)}, which slows every command that "
            "reads a spec. Import such libraries inside the method that needs them."
        )


def _instance(stage: type[Stage], options: Mapping[str, object], builds: SampleBuilds) -> Stage:
    """The stage as a spec would make it, so that the options pass the same checks."""
    for name, option in stage.options.items():
        if option.default is None and name not in options:
            raise PluginError(f"The option {name} of {stage.name} has no default. Give it a value.")
    spec = stage.name + "".join(f"-{name}=[{value}]" for name, value in options.items())
    return resolve(spec, builds.catalog)[0]


def _variants(stage: Stage) -> list[Stage]:
    """Each other choice and flag by itself, then every number at its lower bound."""
    changes: list[dict[str, Value]] = []
    lowest: dict[str, Value] = {}
    for name, option in stage.options.items():
        if option.least is not None and option.numeric:
            lowest[name] = option.type(option.least)
        values: Iterable[Value] = (False, True) if option.type is bool else option.choices
        changes += [{name: value} for value in values]
    variants = [type(stage)(**stage.values | change) for change in [*changes, lowest]]
    return [variant for variant in variants if variant != stage]


def _check_call(stage: Stage, call: Call) -> None:
    """What is too slow to check in every build. The build itself checks types, shapes and NaN."""
    if isinstance(stage, CorpusStage) and isinstance(call.result, Corpus):
        _check_stream(stage, call.result)
    elif isinstance(stage, Measure):
        _check_cellwise(stage, call.given, np.asarray(call.result))
    elif isinstance(stage, PostProcessor) and isinstance(call.result, Embedding):
        _check_parts(stage, call.given, call.result)


def _check_parts(stage: PostProcessor, before: Embedding, after: Embedding) -> None:
    if lost := before.parts - stage.spends - after.parts - {"subwords"}:
        raise stage.fault(
            f"lost the part {min(lost)!r}. Return dataclasses.replace(embedding, ...), "
            "or list the part in `spends`"
        )


def _check_stream(stage: Stage, corpus: Corpus) -> None:
    tokens = corpus.tokens
    if not len(tokens) or tokens[-1] != DOCUMENT_END:
        raise stage.fault("returned a stream of tokens that does not end with DOCUMENT_END")
    counted = np.bincount(tokens[tokens >= 0], minlength=len(corpus.words))
    if not np.array_equal(counted, corpus.counts):
        raise stage.fault("returned counts that are not those of its tokens")


def _check_cellwise(stage: Measure, cells: Cells, scores: np.ndarray) -> None:
    if scores.shape != cells.observed.shape or not np.isfinite(scores).all():
        return
    low = np.argsort(cells.observed / cells.expected)[: len(scores) // 2 + 1]
    margins = cells.row_totals[low], cells.column_totals[low]
    some = Cells(
        cells.observed[low], cells.expected[low], cells.total, cells.shape, lambda: margins
    )
    if not np.allclose(stage.score(some), scores[low], rtol=1e-4, atol=1e-6):
        raise stage.fault(
            "gave scores that depend on the other cells of the call, but a matrix is scored in "
            "pieces. Use nothing but each cell's own values, cells.total and cells.shape"
        )


_TOPICS, _WORDS_PER_TOPIC, _LINES = 10, 32, 700
_COMMON = "the|of|and|The|1999|café|नमस्ते|don't|well-known,|new york|—"


def sample_lines() -> list[str]:
    """About 8,000 tokens: over 300 made-up words in topics, among a few common and rare ones.

    It has capitals, digits, punctuation, other scripts, a phrase, and a word that stands alone.
    """
    random = np.random.default_rng(0)
    syllables = ["".join(pair) for pair in product("bdgklmprst", "aeiou")]
    made_up = random.permutation(["".join(pair) for pair in product(syllables, repeat=2)])
    topics, rare = np.split(made_up, [_TOPICS * _WORDS_PER_TOPIC])
    lines, common = ["alone"] * 6, _COMMON.split("|")
    for topic in topics.reshape(_TOPICS, -1)[np.arange(_LINES) % _TOPICS]:
        length = random.integers(2, 21)
        pools = [(topic, common, rare)[i] for i in random.choice(3, length, p=[0.75, 0.22, 0.03])]
        lines.append(" ".join(pool[random.integers(len(pool))] for pool in pools))
    return lines


_METHODS = {
    Tokenizer: "tokenize",
    Measure: "score",
    Smoothing: "smooth",
    Factorizer: "fit",
    Contexts: "count",
    Initialization: "shares",
}
_HOST_DIMENSIONS = 16


class SparseHost(Factorizer):
    """The scores as they are."""

    name = "sparse_host"
    provides = frozenset()
    rectangular = True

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


class SampleBuilds:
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
        if isinstance(stage, Initialization):
            trained = (s for s in self.catalog.stages if getattr(s, "continues", False))
            return [f"{next(trained).name}-d=auto"]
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
        binder = Binder(catalog=self.catalog)
        if isinstance(stage, Initialization):
            planned = suited_to(binder.model(stage.model), planned, self.catalog)
        recipe = Recipe(planned, binder, 0, *chosen)
        with open_executor(
            Registry(self._home), cache=False, listener=Listener(), **resources
        ) as executor:
            text = read_text_of(find_source(self._corpus), executor)
            embedding, trace = executor.run(lay_out(recipe, text, executor).node)
            _require_json(stage, trace)
            return content(embedding)

    def _host_for(self, stage: Stage) -> str:
        for declared in self.catalog.stages:
            if issubclass(declared, Factorizer) and stage.serves(declared.form):
                return declared.name
        raise stage.fault("serves no form that a built-in factorizer learns from")


@contextmanager
def open_sample_builds(declared: type[Stage], lines: list[str]) -> Iterator[SampleBuilds]:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        corpus = Path(folder, "sample.txt")
        corpus.write_text("".join(f"{line}\n" for line in lines), "utf-8")
        yield SampleBuilds(declared, corpus, Path(folder, "home"))


def content(value: Any) -> list[object]:
    """A copy of all that a value holds, to compare with another."""
    if isinstance(value, np.ndarray):
        return [value.shape, value.dtype, value.tobytes()]
    if isinstance(value, Corpus):
        return [list(value.words), content(value.counts), content(value.tokens)]
    if isinstance(value, Embedding):
        return [list(value.words), *map(content, value.to_arrays().values())]
    if isinstance(value, Window | Cells | Counts):
        return [content(field) for name, field in vars(value).items() if name[0] != "_"]
    if isinstance(value, Association):
        return [content(value.corpus), content(value.window), *map(content, value._blocks)]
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


def _require_json(stage: Stage, trace: Trace) -> None:
    try:
        msgspec.json.encode(trace)
    except TypeError as error:
        raise stage.fault(f"put something other than JSON values in job.facts ({error})") from error
