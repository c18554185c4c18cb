"""Finds what a model was made from, and tells whether it could be made again.

A manifest may be a stranger's. It only ever selects among installed stages and names files to read.
"""

import glob
import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from embzoo.compute.progress import Listener
from embzoo.compute.resources import open_job
from embzoo.contracts.catalog import installed
from embzoo.corpus.source import Reading, Source
from embzoo.corpus.sources import CorpusLike, find_source
from embzoo.data import content_hash
from embzoo.errors import CorpusError, DataError, EmbzooError, RegistryError
from embzoo.hashing import key_of
from embzoo.model.folder import MODELS, DamageError, read_manifest
from embzoo.model.manifest import Manifest, StageRecord
from embzoo.model.model import Model
from embzoo.registry.listing import Listing
from embzoo.registry.storing import is_whole
from embzoo.spec.grammar import parse

MAX_GENERATIONS = 100
_SYSTEM_FOLDERS = (Path("/proc"), Path("/sys"))


def recorded_source(manifest: Manifest, given: CorpusLike = None) -> Source:
    """A model's corpus, at its recorded place or as `given`, to be read as it was then."""
    recorded = manifest["corpus"] or {}
    reading: Any = recorded_options(recorded, Reading.__annotations__)
    if given is None:
        match recorded:
            case {"source": "demo"}:
                pass
            case {"source": "named", "paths": [str(name)]} if name.isalnum():
                refuse_special(name)
                given = name
            case _:
                paths = recorded.get("paths") if recorded.get("source") == "files" else None
                given = recorded_paths(manifest, paths, "CORPUS")
    return find_source(given, **reading)


def recorded_paths(manifest: Manifest, paths: object, what: str) -> list[str]:
    model_id = manifest["id"]
    remedy = f"Say where it is: embzoo rebuild {model_id} {what}"
    named = paths if isinstance(paths, list) else []
    if not named or not all(isinstance(p, str) and Path(p).is_absolute() for p in named):
        raise CorpusError(
            f"The model {model_id} was not made from a file that its manifest names. {remedy} "
            "(- is standard input; embzoo.rebuild also takes token lists or a DataFrame)."
        )
    for path in named:
        if os.path.exists(path):  # noqa: PTH110
            refuse_special(path)
            continue
        refuse_special(os.path.dirname(re.split(r"[*?[]", path)[0]))  # noqa: PTH120
        if "\0" in path or next(glob.iglob(path, recursive=True), None) is None:  # noqa: PTH207
            raise CorpusError(f"The model {model_id} was made from {path}, now gone. {remedy}")
    return named


def recorded_options(recorded: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: recorded[key] for key in keys if isinstance(recorded.get(key), str)}


def own_stages(child: Manifest) -> list[StageRecord]:
    """The stages that made a child of its parent."""
    stages = {stage["name"]: stage for stage in child["stages"]}
    if others := [step["name"] for step in child["steps"] if step["name"] not in stages]:
        raise RegistryError(
            f"The model {child['id']} was made by {others[0]}, which is not a stage. "
            "Repeat the command that made it."
        )
    return [stages[step["name"]] for step in child["steps"]]


def check_stages(spec: str, stages: Iterable[StageRecord]) -> None:
    known = {stage.name for stage in installed().stages}
    for stage in stages:
        if stage["name"] not in known:
            raise RegistryError(
                f"The stage {stage['name']!r} is not installed. The manifest says that it came "
                f"from {stage['package']!r} {stage['version']}; install that if you trust it."
            )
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


def refuse_loss(home: Path, ids: Collection[str], removing: bool) -> None:
    """Refuse to delete these models, or just their vectors, if `rebuild` would then be too late."""
    checker, at_risk = _RebuildChecker(home), []
    if removing:
        models, family = Listing(home).models, list(ids)
        for member in family:  # grows
            family += [m.id for m in models if m.parent == member and m.id not in family]
        bare = (m for m in family[len(ids) :] if not Model(home / MODELS / m).has_vectors)
        at_risk = [model_id for model_id in bare if not checker.obstacle(model_id, (), ())]
    else:
        at_risk = [model_id for model_id in ids if Model(home / MODELS / model_id).has_vectors]
    for model_id in at_risk:
        if obstacle := checker.obstacle(model_id, ids, ids if removing else ()):
            raise RegistryError(
                f"The vectors of {model_id} could never be rebuilt after that. "
                f"{obstacle.partition('. ')[0].rstrip('.')}. Nothing was deleted; to go ahead, "
                "add --force (in Python, force=True)."
            )


class _RebuildChecker:
    def __init__(self, home: Path) -> None:
        self._models = home / MODELS
        self._corpus_hashes: dict[str, str] = {}

    def obstacle(self, model_id: str, bare: Collection[str], gone: Collection[str]) -> str | None:
        """Why a model could not be rebuilt, once some have no vectors and some are gone."""
        try:
            for _ in range(MAX_GENERATIONS):
                manifest = read_manifest(self._models / model_id)
                parent = manifest.get("parent")
                if parent is None or parent in gone or not (self._models / parent).exists():
                    self._check_from_scratch(manifest)
                    return None
                self._check_code(manifest["spec_as_typed"], own_stages(manifest))
                if parent not in bare and is_whole(self._models / parent):
                    return None
                model_id = parent
        except EmbzooError as error:
            return str(error)
        return "Its parents never end"

    def _check_from_scratch(self, manifest: Manifest) -> None:
        if "parent" in manifest:
            own_stages(manifest)
        if imported := manifest.get("imported"):
            (path,) = recorded_paths(manifest, [imported.get("path")], "FILE")
            if content_hash(Path(path), unzip=True) != imported.get("sha256"):
                raise DataError(f"{path} has changed since it was imported")
        elif not (corpus := manifest["corpus"]):
            raise DamageError(f"Only its parent {manifest.get('parent')} has what it was made of")
        else:
            self._check_code(manifest["spec"], manifest["stages"])
            if self._corpus_hash(manifest) != corpus.get("sha256"):
                raise CorpusError("Its corpus has changed since it was built")

    def _check_code(self, spec: str, records: list[StageRecord]) -> None:
        check_stages(spec, records)
        for record in records:
            stage = installed().stage(record["name"])
            code = stage.revision, installed().source(stage)
            with suppress(TypeError, OSError):
                if code == (record["revision"], record.get("source")) and all(
                    content_hash(stage(**record["options"]).locate(option)) == digest
                    for option, digest in record["files"].items()
                ):
                    continue
            raise DataError(f"The stage {record['name']}, or a file of it, has changed since")

    def _corpus_hash(self, manifest: Manifest) -> str:
        from embzoo.corpus.encode import encode

        if (key := key_of(manifest["corpus"])) not in self._corpus_hashes:
            with (
                TemporaryDirectory() as scratch,
                open_job(Path(scratch), listener=Listener()) as job,
            ):
                encode(recorded_source(manifest), job)
            self._corpus_hashes[key] = job.facts["sha256"]
        return self._corpus_hashes[key]
