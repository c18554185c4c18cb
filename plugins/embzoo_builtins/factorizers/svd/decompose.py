"""From the leading eigenvectors of M·Mᵀ to U, S and V."""

import numpy as np

from embzoo.plugin import Floats, Job, Matrix, reciprocal, spans
from embzoo_builtins.factorizers.svd.lanczos import BLOCK, Workspace, top_eigenvectors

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
    if matrix.size <= EXACT_SIZE:
        dense = matrix.to_scipy().toarray().astype(np.float64)
        left = np.eye(matrix.size) if symmetric else np.linalg.svd(dense)[0][:, :dimensions].copy()
        image = dense.T @ left
    else:
        space = _workspace(matrix, transpose, job)
        left = top_eigenvectors(space, dimensions, BLOCK // 2 if symmetric else 0, job)
        left = left[: matrix.size]
        image = job.zeros(left.shape)
        for start, stop in spans(left.shape[1], BLOCK):
            block = space.multiply(space.put(left[:, start:stop]), transposed=True)
            image[:, start:stop] = np.asarray(block)[: matrix.size, : stop - start]

    rows = [slice(*span) for span in spans(matrix.size, _ROWS_PER_TASK)]
    if symmetric:
        overlaps = job.map(lambda part: (left[part].T @ image[part]).astype(np.float64), rows)
        signed, turn = np.linalg.eigh(sum(overlaps))
        strongest = np.argsort(-np.abs(signed), kind="stable")[:dimensions]
        signed, turn = signed[strongest], turn[:, strongest].astype(left.dtype)
        turned, image = job.zeros((matrix.size, dimensions)), job.zeros((matrix.size, dimensions))
        job.each(lambda part: np.matmul(left[part], turn, out=turned[part]), rows)
        left, values = turned, np.abs(signed)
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


def _workspace(matrix: Matrix, transpose: Matrix, job: Job) -> Workspace:
    if job.backend == "jax":
        from embzoo_builtins.factorizers.svd.on_device import DeviceWorkspace

        return DeviceWorkspace(matrix, transpose, job)
    from embzoo_builtins.factorizers.svd.threaded import ThreadedWorkspace

    return ThreadedWorkspace(matrix, transpose, job)
