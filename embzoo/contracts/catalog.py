"""Finds the installed plugins and holds what they declare."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from typing import Any

import pluggy

from embzoo.contracts import hooks
from embzoo.contracts.stage import Stage
from embzoo.errors import SpecError, did_you_mean


@dataclass(frozen=True)
class Origin:
    """The package that a stage comes from."""

    package: str
    version: str


class Catalog:
    """Stages and presets by name."""

    def __init__(self) -> None:
        self.origins: dict[type[Stage], Origin] = {}
        self.presets: dict[str, str] = {}
        self.tasks: dict[str, Any] = {}
        self._by_name: dict[str, type[Stage]] = {}

    def add(self, plugin: object, origin: Origin) -> None:
        """Take in all that one plugin declares."""
        manager = pluggy.PluginManager(hooks.PROJECT)
        manager.add_hookspecs(hooks)
        manager.register(plugin)
        manager.check_pending()
        for hook in hooks.STAGE_HOOKS.values():
            for declared in getattr(manager.hook, hook)():
                for stage in declared:
                    self.origins[stage] = origin
                    self._by_name.update(dict.fromkeys((stage.name, *stage.aliases), stage))
        for tasks in manager.hook.embzoo_tasks():
            self.tasks.update({task.name: task for task in tasks})
        for presets in manager.hook.embzoo_presets():
            self.presets.update(presets)

    @property
    def stages(self) -> list[type[Stage]]:
        """Every stage, in the order of a canonical spec."""
        return sorted(self.origins, key=lambda stage: stage.rank)

    def stage(self, name: str) -> type[Stage]:
        if name not in self._by_name:
            known = [*self._by_name, *(f"@{preset}" for preset in self.presets)]
            raise SpecError(
                f"There is no stage {name!r}.{did_you_mean(name, known)} "
                "`embzoo stages` lists them all."
            )
        return self._by_name[name]

    def preset(self, name: str) -> str:
        if name not in self.presets:
            known = ", ".join(f"@{preset}" for preset in self.presets)
            raise SpecError(f"There is no preset @{name}. The presets are {known}.")
        return self.presets[name]

    def identity(self, stage: Stage) -> list[object]:
        """What, beside its options, decides a stage's result."""
        return [stage.name, stage.revision]


@cache
def installed() -> Catalog:
    """The catalog of every plugin in the `embzoo` entry-point group."""
    catalog = Catalog()
    for entry in entry_points(group=hooks.PROJECT):
        assert entry.dist is not None
        catalog.add(entry.load(), Origin(entry.dist.name, entry.dist.version))
    return catalog
