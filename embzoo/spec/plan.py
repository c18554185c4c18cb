"""The planner: fills in defaults, orders the stages and refuses what has no meaning."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal

from embzoo.contracts.catalog import Catalog, installed
from embzoo.contracts.options import CorpusSize
from embzoo.contracts.roles import CorpusStage, Factorizer, Part, PostProcessor
from embzoo.contracts.stage import Form, Stage
from embzoo.errors import SpecError
from embzoo.spec.grammar import spell
from embzoo.spec.resolve import resolve, resolve_fully

Input = Literal["text", "tokens"]
_PART_NAMES: dict[Part, str] = {
    "dense": "dense vectors",
    "contexts": "context vectors",
    "spectrum": "singular values",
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
    _refuse_rivals(written)
    while True:
        stages, implied = _completed(written, input, catalog)
        factorizer = next(stage for stage in stages if isinstance(stage, Factorizer))
        faults = _unhonoured(stages, factorizer)
        # Every fault is between the factorizer and a stage. A written stage always stands.
        ruled_out = [stage for stage, _ in faults if any(stage is other for other in inherited)]
        if not ruled_out:
            break
        written = _repaired(written, ruled_out, factorizer)
        inherited = [stage for stage in inherited if stage not in ruled_out]
    if faults:
        working = join(_repaired(stages, [stage for stage, _ in faults], factorizer))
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
    stages = _with_defaults(written, input, catalog)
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
    _refuse_rivals(written)
    posts = [stage for stage in _simplify(written, catalog) if isinstance(stage, PostProcessor)]
    if unmet := _unmet_needs(posts, parts, "the model"):
        raise SpecError(f"{unmet[0][1]} Leave it out, or build again with it in the spec.")
    return posts


def _refuse_rivals(stages: Iterable[Stage]) -> None:
    seen: dict[str, Stage] = {}
    for stage in stages:
        if stage.slot in seen:
            raise _contradiction(seen[stage.slot], stage)
        if stage.slot:
            seen[stage.slot] = stage


def _contradiction(first: Stage, second: Stage) -> SpecError:
    what = first.slot or first.name
    return SpecError(f"{spell(first)} and {spell(second)} both set the {what}. Keep one of them.")


def _with_defaults(stages: list[Stage], case: Form | Input, catalog: Catalog) -> list[Stage]:
    stages = list(stages)
    for declared in catalog.stages:
        taken = {stage.slot or stage.name for stage in stages}
        if case in declared.default_for and (declared.slot or declared.name) not in taken:
            coiners = [
                place + 1
                for place, stage in enumerate(stages)
                if isinstance(stage, CorpusStage) and stage.coins_words
            ]
            after = max(coiners, default=0)
            stages[after:after] = resolve(declared.default_for[case], catalog)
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
    posts = [stage for stage in stages if isinstance(stage, PostProcessor)]
    return faults + _unmet_needs(posts, factorizer.provides, factorizer.name)


def _repaired(stages: list[Stage], faulty: list[Stage], factorizer: Factorizer) -> list[Stage]:
    ids = set(map(id, faulty))
    repaired = (s.repaired(factorizer.form) if id(s) in ids else s for s in stages)
    return [stage for stage in repaired if stage is not None]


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
