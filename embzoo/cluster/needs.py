"""What a worker must have in common with the machine that sends it work."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from embzoo.contracts.catalog import Catalog, Origin, installed
from embzoo.contracts.hooks import PROJECT
from embzoo.errors import ClusterError


@dataclass(frozen=True)
class _Code:
    """The plugin behind a stage or a task, and what tells one state of it from another."""

    origin: Origin
    source: str | None
    revision: int = 0


@dataclass(frozen=True)
class Needs:
    """Checked before each task, since a worker may join at any time."""

    home: Path
    scratch: Path
    """A new folder in the home. Seeing it shows that the home is shared, not just named alike."""
    release: str
    code: dict[str, _Code]

    @classmethod
    def of(cls, home: Path, scratch: Path, stages: Iterable[str], tasks: Iterable[str]) -> "Needs":
        used = {*(f"stage {name}" for name in stages), *(f"task {name}" for name in tasks)}
        return cls(home, scratch, version(PROJECT), dict(_code(installed(), used)))

    def check(self, worker: str) -> None:
        if fault := next(self._faults(), None):
            raise ClusterError(f"The worker {worker} {fault}")

    def _faults(self) -> Iterator[str]:
        mend = "Install the same there, and restart the worker."
        if (release := version(PROJECT)) != self.release:
            yield f"has {PROJECT} {release}, and this machine has {self.release}. {mend}"
        if not os.access(self.scratch, os.R_OK | os.W_OK | os.X_OK):
            yield (
                f"cannot see, or cannot write to, the registry {self.home}. Choose with "
                "--registry a folder that every worker mounts at the same path, as the same user."
            )
        catalog = installed()
        found = dict(_code(catalog, set(self.code)))
        for name, sent in self.code.items():
            own, plugin = found.get(name), sent.origin.package
            if own is None and not sent.origin.version:
                yield (
                    f"lacks the {name}, which {plugin} registered in this process alone. "
                    "Make it a plugin (`embzoo new-plugin`) and install that on every worker."
                )
            elif own is None:
                failures = (p.failure for p in catalog.plugins if p.origin.package == plugin)
                remedy = next(filter(None, failures), mend)
                yield f"lacks the plugin {sent.origin}, which has the {name}. {remedy}"
            elif own.origin != sent.origin:
                yield f"has the {name} from {own.origin}, not from {sent.origin}. {mend}"
            elif own != sent:
                yield f"has other source code for the plugin {sent.origin} ({name}). {mend}"


def _code(catalog: Catalog, used: set[str]) -> Iterator[tuple[str, _Code]]:
    for plugin in catalog.plugins:
        for noun, name, declared in plugin.declared:
            if f"{noun} {name}" in used:
                source = catalog.source(declared)
                yield f"{noun} {name}", _Code(plugin.origin, source, declared.revision)
