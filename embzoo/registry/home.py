"""The home folder, and how files appear in it: whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from embzoo.errors import RegistryError


def find_home(path: str | os.PathLike[str] | None) -> Path:
    """The folder given, else `$EMBZOO_HOME`, else the user's data folder."""
    chosen = path or os.environ.get("EMBZOO_HOME")
    if not chosen:
        from platformdirs import user_data_dir

        chosen = user_data_dir("embzoo", appauthor=False)
    return Path(chosen).expanduser().absolute()


@contextmanager
def scratch_folder(home: Path) -> Iterator[Path]:
    """A folder for work in progress, on the home's file system so that a rename publishes it.

    It is locked while in use, which is how `clear_debris` tells it from one left by a crash.
    """
    from filelock import FileLock

    folder = home / "tmp" / uuid.uuid4().hex
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            try:
                folder.mkdir()
                yield folder
            finally:
                _remove_scratch(folder)
    except OSError as error:
        raise RegistryError(
            f"Cannot work in the registry {home}: {error}. "
            "Free some space there, or choose another folder with --registry or EMBZOO_HOME."
        ) from error


def clear_debris(home: Path) -> None:
    """Delete the scratch folders of processes that have died."""
    from filelock import FileLock

    for folder in (home / "tmp").glob("*/"):
        with suppress(OSError), FileLock(folder.with_suffix(".lock"), blocking=False):
            _remove_scratch(folder)


def _remove_scratch(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        folder.with_suffix(".lock").unlink()


def write_atomically(home: Path, path: Path, content: bytes) -> None:
    """Replace a small file under the home in one step."""
    with scratch_folder(home) as scratch:
        with (scratch / path.name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        path.parent.mkdir(parents=True, exist_ok=True)
        (scratch / path.name).replace(path)
        sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Make a folder's entries survive a power cut, where the system allows it."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
