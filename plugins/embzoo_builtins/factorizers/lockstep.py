"""Threads that work through the phases of one kernel together, without returning to Python.

Each phase is cut in shares. A thread takes its own share, then any that
is still unclaimed, so one that the system has put aside does not hold up the others.
"""

import os
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.core import types

from embzoo.plugin import Ints, Job, aligned_zeros
from embzoo.plugin.kernels import element_pointer, intrinsic, lean_inline

_APART = 16
"""Counters lie this far apart, so that no two share a cache line."""
_SPINS_BEFORE_STEALING = 1000
_SPINS_BEFORE_YIELDING = 100_000
_yield_processor = types.ExternalFunction(
    "SwitchToThread" if os.name == "nt" else "sched_yield", types.intc()
)


def specialised(function: Any, arguments: tuple[Any, ...]) -> Callable[..., None]:
    """A kernel's compiled code for arguments of these types. It checks no later call's types."""
    return cast(Callable[..., None], function.compile(tuple(map(numba.typeof, arguments))))


def run_together(work: Callable[[int, Ints], object], threads: int, shares: int, job: Job) -> None:
    """Call `work(thread, board)` on `threads` of the job's threads."""
    board = aligned_zeros(((shares + 1) * _APART,), np.int64)
    job.each(lambda thread: work(thread, board), range(threads))


@intrinsic
def _read(_: Any, board: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = element_pointer(context, builder, board, *arguments)
        return builder.load_atomic(pointer, "acquire", 8)

    return types.int64(board, types.intp), generate


@intrinsic
def _update(_: Any, operation: Any, board: Any, index: Any, value: Any) -> Any:
    """Apply an atomic operation to a counter, and give what it held before."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = element_pointer(context, builder, board, *arguments[1:3])
        return builder.atomic_rmw(operation.literal_value, pointer, arguments[3], "acq_rel")

    return types.int64(operation, board, types.intp, types.int64), generate


@lean_inline
def claim_share(board: Ints, phase: int, thread: int, shares: int) -> int:
    """A share of the phase to work on, or −1 once all its shares are finished."""
    spins = 0
    while _read(board, shares * _APART) < (phase + 1) * shares:
        share = thread if spins < _SPINS_BEFORE_STEALING else spins % shares
        unclaimed = _read(board, share * _APART) == phase
        if unclaimed and _update("max", board, share * _APART, phase + 1) == phase:
            return share
        spins += 1
        if spins > _SPINS_BEFORE_YIELDING:
            _yield_processor()
    return -1


@lean_inline
def finish_share(board: Ints, shares: int) -> None:
    _update("add", board, shares * _APART, 1)
