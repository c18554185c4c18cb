"""The stage cache: results under content keys. A damaged entry is a miss."""

import os
import tempfile
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import xxhash

from embzoo.arrays import Array
from embzoo.compute.job import spans
from embzoo.compute.resources import parse_size
from embzoo.compute.scratch import map_file, release, write_file
from embzoo.model.folder import read_plain
from embzoo.model.manifest import StepRecord
from embzoo.pipeline.steps import Steps
from embzoo.registry.cleanup import cache_entries, evict
from embzoo.registry.home import CACHE, STAMP, delete, locked

DEFAULT_SIZE = "20G"
_INDEX = "index"
_DATA = "data"
_BYTES_MAPPED = 1 << 26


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
        self.folder = home / CACHE
        self.enabled = enabled

    def fetch(self, key: str | None, steps: Steps, compute: Callable[[], Entry]) -> Entry:
        """The entry for `key`, computed unless it is stored. `None` is never cached."""
        if key is None or not self.enabled:
            return compute()
        waiting = partial(steps.job.listener.status, "Waiting for a stage of another build.")
        with locked(self.folder / key, waiting):
            if stored := self._load(key):
                steps.replay(stored[0])
                return stored[1]
            before = len(steps.records)
            entry = compute()
            try:
                self._store(key, entry, steps.records[before:], steps.job.scratch)
            except OSError as error:  # the model itself may still fit on the disk
                steps.job.listener.status(f"A stage was not cached: {error.strerror}.")
            else:
                delete(self._checkpoints(key))
            return entry

    def recorded_steps(self, key: str | None) -> list[StepRecord] | None:
        """The steps that made an entry, without reading its arrays."""
        index = self._index(key) if key and self.enabled else None
        return index.steps if index else None

    def checkpoints(self, key: str) -> Path | None:
        """A folder for the unfinished work on `key`. Storing the entry deletes it."""
        return self._checkpoints(key) if self.enabled else None

    def trim(self, spared: Container[str] = ()) -> None:
        """Delete the least recently used entries until those not `spared` are within the cap."""
        idle = [
            e for e in cache_entries(self.folder) if e.path.name.partition(".")[0] not in spared
        ]
        evict(idle, parse_size(os.environ.get("EMBZOO_CACHE_SIZE") or DEFAULT_SIZE))

    def _stamp(self) -> int:
        """When the cache was made: a time that no archive or copy can set.

        Kernels trust cached ids to be in range, so what came from elsewhere must be a miss.
        """
        path = self.folder / STAMP
        self.folder.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
        return path.lstat().st_ctime_ns

    def _seal(self, key: str, body: bytes) -> bytes:
        return xxhash.xxh3_128_hexdigest(f"{self._stamp()} {key}".encode() + body).encode()

    def _checkpoints(self, key: str) -> Path:
        return self.folder / f"{key}.{self._stamp()}.checkpoints"

    def _index(self, key: str) -> _Index | None:
        with suppress(OSError, ValueError):
            if not (self.folder / key).is_symlink():
                seal, _, body = read_plain(self.folder / key / _INDEX).partition(b"\n")
                if seal == self._seal(key, body):
                    return msgspec.json.decode(body, type=_Index)
        return None

    def _load(self, key: str) -> tuple[list[StepRecord], Entry] | None:
        folder, index = self.folder / key, self._index(key)
        if index is None:
            return None
        try:
            arrays = {
                name: map_file(folder / name, stored.dtype, stored.shape)
                for name, stored in index.files.items()
            }
            os.utime(folder)
        except (OSError, ValueError):
            return None
        checksums = {name: stored.checksum for name, stored in index.files.items()}
        if {name: _checksum(array) for name, array in arrays.items()} != checksums:
            return None
        return index.steps, Entry(arrays, msgspec.json.decode(arrays.pop(_DATA).data))

    def _store(self, key: str, entry: Entry, records: list[StepRecord], scratch: Path) -> None:
        data = np.frombuffer(msgspec.json.encode(entry.data), np.uint8)
        with tempfile.TemporaryDirectory(dir=scratch) as parent:
            draft = Path(parent) / key
            draft.mkdir()
            files = {}
            for name, array in {**entry.arrays, _DATA: data}.items():
                write_file(array, draft / name)
                files[name] = _Stored(array.dtype.str, array.shape, _checksum(array))
            body = msgspec.json.encode(_Index(records, files))
            (draft / _INDEX).write_bytes(self._seal(key, body) + b"\n" + body)
            delete(self.folder / key)
            draft.rename(self.folder / key)


def _checksum(array: Array) -> str:
    digest, content = xxhash.xxh3_128(), np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    for start, stop in spans(len(content), _BYTES_MAPPED):
        digest.update(content[start:stop].data)
        release(array)
    return digest.hexdigest()
