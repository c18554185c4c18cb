"""Plugins, stages and specs in words, from the declarations alone."""

from dataclasses import dataclass

from embzoo.contracts.catalog import Catalog, installed
from embzoo.contracts.options import Value
from embzoo.contracts.roles import Factorizer, PostProcessor, role_of
from embzoo.contracts.stage import Form, Stage
from embzoo.errors import SpecError, did_you_mean
from embzoo.spec.grammar import OMIT, parse, spell
from embzoo.spec.plan import plan


@dataclass(frozen=True)
class OptionInfo:
    name: str
    accepts: str
    default: Value | None
    help: str

    @property
    def shown_default(self) -> str:
        if isinstance(self.default, bool):
            return str(self.default).lower()
        if isinstance(self.default, float):
            return f"{self.default:g}"
        return "required" if self.default is None else str(self.default)


@dataclass(frozen=True)
class StageInfo:
    """A stage as it is declared."""

    name: str
    kind: str
    role: str
    package: str
    version: str
    revision: int
    summary: str
    description: str
    finding: str
    aliases: tuple[str, ...]
    options: list[OptionInfo]
    rules: list[str]
    """How it combines with other stages, in sentences."""


@dataclass(frozen=True)
class PluginInfo:
    """An installed package of stages, or a script that registered some."""

    package: str
    version: str
    modules: list[str]
    stages: list[str]
    presets: list[str]
    tasks: list[str]
    errors: list[str]
    """Why it failed to load, and which of its names another plugin has too."""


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


def stages(name: str | None = None, *, package: str | None = None) -> list[StageInfo]:
    """Every installed stage, those of one package, or the one with this name (or spelling)."""
    catalog = installed()
    chosen = catalog.stages
    if name is not None:
        terms = parse(name)
        if len(terms) != 1 or terms[0].name.startswith(("@", OMIT)):
            raise SpecError(f"{name!r} is not one stage. `embzoo explain` describes a whole spec.")
        chosen = [catalog.stage(terms[0].name)]
    if package is not None:
        chosen = [stage for stage in chosen if catalog.origins[stage].package == package]
        if not chosen:
            offer = did_you_mean(package, {origin.package for origin in catalog.origins.values()})
            raise SpecError(
                f"No such stage comes from {package!r}.{offer} `embzoo plugins` lists the packages."
            )
    return [_describe(stage, catalog) for stage in chosen]


def plugins() -> list[PluginInfo]:
    """Every plugin package with what it declares, those that failed to load included."""
    catalog = installed()
    found: dict[str, PluginInfo] = {}
    for plugin in catalog.plugins:
        origin, declared = plugin.origin, plugin.declared
        empty = PluginInfo(origin.package, origin.version, [], [], [], [], [])
        info = found.setdefault(origin.package, empty)
        if plugin.module not in info.modules:
            info.modules.append(plugin.module)
        info.stages.extend(stage.name for stage in declared.stages)
        info.presets.extend(declared.presets)
        info.tasks.extend(declared.tasks)
        if plugin.failure:
            info.errors.append(plugin.failure)
        if not origin.built_in:
            info.errors.extend(catalog.clashes(plugin))
    return list(found.values())


def _describe(stage: type[Stage], catalog: Catalog) -> StageInfo:
    origin = catalog.origins[stage]
    return StageInfo(
        stage.name,
        stage.kind,
        role_of(stage).__name__,
        origin.package,
        origin.version,
        stage.revision,
        stage.summary(),
        stage.description(),
        stage.finding,
        stage.aliases,
        [OptionInfo(o.name, o.accepts, o.default, o.help) for o in stage.options.values()],
        _rules(stage),
    )


def _rules(stage: type[Stage]) -> list[str]:
    rules = []
    main = next(iter(stage.options.values()), None)
    if main and main.numeric:
        rules.append(f"A number after its name sets {main.name}.")
    if issubclass(stage, Factorizer):
        rules.append(f"It learns from {stage.form.value}.")
        rules.append(f"It runs on: {', '.join(stage.backends)}.")
        rules.append(f"It provides: {', '.join(sorted(stage.provides)) or 'sparse vectors'}.")
        rules += [f"It implies {name}, which -{name} sets." for name in stage.implies]
    elif issubclass(stage, PostProcessor) and stage.needs:
        rules.append(f"It needs: {', '.join(sorted(stage.needs))}.")
    if stage.slot and not issubclass(stage, Factorizer):
        rules.append(f"A spec has at most one {stage.slot}.")
    if stage.default_for:
        forms = [case.value for case in stage.default_for if isinstance(case, Form)]
        inputs = [case for case in stage.default_for if isinstance(case, str)]
        cases = inputs + [f"methods that learn from {'; or '.join(forms)}"] * bool(forms)
        rules.append(f"It is the default for {' and '.join(cases)}.")
    return rules
