"""Makes a model again from its manifest, and compares the bytes.

The work is done in a scratch registry without a cache, so nothing is kept of a file whose hash is
not the recorded one.
"""

import os
from dataclasses import dataclass
from typing import Any

from embzoo.compute.progress import Listener, WarningListener
from embzoo.corpus.sources import CorpusLike
from embzoo.errors import CorpusError, DataError, RegistryError
from embzoo.model.folder import MANIFEST, read_manifest, write_manifest
from embzoo.model.manifest import Manifest, StageRecord
from embzoo.model.model import Model
from embzoo.pipeline.applying import apply
from embzoo.pipeline.builder import open_builder
from embzoo.pipeline.recipe import make_recipe
from embzoo.registry.home import scratch_folder
from embzoo.registry.inputs import (
    MAX_GENERATIONS,
    check_stages,
    own_stages,
    recorded_options,
    recorded_paths,
    recorded_source,
)
from embzoo.registry.registry import Registry, RegistryLike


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
    if not isinstance(model, Model):
        model = Registry(registry).load(Registry(registry).resolve(model, strict=True))
    store, old = Registry(registry or model.home), model.manifest
    with scratch_folder(store.home) as scratch:
        workshop = Registry(scratch)
        maker = _Maker(
            store, workshop, corpus, threads, device, memory, listener or WarningListener()
        )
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
        self._announce(old["spec"], old["stages"])
        recorded, source = old["corpus"] or {}, recorded_source(old, self.corpus)
        self._announce_paths(source.description.get("paths", []))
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
        options = recorded_options(recorded, ("format", "encoding", "unicode_errors"))
        if given is None:
            given = recorded_paths(old, [recorded.get("path")], "FILE")
            self._announce_paths(given)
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
        stages = own_stages(old)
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
        self._announce(old["spec_as_typed"], stages)
        fresh = apply(parent, old["spec_as_typed"], **self._settings)
        _check_option_files(old["stages"], fresh.manifest["stages"])
        return fresh

    @property
    def _settings(self) -> dict[str, Any]:
        return {"threads": self.threads, "registry": self.workshop, "listener": self.listener}

    def _announce(self, spec: str, stages: list[StageRecord]) -> None:
        check_stages(spec, stages)
        self.listener.status(f"Rebuilding {spec}")

    def _announce_paths(self, paths: list[str]) -> None:
        if paths:
            more = f" and {len(paths) - 1} more" * (len(paths) > 1)
            self.listener.status(f"Reading {paths[0]}{more}")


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
        found["the rows of zeros"] = (
            "left out" if "zero_rows" in manifest.get("imported", {}) else "kept"
        )
        return found | manifest["versions"]

    before, now = facts(old), facts(new)
    changed = (key for key in before if now.get(key, before[key]) != before[key])
    return [f"{key}, from {before[key]} to {now[key]}" for key in changed]
