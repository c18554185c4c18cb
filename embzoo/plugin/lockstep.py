"""Threads that work through the phases of one kernel together, without returning to Python.

Each phase is cut in tasks. A thread takes its own task, then any that is still unclaimed, so one
that the system has descheduled does not hold up the others.
"""

import os
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.core import types

from embzoo.arrays import Ints
from embzoo.runtime.job import Job
from embzoo.runtime.kernels import element_pointer, intrinsic, lean_inline
from embzoo.runtime.scratch import aligned_zeros

__all__ = ["claim_task", "finish_task", "run_together", "specialised"]
_COUNTER_STRIDE = 16
"""Counters lie this far apart, so that no two share a cache line."""
_SPINS_BEFORE_STEALING = 1000
_SPINS_BEFORE_YIELDING = 100_000
_yield_processor = types.ExternalFunction(
    "SwitchToThread" if os.name == "nt" else "sched_yield", types.intc()
)


def specialised(function: Any, arguments: tuple[Any, ...]) -> Callable[..., None]:
    """A kernel's compiled code for arguments of these types. It checks no later call's types."""
    return cast(Callable[..., None], function.compile(tuple(map(numba.typeof, arguments))))


def run_together(work: Callable[[int, Ints], object], threads: int, tasks: int, job: Job) -> None:
    """Call `work(thread, counters)` on `threads` of the job's threads."""
    counters = aligned_zeros(((tasks + 1) * _COUNTER_STRIDE,), np.int64)
    job.each(lambda thread: work(thread, counters), range(threads))


@intrinsic
def _read(_: Any, counters: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = element_pointer(context, builder, counters, *arguments)
        return builder.load_atomic(pointer, "acquire", 8)

    return types.int64(counters, types.intp), generate


@intrinsic
def _update(_: Any, operation: Any, counters: Any, index: Any, value: Any) -> Any:
    """Apply an atomic operation to a counter, and give what it held before."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = element_pointer(context, builder, counters, *arguments[1:3])
        return builder.atomic_rmw(operation.literal_value, pointer, arguments[3], "acq_rel")

    return types.int64(operation, counters, types.intp, types.int64), generate


@lean_inline
def claim_task(counters: Ints, phase: int, thread: int, tasks: int) -> int:
    """A task of the phase to work on, or −1 once all its tasks are finished."""
    spins = 0
    while _read(counters, tasks * _COUNTER_STRIDE) < (phase + 1) * tasks:
        task = thread if spins < _SPINS_BEFORE_STEALING else spins % tasks
        unclaimed = _read(counters, task * _COUNTER_STRIDE) == phase
        if unclaimed and _update("max", counters, task * _COUNTER_STRIDE, phase + 1) == phase:
            return task
        spins += 1
        if spins > _SPINS_BEFORE_YIELDING:
            _yield_processor()
    return -1


@lean_inline
def finish_task(counters: Ints, tasks: int) -> None:
    _update("add", counters, tasks * _COUNTER_STRIDE, 1)
