"""The product of a sparse matrix and a block of dense columns."""

import numpy as np

from embzoo.plugin import Floats, Ints
from embzoo.plugin.kernels import kernel
from embzoo_builtins.factorizers.simd import fma, full, load, store
from embzoo_builtins.factorizers.svd.lanczos import BLOCK


@kernel
def multiply_rows(offsets: Ints, columns: Ints, values: Floats, block: Floats, out: Floats) -> None:
    """Some rows of a sparse matrix times `block`, into `out`."""
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for row in range(len(offsets) - 1):
        # Unsigned indices spare Numba's test for negative ones; four sums hide the FMA's latency.
        at, end = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        a = b = c = d = full(0, BLOCK)
        while at + four <= end:
            a = fma(values[at], load(block, columns[at] * BLOCK, BLOCK), a)
            b = fma(values[at + one], load(block, columns[at + one] * BLOCK, BLOCK), b)
            c = fma(values[at + two], load(block, columns[at + two] * BLOCK, BLOCK), c)
            d = fma(values[at + three], load(block, columns[at + three] * BLOCK, BLOCK), d)
            at += four
        while at < end:
            a = fma(values[at], load(block, columns[at] * BLOCK, BLOCK), a)
            at += one
        store(out, row * BLOCK, (a + b) + (c + d))
