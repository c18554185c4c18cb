"""What the user allows a build to use, and the job that results."""

import os
import re
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from threadpoolctl import threadpool_limits

from embzoo.errors import BuildError
from embzoo.runtime.job import MIN_MEMORY, OPEN_LISTENERS, Job, Listener, WarningListener
from embzoo.runtime.threads import available_threads

MAX_THREADS = 1024
DEFAULT_MEMORY_SHARE = 0.75


def parse_size(size: int | str) -> int:
    """Bytes from a number or from text such as `4G` or `500 MB`."""
    found = re.fullmatch(r"([0-9]{1,18}\.?[0-9]*)\s*(?:([KMGT])I?)?B?", str(size).strip().upper())
    if found is None:
        raise BuildError(f"Cannot read {size!r} as a size. Write it as 4G or 500M.")
    return int(float(found[1]) * 1024 ** " KMGT".index(found[2] or " "))


def check_budget(memory: int | str | None) -> None:
    """Refuse a budget that no build could keep."""
    if memory is not None and parse_size(memory) < MIN_MEMORY:
        raise BuildError(
            f"A memory budget of {parse_size(memory):,} bytes is too small for any build. "
            f"Give --memory at least {MIN_MEMORY >> 20}M, with its unit, as in 4G."
        )


class _SerialBlas:
    """BLAS rounds differently on different numbers of threads, so work is split above it.

    The limit is the whole process's, so it stays until the last of overlapping jobs ends.
    """

    def __init__(self) -> None:
        self._lock, self._limits, self._jobs = threading.Lock(), ExitStack(), 0

    def __enter__(self) -> None:
        with self._lock:
            self._limits.enter_context(threadpool_limits(1, "blas"))
            self._jobs += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._jobs -= 1
            if not self._jobs:
                self._limits.close()


_SERIAL_BLAS = _SerialBlas()


def serial_scipy() -> _SerialBlas:
    """SciPy has a BLAS of its own, which a limit reaches only once it is loaded."""
    import_module("scipy.linalg")
    return _SERIAL_BLAS


@contextmanager
def open_job(
    scratch: Path,
    threads: int | None = None,
    memory: int | str | None = None,
    listener: Listener | None = None,
) -> Iterator[Job]:
    """A job on the CPU with its own threads."""
    if threads is None:
        threads = available_threads()
    if not 1 <= threads <= MAX_THREADS:
        raise BuildError(f"The number of threads must be 1 to {MAX_THREADS}, not {threads}.")
    if memory is None:
        memory = int(available_memory() * DEFAULT_MEMORY_SHARE)
    with ThreadPoolExecutor(threads) as pool, _SERIAL_BLAS, ExitStack() as stack:
        OPEN_LISTENERS.append(listener := listener or WarningListener())
        stack.callback(OPEN_LISTENERS.remove, listener)
        yield Job(0, threads, parse_size(memory), scratch, pool, listener)


def choose_backend(
    stage: str, backends: Mapping[str, tuple[str, ...]], device: str, backend: str | None
) -> tuple[str, str]:
    """The kind of device and the back end that a factorizer will run on."""
    if device not in ("auto", "cpu", "gpu"):
        raise BuildError(f"The device must be auto, cpu or gpu, not {device!r}.")
    if device == "auto":
        on_gpu = backends.get("gpu", ())
        suits_gpu = bool(on_gpu) and (backend is None or backend in on_gpu)
        device = "gpu" if suits_gpu and _has_gpu() else "cpu"
    elif device == "gpu" and device in backends and not _has_gpu():
        raise BuildError(
            "A GPU was asked for, but JAX finds none. "
            "Install embzoo's cuda extra on a machine with an NVIDIA GPU, or use --device cpu."
        )
    if device not in backends:
        raise BuildError(f"{stage} does not run on a {device.upper()}. Leave out --device.")
    if backend is not None and backend not in backends[device]:
        raise BuildError(
            f"{stage} has no back end {backend!r} on the {device.upper()}. "
            f"Use --backend {' or '.join(backends[device])}."
        )
    if (backend := backend or backends[device][0]) == "jax":
        if find_spec("jax") is None:
            raise BuildError(
                f"The JAX back end of {stage} needs jax, which is not installed and has no wheels "
                "for Intel Macs. Leave out --backend, or use another method."
            )
        _share_gpu()
    return device, backend


def _share_gpu() -> None:
    """JAX would take three quarters of a card at once, and leave no room for a second build."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def _has_gpu() -> bool:
    # GPU builds of JAX ship as plugins. Without one, importing JAX would only waste a second.
    if find_spec("jax_plugins") is None:
        return False
    _share_gpu()
    import jax

    return bool(jax.default_backend() == "gpu")


# By the controllers that a cgroup names (none in version 2): its mount, its limit, and the
# statistic of the memory that it cannot give back, as it can the file cache.
_CGROUP_FILES = {
    "": ("", "memory.max", "anon"),
    "memory": ("memory", "memory.limit_in_bytes", "total_rss"),
}


def available_memory(root: Path = Path("/")) -> int:
    """The least that the machine, or any control group around this process, has left."""
    return min([psutil.virtual_memory().available, *_room_in_cgroups(root)])


def _room_in_cgroups(root: Path) -> Iterator[int]:
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers not in _CGROUP_FILES:
            continue
        mount, limit, held = _CGROUP_FILES[controllers]
        own = Path(group.lstrip("/"))
        for level in (own, *own.parents):
            folder = root / "sys/fs/cgroup" / mount / level
            with suppress(OSError, ValueError, KeyError):  # hidden from a container, or unlimited
                used = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield max(int((folder / limit).read_text()) - int(used[held]), 0)


@contextmanager
def temporary_job(threads: int | None = None, listener: Listener | None = None) -> Iterator[Job]:
    """A job that needs no registry."""
    folder = TemporaryDirectory(ignore_cleanup_errors=True)
    with folder as scratch, open_job(Path(scratch), threads, None, listener) as job:
        yield job
