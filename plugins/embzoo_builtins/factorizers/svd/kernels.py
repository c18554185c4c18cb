"""Products with blocks of dense columns. BLAS would spend most of its time repacking them."""

import numpy as np

from embzoo.plugin import Floats, Ints
from embzoo.plugin.kernels import lean_kernel, prefetch, prefetch_once
from embzoo_builtins.factorizers.dimensions import LINE
from embzoo_builtins.factorizers.simd import REGISTER, fma, full, load, store
from embzoo_builtins.factorizers.svd.lanczos import BLOCK

_TILE = BLOCK * BLOCK
_WIDTH = 2 * REGISTER
_ROWS_AHEAD, _CELLS_AHEAD = 32, 512


@lean_kernel
def multiply_rows(offsets: Ints, columns: Ints, values: Floats, block: Floats, out: Floats) -> None:
    """Some rows of a sparse matrix times `block`, into `out`."""
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    last = np.uint64(max(len(columns) - 4, 0))
    for row in range(len(offsets) - 1):
        # Unsigned indices spare Numba's test for negative ones; four sums hide the FMA's latency.
        at, end = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        a = b = c = d = full(0, BLOCK)
        while at + four <= end:
            prefetch_once(columns, at + np.uint64(_CELLS_AHEAD))
            prefetch_once(values, at + np.uint64(_CELLS_AHEAD))
            ahead = min(at + np.uint64(_ROWS_AHEAD), last)
            for cell in range(4):
                prefetch(block, columns[ahead + np.uint64(cell)] * BLOCK)
                prefetch(block, columns[ahead + np.uint64(cell)] * BLOCK + LINE)
            a = fma(values[at], load(block, columns[at] * BLOCK, BLOCK), a)
            b = fma(values[at + one], load(block, columns[at + one] * BLOCK, BLOCK), b)
            c = fma(values[at + two], load(block, columns[at + two] * BLOCK, BLOCK), c)
            d = fma(values[at + three], load(block, columns[at + three] * BLOCK, BLOCK), d)
            at += four
        while at < end:
            a = fma(values[at], load(block, columns[at] * BLOCK, BLOCK), a)
            at += one
        store(out, row * BLOCK, (a + b) + (c + d))


@lean_kernel
def add_product(left: Floats, right: Floats, out: Floats, inner: bool) -> None:
    """Add `left @ right` to `out`, where `right` is square; or if `inner`, `left.T @ right`.

    All are flat, with `BLOCK` columns and a multiple of `BLOCK` rows.
    """
    across, along = (1, BLOCK) if inner else (BLOCK, 1)
    for tile in range(0, len(left), _TILE):
        source, target = (tile, 0) if inner else (0, tile)
        for row in range(0, BLOCK, 4):
            for line in range(0, 4 * BLOCK, LINE):
                prefetch(left, tile + 2 * _TILE + row * BLOCK + line)
            for column in range(0, BLOCK, _WIDTH):
                a = b = c = d = full(0, _WIDTH)
                for term in range(BLOCK):
                    terms = load(right, source + term * BLOCK + column, _WIDTH)
                    at = tile + row * across + term * along
                    a = fma(left[np.uint64(at)], terms, a)
                    b = fma(left[np.uint64(at + across)], terms, b)
                    c = fma(left[np.uint64(at + 2 * across)], terms, c)
                    d = fma(left[np.uint64(at + 3 * across)], terms, d)
                at = target + row * BLOCK + column
                store(out, at, load(out, at, _WIDTH) + a)
                store(out, at + BLOCK, load(out, at + BLOCK, _WIDTH) + b)
                store(out, at + 2 * BLOCK, load(out, at + 2 * BLOCK, _WIDTH) + c)
                store(out, at + 3 * BLOCK, load(out, at + 3 * BLOCK, _WIDTH) + d)
