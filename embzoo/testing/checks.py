"""The contract that every stage keeps, built in or not."""

import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from types import ModuleType

import numpy as np

from embzoo.contracts.catalog import Catalog, Origin, installed
from embzoo.contracts.declarations import check_declaration, read_declarations
from embzoo.contracts.options import Value
from embzoo.contracts.roles import CorpusStage, Measure, PostProcessor
from embzoo.contracts.stage import Stage
from embzoo.corpus.marks import DOCUMENT_END
from embzoo.corpus.stream import Corpus
from embzoo.errors import EmbzooError, PluginError
from embzoo.model.embedding import Embedding
from embzoo.pairs.association import Cells
from embzoo.spec.grammar import spell
from embzoo.spec.plan import plan
from embzoo.spec.resolve import resolve
from embzoo.testing.sample import sample_lines
from embzoo.testing.trial import Call, Trial, open_trial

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
    with open_trial(stage, sample_lines() if lines is None else list(lines)) as trial:
        usual = _instance(stage, options, trial)
        for host in trial.hosts(usual):
            first = trial.run(usual, host, _check_call, threads=1)
            if trial.run(usual, host, _check_call, threads=3, memory=_LITTLE_MEMORY) != first:
                raise usual.fault(
                    "gave other vectors in a second build. Draw random numbers from job.seed "
                    "alone, and let nothing depend on threads or memory"
                )
        for variant in _variants(usual):
            try:
                trial.run(variant, trial.hosts(variant)[0], _check_call, threads=1)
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
    name, declared = module.__name__, read_declarations(module)
    if not (declared.stages or declared.presets or declared.tasks):
        raise PluginError(f"{name} declares nothing. Return its stages from a @hookimpl function.")
    if unknown := set(options) - {stage.name for stage in declared.stages}:
        raise PluginError(f"{name} has no stage {min(unknown)!r} to give options to.")
    catalog = Catalog([plugin for plugin in installed().plugins if plugin.module != name])
    catalog.add(module, Origin(name, ""))
    for clash in catalog.clashes(catalog.plugins[-1]):
        raise PluginError(clash)
    for preset in declared.presets:
        try:
            plan(f"@{preset}", catalog=catalog)
        except (EmbzooError, RecursionError) as error:
            raise PluginError(f"The preset @{preset} does not work: {error}") from error
    _check_import(name)
    text = None if lines is None else list(lines)
    for stage in declared.stages:
        check_stage(stage, options.get(stage.name, {}), lines=text)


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


def _instance(stage: type[Stage], options: Mapping[str, object], trial: Trial) -> Stage:
    """The stage as a spec would make it, so that the options pass the same checks."""
    for name, option in stage.options.items():
        if option.default is None and name not in options:
            raise PluginError(f"The option {name} of {stage.name} has no default. Give it a value.")
    spec = stage.name + "".join(f"-{name}=[{value}]" for name, value in options.items())
    return resolve(spec, trial.catalog)[0]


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
    if lost := before.parts - stage.spends - after.parts:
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
    some = replace(cells, observed=cells.observed[low], expected=cells.expected[low])
    if not np.allclose(stage.score(some), scores[low], rtol=1e-4, atol=1e-6):
        raise stage.fault(
            "gave scores that depend on the other cells of the call, but a matrix is scored in "
            "pieces. Use nothing but each cell's own values and cells.total"
        )
