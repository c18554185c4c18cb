"""Stages and specs in words, from the declarations alone."""

from dataclasses import dataclass

from embzoo.contracts.catalog import Catalog, installed
from embzoo.contracts.options import Value
from embzoo.contracts.stage import Stage
from embzoo.spec.grammar import spell
from embzoo.spec.plan import plan


@dataclass(frozen=True)
class OptionInfo:
    name: str
    accepts: str
    default: Value | None
    help: str


@dataclass(frozen=True)
class StageInfo:
    """A stage as it is declared."""

    name: str
    kind: str
    package: str
    summary: str
    description: str
    finding: str
    aliases: tuple[str, ...]
    options: list[OptionInfo]


@dataclass(frozen=True)
class ExplainedStage:
    """A stage as a spec uses it."""

    spec: str
    kind: str
    implied: bool
    does: str
    finding: str


@dataclass(frozen=True)
class Explanation:
    spec: str
    """The canonical form."""
    stages: list[ExplainedStage]


def explain(spec: str) -> Explanation:
    """A spec's canonical form, what each stage does, and what the literature found of it."""
    planned = plan(spec)
    explained = [
        ExplainedStage(spell(s), s.kind, s.name in planned.implied, s.summary(), s.finding)
        for s in planned.stages
    ]
    return Explanation(planned.spec, explained)


def stages(name: str | None = None) -> list[StageInfo]:
    """Every installed stage, or the one with this name."""
    catalog = installed()
    chosen = catalog.stages if name is None else [catalog.stage(name.lower())]
    return [_describe(stage, catalog) for stage in chosen]


def _describe(stage: type[Stage], catalog: Catalog) -> StageInfo:
    options = [OptionInfo(o.name, o.accepts, o.default, o.help) for o in stage.options.values()]
    return StageInfo(
        stage.name,
        stage.kind,
        catalog.origins[stage].package,
        stage.summary(),
        stage.description(),
        stage.finding,
        stage.aliases,
        options,
    )
