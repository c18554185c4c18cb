"""Plugins, stages and specs in words and as a reference page, from the declarations alone."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from embzoo.contracts.catalog import Catalog, installed
from embzoo.contracts.hooks import NOUNS
from embzoo.contracts.roles import Factorizer, PostProcessor, role_of
from embzoo.contracts.stage import Form, Stage, Value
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
    readers: list[str]
    formats: list[str]
    commands: list[str]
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
        origin = plugin.origin
        empty = PluginInfo(origin.package, origin.version, *([] for _ in range(8)))
        info = found.setdefault(origin.package, empty)
        if plugin.module not in info.modules:
            info.modules.append(plugin.module)
        for noun in set(NOUNS.values()):
            getattr(info, f"{noun}s").extend(plugin.names(noun))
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
        rules += ["It takes contexts of any kind."] * stage.rectangular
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


_HEADINGS = {
    "preprocessor": "Preprocessors",
    "association": "Associations",
    "factorizer": "Factorizers",
    "postprocessor": "Post-processors",
}
_MARKUP = re.compile(r"[\\*<>\[\]|]")


def stage_reference(name: str | None = None, *, package: str | None = None) -> str:
    """A page that describes what `stages` lists for the same arguments, and its presets."""
    found = stages(name, package=package)
    command = " ".join(filter(None, ["embzoo stages", name, package and f"--package {package}"]))
    blocks = ["# Stages", f"`{command} --markdown` writes this page from the declarations."]
    for kind in dict.fromkeys(stage.kind for stage in found):
        of_kind = [stage for stage in found if stage.kind == kind]
        rows = [(f"`{stage.name}`", _text(stage.summary)) for stage in of_kind]
        blocks += [f"## {_HEADINGS[kind]}", _table(["Stage", "What it does"], rows)]
        for stage in of_kind:
            blocks += _section(stage)
    presets = installed().presets
    rows = [
        (f"`@{preset}`", "`" + spec.replace("|", r"\|") + "`")
        for preset, spec in presets.items()
        if name is None and package in (None, presets.origins[preset].package)
    ]
    if rows:
        blocks += ["## Presets", _table(["Preset", "Spec"], rows)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _section(stage: StageInfo) -> Iterator[str]:
    yield f"### {', '.join([stage.name, *stage.aliases])}"
    yield _text(stage.description)
    yield _text(stage.finding)
    if stage.options:
        rows = [
            (f"`{option.name}`", *map(_text, (option.shown_default, option.accepts, option.help)))
            for option in stage.options
        ]
        yield _table(["Option", "Default", "Accepts", "Meaning"], rows)
    yield _text(" ".join(stage.rules))


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join("| " + " | ".join(line).replace("\n", " ") + " |" for line in lines)


def _text(prose: str) -> str:
    """Prose that Markdown shows as written. What stands in backticks is code already."""
    pieces = re.split(r"(`[^`|]*`)", prose)
    pieces[::2] = [_MARKUP.sub(r"\\\g<0>", piece) for piece in pieces[::2]]
    return "".join(pieces)
