"""The stage cache: results under content keys. A damaged entry is a miss."""

import os
import tempfile
from collections.abc import Container
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import xxhash

from embzoo.arrays import Array
from embzoo.artifacts.corpus import Corpus, Phrase
from embzoo.artifacts.documents import Column, Documents
from embzoo.artifacts.embedding import Embedding
from embzoo.artifacts.matrix import Counts
from embzoo.model.folder import read_plain
from embzoo.model.manifest import StepRecord
from embzoo.registry.home import CACHE, STAMP, delete, locked
from embzoo.registry.storing import cache_entries, evict
from embzoo.runtime.job import Job, Listener, spans
from embzoo.runtime.resources import parse_size
from embzoo.runtime.scratch import map_file, release, write_file

DEFAULT_SIZE = "20G"
_INDEX = "index"
_DATA = "data"
_BYTES_MAPPED = 1 << 26
_COUNTS = ("offsets", "columns", "values", "totals", "column_totals")
Trace = dict[str, list[StepRecord]]
"""The steps that led to a result, in order, under the key of the node that each belongs to."""


class _Stored(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    checksum: str


class _Index(msgspec.Struct):
    trace: Trace
    files: dict[str, _Stored]


class Cache:
    """The cache under a home. Processes that share it compute each entry once."""

    def __init__(self, home: Path, enabled: bool = True) -> None:
        self.folder = home / CACHE
        self.enabled = enabled

    def locked(self, key: str | None, listener: Listener) -> AbstractContextManager[None]:
        if key is None or not self.enabled:
            return nullcontext()
        return locked(
            self.folder / key, partial(listener.status, "Waiting for a stage of another build.")
        )

    def trace(self, key: str | None) -> Trace | None:
        """The steps that made an entry, without reading its arrays."""
        return index.trace if (index := self._index(key)) else None

    def load(self, key: str | None, artifact: type, job: Job) -> tuple[Any, Trace] | None:
        if (index := self._index(key)) is None:
            return None
        folder = self.folder / str(key)
        try:
            arrays = {
                name: map_file(folder / name, f.dtype, f.shape) for name, f in index.files.items()
            }
            os.utime(folder)
        except (OSError, ValueError):
            return None
        if any(_checksum(arrays[name]) != file.checksum for name, file in index.files.items()):
            return None
        return unpacked(
            artifact, arrays, msgspec.json.decode(arrays.pop(_DATA).data), job
        ), index.trace

    def store(self, key: str | None, artifact: type, value: Any, trace: Trace, job: Job) -> Any:
        """Keep a value, and give it back as `load` would, so that nothing depends on the cache."""
        arrays, data = packed(value)
        if key is not None and self.enabled:
            try:
                encoded = np.frombuffer(msgspec.json.encode(data), np.uint8)
                self._write(key, arrays | {_DATA: encoded}, trace, job.scratch)
                delete(self._checkpoints(key))
            except OSError as error:  # the model itself may still fit on the disk
                job.listener.status(f"A stage was not cached: {error.strerror}.")
        return unpacked(artifact, arrays, data, job)

    def checkpoints(self, key: str | None) -> Path | None:
        """A folder for the unfinished work on `key`. Storing the entry deletes it."""
        return self._checkpoints(key) if key and self.enabled else None

    def trim(self, spared: Container[object] = ()) -> None:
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

    def _index(self, key: str | None) -> _Index | None:
        with suppress(OSError, ValueError):
            if key and self.enabled and not (self.folder / key).is_symlink():
                seal, _, body = read_plain(self.folder / key / _INDEX).partition(b"\n")
                if seal == self._seal(key, body):
                    return msgspec.json.decode(body, type=_Index)
        return None

    def _write(self, key: str, arrays: dict[str, Array], trace: Trace, scratch: Path) -> None:
        with tempfile.TemporaryDirectory(dir=scratch) as parent:
            draft = Path(parent) / key
            draft.mkdir()
            files = {}
            for name, array in arrays.items():
                write_file(array, draft / name)
                files[name] = _Stored(array.dtype.str, array.shape, _checksum(array))
            body = msgspec.json.encode(_Index(trace, files))
            (draft / _INDEX).write_bytes(self._seal(key, body) + b"\n" + body)
            delete(self.folder / key)
            draft.rename(self.folder / key)


def packed(value: Documents | Corpus | list[Counts] | Embedding) -> tuple[dict[str, Array], Any]:
    """A result as arrays by name, and JSON values."""
    if isinstance(value, Documents):
        arrays, data = packed(value.corpus)
        columns = value.columns.values()
        arrays |= {f"codes{n}": c.codes for n, c in enumerate(columns) if len(c.values) > 1}
        size = max((len(column.codes) for column in columns), default=0)
        return arrays, (data, {name: c.values for name, c in value.columns.items()}, size)
    if isinstance(value, list):
        arrays = {f"{name}{n}": getattr(b, name) for n, b in enumerate(value) for name in _COUNTS}
        return arrays, [{n: getattr(b, n) for n in ("contexts", "weight", "width")} for b in value]
    labels = value.words, value.phrases, value.text_stages
    if isinstance(value, Corpus):
        return {"tokens": value.tokens, "counts": value.counts}, labels
    return value.to_arrays(), (*labels, value.context_words)


def unpacked(artifact: type, arrays: dict[str, Any], data: Any, job: Job) -> Any:
    if artifact is Documents:
        zeros = np.broadcast_to(np.int32(0), data[2])
        columns = {
            n: Column(data[1][n], arrays.get(f"codes{i}", zeros)) for i, n in enumerate(data[1])
        }
        return Documents(unpacked(Corpus, arrays, data[0], job), columns)
    if artifact is Counts:
        return [Counts(*(arrays[f"{a}{n}"] for a in _COUNTS), **b) for n, b in enumerate(data)]
    words, phrases, stages = data[0], tuple(Phrase(*row) for row in data[1]), tuple(data[2])
    if artifact is Corpus:
        return Corpus(words, arrays["counts"], arrays["tokens"], job, phrases, stages)
    labels = {"phrases": phrases, "text_stages": stages, "context_words": data[3]}
    return Embedding.from_arrays(words, arrays, **labels)


def _checksum(array: Array) -> str:
    digest, content = xxhash.xxh3_128(), np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    for start, stop in spans(len(content), _BYTES_MAPPED):
        digest.update(content[start:stop].data)
        release(array)
    return digest.hexdigest()
