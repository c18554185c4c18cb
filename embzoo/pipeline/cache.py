"""The stage cache: results under content keys. A damaged entry is a miss."""

import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import xxhash
from filelock import FileLock

from embzoo.arrays import Array
from embzoo.compute.job import spans
from embzoo.compute.resources import parse_size
from embzoo.compute.scratch import backing_file, map_file, release
from embzoo.model.manifest import StepRecord
from embzoo.pipeline.steps import Steps

DEFAULT_SIZE = "20G"
_INDEX = "index"
_DATA = "data"
_BYTES_MAPPED = 1 << 26
_CHECKPOINTS = ".checkpoints"


@dataclass(frozen=True)
class Entry:
    """A stage's result: arrays, and JSON values."""

    arrays: Mapping[str, Array]
    data: Any = None


class _Stored(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    checksum: str


class _Index(msgspec.Struct):
    steps: list[StepRecord]
    files: dict[str, _Stored]


class StageCache:
    """The cache under a home. Processes that share it compute each entry once."""

    def __init__(self, home: Path, enabled: bool = True) -> None:
        self.folder = home / "cache"
        self.enabled = enabled

    def fetch(self, key: str | None, steps: Steps, compute: Callable[[], Entry]) -> Entry:
        """The entry for `key`, computed unless it is stored. `None` is never cached."""
        if key is None or not self.enabled:
            return compute()
        with self._lock(key):
            if stored := self._load(key):
                steps.replay(stored[0])
                return stored[1]
            before = len(steps.records)
            entry = compute()
            self._store(key, entry, steps.records[before:], steps.job.scratch)
            shutil.rmtree(self.folder / (key + _CHECKPOINTS), ignore_errors=True)
            return entry

    def recorded_steps(self, key: str | None) -> list[StepRecord] | None:
        """The steps that made an entry, without reading its arrays."""
        index = self._index(key) if key and self.enabled else None
        return index.steps if index else None

    def checkpoints(self, key: str) -> Path | None:
        """A folder for the unfinished work on `key`. Storing the entry deletes it."""
        return self.folder / (key + _CHECKPOINTS) if self.enabled else None

    def entries(self) -> list[tuple[Path, int]]:
        """Each entry's folder and its bytes, the least recently used first."""
        found = []
        for folder in self.folder.glob("*/"):
            with suppress(OSError):  # another process may be deleting it
                size = sum(file.stat().st_size for file in folder.iterdir())
                found.append((folder.stat().st_mtime, folder, size))
        return [(folder, size) for _, folder, size in sorted(found)]

    def trim(self, size: int | str | None = None) -> None:
        """Delete the least recently used entries until at most `size` is left."""
        if size is None:
            size = os.environ.get("EMBZOO_CACHE_SIZE") or DEFAULT_SIZE
        entries = self.entries()
        excess = sum(taken for _, taken in entries) - parse_size(size)
        for folder, taken in entries:
            if excess <= 0:
                break
            with suppress(OSError), self._lock(folder.stem, blocking=False):
                shutil.rmtree(folder)
                excess -= taken

    def _lock(self, key: str, blocking: bool = True) -> Any:
        return FileLock(self.folder / f"{key}.lock", blocking=blocking)

    def _index(self, key: str) -> _Index | None:
        try:
            checksum, _, body = (self.folder / key / _INDEX).read_bytes().partition(b"\n")
        except OSError:
            return None
        intact = checksum == xxhash.xxh3_128_hexdigest(body).encode()
        return msgspec.json.decode(body, type=_Index) if intact else None

    def _load(self, key: str) -> tuple[list[StepRecord], Entry] | None:
        folder, index = self.folder / key, self._index(key)
        if index is None:
            return None
        try:
            arrays = {
                name: map_file(folder / Path(name).name, stored.dtype, stored.shape)
                for name, stored in index.files.items()
                if np.dtype(stored.dtype).kind in "iuf"
            }
            os.utime(folder)
        except (OSError, ValueError):
            return None
        checksums = {name: stored.checksum for name, stored in index.files.items()}
        if {name: _checksum(array) for name, array in arrays.items()} != checksums:
            return None
        return index.steps, Entry(arrays, msgspec.json.decode(arrays.pop(_DATA).data))

    def _store(self, key: str, entry: Entry, records: list[StepRecord], scratch: Path) -> None:
        draft = Path(tempfile.mkdtemp(dir=scratch)) / key
        draft.mkdir()
        files = {}
        data = np.frombuffer(msgspec.json.encode(entry.data), np.uint8)
        for name, array in {**entry.arrays, _DATA: data}.items():
            _place(array, draft / name)
            files[name] = _Stored(array.dtype.str, array.shape, _checksum(array))
        body = msgspec.json.encode(_Index(records, files))
        (draft / _INDEX).write_bytes(xxhash.xxh3_128_hexdigest(body).encode() + b"\n" + body)
        shutil.rmtree(self.folder / key, ignore_errors=True)
        draft.rename(self.folder / key)


def _place(array: Array, path: Path) -> None:
    """Link to the array's own file where it has one, so that its bytes are written only once."""
    if file := backing_file(array):
        with suppress(OSError):
            path.hardlink_to(file)
            return
    path.write_bytes(np.ascontiguousarray(array).reshape(-1).data)


def _checksum(array: Array) -> str:
    digest, content = xxhash.xxh3_128(), np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    for start, stop in spans(len(content), _BYTES_MAPPED):
        digest.update(content[start:stop].data)
        release(array)
    return digest.hexdigest()
