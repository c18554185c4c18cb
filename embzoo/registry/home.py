"""The home folder: how files appear in it, whole or not at all, and its names and tags."""

import errno
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from unicodedata import normalize

from embzoo.errors import RegistryError
from embzoo.model.folder import MANIFEST, MODELS, WORDS, read_plain, write_durably
from embzoo.model.manifest import ID_LENGTH, ID_PATTERN

NAMES, TAGS, SCORES, CACHE, TMP = "names", "tags", "scores", "cache", "tmp"
LOCATIONS, TEXTS = "locations", "texts"
_FROM_ZIP = ".unpacked"
_PARTS = (MODELS, NAMES, TAGS, SCORES, LOCATIONS, TEXTS, CACHE, TMP)
LATEST, STAMP = "latest", ".stamp"
ID = re.compile(ID_PATTERN)
_SYSTEM_FILES = ("lost+found", "desktop.ini", "Thumbs.db")
# Users add files to a registry, so only what embzoo named is ever deleted from it.
_SCRATCH = re.compile("[0-9a-f]{32}")
_LOCK = re.compile(r"([0-9a-f]{32}|[0-9a-f]{64}|registry|scores)\.lock")
_STORED = re.compile(
    rf"(?:\A|/)({MODELS}/{ID_PATTERN.strip('^$')}/\w[\w.]*|"
    rf"(?:{NAMES}|{TAGS}|{SCORES}|{TEXTS})/\w[\w.+@=-]*|{LATEST})\Z"
)
_MAX_EXPANSION = 1000
_IN_USE = 5, 32
"""The errors of Windows for a file that is open or mapped."""
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def find_home(path: str | os.PathLike[str] | None) -> Path:
    """The folder given, else `$EMBZOO_HOME`, else the user's data folder."""
    if chosen := path or os.environ.get("EMBZOO_HOME"):
        home = Path(chosen).expanduser().absolute()
        if home.suffix.lower() == ".zip" and not home.is_dir():
            return _unpacked(home)
    else:
        from platformdirs import user_data_path

        home = user_data_path("embzoo", appauthor=False)
    for part in _PARTS:
        if os.path.islink(home / part):  # noqa: PTH114
            raise RegistryError(
                f"{home / part} is a link, and a registry may not lead outside its folder. "
                "Replace the link by a folder. The home as a whole may be a link."
            )
    if chosen:
        _refuse_foreign_folder(home)
    return home


def _unpacked(archive: Path) -> Path:
    try:
        status = archive.stat()
    except OSError as error:
        raise RegistryError(f"Cannot read the registry {archive}: {error.strerror}.") from error
    return _unpacked_version(archive, status.st_size, status.st_mtime_ns)


@cache
def _unpacked_version(archive: Path, *version: int) -> Path:
    """A registry's zip file in a folder that lasts as long as the process."""
    import atexit
    import tempfile

    atexit.register(delete, home := Path(tempfile.mkdtemp(prefix="embzoo-")))
    unzip_registry(archive, home)
    (home / _FROM_ZIP).write_bytes(os.fsencode(archive))
    return home


def unzip_registry(archive: Path, home: Path) -> None:
    """Only what is named as a registry's files are is unpacked, so nothing lands elsewhere."""
    from zipfile import ZipFile

    from embzoo.io.files import InputFile, zip_members

    found = [(_STORED.search(m.name), m) for m in zip_members(str(archive), cache(ZipFile))]
    members = {name[1]: member for name, member in found if name and "__MACOSX/" not in member.name}
    if not any(name.endswith(MANIFEST) for name in members):
        raise RegistryError(f"{archive} holds no models. `embzoo copy` makes such a zip file.")
    size = sum(member.size for member in members.values())
    if size > min(_MAX_EXPANSION * archive.stat().st_size, shutil.disk_usage(home).free):
        raise RegistryError(f"{archive} would unpack to {size:,} bytes, which is too much.")
    for name, member in members.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        source = InputFile.within(str(archive), str(archive), member)
        with source.open(unpack=False) as file, (home / name).open("wb") as copy:
            shutil.copyfileobj(file.stream, copy)


def zip_of(home: Path) -> Path | None:
    """The zip file that a home was unpacked from."""
    with suppress(OSError, ValueError):
        return Path(os.fsdecode(read_plain(home / _FROM_ZIP)))
    return None


def refuse_change(home: Path) -> None:
    if archive := zip_of(home):
        raise RegistryError(
            f"The registry {archive} is a zip file, which can only be read. Unpack it, or copy "
            f"from it: embzoo copy MODEL FOLDER --registry {archive.name}"
        )


