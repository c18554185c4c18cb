"""Finds the installed plugins and holds what they declare."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from itertools import chain
from types import ModuleType
from typing import Any, Generic, TypeVar

import pluggy

from embzoo.contracts import hooks
from embzoo.contracts.declarations import check_declaration, named, refuse_stray_hooks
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


@dataclass
class Plugin:
    """An entry point, or something that a script registered."""

    origin: Origin
    module: str
    hooks: object = None
    """What the manager holds. `None` if the plugin failed to load."""
    declared: list[tuple[str, str, Any]] = field(default_factory=list)
    """The noun, name and value of each thing that it offers."""
    source: str | None = None
    """The hash of a third-party package's files when it was loaded."""
    failure: str | None = None

    def offers(self, noun: str) -> list[Any]:
        return list(dict.fromkeys(thing for kind, _, thing in self.declared if kind == noun))

    def names(self, noun: str) -> list[str]:
        return [
            name
            for kind, name, thing in self.declared
            if kind == noun and getattr(thing, "name", name) == name
        ]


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
    """One pluggy manager, and by name all that its hooks give once every wrapper has run."""

    def __init__(self, plugins: Iterable[Plugin] = ()) -> None:
        self.manager = pluggy.PluginManager(hooks.PROJECT)
        self.manager.add_hookspecs(hooks.Hooks)
        self.manager.hook.embzoo_configure.call_historic(kwargs={"manager": self.manager})
        self.plugins: list[Plugin] = []
        self._index()
        for plugin in plugins:
            if plugin.hooks is not None:
                self.add(plugin.hooks, plugin.origin)

    def add(self, implementations: object, origin: Origin) -> Plugin:
        """Take in all that one plugin declares, or nothing of it."""
        module = getattr(implementations, "__name__", type(implementations).__module__)
        plugin = Plugin(origin, module, implementations)
        refuse_stray_hooks(implementations, self.manager)
        taken = self.manager.has_plugin(origin.package)
        self.plugins.append(plugin)
        try:
            self.manager.register(
                implementations, f"{origin.package}:{id(plugin)}" if taken else origin.package
            )
            self.manager.check_pending()
            self._declare(plugin)
            self._index()
        except BaseException:
            self._remove(plugin)
            raise
        return plugin

    def load(self, entry: EntryPoint) -> None:
        """Add an installed plugin, unless it is blocked. One that fails harms no other."""
        assert entry.dist is not None
        origin = Origin(entry.dist.name, entry.dist.version)
        try:
            if not self.manager.is_blocked(origin.package):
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
        origin = Origin(stage.__module__, "")
        same = [p for p in self.plugins if p.origin == origin and p.names("stage") == [stage.name]]
        for name in (stage.name, *stage.aliases):
            if name in self._by_name and not any(
                self._by_name.get(name) in p.offers("stage") for p in same
            ):
                raise PluginError(
                    f"{stage.__name__} in {origin} cannot be named {name!r}: "
                    f"{self._by_name.origins[name]} has a stage of that name. Choose another."
                )
        _refuse_defaults([stage])
        for plugin in same:
            self._remove(plugin)
        holder = ModuleType(stage.__module__)
        setattr(holder, hooks.STAGE_HOOKS[stage.kind], hooks.hookimpl(lambda: [stage]))
        self.add(holder, origin)

    @property
    def stages(self) -> list[type[Stage]]:
        """Every stage, in the order of a canonical spec."""
        return sorted(self.origins, key=lambda stage: stage.rank)

    def stage(self, name: str) -> type[Stage]:
        if name not in self._by_name:
            known = [*self._by_name, *(f"@{preset}" for preset in self.presets)]
            raise SpecError(
                f"There is no stage {name!r}.{did_you_mean(name, known)} "
                f"`embzoo stages` lists them all.{self._load_failures}"
            )
        return self._by_name[name]

    def instance(self, record: Mapping[str, Any]) -> Stage:
        """The stage that a manifest recorded, with its options."""
        return self.stage(record["name"])(**record["options"])

    def preset(self, name: str) -> str:
        if name not in self.presets:
            known = ", ".join(f"@{preset}" for preset in self.presets)
            raise SpecError(
                f"There is no preset @{name}. The presets are {known}.{self._load_failures}"
            )
        return self.presets[name]

    def source(self, declared: type) -> str | None:
        """The hash of a third-party class's code. A built-in one has its revision instead."""
        plugin = self._owners[declared]
        if plugin.origin.version:
            return plugin.source
        from embzoo.contracts.fingerprints import class_hash

        return class_hash(declared)

    def identity(self, declared: Any) -> list[object]:
        """What, beside its options and inputs, decides the result of a stage, task or reader."""
        source = self.source(declared)
        code = [] if source is None else [self._owners[declared].origin.version, source]
        return [declared.name, declared.revision, *code]

    def clashes(self, plugin: Plugin) -> Iterator[str]:
        """A sentence for each of the plugin's names that another plugin has too."""
        for noun, name, _ in plugin.declared:
            if name in self._tables[noun].clashes:
                yield self._tables[noun].clashes[name]

    @property
    def _load_failures(self) -> str:
        return "".join(f" {plugin.failure}" for plugin in self.plugins if plugin.failure)

    def _remove(self, plugin: Plugin) -> None:
        if self.manager.is_registered(plugin.hooks):
            self.manager.unregister(plugin.hooks)
        self._index()

    def _declare(self, plugin: Plugin) -> None:
        """Check a plugin's own results, so that a fault is laid to it and to no other."""
        for hook, noun in hooks.NOUNS.items():
            for own in getattr(self.manager.hook, hook).get_hookimpls():
                if own.plugin is plugin.hooks and not (own.wrapper or own.hookwrapper):
                    returned = own.function()
                    plugin.declared += [
                        (noun, *pair) for pair in named(hook, () if returned is None else returned)
                    ]
        for (noun, name), times in Counter(thing[:2] for thing in plugin.declared).items():
            if times > 1:
                raise PluginError(f"Two {noun}s are both named {name!r}. Rename one.")
        if not plugin.origin.built_in:
            _refuse_defaults(plugin.offers("stage"))
        if plugin.origin.version and not plugin.origin.built_in:
            from embzoo.contracts.fingerprints import package_hash

            # Hashed now, since this process keeps running the old code if a file changes later.
            bases = [
                b.__module__ for *_, thing in plugin.declared for b in getattr(thing, "__mro__", ())
            ]
            plugin.source = package_hash([plugin.module, *bases])

    def _index(self) -> None:
        self.plugins = [p for p in self.plugins if p.failure or self.manager.is_registered(p.hooks)]
        self._tables = {noun: Names[Any](noun) for noun in hooks.NOUNS.values()}
        self._owners: dict[Any, Plugin] = {}
        for hook, noun in hooks.NOUNS.items():
            caller = getattr(self.manager.hook, hook)
            # Readers and formats are tried in the hook's order; the rest is listed as loaded.
            for returned in caller()[:: 1 if noun in ("reader", "format") else -1]:
                for name, thing in named(hook, returned):
                    self._owners[thing] = owner = self._owner((noun, name, thing), caller)
                    self._tables[noun].claim(name, thing, owner.origin)
        self._by_name: Names[type[Stage]] = self._tables["stage"]
        self.presets: Names[str] = self._tables["preset"]
        self.tasks, self.readers, self.formats, self.commands = (
            self._tables[noun] for noun in ("task", "reader", "format", "command")
        )
        self.origins: dict[type[Stage], Origin] = {
            thing: owner.origin
            for thing, owner in self._owners.items()
            if isinstance(thing, type) and issubclass(thing, Stage)
        }

    def _owner(self, entry: tuple[str, str, Any], caller: pluggy.HookCaller) -> Plugin:
        """The plugin that declared a thing, or else the outermost wrapper, which made it."""
        wrappers = [i.plugin for i in caller.get_hookimpls() if i.wrapper or i.hookwrapper]
        declaring = (p for p in self.plugins if entry in p.declared)
        wrapping = (p for p in self.plugins if wrappers and p.hooks is wrappers[-1])
        naming = (p for p in self.plugins if entry[1] in p.names(entry[0]))  # new in each call
        return next(chain(declaring, wrapping, naming))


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
    for package in os.environ.get("EMBZOO_BLOCK", "").replace(",", " ").split():
        catalog.manager.set_blocked(package)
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
