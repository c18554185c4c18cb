"""Truncated SVD by block Lanczos on M·Mᵀ. A workspace does all the large products."""

from importlib import import_module
from typing import Any, Protocol

import numpy as np
from scipy.linalg import eigh

from embzoo.plugin import BuildError, Floats, Job, Matrix, reciprocal, spans

BLOCK = 32
TOLERANCE = 0.015
"""The largest residual of an eigenpair, relative to its eigenvalue."""
_NOISE = 1e-6
"""What float32 cannot tell from zero, relative to the largest value beside it."""
_USUAL_RATE = 1.7
"""How far the residual's logarithm falls while the basis grows by the number of vectors wanted."""

Block = Any
"""A workspace's own array of `size` rows and `BLOCK` columns."""


class Workspace(Protocol):
    """Holds the matrix and the growing basis. Small matrices cross as NumPy arrays."""

    size: int
    """The matrix's rows, padded to whole blocks so that the basis can become complete."""

    def put(self, array: Floats) -> Block: ...
    def multiply(self, block: Block, transposed: bool = False) -> Block: ...
    def inner(self, first: Block, second: Block) -> Floats: ...
    def mix(self, *terms: tuple[Block, Floats]) -> Block:
        """The sum of blocks, each times a small matrix."""

    def append(self, block: Block) -> None:
        """Add a block to the basis."""

    def orthogonalize(self, block: Block) -> Block:
        """The block less its projection on the basis."""

    def combine(self, weights: Floats) -> Floats:
        """The basis times a matrix."""


def top_eigenvectors(space: Workspace, wanted: int, spare: int, square: bool, job: Job) -> Floats:
    """The `wanted` leading eigenvectors, then up to `spare` more that need not have converged."""
    random = np.random.default_rng(job.long_seed)
    identity = np.eye(BLOCK)
    limit = min(space.size, 12 * wanted + 2048) // BLOCK * BLOCK
    projected = np.zeros((limit + BLOCK, limit + BLOCK), np.float32)
    noise = space.put(random.standard_normal((space.size, BLOCK), np.float32))
    noise = noise if square else space.multiply(noise, transposed=True)  # a row for each context
    block = _next_block(space, space.multiply(noise), random)
    behind: list[tuple[Block, Floats]] = []
    check_at, history = 3 * (wanted + BLOCK), []

    for done in range(BLOCK, limit + 1, BLOCK):
        space.append(block)
        image = space.multiply(space.multiply(block, transposed=True))
        diagonal = space.inner(block, image)
        projected[done - BLOCK : done, done - BLOCK : done] = (diagonal + diagonal.T) / 2
        coupling: Floats = np.zeros((BLOCK, BLOCK))
        if done < space.size:
            rest = space.mix((image, identity), (block, -diagonal), *behind)
            following = _next_block(space, rest, random)
            coupling = space.inner(following, rest)
            projected[done : done + BLOCK, done - BLOCK : done] = coupling
            block, behind = following, [(block, -coupling.T)]
        job.progress(done / max(3.7 * wanted + 256, done + BLOCK), f"{done} Lanczos vectors")
        if done < min(check_at, limit):
            continue
        values, vectors = eigh(projected[:done, :done], driver="evd")  # NumPy's would use float64
        values, vectors = values[::-1], vectors[:, ::-1]
        residuals = np.linalg.norm(coupling @ vectors[-BLOCK:, :wanted], axis=0)
        worst = float((residuals / np.maximum(values[:wanted], _NOISE * values[0])).max())
        if worst <= TOLERANCE:
            job.facts.update(lanczos_vectors=done, residual=round(worst, 6))
            return space.combine(vectors[:, : wanted + spare])
        history.append((done, worst))
        check_at = _next_check(history, wanted)
    raise BuildError(
        f"The SVD did not converge in {limit} steps. Try another number of dimensions."
    )


def _next_check(history: list[tuple[int, float]], wanted: int) -> int:
    """Where the residual should reach the tolerance. A check costs as much as several steps."""
    done, worst = history[-1]
    rate = _USUAL_RATE / wanted
    if len(history) > 1:
        rate = max(np.log(history[-2][1] / worst) / (done - history[-2][0]), 1e-9)
    return done + int(min(done / 4, np.log(worst / TOLERANCE) / rate))


