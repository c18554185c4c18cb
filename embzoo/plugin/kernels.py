"""For plugins with Numba kernels. Import it only when a stage runs: Numba is slow to load."""

from embzoo.runtime.kernels import (
    element_pointer,
    inline,
    intrinsic,
    kernel,
    lean_inline,
    lean_kernel,
    prefetch,
    prefetch_once,
    random_bits,
    random_unit,
)

__all__ = [
    "element_pointer",
    "inline",
    "intrinsic",
    "kernel",
    "lean_inline",
    "lean_kernel",
    "prefetch",
    "prefetch_once",
    "random_bits",
    "random_unit",
]
