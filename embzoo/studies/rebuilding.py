"""Makes a model again from its manifest, and compares the bytes.

A manifest may be a stranger's. It only ever selects among installed stages and names files to
read. The work is done in a scratch registry without a cache, so nothing is kept of a file whose
hash is not the recorded one.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from embzoo.compute.progress import Listener
from embzoo.contracts.catalog import installed
from embzoo.corpus.source import Reading
from embzoo.corpus.sources import CorpusLike, find_source
from embzoo.errors import CorpusError, DataError, RegistryError
from embzoo.model.folder import MANIFEST, read_manifest, write_manifest
from embzoo.model.manifest import Manifest, StageRecord
from embzoo.model.model import Model
from embzoo.pipeline.applying import apply
from embzoo.pipeline.builder import open_builder
from embzoo.pipeline.recipe import make_recipe
from embzoo.registry.home import scratch_folder
from embzoo.registry.registry import Registry, RegistryLike
from embzoo.spec.grammar import parse

MAX_GENERATIONS = 100
_SYSTEM_FOLDERS = (Path("/proc"), Path("/sys"))


@dataclass(frozen=True)
class Rebuilt:
    """What came of a rebuild."""

    id: str
    identical: bool
    differing_files: list[str]
    changes: list[str]
    """How the code and the device differ from the recorded ones."""
    stored_as: str | None
    """Where the new vectors went, if the stored ones were missing or damaged."""


def rebuild(
    model: Model | str,
    corpus: CorpusLike = None,
    *,
    threads: int | None = None,
    device: str | None = None,
    memory: int | str | None = None,
    registry: RegistryLike = None,
    listener: Listener | None = None,
) -> Rebuilt:
    """Compute a model anew, and bring back its vectors if they are missing or damaged.

    `corpus` says where the corpus, or the imported file, is now; its content must be the same.
    Sound vectors are never replaced.
    """
    if isinstance(model, Model):
        registry, model = registry or model.home, model.id
    store = Registry(registry)
    old = store.load(model).manifest
    with scratch_folder(store.home) as scratch:
        workshop = Registry(scratch)
        maker = _Maker(store, workshop, corpus, threads, device, memory, listener or Listener())
        fresh = maker.make(old)
        new, stored_as = fresh.manifest, None
        names = sorted({*old["files"], *new["files"]})
        differing = [name for name in names if old["files"].get(name) != new["files"].get(name)]
        if store.stored(old["id"]) is None:
            if not differing:
                (fresh.folder / MANIFEST).unlink()
                write_manifest(fresh.folder, old)
            draft = fresh.folder.rename(scratch / "draft")
            stored_as = store.adopt(draft, read_manifest(draft)["id"]).id
    return Rebuilt(old["id"], not differing, differing, _changes(old, new), stored_as)


@dataclass(frozen=True)
class _Maker:
    store: Registry
    workshop: Registry
    corpus: CorpusLike
    threads: int | None
    device: str | None
    memory: int | str | None
    listener: Listener

    def make(self, old: Manifest, generation: int = 0) -> Model:
        if "parent" in old:
            return self._child(old, generation)
        return self._imported(old) if "imported" in old else self._built(old)

    def _built(self, old: Manifest) -> Model:
        self._check_stages(old["spec"], old["stages"])
        recorded = old["corpus"] or {}
        corpus = self._recorded_corpus(old, recorded) if self.corpus is None else self.corpus
        reading: Any = _texts(recorded, Reading.__annotations__)
        source = find_source(corpus, **reading)
        device = self.device or old["device"]
        backend = old["backend"] if device == old["device"] else None
        recipe = make_recipe(
            old["spec"], source.input, seed=old["seed"], device=device, backend=backend
        )
        _check_option_files(old["stages"], recipe.records)
        with open_builder(
            source,
            registry=self.workshop,
            threads=self.threads,
            memory=self.memory,
            cache=False,
            listener=self.listener,
        ) as builder:
            if builder.text.facts["sha256"] != recorded.get("sha256"):
                raise CorpusError(
                    f"The corpus has changed since {old['id']} was built: its hash differs. "
                    f"Give the original (embzoo rebuild {old['id']} CORPUS), "
                    "or make a new model with embzoo build."
                )
            return builder.build(recipe)

    def _imported(self, old: Manifest) -> Model:
        from embzoo.formats.importing import import_vectors

        recorded, given = old["imported"], self.corpus
        options = _texts(recorded, ("format", "encoding", "unicode_errors"))
        if given is None:
            given = self._recorded_paths(old, [recorded.get("path")], "FILE")
        else:
            options.pop("format", None)
        paths: Any = [given] if isinstance(given, str | os.PathLike) else given
        if not isinstance(paths, list) or len(paths) != 1:
            raise DataError(f"The model {old['id']} was imported from one file. Give that file.")
        fresh = import_vectors(paths[0], **options, **self._settings)
        if fresh.id != old["id"]:  # which follows the keys and values
            raise DataError(
                f"The vectors in {paths[0]} have changed since {old['id']} was imported. "
                f"Give the original (embzoo rebuild {old['id']} FILE), or use embzoo import."
            )
        return fresh

    def _child(self, old: Manifest, generation: int) -> Model:
        stages = {stage["name"]: stage for stage in old["stages"]}
        if others := [step["name"] for step in old["steps"] if step["name"] not in stages]:
            raise RegistryError(
                f"The model {old['id']} was made by {others[0]}, which is not a stage. "
                "Repeat the command that made it."
            )
        if generation > MAX_GENERATIONS:
            raise RegistryError(f"The parents of {old['id']} never end. Build the model anew.")
        parent = self.store.stored(old["parent"])
        if parent is None and old["parent"] in self.store:
            parent = self.make(self.store.load(old["parent"]).manifest, generation + 1)
        if parent is None and old["corpus"]:
            return self._built(old)  # a child's spec goes all the way from the corpus
        if parent is None:
            raise RegistryError(
                f"The model {old['id']} was made from {old['parent']}, which is not in "
                f"{self.store.home}. Import that model again, or copy its folder here."
            )
        self._check_stages(old["spec_as_typed"], [stages[step["name"]] for step in old["steps"]])
        fresh = apply(parent, old["spec_as_typed"], **self._settings)
        _check_option_files(old["stages"], fresh.manifest["stages"])
        return fresh

    @property
    def _settings(self) -> dict[str, Any]:
        return {"threads": self.threads, "registry": self.workshop, "listener": self.listener}

    def _check_stages(self, spec: str, stages: list[StageRecord]) -> None:
        known = {stage.name for stage in installed().stages}
        for stage in stages:
            if stage["name"] not in known:
                raise RegistryError(
                    f"The stage {stage['name']!r} is not installed. The manifest says that it came "
                    f"from {stage['package']!r} {stage['version']}; install that if you trust it."
                )
        self.listener.noted(f"Rebuilding {spec}")
        refuse_special_options(spec)

    def _recorded_corpus(self, old: Manifest, recorded: dict[str, Any]) -> CorpusLike:
        match recorded:
            case {"source": "demo"}:
                return None
            case {"source": "named", "paths": [str(name)]} if name.isalnum():
                refuse_special(name)
                return name
            case {"source": "files", "paths": paths}:
                return self._recorded_paths(old, paths, "CORPUS")
        return self._recorded_paths(old, None, "CORPUS")

    def _recorded_paths(self, old: Manifest, paths: object, what: str) -> list[str]:
        remedy = f"Say where it is: embzoo rebuild {old['id']} {what}"
        named = paths if isinstance(paths, list) else []
        if not named or not all(isinstance(p, str) and Path(p).is_absolute() for p in named):
            raise CorpusError(
                f"The model {old['id']} was not made from a file that its manifest names. {remedy} "
                "(- is standard input; embzoo.rebuild also takes token lists or a DataFrame)."
            )
        for path in named:
            refuse_special(path)
            if not os.path.exists(path):  # noqa: PTH110
                raise CorpusError(f"The model {old['id']} was made from {path}, now gone. {remedy}")
        self.listener.noted(
            f"Reading {named[0]}" + f" and {len(named) - 1} more" * (len(named) > 1)
        )
        return named


def refuse_special_options(spec: str) -> None:
    for term in parse(spec):
        for _, value in term.options:
            refuse_special(os.path.expanduser(value or ""))  # noqa: PTH111


def refuse_special(name: str) -> None:
    """Reading a device or a pipe may never end, and may change it."""
    if os.path.exists(name):  # noqa: PTH110
        path = Path(name).resolve()
        of_system = any(path.is_relative_to(f) or f.is_relative_to(path) for f in _SYSTEM_FOLDERS)
        if of_system or not (path.is_file() or path.is_dir()):
            raise RegistryError(
                f"The manifest names {name}, which is not an ordinary file or folder. "
                "Give the corpus after the model's name, or build the model anew."
            )


def _texts(recorded: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: recorded[key] for key in keys if isinstance(recorded.get(key), str)}


def _check_option_files(old: list[StageRecord], new: list[StageRecord]) -> None:
    for before, now in zip(reversed(old), reversed(new), strict=False):
        for option, digest in before["files"].items():
            if now["files"].get(option) != digest:
                raise DataError(
                    f"The {option} of {before['name']}, {before['options'].get(option)}, has "
                    "changed since the model was built. Put the original back, or build anew."
                )


def _changes(old: Manifest, new: Manifest) -> list[str]:
    def facts(manifest: Manifest) -> dict[str, object]:
        found: dict[str, object] = {"device": manifest["device"], "back end": manifest["backend"]}
        for stage in manifest["stages"]:
            found[f"the revision of {stage['name']}"] = stage["revision"]
            found[f"the code of {stage['name']}"] = stage.get("source", "built in")[:12]
            found[stage["package"]] = stage["version"]
        return found | manifest["versions"]

    before, now = facts(old), facts(new)
    changed = (key for key in before if now.get(key, before[key]) != before[key])
    return [f"{key}, from {before[key]} to {now[key]}" for key in changed]
