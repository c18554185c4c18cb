"""Finds what a model was made from, and tells whether it could be made again.

A manifest may be a stranger's. It only ever selects among installed stages and names files to read.
"""

import glob
import os
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from embzoo.contracts.catalog import installed
from embzoo.contracts.stage import Stage
from embzoo.corpus.filesource import Source
from embzoo.corpus.sources import CorpusLike, Reading, find_source
from embzoo.corpus.tables import Mode
from embzoo.errors import CorpusError, DataError, EmbzooError, RegistryError
from embzoo.hashing import key_of
from embzoo.io.files import content_hash
from embzoo.io.tables import is_frame
from embzoo.model.folder import MODELS, read_manifest, read_plain
from embzoo.model.formats import VectorFile
from embzoo.model.importing import content_key, format_of, limited
from embzoo.model.manifest import Manifest, StageRecord
from embzoo.model.model import Model
from embzoo.registry.home import LOCATIONS, TEXTS, write_atomically
from embzoo.registry.listing import Listing
from embzoo.registry.storing import is_whole
from embzoo.runtime.job import Listener
from embzoo.runtime.resources import temporary_job
from embzoo.spec.grammar import parse
from embzoo.spec.plan import join, resolve

MAX_GENERATIONS = 100
_OF_TABLES = ("text_column", "where", "group_by", "order_by")
KEPT_COLUMN = "(text)"
_SYSTEM_FOLDERS = (Path("/proc"), Path("/sys"))


def recorded_source(
    home: Path, manifest: Manifest, given: CorpusLike = None, all_metadata: bool = False
) -> Source:
    """A model's corpus, where it was last seen or as `given`, to be read as it was then."""
    recorded = manifest["corpus"] or {}
    if given is None and (kept := kept_text(home, recorded.get("sha256"))).is_file():
        return find_source(kept, Mode(all_metadata, as_release_1=True), text_column=KEPT_COLUMN)
    if given is None and recorded.get("source") != "demo":
        match recorded:
            case {"source": "named", "paths": [str(name)]} if name.isalnum():
                refuse_special(name)
                given = name
            case _:
                candidates = [recorded.get("paths"), _beside_registry(home, recorded)]
                given = _paths(home, manifest, recorded.get("sha256"), candidates, "CORPUS")
    options = _options(recorded, _OF_TABLES if is_frame(given) else Reading.__annotations__)
    return find_source(given, Mode(all_metadata, as_release_1="reader" not in recorded), **options)


def _beside_registry(home: Path, recorded: dict[str, Any]) -> list[str]:
    """Where the files are if they have moved along with the registry."""
    match recorded:
        case {"paths": list(paths), "relative_paths": list(relative)}:
            moved = [os.path.normpath(home / str(path)) for path in relative]
            if [Path(path).name for path in moved] == [Path(str(path)).name for path in paths]:
                return moved
    return []


def kept_text(home: Path, sha256: object) -> Path:
    """Where `copy --with-text` puts a corpus."""
    return home / TEXTS / f"{key_of(sha256)}.jsonl.gz"


