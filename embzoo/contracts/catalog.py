"""Finds the installed plugins and holds what they declare."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, TypeVar

from embzoo.contracts import hooks
from embzoo.contracts.declarations import Declarations, check_declaration, read_declarations
from embzoo.contracts.stage import Stage
from embzoo.errors import PluginError, SpecError, did_you_mean

S = TypeVar("S", bound=type[Stage])
T = TypeVar("T")


@dataclass(frozen=True)
class Origin:
    """The package that a stage comes from. A script has its module's name and no version."""

    package: str
    version: str

    @property
    def built_in(self) -> bool:
        return self.package == hooks.PROJECT

    def __str__(self) -> str:
        return f"{self.package} {self.version}".strip()


@dataclass(frozen=True)
class Plugin:
    """An entry point, or a stage that a script registered."""

    origin: Origin
    module: str
    declared: Declarations = field(default_factory=Declarations)
    source: str | None = None
    """The hash of a third-party package's files when it was loaded."""
    failure: str | None = None
    """Why it failed to load. It then declares nothing."""
    registered: bool = False


class Names(dict[str, T], Generic[T]):
    """Things by name. Asking for a name that two plugins claim is an error."""

    def __init__(self, noun: str) -> None:
        self._noun = noun
        self.origins: dict[str, Origin] = {}
        self.clashes: dict[str, str] = {}

    def claim(self, name: str, thing: T, origin: Origin) -> None:
        self.origins.setdefault(name, origin)
        if self.setdefault(name, thing) != thing:
            self.clashes[name] = (
                f"Both {self.origins[name]} and {origin} have a {self._noun} named {name!r}. "
                f"Rename the one in {origin.package}, or uninstall that plugin."
            )

    def __getitem__(self, name: str) -> T:
        if name in self.clashes:
            raise PluginError(self.clashes[name])
        return super().__getitem__(name)


