"""The Numba helpers that all kernels share. Importing this module imports Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic as numba_intrinsic

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, cache on disk, and release the GIL so that `Job.map` can thread it."""
    return cast(F, numba.njit(function, cache=True, nogil=True, error_model="numpy"))


def lean_kernel(function: F) -> F:
    """A kernel that cannot allocate, and so keeps no reference counts for threads to fight over."""
    return cast(F, numba.njit(function, cache=True, nogil=True, error_model="numpy", _nrt=False))


def inline(function: F) -> F:
    """A helper that is compiled into the kernels that call it."""
    return cast(F, numba.njit(function, inline="always", error_model="numpy"))


def lean_inline(function: F) -> F:
    """A helper that cannot allocate. It is typed and compiled once, however many call it."""
    return cast(
        F,
        numba.njit(
            function,
            forceinline=True,
            error_model="numpy",
            _nrt=False,
            no_cpython_wrapper=True,
            no_cfunc_wrapper=True,
        ),
    )


def intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's `intrinsic`, typed."""
    return cast(Callable[..., Any], numba_intrinsic(prefer_literal=True)(typer))


@inline
def random_bits(seed: int, counter: int) -> np.uint64:
    """64 random bits that depend on nothing but the arguments (the SplitMix64 generator)."""
    bits = np.uint64(seed) + (np.uint64(counter) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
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
