"""The Numba helpers that all kernels share. Importing this module imports Numba."""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
import xxhash
from llvmlite import ir
from numba.core import cgutils, event, types
from numba.extending import intrinsic as numba_intrinsic

from embzoo.runtime.job import OPEN_LISTENERS

_LIBRARIES = ("llvmlite", "numba", "numpy", "scipy", "xxhash")
F = TypeVar("F", bound=Callable[..., Any])


class _Compiling(event.Listener):  # type: ignore[misc]
    def on_start(self, happened: Any) -> None:
        function = happened.data["dispatcher"].py_func
        if not function.__module__.startswith("numba"):
            for listener in OPEN_LISTENERS[-1:]:
                listener.compiling(function.__name__)

    def on_end(self, happened: Any) -> None:
        pass


event.register("numba:compile", _Compiling())


def kernel(function: F) -> F:
    """Compile on first use, cache on disk, and release the GIL so that `Job.map` can thread it."""
    return _cached(function)


def lean_kernel(function: F) -> F:
    """A kernel that cannot allocate, and so keeps no reference counts for threads to fight over."""
    return _cached(function, _nrt=False)


def _cached(function: F, **options: Any) -> F:
    compiled = numba.njit(
        function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options
    )
    with suppress(RuntimeError):  # there is no file to cache beside, or no folder can be written
        compiled.enable_caching()
        # Numba would look at the kernel's own file alone, and keep the code of an old helper.
        compiled._cache._cache_file._source_stamp = _source_hash(function.__globals__)
    return cast(F, compiled)


def _source_hash(namespace: dict[str, Any]) -> str:
    """The hash of a module's file and constants, and of every module whose helpers it can reach."""
    digest, reached = xxhash.xxh3_128(), [globals(), namespace]
    for names in reached:  # grows
        digest.update(Path(names["__file__"]).read_bytes() if "__file__" in names else b"")
        for name, value in list(names.items()):
            if isinstance(value, int | float | np.number | np.ndarray):
                content = value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode()
                digest.update(name.encode() + content)
            elif (source := _helper_source(value)) and not any(source is r for r in reached):
                reached.append(source)
    return digest.hexdigest()


def _helper_source(value: object) -> dict[str, Any] | None:
    """The namespace behind a compiled helper, or behind a module that is not a library's."""
    if isinstance(value, ModuleType):
        is_library = value.__name__.partition(".")[0] in {*sys.stdlib_module_names, *_LIBRARIES}
        return None if is_library else vars(value)
    helper = (
        getattr(value, "__wrapped__", None) if type(value).__module__.startswith("numba") else None
    )
    return getattr(helper, "__globals__", None)


def inline(function: F) -> F:
    """A helper that is compiled into the kernels that call it."""
    return cast(F, numba.njit(function, inline="always", error_model="numpy"))


def lean_inline(function: F) -> F:
    """A helper that cannot allocate. It is typed and compiled once, however many call it."""
    bare = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(F, numba.njit(function, forceinline=True, error_model="numpy", **bare))


def intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's `intrinsic`, typed."""
    return cast(Callable[..., Any], numba_intrinsic(prefer_literal=True)(typer))


@lean_inline
def random_bits(seed: int, counter: int) -> np.uint64:
    """64 random bits that depend on nothing but the arguments (the SplitMix64 generator)."""
    bits = np.uint64(seed) + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@lean_inline
def random_unit(seed: int, counter: int) -> float:
    """A uniform number in [0, 1) that depends on nothing but the arguments."""
    return float(np.int64(random_bits(seed, counter) >> np.uint64(11))) * 2.0**-53


def element_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """In an intrinsic, the address of a contiguous array's element, by its flat index."""
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def _prefetcher(locality: int) -> Callable[..., Any]:
    def typer(_: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            word, address = ir.IntType(32), cgutils.voidptr_t
            shape = ir.FunctionType(ir.VoidType(), [address, word, word, word])
            function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
            pointer = builder.bitcast(element_pointer(context, builder, array, *arguments), address)
            builder.call(function, [pointer, word(0), word(locality), word(1)])

        return types.void(array, types.intp), generate

    return intrinsic(typer)


prefetch = _prefetcher(3)
"""Ask the processor to fetch an array's element, by its flat index. Any index is harmless."""
prefetch_once = _prefetcher(0)
"""The same for an element that is read once, and should push nothing else out of the caches."""