def recorded_file(home: Path, manifest: Manifest, given: Any = None) -> VectorFile:
    """The file that a model was imported from, where it was last seen or as `given`."""
    recorded = manifest["imported"]
    options = _options(recorded, ("encoding", "unicode_errors") + ("format",) * (given is None))
    options["limit"] = recorded.get("limit")
    given = given or _paths(home, manifest, manifest["id"], [[recorded.get("path")]], "FILE")
    paths = [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(paths, list) or len(paths) != 1:
        raise DataError(f"The model {manifest['id']} was imported from one file. Give that file.")
    if (path := Path(paths[0]).expanduser().absolute()).suffix.lower() == ".zip":
        options |= _options(recorded, ["member"])
    return VectorFile(path, **options)


def remember_location(home: Path, content: str, paths: list[str]) -> None:
    """Note where a corpus (by its hash) or an imported file (by its model's id) has moved."""
    write_atomically(home, home / LOCATIONS / key_of(content), msgspec.json.encode(paths))


def _paths(
    home: Path, manifest: Manifest, content: object, recorded: list[Any], what: str
) -> list[str]:
    candidates = list(recorded)
    with suppress(OSError, ValueError):
        candidates.insert(0, msgspec.json.decode(read_plain(home / LOCATIONS / key_of(content))))
    problem = "was not made from a file that its manifest names"
    for paths in candidates:
        listed = paths if isinstance(paths, list) else []
        if listed and all(isinstance(path, str) and Path(path).is_absolute() for path in listed):
            if (gone := next(filterfalse(_exists, listed), None)) is None:
                return listed
            problem = f"was made from {gone}, now gone" if paths is recorded[0] else problem
    raise CorpusError(
        f"The model {manifest['id']} {problem}. Say where it is: "
        f"embzoo rebuild {manifest['id']} {what} "
        "(- is standard input; embzoo.rebuild also takes token lists or a DataFrame)."
    )


def _exists(path: str) -> bool:
    if os.path.exists(path):  # noqa: PTH110
        refuse_special(path)
        return True
    refuse_special(os.path.dirname(re.split(r"[*?[]", path)[0]))  # noqa: PTH120
    return "\0" not in path and any(glob.iglob(path, recursive=True))  # noqa: PTH207


def _options(recorded: dict[str, Any], keys: Iterable[str]) -> Any:
    return {key: recorded[key] for key in keys if isinstance(recorded.get(key), str)}


class Derivation(NamedTuple):
    """The shortest way to a model from what is at hand."""

    start: Manifest
    spec: str | None
    """To build on the corpus of `start`. Without one, `start` is imported, or else stored."""
    stored: bool
    applied: list[str]
    """The post-processors of each generation since."""


def derivation(
    home: Path, manifest: Manifest, bare: Collection[str] = (), gone: Collection[str] = ()
) -> Derivation:
    """How to make a model again, if some others have lost their vectors or are gone."""
    applied: list[str] = []
    records = manifest["stages"]
    for _ in range(MAX_GENERATIONS):
        history = manifest.get("history") or [manifest["spec"]]
        if (parent := manifest.get("parent")) is None or _is_trained_on(manifest):
            break
        if parent in gone or not (home / MODELS / parent).exists():
            if not manifest["corpus"]:
                raise RegistryError(
                    f"The model {manifest['id']} was made from {parent}, which is not in {home}. "
                    "Import that model again, or copy its folder here."
                )
            applied[:0] = history[1:] or _alignment_of_release_1(manifest)
            break
        applied[:0] = (
            history[1:][-1:] or _alignment_of_release_1(manifest) or [manifest["spec_as_typed"]]
        )
        manifest = read_manifest(home / MODELS / parent)
        if parent not in bare and is_whole(home / MODELS / parent):
            return Derivation(
                manifest, None, True, [checked_spec(spec, records) for spec in applied]
            )
    else:
        raise RegistryError(f"The parents of {manifest['id']} never end. Build the model anew.")
    spec = None if "imported" in manifest else checked_spec(history[0], records)
    return Derivation(manifest, spec, False, [checked_spec(spec, records) for spec in applied])


def _is_trained_on(child: Manifest) -> bool:
    """Whether it was built on a text from its parent, and not made by post-processors."""
    return "history" not in child and any(
        stage["kind"] == "preprocessor" and stage["options"].get("model") == child["parent"]
        for stage in child["stages"]
    )


def _alignment_of_release_1(child: Manifest) -> list[str]:
    """Release 0.1 aligned models by a step that was no stage."""
    return [f"align-model={s['facts']['onto']}" for s in child["steps"] if "onto" in s["facts"]]


def checked_spec(spec: str, records: Sequence[StageRecord]) -> str:
    """A recorded spec, once its stages prove installed and its files unchanged."""
    names, known = {term.name for term in parse(spec)}, {s.name for s in installed().stages}
    for record in records:
        if record["name"] in names - known:
            raise RegistryError(
                f"The stage {record['name']!r} is not installed. The manifest says that it came "
                f"from {record['package']!r} {record['version']}; install that if you trust it."
            )
    return join(_with_recorded_files(stage, records) for stage in resolve(spec, installed()))


def _with_recorded_files(stage: Stage, records: Sequence[StageRecord]) -> Stage:
    record = next(
        (r for r in records if (r["name"], r["options"]) == (stage.name, stage.values)), None
    )
    for option in (name for name, declared in stage.options.items() if declared.file):
        typed = str(stage.values[option])
        places = [record.get("paths", {}).get(option, typed) if record else typed, typed]
        for moved in (type(stage)(**stage.values | {option: place}) for place in places):
            refuse_special(os.path.expanduser(str(moved.values[option])))  # noqa: PTH111
            with suppress(DataError):
                if record is None or content_hash(moved.locate(option)) == record["files"].get(
                    option
                ):
                    stage = moved
                    break
        else:
            raise DataError(
                f"The {option} of {stage.name}, {places[0]}, is gone or has changed since the "
                "model was built. Put the original back, or build anew."
            )
    return stage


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
    obstacle_to = partial(_obstacle, home, {})
    if removing:
        models, family = Listing(home).models, list(ids)
        for member in family:  # grows
            family += [m.id for m in models if m.parent == member and m.id not in family]
        bare = (m for m in family[len(ids) :] if not Model(home / MODELS / m).has_vectors)
        at_risk = [model_id for model_id in bare if not obstacle_to(model_id, (), ())]
    else:
        at_risk = [model_id for model_id in ids if Model(home / MODELS / model_id).has_vectors]
    for model_id in at_risk:
        if obstacle := obstacle_to(model_id, ids, ids if removing else ()):
            raise RegistryError(
                f"The vectors of {model_id} could never be rebuilt after that. "
                f"{obstacle.partition('. ')[0].rstrip('.')}. Nothing was deleted; to go ahead, "
                "add --force (in Python, force=True)."
            )


def _obstacle(
    home: Path, hashes: dict[str, str], model_id: str, bare: Collection[str], gone: Collection[str]
) -> str | None:
    """Why a model could not be rebuilt. `hashes` remembers the corpora that have been read."""
    catalog = installed()
    try:
        manifest = read_manifest(home / MODELS / model_id)
        start, spec, stored, applied = derivation(home, manifest, bare, gone)
        needed = {term.name for one in (spec or "", *applied) for term in parse(one)}
        for record in (record for record in manifest["stages"] if record["name"] in needed):
            stage = catalog.stage(record["name"])
            code = record["revision"], record.get("source")
            if (stage.revision, catalog.source(stage)) != code:
                return f"The stage {stage.name} has changed since"
            for source in (str(record["options"][n]) for n, o in stage.options.items() if o.model):
                if source in gone or not (home / MODELS / source).exists():
                    return f"It needs the model {source}"
                is_bare = source in bare or not is_whole(home / MODELS / source)
                if is_bare and (obstacle := _obstacle(home, hashes, source, bare, gone)):
                    return obstacle
        if spec is not None:
            if (key := key_of(start["corpus"])) not in hashes:
                hashes[key] = _hash_of(recorded_source(home, start))
            if hashes[key] != (start["corpus"] or {}).get("sha256"):
                return "Its corpus has changed since it was built"
        elif not stored:
            file = recorded_file(home, start)
            with temporary_job(listener=Listener()) as job:
                key = content_key(limited(format_of(file).read(file, job), file.limit))
            if not key.startswith(start["id"]):
                return f"{file.path} has changed since it was imported"
    except EmbzooError as error:
        return str(error)
    return None


def _hash_of(source: Source) -> str:
    from embzoo.corpus.encode import encode

    with temporary_job(listener=Listener()) as job:
        documents = encode(source, job)
        documents = documents.sliced(source.where, job) if source.where else documents
        return str(documents.describe(job)["sha256"])
