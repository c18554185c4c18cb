"""Turns written terms into stages with typed options, and merges a preset with them."""

import re

from embzoo.contracts.catalog import Catalog
from embzoo.contracts.declarations import STAGE_NAME
from embzoo.contracts.options import Value
from embzoo.contracts.roles import Factorizer, PostProcessor
from embzoo.contracts.stage import Stage
from embzoo.errors import SpecError, did_you_mean
from embzoo.spec.grammar import Term, parse


def resolve(spec: str, catalog: Catalog) -> list[Stage]:
    """The stages that `spec` names, in written order, with its preset expanded."""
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
    written = [
        stage for term in terms if term.name not in presets for stage in _stages(term, catalog)
    ]
    _refuse_early_postprocessor(written)
    if not presets:
        return written
    return _override(resolve(catalog.preset(presets[0][1:]), catalog), written)


def _stages(term: Term, catalog: Catalog) -> list[Stage]:
    """The stage of a term, then those that its forwarded options stand for."""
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
    for name, option in declared.options.items():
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
    """Each written stage replaces the preset's stage of its slot or name, or else is added."""
    pending = list(written)
    merged: list[Stage] = []
    orphaned: set[str] = set()
    for stage in preset:
        place = stage.slot or stage.name
        rival = next((other for other in pending if (other.slot or other.name) == place), None)
        if rival is not None:
            pending.remove(rival)
            merged.append(rival)
            if isinstance(stage, Factorizer) and isinstance(rival, Factorizer):
                orphaned = set(stage.implies) - set(rival.implies)
        elif stage.name not in orphaned:
            merged.append(stage)
    return merged + pending
