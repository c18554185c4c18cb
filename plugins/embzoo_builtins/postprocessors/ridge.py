"""Ridge regression from sparse features, by conjugate gradients on its dual form."""

from typing import Any

import numpy as np

from embzoo.plugin import Floats, Ints, NGrams, aligned_zeros
from embzoo.plugin.kernels import lean_kernel
from embzoo.plugin.simd import fma, load, store, total
from embzoo_builtins.factorizers.svd.lanczos import BLOCK
from embzoo_builtins.factorizers.svd.sparse_product import multiply_rows

TOLERANCE = 0.01
"""Of the residual. Stopping sooner leaves the vectors of common n-grams far off."""
_MOST_STEPS = 200


class DualRidge:
    """Solves (F·Fᵀ + diag(noise))·A = Y, for `width` columns of Y at a time."""

    width = BLOCK

    def __init__(self, ngrams: NGrams) -> None:
        # An n-gram of one word only adds to the diagonal.
        shared = ngrams.features[:, np.flatnonzero(ngrams.holders > 1)]
        self._own = np.asarray(shared.multiply(shared).sum(1), np.float32)
        self._diagonal = (np.diff(ngrams.features.indptr) > 0).astype(np.float32)
        self._forward, self._backward = _compressed(shared), _compressed(shared.T.tocsr())
        self._ngrams = shared.shape[1]

    def fit(self, targets: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """A, and each row's prediction by the other rows. Infinite noise leaves a row out."""
        size, width = targets.shape
        solution, residual, direction, image = aligned_zeros((4, size, BLOCK))
        by_ngram = aligned_zeros((self._ngrams, BLOCK))
        scales = (1 / (self._diagonal + noise)).astype(np.float32)  # Jacobi's preconditioner
        rest = np.where(scales > 0, self._diagonal - self._own + noise, 0).astype(np.float32)

        def multiply(block: Floats) -> None:
            multiply_rows(*self._backward, block, by_ngram, False)
            multiply_rows(*self._forward, by_ngram, image, False)

        residual[:, :width] = targets
        first = error = _advance(0.0, scales, direction, image, solution, residual)
        before = np.inf
        for _ in range(_MOST_STEPS):
            if error <= TOLERANCE**2 * first:
                break
            _redirect(error / before, scales, residual, direction)
            multiply(direction)
            step = error / _add_diagonal(rest, direction, image)
            before, error = error, _advance(step, scales, direction, image, solution, residual)
        multiply(solution)
        return solution[:, :width], (image - self._own[:, None] * solution)[:, :width]


def _compressed(matrix: Any) -> tuple[Ints, Ints, Floats]:
    arrays = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data
    for array in arrays[1:]:
        array.flags.writeable = False  # as the SVD's are, so that one compiled kernel serves both
    return arrays


@lean_kernel
def _redirect(beta: float, scales: Floats, residual: Floats, direction: Floats) -> None:
    """P = M⁻¹·R + β·P."""
    for row, scale in enumerate(scales):
        scaled = scale * load(residual, row * BLOCK, BLOCK)
        store(direction, row * BLOCK, fma(beta, load(direction, row * BLOCK, BLOCK), scaled))


@lean_kernel
def _add_diagonal(diagonal: Floats, direction: Floats, image: Floats) -> float:
    """Q += diagonal · P. The result is P·Q."""
    product = 0.0
    for row, weight in enumerate(diagonal):
        p = load(direction, row * BLOCK, BLOCK)
        q = fma(weight, p, load(image, row * BLOCK, BLOCK))
        store(image, row * BLOCK, q)
        product += total(p * q)
    return product


@lean_kernel
def _advance(
    step: float, scales: Floats, direction: Floats, image: Floats, solution: Floats,
    residual: Floats,
) -> float:  # fmt: skip
    """A += step · P and R −= step · Q. The result is R·M⁻¹·R."""
    error = 0.0
    for row, scale in enumerate(scales):
        at = row * BLOCK
        store(solution, at, fma(step, load(direction, at, BLOCK), load(solution, at, BLOCK)))
        r = fma(-step, load(image, at, BLOCK), load(residual, at, BLOCK))
        store(residual, at, r)
        error += scale * total(r * r)
    return error
