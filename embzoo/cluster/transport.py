"""Hands values to other machines through a shared folder, and carries their progress back."""

import hashlib
import io
import pickle
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from embzoo.pipeline.executor import Node
from embzoo.runtime.job import Arrays, Listener
from embzoo.runtime.scratch import flush, map_file, write_file

_LARGE_BYTES = 1 << 16


@dataclass(frozen=True)
class SharedPickle:
    """A pickled value whose large arrays are files of their own, to be mapped where it is used."""

    path: Path
    sha256: str

    @classmethod
    def pack(
        cls, value: object, folder: Path, stand_in: Callable[[Node], Node] = copy
    ) -> "SharedPickle":
        """`stand_in` replaces each node that only this machine can compute."""
        packed, path = io.BytesIO(), _unused(folder)
        _Packer(packed, folder, stand_in).dump(value)
        path.write_bytes(packed.getvalue())
        return cls(path, hashlib.sha256(packed.getvalue()).hexdigest())

    def unpack(self) -> Any:
        packed = self.path.read_bytes()
        # Unpickling runs code, and more people may write to a registry than reach the scheduler.
        if hashlib.sha256(packed).hexdigest() != self.sha256:
            raise OSError(f"{self.path} is not the file that was sent")
        return pickle.loads(packed)


class _Packer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, folder: Path, stand_in: Callable[[Node], Node]) -> None:
        super().__init__(file)
        self._folder, self._stand_in = folder, stand_in

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Node) and value.local:
            return Node, tuple(vars(self._stand_in(value)).values())
        if not isinstance(value, np.ndarray) or value.nbytes < _LARGE_BYTES:
            return NotImplemented
        path = _unused(self._folder)
        flush(value)
        write_file(value, path)  # a link outlives the cache's own name for the file
        return map_file, (path, value.dtype, value.shape)


def write_parts(parts: Iterable[Arrays], folder: Path) -> Path:
    """A new file each time, so that a task that runs twice never meets its first attempt."""
    path = _unused(folder)
    with path.open("wb") as file:
        for part in parts:
            for array in (np.array(len(part)), *part):
                np.save(file, array)
    return path


def read_parts(path: Path) -> Iterator[Arrays]:
    """What `write_parts` wrote, once: the file is then deleted."""
    with path.open("rb") as file:
        size = path.stat().st_size
        while file.tell() < size:
            yield tuple(np.load(file) for _ in range(int(np.load(file))))
    path.unlink()


def _unused(folder: Path) -> Path:
    return folder / uuid.uuid4().hex


_SECONDS_BETWEEN_ADVANCES = 0.5


class Sender(Listener):
    """On the worker. Steps of tasks that run side by side do not nest, so those send only notes."""

    def __init__(self, send: Callable[[list[Any]], None], steps: bool) -> None:
        self._send, self._steps = send, steps
        self._advanced = 0.0
        self._step("began")

    def started(self, step: str) -> None:
        self._step("started", step)

    def advanced(self, fraction: float, detail: str) -> None:
        if time.monotonic() - self._advanced > _SECONDS_BETWEEN_ADVANCES:
            self._advanced = time.monotonic()
            self._step("advanced", float(fraction), detail)

    def finished(self, step: str, seconds: float, reused: bool) -> None:
        self._step("finished", step, seconds, reused)

    def failed(self, step: str) -> None:
        self._step("failed", step)

    def noted(self, message: str) -> None:
        self._send(["noted", message])

    def status(self, message: str) -> None:
        self._send(["status", message])

    def _step(self, *event: object) -> None:
        if self._steps:
            self._send(list(event))


class Receiver:
    """Repeats events to a listener, whose steps stay paired when a task starts over."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._open: list[tuple[str, float]] = []
        self._began = False

    def receive(self, event: Sequence[Any]) -> None:
        kind, *arguments = event
        if kind == "began":
            self._begin()
            return
        if kind == "started":
            self._open.append((arguments[0], time.monotonic()))
        elif kind in ("finished", "failed"):
            if not self._open:  # from a worker that was given up for lost
                return
            self._open.pop()
        getattr(self._listener, kind)(*arguments)

    def _begin(self) -> None:
        while self._open:
            step, began = self._open.pop()
            self._listener.finished(step, time.monotonic() - began, False)
        if self._began:
            self._listener.status("A worker was lost. Another goes on from the last cached stage.")
        self._began = True
