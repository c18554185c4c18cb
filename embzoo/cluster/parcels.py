"""Hands values to other machines through a shared folder, so that Dask carries only paths."""

import hashlib
import io
import pickle
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from embzoo.compute.job import Part
from embzoo.compute.scratch import map_file, write_file

_LARGE_BYTES = 1 << 16


@dataclass(frozen=True)
class Parcel:
    """A pickled value whose large arrays are files of their own, to be mapped where it is used."""

    path: Path
    sha256: str

    @classmethod
    def pack(cls, value: object, folder: Path) -> "Parcel":
        packed, path = io.BytesIO(), _unused(folder)
        _Packer(packed, folder).dump(value)
        path.write_bytes(packed.getvalue())
        return cls(path, hashlib.sha256(packed.getvalue()).hexdigest())

    def unpack(self) -> Any:
        packed = self.path.read_bytes()
        # Unpickling runs code, and more people may write to a registry than reach the scheduler.
        if hashlib.sha256(packed).hexdigest() != self.sha256:
            raise OSError(f"{self.path} is not the file that was sent")
        return pickle.loads(packed)


class _Packer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, folder: Path) -> None:
        super().__init__(file)
        self._folder = folder

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray) or value.nbytes < _LARGE_BYTES:
            return NotImplemented
        path = _unused(self._folder)
        write_file(value, path)  # a link outlives the cache's own name for the file
        return map_file, (path, value.dtype, value.shape)


def write_parts(parts: Iterable[Part], folder: Path) -> Path:
    """A new file each time, so that a task that runs twice never meets its first attempt."""
    path = _unused(folder)
    with path.open("wb") as file:
        for part in parts:
            for array in (np.array(len(part)), *part):
                np.save(file, array)
    return path


def read_parts(path: Path) -> Iterator[Part]:
    """What `write_parts` wrote, once: the file is then deleted."""
    with path.open("rb") as file:
        size = path.stat().st_size
        while file.tell() < size:
            yield tuple(np.load(file) for _ in range(int(np.load(file))))
    path.unlink()


def _unused(folder: Path) -> Path:
    return folder / uuid.uuid4().hex
