"""Large arrays live in files, so that memory holds only what a stage is working on."""

import math
import mmap
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from embzoo.arrays import Array

CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def map_file(path: Path, dtype: DTypeLike, shape: tuple[int, ...], mode: Any = "r") -> Array:
    """A raw file as an array."""
    if math.prod(shape):
        return np.asarray(np.memmap(path, dtype, mode, shape=shape))
    empty = np.empty(shape, dtype)  # an empty file cannot be mapped
    empty.flags.writeable = mode != "r"
    return empty


def write_file(array: Array, path: Path) -> None:
    """Put an array's bytes at a path, by a link where they are in a file already."""
    if (mapped := _backing_file(array)) is not None:
        with suppress(OSError):
            path.hardlink_to(mapped.filename)
            return
    path.write_bytes(np.ascontiguousarray(array).reshape(-1).data)


def flush(array: Array) -> None:
    """Write the changes of a mapped array to its file, where other machines see them."""
    if array.flags.writeable and (mapped := _backing_file(array)) is not None:
        mapped.flush()


def _backing_file(array: Array) -> Any:
    """The mapped file that holds exactly this array's bytes, if there is one."""
    base = array.base
    while isinstance(base, np.ndarray) and isinstance(base.base, np.ndarray):
        base = base.base
    whole = isinstance(base, np.memmap) and base.offset == 0 and base.nbytes == array.nbytes
    return base if whole and array.flags.c_contiguous else None


def release(*arrays: Array) -> None:
    """Give back the memory that mapped arrays hold. They stay valid, and are read again if used."""
    for array in arrays:
        owner: Any = array
        while isinstance(owner, np.ndarray):
            owner = owner.base
        if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            owner.madvise(mmap.MADV_DONTNEED)


class Spool:
    """A flat array of unknown length, written to a file part by part."""

    def __init__(self, folder: Path, dtype: DTypeLike) -> None:
        descriptor, name = tempfile.mkstemp(dir=folder)
        self._file = open(descriptor, "wb")  # noqa: SIM115, PTH123
        self._path = Path(name)
        self._dtype = np.dtype(dtype)
        self.size = 0

    def append(self, part: Array) -> None:
        self._file.write(np.ascontiguousarray(part, self._dtype).data)
        self.size += part.size

    def finish(self, writable: bool = False) -> Array:
        """All that was appended, memory-mapped. The file goes when the last view of it does."""
        self._file.close()
        array = map_file(self._path, self._dtype, (self.size,), "r+" if writable else "r")
        weakref.finalize(array if array.base is None else array.base, _discard, self._path)
        return array


def _discard(path: Path) -> None:
    with suppress(OSError):  # its folder is deleted in any case
        path.unlink()
