"""All that decides a model's vectors beside its text, settled before any work."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from embzoo.contracts.catalog import Catalog, installed
from embzoo.contracts.roles import Initialization
from embzoo.contracts.stage import Stage
from embzoo.errors import BuildError
from embzoo.io.files import content_hash
from embzoo.model.manifest import StageRecord
from embzoo.pipeline.continuing import suited_to
from embzoo.pipeline.validation import blamed
from embzoo.registry.registry import RegistryLike, load
from embzoo.runtime.resources import choose_backend
from embzoo.spec.plan import Input, Plan, join, plan

MAX_SEED = 2**63 - 1


class ChangedFileError(BuildError):
    """A file that an option names is not the one that was hashed."""


@dataclass(frozen=True)
class Bound:
    """A stage with all that its key needs: its code, and the content of its files and models."""

    stage: Any
    """As it runs, with any relative path made absolute."""
    record: StageRecord
    identity: list[object]
    models: dict[str, Path]
    """The folder of each model that an option names."""

    @contextmanager
    def unchanged_files(self) -> Iterator[None]:
        """Make sure, before and after a stage runs, that what it reads is what was hashed."""

        def check() -> None:
            for option, digest in self.record["files"].items():
                if not (path := self.stage.locate(option)).exists() or content_hash(path) != digest:
                    raise ChangedFileError(
                        f"The {option} of {self.stage.name}, {path}, is not as it was when the "
                        "build began."
                    )

        check()
        yield
        check()


class Binder:
    """Hashes each class and file once, so that all builds of a run see the same ones."""

    def __init__(self, registry: RegistryLike = None, catalog: Catalog | None = None) -> None:
        self.catalog = catalog or installed()
        self._identity: Callable[[type], list[object]] = cache(self.catalog.identity)
        self._hash = cache(content_hash)
        self.model = cache(lambda reference: load(reference, registry=registry))

    def bind(self, stage: Stage) -> Bound:
        origin, identity = self.catalog.origins[type(stage)], self._identity(type(stage))
        models = {
            n: self.model(stage.values[n]) for n, option in stage.options.items() if option.model
        }
        record = StageRecord(
            name=stage.name,
            kind=stage.kind,
            options=stage.values | {name: model.id for name, model in models.items()},
            revision=stage.revision,
            package=origin.package,
            version=origin.version,
            files={},
        )
        if not origin.built_in:
            record["source"] = str(identity[-1])
        running = copy(stage)
        for name in (name for name, option in stage.options.items() if option.file):
            record["files"][name] = self._hash(path := stage.locate(name))
            if path == Path(getattr(stage, name)) and not path.is_absolute():
                record.setdefault("paths", {})[name] = str(path.absolute())
                object.__setattr__(running, name, str(path.absolute()))
        return Bound(
            running, record, identity, {name: model.folder for name, model in models.items()}
        )


def spec_of(stages: Iterable[Bound]) -> str:
    """The canonical spec, with an id for each model that it names."""
    return join(type(bound.stage)(**bound.record["options"]) for bound in stages)


@dataclass(frozen=True)
class Recipe:
    """A plan with its seed and back end."""

    plan: Plan
    binder: Binder
    seed: int
    device: str
    backend: str


@blamed()
def make_recipe(
    spec: str,
    input: Input,
    binder: Binder,
    seed: int = 0,
    device: str = "auto",
    backend: str | None = None,
) -> Recipe:
    """Everything about a build that can be settled, or refused, before the corpus is read."""
    if not 0 <= seed <= MAX_SEED:
        raise BuildError(f"The seed must be a whole number from 0 to {MAX_SEED}, not {seed}.")
    planned = plan(spec, input=input, catalog=binder.catalog)
    for start in (stage for stage in planned.stages if isinstance(stage, Initialization)):
        planned = suited_to(binder.model(start.model), planned, binder.catalog)
    factorizer = planned.factorizer
    device, backend = choose_backend(factorizer.name, factorizer.backends, device, backend)
    for stage in planned.stages:
        binder.bind(stage)
    return Recipe(planned, binder, int(seed), device, backend)
