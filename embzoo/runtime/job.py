"""The means that a stage works with: threads, memory, a seed and a listener."""

import hashlib
import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, Protocol, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import DTypeLike

from embzoo.arrays import Array, Ints
from embzoo.errors import warn
from embzoo.runtime.scratch import Spool, aligned_zeros


class Listener:
    """Hears of a build's progress. This one ignores it; subclass it to show it."""

    def started(self, step: str) -> None:
        """A step began. Steps nest: one may start, and finish, inside another."""

    def advanced(self, fraction: float, detail: str) -> None:
        """The innermost step has done `fraction` of its work."""

    def finished(self, step: str, seconds: float, reused: bool) -> None:
        """The innermost step ended; `reused` says that its result was stored already."""

    def failed(self, step: str) -> None:
        """The innermost step ended with an error, which its caller will hear of."""

    def compiling(self, kernel: str) -> None:
        """A kernel is being compiled, as happens on its first use. Any thread may say so."""

    def noted(self, message: str) -> None:
        """Something that the user should know about the result."""

    def status(self, message: str) -> None:
        """How the work is going, which has no bearing on the result. By default, a note."""
        self.noted(message)


class NoteRecorder(Listener):
    """Passes everything on to another listener, but each note only once, and keeps the notes."""

    def __init__(self, listener: Listener) -> None:
        self.notes: list[str] = []
        self._listener = listener
        for event in ("started", "advanced", "finished", "failed", "compiling", "status"):
            setattr(self, event, getattr(listener, event))

    def noted(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(str(message))
            self._listener.noted(message)


class WarningListener(Listener):
    """The listener of a caller who gives none: notes become warnings."""

    def noted(self, message: str) -> None:
        warn(message)

    def status(self, message: str) -> None:
        pass


T = TypeVar("T")
R = TypeVar("R")
Arrays = tuple[Array, ...]
"""A piece of a large result."""
_THREAD = threading.local()
OPEN_LISTENERS: list[Listener] = []
"""Those of the open jobs. The last one hears of compiling."""
MIN_MEMORY = 256 << 20
"""The smallest budget that a user may give."""


def derive_long_seed(seed: int, *purpose: object) -> int:
    """A seed of 56 bits for one purpose, independent of the seeds for all others."""
    return int.from_bytes(hashlib.sha256(repr((seed, *purpose)).encode()).digest()[:7])


def derive_seed(seed: int, *purpose: object) -> int:
    """The same in 32 bits, which is all that scikit-learn and NumPy's RandomState take."""
    return derive_long_seed(seed, *purpose) % 2**32


def spans(length: int, step: int) -> list[tuple[int, int]]:
    """Consecutive ranges of `step` that cover `length`."""
    return [(start, min(start + step, length)) for start in range(0, length, step)]


def balanced_spans(offsets: Ints, load: int) -> list[tuple[int, int]]:
    """Ranges of rows that each hold about `load`, given the running total before each row."""
    marks = np.searchsorted(offsets, np.arange(offsets[0], offsets[-1], load))
    edges = np.unique(np.concatenate([[0], marks, [len(offsets) - 1]])).tolist()
    return list(pairwise(edges))


class Workers(Protocol):
    """Other machines that see the job's scratch folder."""

    @property
    def shares(self) -> int: ...
    def spread(
        self, job: "Job", function: Callable[["Job", T], Iterable[Arrays]], items: Sequence[T]
    ) -> Iterator[Arrays]: ...


@dataclass(frozen=True)
class Job:
    """Threads, memory, a seed and a way to report. No result may depend on threads or memory."""

    long_seed: int
    threads: int
    memory: int
    """The bytes of memory that the stage may hold."""
    scratch: Path
    """A folder that is deleted when the build ends."""
    pool: ThreadPoolExecutor
    listener: Listener
    device: str = "cpu"
    backend: str = "numpy"
    checkpoints: Path | None = None
    """A folder that outlives an interrupted build, for this stage and input alone."""
    facts: dict[str, Any] = field(default_factory=dict)
    """What the stage found out, as JSON values. The manifest records them."""
    models: Mapping[str, Any] = field(default_factory=dict)
    """The `Embedding` of each model that an option of the stage names."""
    workers: Workers | None = None
    _resident: WeakValueDictionary[int, Any] = field(default_factory=WeakValueDictionary)

    @property
    def seed(self) -> int:
        """The stage's seed in 32 bits."""
        return self.long_seed % 2**32

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Apply `function` on the job's threads. Results come in order, with few held at once."""
        if getattr(_THREAD, "pool", None) is self.pool:  # waiting for it could take every thread
            yield from map(function, items)
            return

        def call(item: T) -> R:
            _THREAD.pool = self.pool
            return function(item)

        running: deque[Future[R]] = deque()
        for item in items:
            running.append(self.pool.submit(call, item))
            if len(running) > 2 * self.threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def each(self, function: Callable[[T], object], items: Iterable[T]) -> None:
        """Apply `function` on the job's threads, for its effect."""
        deque(self.map(function, items), maxlen=0)

    @property
    def shares(self) -> int:
        """How many items `spread` needs to keep every machine busy."""
        return self.workers.shares if self.workers else 1

    def spread(
        self, function: Callable[["Job", T], Iterable[Arrays]], items: Sequence[T]
    ) -> Iterator[Arrays]:
        """The parts that `function` yields for each item, in order, made here or on a cluster.

        It is given a job to use the threads and memory of, but not the seed. It and the items must
        be picklable; large arrays travel as files.
        """
        if self.workers:
            return self.workers.spread(self, function, items)
        return chain.from_iterable(function(self, item) for item in items)

    def progress(self, fraction: float, detail: str = "") -> None:
        self.listener.advanced(fraction, detail)

    def spool(self, dtype: DTypeLike) -> Spool:
        return Spool(self.scratch, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
        """Aligned zeros: in memory until such arrays fill half the budget, then in a file."""
        count = math.prod(shape)
        held = sum(array.nbytes for array in self._resident.values())
        if held + count * np.dtype(dtype).itemsize <= self.memory // 2:
            array = aligned_zeros(shape, dtype)
            self._resident[id(array.base)] = array.base
            return array
        # Writing the zeros reserves the disk now; a sparse file would crash on a full disk later.
        spool, blank = self.spool(dtype), np.zeros(1 << 20, dtype)
        for start, stop in spans(count, len(blank)):
            spool.append(blank[: stop - start])
        return spool.finish(writable=True).reshape(shape)