def _refuse_foreign_folder(home: Path) -> None:
    """A registry overwrites and deletes files that are named like its own, so it stands alone."""
    with suppress(OSError):  # what cannot be read is reported where it is used
        if not _has_been_used(home):
            entries = (
                e for e in children(home) if e.name[0] != "." and e.name not in _SYSTEM_FILES
            )
            foreign = min((entry.name for entry in entries if not _is_own(entry)), default=None)
            if foreign and not _has_been_used(home):  # another build may just have begun
                raise RegistryError(
                    f"{home} holds other things, such as {foreign!r}, and is no registry. "
                    f"Give a new or empty folder, such as {home / 'embzoo'}."
                )


def _has_been_used(home: Path) -> bool:
    return (
        os.path.lexists(home / CACHE / STAMP)
        or (bool(read_pointer(home / LATEST)) and (home / MODELS).is_dir())
        or any(
            Path(model, MANIFEST).exists()
            and (ID.fullmatch(model.name) or Path(model, WORDS).exists())
            for model in children(home / MODELS)
        )
    )


def _is_own(entry: os.DirEntry[str]) -> bool:
    """Whether a registry could hold this before its first model: a part with work in progress."""
    return (
        entry.name in _PARTS
        and entry.is_dir()
        and all(
            _LOCK.fullmatch(lock.name) and (lock.exists() or not path.exists())
            for path in map(Path, children(Path(entry)))
            for lock in [_lock_file(path)]
        )
    )


def read_pointer(path: Path) -> str:
    """The id in a file, or nothing if it holds none."""
    with suppress(OSError, ValueError):
        if ID.fullmatch(model_id := read_plain(path, ID_LENGTH + 2).decode().strip()):
            return model_id
    return ""


def children(folder: Path) -> list[os.DirEntry[str]]:
    """What a folder holds; nothing if it is not there."""
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except (FileNotFoundError, NotADirectoryError):
        return []


