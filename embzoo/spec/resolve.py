"""Turns written terms into stages with typed options, and merges a preset with them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from embzoo.contracts.catalog import Catalog
from embzoo.contracts.declarations import STAGE_NAME
from embzoo.contracts.options import AUTO, Value
from embzoo.contracts.roles import Factorizer, PostProcessor
from embzoo.contracts.stage import Stage
from embzoo.errors import SpecError, did_you_mean
from embzoo.spec.grammar import OMIT, Term, parse


class Resolved(NamedTuple):
    stages: list[Stage]
    inherited: list[Stage]
    """Those of them that come from the preset, and so give way to the written ones."""
    omitted: list[type[Stage]]
    """What `no-STAGE` names."""


def resolve(spec: str, catalog: Catalog) -> list[Stage]:
    """The stages that `spec` names, in written order, with its preset expanded."""
    return resolve_fully(spec, catalog).stages


def resolve_fully(spec: str, catalog: Catalog) -> Resolved:
    try:
        terms = parse(spec)
    except SpecError:
        for name in map(str.strip, spec.lower().split("|")):
            if name in catalog.presets and not re.fullmatch(STAGE_NAME, name):
                raise SpecError(f"{name} is a preset, not a stage. Write @{name}.") from None
        raise
    presets = [term.name for term in terms if term.name.startswith("@")]
    if len(presets) > 1:
        raise SpecError(f"A spec takes one preset, not {' and '.join(presets)}. Keep one.")
    preset = resolve(catalog.preset(presets[0][1:]), catalog) if presets else []
    omitted = [catalog.stage(t.name.removeprefix(OMIT)) for t in terms if t.name.startswith(OMIT)]
    if omitted and not presets:
        raise SpecError(
            f"{OMIT}{omitted[0].name} leaves a stage out of a preset, and the spec has none. "
            f"Write @default|{OMIT}{omitted[0].name}, or just leave it out."
        )
    written = [
        stage
        for term in terms
        if not term.name.startswith(("@", OMIT))
        for stage in _stages(term, catalog, preset)
    ]
    _refuse_early_postprocessor(written)
    kept = [stage for stage in preset if type(stage) not in omitted]
    merged = _override(kept, written)
    return Resolved(merged, [s for s in merged if any(s is own for own in kept)], omitted)


def _stages(term: Term, catalog: Catalog, preset: Sequence[Stage] = ()) -> list[Stage]:
    """The stage of a term, then those that its forwarded options stand for.

    If it replaces a preset's stage that suits the corpus by `auto`, so do its unwritten options.
    """
    declared = catalog.stage(term.name)
    forwards = declared.implies if issubclass(declared, Factorizer) else ()
    given = list(term.options)
    if term.number is not None:
        main = next(iter(declared.options.values()), None)
        if main is None or not main.numeric:
            raise SpecError(f"{declared.name} takes no number. Write {declared.name} without it.")
        given.insert(0, (main.name, term.number))

    values: dict[str, Value] = {}
    forwarded: list[Stage] = []
    for key, text in given:
        if key in values:
            raise SpecError(f"The option {key} of {declared.name} is set twice. Keep one.")
        if key in declared.options:
            values[key] = declared.options[key].read(text, declared.name)
        elif key in forwards:
            forwarded += _stages(Term(key, text), catalog)
        else:
            known = [*declared.options, *forwards]
            offer = f"Its options: {', '.join(known)}." if known else "It has no options."
            raise SpecError(
                f"{declared.name} has no option {key!r}.{did_you_mean(key, known)} {offer}"
            )
    automatic = any(stage.automatic for stage in preset if _place(stage) == _place(declared))
    for name, option in declared.options.items():
        if automatic and option.auto:
            values.setdefault(name, AUTO)
        if name not in values:
            if option.default is None:
                raise SpecError(
                    f"{declared.name} needs its option {name} ({option.help.rstrip('.')}). "
                    f"Write {declared.name}-{name}{'N' if option.numeric else '=[...]'}."
                )
            values[name] = option.default
    return [declared(**values), *forwarded]


def _refuse_early_postprocessor(written: list[Stage]) -> None:
    early = None
    for stage in written:
        if isinstance(stage, PostProcessor):
            early = early or stage
        elif early and isinstance(stage, Factorizer):
            raise SpecError(
                f"{early.name} changes finished vectors, so it cannot come before {stage.name}. "
                f"Write {stage.name}|{early.name}."
            )


def _override(preset: list[Stage], written: list[Stage]) -> list[Stage]:
    """Each written stage replaces the preset's stage of its slot or name, or else is added.

    A post-processor goes before any of the preset's that would spend what it needs.
    """
    pending = list(written)
    merged: list[Stage] = []
    orphaned: set[str] = set()
    for stage in preset:
        rival = next((other for other in pending if _place(other) == _place(stage)), None)
        if rival is not None:
            pending.remove(rival)
            merged.append(rival)
            if isinstance(stage, Factorizer) and isinstance(rival, Factorizer):
                orphaned = set(stage.implies) - set(rival.implies)
        elif stage.name not in orphaned:
            merged.append(stage)
    for stage in pending:
        spenders = (
            at
            for at, other in enumerate(merged)
            if isinstance(stage, PostProcessor)
            and isinstance(other, PostProcessor)
            and other in preset
            and stage.needs & other.spends
        )
        merged.insert(next(spenders, len(merged)), stage)
    return merged


def _place(stage: Stage | type[Stage]) -> str:
    return stage.slot or stage.name
