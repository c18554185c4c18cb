"""The means that a stage works with."""

import hashlib
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, Protocol, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import DTypeLike

from embzoo.arrays import Array, Ints
from embzoo.compute.progress import Listener
from embzoo.compute.scratch import Spool, aligned_zeros

T = TypeVar("T")
R = TypeVar("R")
Part = tuple[Array, ...]
"""A piece of a large result."""
MIN_MEMORY = 256 << 20
"""The smallest budget that a user may give."""


def derive_seed(seed: int, *purpose: object) -> int:
    """A seed for one purpose, independent of the seeds for all others."""
    return int.from_bytes(hashlib.sha256(repr((seed, *purpose)).encode()).digest()[:7])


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
        self, job: "Job", function: Callable[["Job", T], Iterable[Part]], items: Sequence[T]
    ) -> Iterator[Part]: ...


@dataclass(frozen=True)
class Job:
    """Threads, memory, a seed and a way to report. No result may depend on threads or memory."""

    seed: int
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
    workers: Workers | None = None
    _resident: WeakValueDictionary[int, Any] = field(default_factory=WeakValueDictionary)

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Apply `function` on the job's threads. Results come in order, with few held at once."""
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(self.pool.submit(function, item))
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
        self, function: Callable[["Job", T], Iterable[Part]], items: Sequence[T]
    ) -> Iterator[Part]:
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
