"""The planner: merges a preset, fills in defaults and refuses what has no meaning."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal, NamedTuple

from embzoo.artifacts.embedding import Part
from embzoo.contracts.catalog import Catalog, installed
from embzoo.contracts.declarations import STAGE_NAME
from embzoo.contracts.roles import Contexts, CorpusStage, Factorizer, Initialization, PostProcessor
from embzoo.contracts.stage import AUTO, CorpusSize, Form, Stage, Value
from embzoo.errors import SpecError, did_you_mean
from embzoo.spec.grammar import OMIT, Term, parse, spell, without_stage

Input = Literal["text", "tokens"]
_PART_NAMES: dict[Part, str] = {
    "dense": "dense vectors",
    "contexts": "context vectors of the words",
    "spectrum": "singular values",
    "subwords": "vectors for n-grams",
}


@dataclass(frozen=True)
class Plan:
    """A spec with every default filled in, in canonical order."""

    stages: tuple[Stage, ...]
    typed: str = field(compare=False)
    implied: frozenset[str] = field(compare=False)
    """The names of the stages that were not written."""

    @property
    def spec(self) -> str:
        """The canonical form."""
        return join(self.stages)

    @property
    def factorizer(self) -> Factorizer:
        return next(stage for stage in self.stages if isinstance(stage, Factorizer))

    def sized(self, size: CorpusSize, catalog: Catalog) -> "Plan":
        """The plan with a number for each `auto`."""
        return replace(self, stages=tuple(_simplify((s.sized(size) for s in self.stages), catalog)))


def join(stages: Iterable[Stage]) -> str:
    return "|".join(map(spell, stages))


def plan(spec: str, *, input: Input = "text", catalog: Catalog | None = None) -> Plan:
    """Plan a build. `input` says whether the corpus is text or lists of tokens."""
    catalog = catalog or installed()
    written, inherited, omitted = resolve_fully(spec, catalog)
    if not written:
        raise SpecError("The spec is empty. Name at least one stage, or use @default.")
    _refuse_conflicts(written)
    while True:
        stages, implied = _completed(written, input, catalog)
        factorizer = next(stage for stage in stages if isinstance(stage, Factorizer))
        _refuse_start(stages, factorizer, spec)
        faults = _unhonoured(stages, factorizer)
        # A stage of the preset gives way, and a written one always stands.
        ruled_out = [stage for stage, _ in faults if any(stage is other for other in inherited)]
        if not ruled_out:
            break
        written = _repaired(written, ruled_out, factorizer)
        inherited = [stage for stage in inherited if stage not in ruled_out]
    if faults:
        faulty = [stage for stage, _ in faults]
        if any(isinstance(stage, Contexts) and stage.replaces_window for stage in faulty):
            # The contexts say what the text means, so it is the method that gives way.
            stages = [s for s in written if not isinstance(s, Factorizer | PostProcessor)]
            stages, _ = _completed(stages, input, catalog)
            factorizer = next(stage for stage in stages if isinstance(stage, Factorizer))
            faulty = [stage for stage, _ in _unhonoured(stages, factorizer)]
        working = join(_repaired(stages, faulty, factorizer))
        raise SpecError(f'{faults[0][1]} This works: "{working}"')
    for stage in stages:
        if type(stage) in omitted and stage.name in implied:
            raise SpecError(
                f"no-{stage.name} cannot be honoured: {spell(stage)} is implied unless another "
                f"is written. Write the {stage.slot or stage.name} that you want instead."
            )
    return Plan(tuple(_sort_commuting(stages)), spec, implied)


def _completed(
    written: list[Stage], input: Input, catalog: Catalog
) -> tuple[list[Stage], frozenset[str]]:
    """The stages with the implied ones, in canonical order, and the names of those."""
    as_tokens = any(isinstance(stage, Contexts) and stage.takes_tokens for stage in written)
    stages = _with_defaults(written, "tokens" if as_tokens else input, catalog)
    factorizer = next(stage for stage in stages if isinstance(stage, Factorizer))
    stages = _with_defaults(stages, factorizer.form, catalog)
    names = {stage.name for stage in stages}
    implied = resolve("|".join(name for name in factorizer.implies if name not in names), catalog)
    stages = _simplify(sorted([*implied, *stages], key=lambda stage: stage.rank), catalog)
    return stages, frozenset((names | set(factorizer.implies)) - {stage.name for stage in written})


def plan_postprocessors(
    spec: str, parts: frozenset[Part], catalog: Catalog | None = None
) -> list[PostProcessor]:
    """Plan post-processors for finished vectors that have `parts`."""
    catalog = catalog or installed()
    written = resolve(spec, catalog)
    if not written:
        raise SpecError("The spec is empty. Name at least one post-processor.")
    for stage in written:
        if not isinstance(stage, PostProcessor):
            raise SpecError(
                f"{stage.name} is no post-processor, so it cannot change finished vectors. "
                "Use it with `embzoo build`."
            )
    _refuse_conflicts(written)
    posts = [stage for stage in _simplify(written, catalog) if isinstance(stage, PostProcessor)]
    if unmet := _unmet_needs(posts, parts, "the model"):
        raise SpecError(f"{unmet[0][1]} Leave it out, or build again with it in the spec.")
    return posts


def _refuse_start(stages: list[Stage], factorizer: Factorizer, spec: str) -> None:
    start = next((stage for stage in stages if isinstance(stage, Initialization)), None)
    if start is not None and not factorizer.continues:
        rest = without_stage(spec, start.name)
        raise SpecError(
            f"{factorizer.name} cannot start from a model. Build on all the text, old and new, "
            f'with "{rest or factorizer.name}|align-model=[{start.model}]", or train on: '
            f'"@word2vec|{spell(start)}"'
        )


def _refuse_conflicts(stages: Iterable[Stage]) -> None:
    seen: dict[str, Stage] = {}
    for stage in stages:
        if stage.slot in seen:
            raise _contradiction(seen[stage.slot], stage)
        if stage.slot:
            seen[stage.slot] = stage


def _contradiction(first: Stage, second: Stage) -> SpecError:
    what = _place(first)
    return SpecError(f"{spell(first)} and {spell(second)} both set the {what}. Keep one of them.")


def _with_defaults(stages: list[Stage], case: Form | Input, catalog: Catalog) -> list[Stage]:
    stages = list(stages)
    for declared in catalog.stages:
        taken = set(map(_place, stages))
        if case in declared.default_for and _place(declared) not in taken:
            coiners = [
                place + 1
                for place, stage in enumerate(stages)
                if isinstance(stage, CorpusStage) and stage.coins_words
            ]
            after = max(coiners, default=0)
            defaults = resolve(declared.default_for[case], catalog)
            stages[after:after] = (d for d in defaults if all(s.admits(d) for s in stages))
    return stages


def _simplify(stages: Iterable[Stage], catalog: Catalog) -> list[Stage]:
    simple: list[Stage] = []
    for stage in stages:
        plainer = None if stage.automatic else stage.simplified()
        simple += [stage] if plainer is None else resolve(plainer, catalog)
    return simple


def _sort_commuting(stages: list[Stage]) -> list[Stage]:
    ordered: list[Stage] = []
    for commutes, run in groupby(stages, lambda s: isinstance(s, CorpusStage) and s.commutes):
        if not commutes:
            ordered += run
            continue
        for stage in sorted(run, key=lambda stage: stage.name):
            if ordered[-1].name == stage.name:
                raise _contradiction(ordered[-1], stage)
            ordered.append(stage)
    return ordered


def _unhonoured(stages: list[Stage], factorizer: Factorizer) -> list[tuple[Stage, str]]:
    learns = f"{factorizer.name} learns from {factorizer.form.value}"
    faults = [
        (stage, f"{learns}, so it cannot honour {spell(stage)}.")
        for stage in stages
        if not stage.serves(factorizer.form)
    ]
    contexts = [stage for stage in stages if isinstance(stage, Contexts)]
    square = f"{factorizer.name} takes only words as contexts, so it cannot honour"
    faults += [(c, f"{square} {c.name}.") for c in contexts if not factorizer.rectangular]
    faults += [
        (other, f"{spell(other)} has no meaning beside {stage.name}.")
        for stage in stages
        for other in stages
        if other is not stage and not stage.admits(other)
    ]
    parts, source = factorizer.provides, factorizer.name
    if replacing := next((stage for stage in contexts if stage.replaces_window), None):
        parts, source = parts - {"contexts"}, f"{source} on {replacing.name}"
    posts = [stage for stage in stages if isinstance(stage, PostProcessor)]
    return faults + _unmet_needs(posts, parts, source)


def _repaired(stages: list[Stage], faulty: list[Stage], factorizer: Factorizer) -> list[Stage]:
    ids = set(map(id, faulty))
    repaired = (s.repaired(factorizer.form) if id(s) in ids else s for s in stages)
    kept = [stage for stage in repaired if stage is not None]
    return [stage for stage in kept if all(o is stage or o.admits(stage) for o in kept)]


def _unmet_needs(
    posts: Sequence[PostProcessor], parts: frozenset[Part], source: str
) -> list[tuple[Stage, str]]:
    faults: list[tuple[Stage, str]] = []
    spent_by: dict[Part, str] = {}
    for post in posts:
        if lacking := sorted(post.needs - parts):
            needs = f"{post.name} needs {_PART_NAMES[lacking[0]]}"
            if spender := spent_by.get(lacking[0]):
                faults.append((post, f"{needs}, so it must come before {spender}."))
            else:
                faults.append((post, f"{needs}, which {source} does not give."))
        else:
            spent_by |= dict.fromkeys(post.spends & parts, post.name)
            parts -= post.spends
    return faults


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
        same_slot = next((other for other in pending if _place(other) == _place(stage)), None)
        if same_slot is not None:
            pending.remove(same_slot)
            merged.append(same_slot)
            if isinstance(stage, Factorizer) and isinstance(same_slot, Factorizer):
                orphaned = set(stage.implies) - set(same_slot.implies)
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
