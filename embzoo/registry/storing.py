"""How vectors come and go, and how space is freed. A crash at any point leaves a sound state.

Whoever moves or discards vectors holds the registry's lock. Collecting is safe beside builds.
"""

import os
import re
import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from embzoo.hashing import file_hash
from embzoo.model.folder import (
    IN_TRANSIT,
    MANIFEST,
    MODELS,
    WORDS,
    DamageError,
    check_files,
    is_manifest_only,
    read_manifest,
)
from embzoo.registry.home import (
    CACHE,
    ID,
    SCORES,
    attachments,
    changing,
    children,
    delete,
    is_locked,
    lock_files,
    remove_stale_files,
    scratch_folders,
    sync_folder,
    try_lock,
)


def is_whole(folder: Path) -> bool:
    """Whether a folder holds a model with its vectors, undamaged."""
    try:
        check_files(folder, read_manifest(folder))
    except DamageError:
        return False
    return True


def move_in(draft: Path, target: Path) -> None:
    """Make `draft` the model at `target`, unless a whole one is there already."""
    target.parent.mkdir(exist_ok=True)
    if target.is_symlink() or target.is_file():
        target.unlink()
    if not target.exists():
        draft.rename(target)
        sync_folder(target.parent)
    elif not is_whole(target):
        _refill(draft, target)


def _refill(draft: Path, target: Path) -> None:
    recorded = None
    with suppress(DamageError):
        recorded = read_manifest(target)["files"]
    if recorded == read_manifest(draft)["files"]:
        (draft / MANIFEST).unlink()  # the first one tells when and how these bytes were made
    elif recorded:  # the scores are those of other vectors
        for path, model_id in attachments(target.parent.parent, (SCORES,)).items():
            if model_id == target.name:
                path.unlink()
    if not (draft / WORDS).exists():
        if (draft / MANIFEST).exists():
            _replace(draft / MANIFEST, target / MANIFEST)
        return
    _replace(draft / WORDS, target / IN_TRANSIT)
    empty(target, finish=False)
    for file in draft.iterdir():
        _replace(file, target / file.name)
    sync_folder(target)
    (target / IN_TRANSIT).rename(target / WORDS)
    sync_folder(target)


def _replace(source: Path, target: Path) -> None:
    if target.is_dir():
        delete(target)
    try:
        source.replace(target)
    except PermissionError:
        if not (target.is_file() and file_hash(target) == file_hash(source)):  # mapped, on Windows
            raise


def discard(folder: Path) -> None:
    """Leave only the manifest."""
    if not is_manifest_only(folder, read_manifest(folder)):
        if (folder / WORDS).is_file():
            (folder / WORDS).replace(folder / IN_TRANSIT)
        else:
            delete(folder / IN_TRANSIT)
            (folder / IN_TRANSIT).touch(exist_ok=False)
        sync_folder(folder)
    empty(folder)


def empty(folder: Path, finish: bool = True) -> None:
    """Delete the vectors from a folder that is marked as in transit, and last of all the mark.

    Windows cannot delete a file that a program has mapped. The mark then stays, for `gc`.
    """
    files = [f for f in folder.iterdir() if f.suffix in (".npy", ".json") and f.name != MANIFEST]
    for file in files:
        delete(file)
    if finish and not any(map(os.path.lexists, files)):
        sync_folder(folder)
        delete(folder / IN_TRANSIT)


_ENTRY = re.compile(r"[0-9a-f]{64}(\.[0-9]+\.checkpoints)?")
_RECENT_SECONDS = 3600


@dataclass(frozen=True)
class Garbage:
    """Something that can be deleted."""

    kind: str
    """`debris`, `locks`, `cache`, `names`, `tags` or `scores`."""
    path: Path
    bytes: int
    used: float


@dataclass(frozen=True)
class Collected:
    """What `gc` deleted, or would."""

    garbage: list[Garbage]
    cache_left: int
    """The bytes of cache that were asked for, or that running builds may need."""

    @property
    def bytes(self) -> int:
        return sum(item.bytes for item in self.garbage)


def collect(home: Path, keep: int, dry_run: bool) -> Collected:
    entries = cache_entries(home / CACHE)  # first, so that no later build's entry is among them
    scratch = _measure("debris", scratch_folders(home))
    running = [item for item in scratch if is_locked(item.path)]
    garbage = [item for item in scratch if item not in running]
    garbage += _measure("locks", [path for path in lock_files(home) if not is_locked(path)])
    if not dry_run:
        remove_stale_files(home)
    # Builds that run side by side share stages, and nothing tells which they will ask for next.
    since = min((item.used for item in running), default=time.time()) - _RECENT_SECONDS
    spared = sum(entry.bytes for entry in entries if running and entry.used >= since)
    idle = [entry for entry in entries if not running or entry.used < since]
    evicted = evict(idle, max(keep - spared, 0), dry_run)
    left = sum(entry.bytes for entry in entries) - sum(entry.bytes for entry in evicted)
    return Collected(garbage + evicted + _collect_leftovers(home, dry_run), left)


def cache_entries(folder: Path) -> list[Garbage]:
    """The least recently used first."""
    paths = [Path(entry) for entry in children(folder) if _ENTRY.fullmatch(entry.name)]
    return sorted(_measure(CACHE, paths), key=lambda entry: entry.used)


def evict(entries: list[Garbage], keep: int, dry_run: bool = False) -> list[Garbage]:
    """Delete cache entries, in order, until `keep` bytes are left. One that is in use stays."""
    excess, evicted = sum(entry.bytes for entry in entries) - keep, []
    for entry in entries:
        if excess <= 0 and keep:
            break
        attempt = nullcontext(not is_locked(entry.path)) if dry_run else try_lock(entry.path)
        with attempt as free:
            if free:
                if not dry_run:
                    delete(entry.path)
                evicted.append(entry)
                excess -= entry.bytes
    return evicted


def _collect_leftovers(home: Path, dry_run: bool) -> list[Garbage]:
    found = _leftovers(home)
    if found and not dry_run:
        with changing(home):
            found = _leftovers(home)  # again, as a build may have brought a model back
            for item in found:
                if item.path.name == IN_TRANSIT and item.kind == "debris":
                    empty(item.path.parent)
                else:
                    delete(item.path)
    return found


def _leftovers(home: Path) -> list[Garbage]:
    """What an interrupted removal left: labels and scores without a model, and half its vectors."""
    attached, models = attachments(home), children(home / MODELS)
    ids = {entry.name for entry in models}
    found = [
        item
        for path, model_id in attached.items()
        if model_id not in ids
        for item in _measure(path.parent.name, [path])
    ]
    for entry in models:
        if ID.fullmatch(entry.name) and entry.is_dir(follow_symlinks=False):
            folder = Path(entry)
            if os.path.lexists(folder / IN_TRANSIT) and not os.path.lexists(folder / WORDS):
                files = _measure("", [Path(f) for f in children(folder) if f.name != MANIFEST])
                found.append(Garbage("debris", folder / IN_TRANSIT, sum(f.bytes for f in files), 0))
    return found


def _measure(kind: str, paths: list[Path]) -> list[Garbage]:
    found = []
    for path in paths:
        with suppress(OSError):  # another process may be deleting it
            found.append(Garbage(kind, path, _size(path), path.lstat().st_mtime))
    return found


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):
        if path.is_symlink() or not path.is_dir():
            return path.lstat().st_size
    return sum(_size(Path(entry)) for entry in children(path))
