"""What the JAX back ends share: devices, repeatable compilation and fixed-point tables.

A GPU adds scattered updates in no fixed order. Floats would then round differently from run to
run, so tables are int32 in fixed point, whose sums are the same in any order.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from embzoo.arrays import Floats
from embzoo.errors import BuildError
from embzoo.runtime.job import Job

__all__ = ["check_indexable", "compiled", "devices_of", "from_fixed", "to_fixed", "to_host"]
UNIT = 2.0**-23
"""The step between fixed-point values, which then range over ±256."""


def devices_of(job: Job) -> list[Any]:
    return list(jax.local_devices(backend=job.device))


def check_indexable(cells: int) -> None:
    if cells >= 2**31:
        raise BuildError(
            f"The matrix has {cells:,} cells, and the JAX back end can hold 2 billion. "
            "Use --device cpu --backend numba, or fewer words."
        )


def compiled(function: Callable[..., Any], job: Job, **settings: Any) -> Callable[..., Any]:
    """`jax.jit` without the GPU's autotuning, whose choices would change the rounding."""
    options = {"xla_gpu_autotune_level": 0} if job.device == "gpu" else None
    return jax.jit(function, compiler_options=options, **settings)


def to_fixed(values: Any) -> Any:
    return jnp.round(values / UNIT).astype(jnp.int32)


def from_fixed(values: Any) -> Any:
    return values.astype(jnp.float32) * UNIT


def to_host(table: Any) -> Floats:
    """A fixed-point table as a new NumPy array of floats."""
    return np.multiply(np.asarray(table), UNIT, dtype=np.float32)  # type: ignore[no-any-return]