def delete(path: Path) -> None:
    """Delete a file, a link or a folder as far as possible, and nothing that a link leads to."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


@contextmanager
def writing(home: Path) -> Iterator[None]:
    """Turn a failure to write under the home into advice."""
    try:
        yield
    except OSError as error:
        elsewhere = "choose another folder with --registry or EMBZOO_HOME."
        if error.errno in _FULL:
            raise RegistryError(
                f"There is no room left for the registry {home} ({error.strerror}). "
                f"No stored model was harmed. Free some space, as `embzoo gc` does, or {elsewhere}"
            ) from error
        path = Path(str(error.filename))
        if getattr(error, "winerror", None) in _IN_USE:
            raise RegistryError(
                f"Cannot change {path}: a program has it open, or it is protected. No stored model "
                "was harmed. Close whatever has loaded the model, and try again."
            ) from error
        if error.errno == errno.EROFS or path.is_relative_to(home) or home.is_relative_to(path):
            raise RegistryError(
                f"Cannot write to the registry {home} ({error.strerror}: {path}). "
                f"Make it writable, or {elsewhere}"
            ) from error
        raise


@contextmanager
def locked(path: Path, on_wait: Callable[[], object] | None = None) -> Iterator[None]:
    """Keep other processes from `path`. The system ends the lock if this process dies."""
    with try_lock(path) as won:
        if won:
            yield
            return
    if on_wait:
        on_wait()
    with try_lock(path, blocking=True):
        yield


def is_locked(path: Path) -> bool:
    """Whether a running process holds `path`. Asking changes nothing."""
    if not _lock_file(path).is_file() or _lock_file(path).is_symlink():
        return False
    with suppress(OSError), try_lock(path, tidy=False) as won:
        return not won
    return True


def _lock_file(path: Path) -> Path:
    return path.with_name(path.name.partition(".")[0] + ".lock")


@contextmanager
def try_lock(path: Path, blocking: bool = False, tidy: bool = True) -> Iterator[bool]:
    """Lock `path` if no other process has, and say whether that worked."""
    from filelock import FileLock, Timeout

    file = _lock_file(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.is_symlink() or file.is_dir():
        delete(file)
    lock = FileLock(file)
    with suppress(Timeout):
        lock.acquire(blocking=blocking, poll_interval=0.01)
    try:
        yield lock.is_locked
    finally:
        if lock.is_locked and tidy:  # filelock starts again if the file that it won is gone
            with suppress(OSError):
                file.unlink()
        lock.release()


@contextmanager
def changing(home: Path) -> Iterator[None]:
    """Hold the lock to add, remove or label a model. Readers never wait for it."""
    refuse_change(home)
    with writing(home), locked(home / TMP / "registry"):
        yield


def scratch_path(home: Path) -> Path:
    """An unused path that counts as stale unless it is locked."""
    return home / TMP / uuid.uuid4().hex


@contextmanager
def scratch_folder(home: Path) -> Iterator[Path]:
    """A folder for work in progress, on the home's file system so that a rename publishes it.

    It is locked while in use, which is how `remove_stale_files` tells it from one left by a crash.
    """
    folder = scratch_path(home)
    with writing(home), locked(folder):
        try:
            folder.mkdir()
            yield folder
        finally:
            delete(folder)


def scratch_folders(home: Path) -> list[Path]:
    return [Path(entry) for entry in children(home / TMP) if _SCRATCH.fullmatch(entry.name)]


def lock_files(home: Path) -> list[Path]:
    entries = children(home / TMP) + children(home / CACHE)
    return [Path(entry) for entry in entries if _LOCK.fullmatch(entry.name)]


def remove_stale_files(home: Path) -> None:
    """Delete the scratch folders and locks of processes that have died."""
    for path in scratch_folders(home) + lock_files(home):
        with suppress(OSError), try_lock(path) as free:
            if free and not path.suffix:  # giving up a lock deletes its file
                delete(path)


def write_atomically(home: Path, path: Path, content: bytes) -> None:
    """Replace a small file under the home in one step."""
    with scratch_folder(home) as scratch:
        write_durably(scratch / path.name, [content])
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


_LABEL = re.compile(r"\w[\w.+@=-]{0,99}")
_MAX_LABEL_BYTES = 200
_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[0-9¹²³])(\..*)?", re.IGNORECASE)


def check_label(label: str, kind: str) -> None:
    if not _LABEL.fullmatch(label) or len(label.encode()) > _MAX_LABEL_BYTES:
        raise RegistryError(
            f"{label[:200]!r} cannot be a {kind}. "
            "Use up to 100 letters, digits and . _ + @ = -, starting with a letter or digit."
        )


def check_new_label(label: str, kind: str, others: Iterable[str]) -> None:
    """Refuse a label that some system could not store, or would confuse with one of `others`."""
    check_label(label, kind)
    alike = [other for other in others if _as_disks_compare(other) == _as_disks_compare(label)]
    if label in alike:
        return
    if kind == "name" and (ID.fullmatch(label) or label == LATEST):
        problem = "it means a model already"
    elif label.endswith(".") or (kind == "name" and _DEVICE.fullmatch(label)):
        problem = "Windows cannot store it, and a registry must open on every system"
    elif alike:
        problem = f"a disk that ignores letter case cannot tell it from the {kind} {alike[0]!r}"
    else:
        return
    raise RegistryError(f"{label!r} cannot be a {kind}: {problem}. Choose another.")


def _as_disks_compare(label: str) -> str:
    return normalize("NFD", label.upper().casefold())


def read_names(home: Path) -> dict[str, str]:
    """The id that each name stands for, whether or not that model is there."""
    names = sorted(entry.name for entry in children(home / NAMES))
    valid = (n for n in names if _LABEL.fullmatch(n) and not ID.fullmatch(n) and n != LATEST)
    return {name: to for name in valid if (to := read_pointer(home / NAMES / name))}


def tag_path(home: Path, model_id: str, tag: str) -> Path:
    check_label(tag, "tag")
    return home / TAGS / f"{model_id}.{tag}"


def suffixes(folder: Path) -> dict[str, list[str]]:
    """For each id, what follows it in the names of the files `<id>.<suffix>`."""
    found: dict[str, list[str]] = {}
    for name in sorted(e.name for e in children(folder) if e.is_file(follow_symlinks=False)):
        model_id, _, suffix = name.partition(".")
        if ID.fullmatch(model_id) and suffix and suffix.isprintable():
            found.setdefault(model_id, []).append(suffix)
    return found


def attachments(home: Path, parts: tuple[str, ...] = (NAMES, TAGS, SCORES)) -> dict[Path, str]:
    """The files that lie beside models, each with its model's id."""
    found: dict[Path, str] = {}
    for part in parts:
        if part == NAMES:
            found |= {home / NAMES / name: to for name, to in read_names(home).items()}
        else:
            for model_id, ends in suffixes(home / part).items():
                found |= {home / part / f"{model_id}.{end}": model_id for end in ends}
    return found
