"""Makes a model again from its manifest, and compares the bytes.

The cache is not used, so nothing is kept of a file whose hash is not the recorded one.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

from embzoo.building import compute, open_session
from embzoo.contracts.catalog import installed
from embzoo.corpus.sources import CorpusLike
from embzoo.errors import CorpusError, DataError, EmbzooError
from embzoo.io.files import listed
from embzoo.model.folder import write_embedding
from embzoo.model.manifest import Manifest, StageRecord
from embzoo.model.model import Model
from embzoo.pipeline.executor import Executor
from embzoo.pipeline.graph import (
    Build,
    inherited,
    lay_out,
    lay_out_import,
    postprocessed,
    read_text_of,
    stored_node,
)
from embzoo.pipeline.recipe import Binder, make_recipe
from embzoo.registry.inputs import (
    Derivation,
    derivation,
    recorded_file,
    recorded_source,
    remember_location,
)
from embzoo.registry.registry import Registry, RegistryLike
from embzoo.runtime.job import Listener
from embzoo.spec.plan import resolve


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
    home, old = Registry(registry or model.home), model.manifest
    way = derivation(home.home, old)
    with open_session(home, threads, memory, False, listener) as executor:
        executor.job.listener.status(f"Rebuilding {old['spec']}")
        build = _lay_out(executor, way, corpus, device)
        origin = build.origin | {
            n: v for n, v in old.items() if n in ("spec", "spec_as_typed", "parent", "history")
        }
        if way.applied:
            origin = {n: value for n, value in origin.items() if n != "imported"} | {
                "stages": _current(old)
            }
        embedding, describe = compute(executor, replace(build, origin=origin))
        new = describe(write_embedding(None, embedding))
        differing = [
            name for name, file in sorted(old["files"].items()) if new["files"].get(name) != file
        ]
        stored_as = None
        if home.stored(old["id"]) is None:
            stored_as = home.publish(
                embedding, describe if differing else lambda files: old | {"files": files}
            ).id
    return Rebuilt(old["id"], not differing, differing, _changes(old, new), stored_as)


def _lay_out(executor: Executor, way: Derivation, given: CorpusLike, device: str | None) -> Build:
    home, start, binder = executor.registry, way.start, Binder(executor.registry)
    if way.stored:
        build = Build(stored_node(home.load(start["id"])), inherited(start))
    elif way.spec is None:
        file = recorded_file(home.home, start, given)
        executor.job.listener.status(f"Reading {file.path}")
        build = lay_out_import(file, file.limit, executor)
        if build.id != start["id"]:  # which follows the keys and values
            raise DataError(
                f"The vectors in {file.path} have changed since {start['id']} was imported. "
                f"Give the original (embzoo rebuild {start['id']} FILE), or use embzoo import."
            )
        if given is not None and (file.path.is_file() or file.path.is_dir()):
            remember_location(home.home, start["id"], [str(file.path)])
    else:
        source = recorded_source(home.home, start, given)
        backend = start["backend"] if device in (None, start["device"]) else None
        recipe = make_recipe(
            way.spec, source.input, binder, start["seed"], device or start["device"], backend
        )
        paths = source.description.get("paths", [])
        executor.job.listener.status(f"Reading {listed(paths) or 'the corpus'}")
        text = read_text_of(source, executor)
        if text.node.key != (start["corpus"] or {}).get("sha256"):
            raise CorpusError(
                f"The corpus has changed since {start['id']} was built: its hash differs. "
                f"Give the original (embzoo rebuild {start['id']} CORPUS), "
                "or make a new model with embzoo build."
            )
        if given is not None and source.description["source"] == "files" and paths:
            remember_location(home.home, str(text.node.key), paths)
        build = lay_out(recipe, text, executor)
    for generation, spec in enumerate(way.applied):
        # Each generation was stored, and so lost its rows of zeros, before the next was made.
        parent = (
            build.last if way.stored and not generation else replace(build.node, key=build.last.key)
        )
        stages = map(binder.bind, resolve(spec, binder.catalog))
        build = replace(build, last=postprocessed(parent, stages, start["seed"]))
    return build


def _current(old: Manifest) -> list[StageRecord]:
    """A child's stages, with the code that is installed now for those that still are."""
    catalog, records = installed(), []
    for record in old["stages"]:
        with suppress(EmbzooError):
            stage = catalog.stage(record["name"])
            version = catalog.origins[stage].version
            record = record | {"revision": stage.revision, "version": version}
            if source := catalog.source(stage):
                record["source"] = source
        records.append(record)
    return records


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
