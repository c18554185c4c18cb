"""How a model's folder and its vectors come and go. A crash at any point leaves a sound state.

The caller holds the registry's lock.
"""

from contextlib import suppress
from pathlib import Path

from embzoo.model.folder import (
    IN_TRANSIT,
    MANIFEST,
    WORDS,
    DamageError,
    check_files,
    is_manifest_only,
    read_manifest,
)
from embzoo.registry.home import SCORES, delete, sync_folder
from embzoo.registry.labels import attachments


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
    source.replace(target)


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
    """Delete the vectors from a folder that is marked as in transit, and last of all the mark."""
    for file in folder.iterdir():
        if file.suffix in (".npy", ".json") and file.name != MANIFEST:
            delete(file)
    if finish:
        sync_folder(folder)
        delete(folder / IN_TRANSIT)