class Catalog:
    """Stages, presets and tasks by name."""

    def __init__(self, plugins: list[Plugin] | None = None) -> None:
        self._index(plugins or [])

    def add(self, plugin: object, origin: Origin) -> None:
        """Take in all that one plugin declares, or nothing of it."""
        declared = read_declarations(plugin)
        module, source = getattr(plugin, "__name__", type(plugin).__module__), None
        if not origin.built_in:
            from embzoo.contracts.fingerprints import package_hash

            _refuse_defaults(declared.stages)
            # Hashed now, since this process keeps running the old code if a file changes later.
            bases = [base.__module__ for stage in declared.stages for base in stage.__mro__]
            source = package_hash([module, *bases])
        self._index([*self.plugins, Plugin(origin, module, declared, source)])

    def load(self, entry: EntryPoint) -> None:
        """Add an installed plugin. One that fails is recorded, and harms no other."""
        assert entry.dist is not None
        origin = Origin(entry.dist.name, entry.dist.version)
        try:
            self.add(entry.load(), origin)
        except (Exception, SystemExit) as error:
            if origin.built_in:
                raise
            kind = "" if isinstance(error, PluginError) else f"{type(error).__name__}: "
            failure = (
                f"The plugin {origin} failed to load ({kind}{str(error).rstrip('.')}). "
                "Mend it, or uninstall it."
            )
            self.plugins.append(Plugin(origin, entry.value, failure=failure))

    def register(self, stage: type[Stage]) -> None:
        """Add a stage without a package. It replaces the one of its name from the same module."""
        check_declaration(stage)
        if stage in self.origins:
            return
        _refuse_defaults([stage])
        origin = Origin(stage.__module__, "")
        others = [
            plugin
            for plugin in self.plugins
            if plugin.origin != origin or plugin.declared.stages[0].name != stage.name
        ]
        taken = Catalog(others)._by_name.origins
        if name := next((name for name in (stage.name, *stage.aliases) if name in taken), None):
            raise PluginError(
                f"{stage.__name__} in {origin} cannot be named {name!r}: "
                f"{taken[name]} has a stage of that name. Choose another."
            )
        plugin = Plugin(origin, stage.__module__, Declarations([stage]), registered=True)
        self._index([*others, plugin])

    @property
    def stages(self) -> list[type[Stage]]:
        """Every stage, in the order of a canonical spec."""
        return sorted(self.origins, key=lambda stage: stage.rank)

    def stage(self, name: str) -> type[Stage]:
        if name not in self._by_name:
            known = [*self._by_name, *(f"@{preset}" for preset in self.presets)]
            raise SpecError(
                f"There is no stage {name!r}.{did_you_mean(name, known)} "
                f"`embzoo stages` lists them all.{self._excuses}"
            )
        return self._by_name[name]

    def preset(self, name: str) -> str:
        if name not in self.presets:
            known = ", ".join(f"@{preset}" for preset in self.presets)
            raise SpecError(f"There is no preset @{name}. The presets are {known}.{self._excuses}")
        return self.presets[name]

    def source(self, stage: type[Stage]) -> str | None:
        """The hash of a third-party stage's code. A built-in one has its revision instead."""
        plugin = next(plugin for plugin in self.plugins if stage in plugin.declared.stages)
        if not plugin.registered:
            return plugin.source
        from embzoo.contracts.fingerprints import class_hash

        return class_hash(stage)

    def identity(self, stage: Stage) -> list[object]:
        """What, beside its options, decides a stage's result."""
        source = self.source(type(stage))
        code = [] if source is None else [self.origins[type(stage)].version, source]
        return [stage.name, stage.revision, *code]

    def clashes(self, plugin: Plugin) -> Iterator[str]:
        """A sentence for each of the plugin's names that another plugin has too."""
        declared = plugin.declared
        stages = [name for stage in declared.stages for name in (stage.name, *stage.aliases)]
        for table, names in (
            (self._by_name, stages),
            (self.presets, declared.presets),
            (self.tasks, declared.tasks),
        ):
            yield from (table.clashes[name] for name in names if name in table.clashes)

    @property
    def _excuses(self) -> str:
        return "".join(f" {plugin.failure}" for plugin in self.plugins if plugin.failure)

    def _index(self, plugins: list[Plugin]) -> None:
        self.plugins = list(plugins)
        self.origins: dict[type[Stage], Origin] = {}
        self.presets = Names[str]("preset")
        self.tasks = Names[Any]("task")
        self._by_name = Names[type[Stage]]("stage")
        for plugin in plugins:
            for stage in plugin.declared.stages:
                self.origins.setdefault(stage, plugin.origin)
                for name in (stage.name, *stage.aliases):
                    self._by_name.claim(name, stage, plugin.origin)
            for name, spec in plugin.declared.presets.items():
                self.presets.claim(name, spec, plugin.origin)
            for name, task in plugin.declared.tasks.items():
                self.tasks.claim(name, task, plugin.origin)


def _refuse_defaults(stages: list[type[Stage]]) -> None:
    for stage in stages:
        if stage.default_for:
            raise PluginError(
                f"The stage class {stage.__name__} has default_for, but a plugin must not change "
                "what specs without its stages mean. Set default_for = {} and offer a preset."
            )


@cache
def installed() -> Catalog:
    """The catalog of every plugin in the `embzoo` entry-point group, the built-in ones first."""

    def place(entry: EntryPoint) -> tuple[bool, str]:
        return entry.dist is None or entry.dist.name != hooks.PROJECT, entry.value

    catalog = Catalog()
    for entry in sorted(entry_points(group=hooks.PROJECT), key=place):
        catalog.load(entry)
    return catalog


def register(stage: S) -> S:
    """Make a stage class usable in this process's specs, without a package. Works as a decorator.

    Registering its name again, as when a notebook cell is run again, replaces the stage. Cached
    results are reused only while its code, and the values that the code uses, stay the same.
    """
    installed().register(stage)
    return stage
