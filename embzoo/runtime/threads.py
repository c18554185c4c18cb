"""The cores that this process may use, and the threads that queries share."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache

_MOST_QUERY_THREADS = 16


def available_threads() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def query_threads() -> tuple[ThreadPoolExecutor, int]:
    """A pool and its size. A fork leaves the threads behind, so each process has its own."""
    return _pool_of(os.getpid())


@cache
def _pool_of(process: int) -> tuple[ThreadPoolExecutor, int]:
    return ThreadPoolExecutor(size := min(available_threads(), _MOST_QUERY_THREADS)), size