def _next_block(space: Workspace, block: Block, random: np.random.Generator) -> Block:
    """An orthonormal block, orthogonal to the basis, that spans what is new in `block`.

    Where `block` has nothing new, as when the matrix's rank is used up, random directions fill in.
    """
    squares, axes = np.linalg.eigh(space.inner(block, block))
    for attempt in range(12):
        floor = max(_NOISE * squares[-1], 1e-30)
        terms = [(block, axes / np.sqrt(np.maximum(squares, floor)))]
        if attempt >= 2 and (weak := squares < _NOISE).any():
            noise = space.put(random.standard_normal((space.size, BLOCK), np.float32))
            terms = [(block, terms[0][1] * ~weak), (noise, np.diag(weak / np.sqrt(space.size)))]
        block = space.orthogonalize(space.mix(*terms))
        squares, axes = np.linalg.eigh(space.inner(block, block))
        if squares[0] >= 0.25:  # little cancelled, so one pass was enough
            return space.mix((block, axes / np.sqrt(squares)))
    raise BuildError("The SVD broke down on this matrix. Try another seed.")


EXACT_SIZE = 1024
"""Up to this many words, a dense float64 decomposition is quicker than iterating."""
_ZERO = 1e-4
"""A singular value below this share of the largest is rounding noise."""
_ROWS_PER_TASK = 4096


def decompose(
    matrix: Matrix, transpose: Matrix, dimensions: int, job: Job
) -> tuple[Floats, Floats, Floats]:
    """U, S and V. Past the matrix's rank, all three are zero.

    Pass the same object twice for a symmetric matrix: each column of V is then exactly plus or
    minus that of U, so that w+c cancels it to zero rather than to noise.
    """
    symmetric = transpose is matrix
    contexts = transpose.size
    if matrix.size <= EXACT_SIZE and contexts <= 4 * EXACT_SIZE:
        dense = matrix.to_scipy().toarray().astype(np.float64)
        left: Floats = np.eye(matrix.size)
        if not symmetric:
            left = np.linalg.svd(dense, contexts < matrix.size)[0][:, :dimensions].copy()
        image = dense.T @ left
    else:
        backend = import_module(f"{__package__}.{job.backend}_backend")
        space = backend.Workspace(matrix, transpose, job)
        spare = BLOCK // 2 if symmetric else 0
        left = top_eigenvectors(space, dimensions, spare, contexts == matrix.size, job)
        left = left[: matrix.size]
        image = job.zeros((contexts, left.shape[1]))
        for start, stop in spans(left.shape[1], BLOCK):
            block = space.multiply(space.put(left[:, start:stop]), transposed=True)
            image[:, start:stop] = np.asarray(block)[:contexts, : stop - start]

    rows = [slice(*span) for span in spans(max(matrix.size, contexts), _ROWS_PER_TASK)]
    if symmetric:
        overlaps = job.map(lambda part: (left[part].T @ image[part]).astype(np.float64), rows)
        signed, rotation = np.linalg.eigh(sum(overlaps))
        strongest = np.argsort(-np.abs(signed), kind="stable")[:dimensions]
        signed, rotation = signed[strongest], rotation[:, strongest].astype(left.dtype)
        rotated, image = job.zeros((matrix.size, dimensions)), job.zeros((matrix.size, dimensions))
        job.each(lambda part: np.matmul(left[part], rotation, out=rotated[part]), rows)
        left, values = rotated, np.abs(signed)
        right_scale = np.sign(signed)
    else:
        squares = job.map(lambda part: np.square(image[part]).sum(0).astype(np.float64), rows)
        values = np.sqrt(sum(squares))
        right_scale = reciprocal(values)

    values[values < _ZERO * values.max()] = 0
    # A sign is arbitrary, so fix it by the data: any solver and seed then agree.
    flip = np.where(left[:EXACT_SIZE].sum(0) < 0, -1, 1) * (values > 0)
    left_scale, right_scale = flip.astype(np.float32), (flip * right_scale).astype(np.float32)
    left[np.diff(matrix.offsets) == 0] = 0

    def finish(part: slice) -> None:
        np.multiply(left[part] if symmetric else image[part], right_scale, out=image[part])
        left[part] *= left_scale

    job.each(finish, rows)
    return left, values, image
