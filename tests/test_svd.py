from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sparse
from hypothesis import given
from hypothesis import strategies as st

from embzoo.artifacts.matrix import Matrix
from embzoo.runtime.resources import open_job, serial_scipy
from embzoo_builtins.factorizers.svd import lanczos as solver
from embzoo_builtins.factorizers.svd import sparse_product
from embzoo_builtins.factorizers.svd.lanczos import BLOCK
from embzoo_builtins.factorizers.svd.numba_backend import add_product


def as_matrix(dense):
    rows = sparse.csr_array(dense.astype(np.float32))
    return Matrix(rows.indptr.astype(np.int64), rows.indices, rows.data)


@pytest.fixture(params=["numba", "jax"])
def decompose(tmp_path, monkeypatch, request):
    monkeypatch.setattr(solver, "EXACT_SIZE", 1)

    def run(dense, dimensions, **resources):
        matrix = as_matrix(dense)
        transpose = matrix if np.array_equal(dense, dense.T) else as_matrix(dense.T)
        with open_job(tmp_path, **resources) as job, serial_scipy():
            return solver.decompose(
                matrix, transpose, dimensions, replace(job, backend=request.param)
            )

    return run


def random_matrix(size, seed=0, density=0.05):
    return sparse.random_array((size, size), density=density, rng=seed).toarray()


@given(st.integers(1, 60), st.integers(1, 60), st.floats(0, 1), st.sampled_from([1, 7, 99]))
def test_the_sparse_product_equals_the_dense_one(
    monkeypatch, tmp_path, rows, width, density, panel
):
    monkeypatch.setattr(sparse_product, "_PANEL_WIDTH", panel)
    dense = random_matrix(60, rows, density)[:rows, :width]
    block = np.random.default_rng(width).standard_normal((width, BLOCK), np.float32)
    matrix, products = (
        replace(as_matrix(dense), width=width),
        np.full((2, rows, BLOCK), np.nan, "f"),
    )
    for threads, out in zip((1, 3), products, strict=True):
        with open_job(tmp_path, threads=threads) as job:
            sparse_product.SparseProduct(matrix, job).multiply(block, out)
    np.testing.assert_allclose(products[0], dense @ block, atol=1e-4)
    np.testing.assert_array_equal(*products)


@given(tiles=st.integers(0, 5), seed=st.integers(0, 99))
def test_products_of_blocks_equal_numpy_s(tiles, seed):
    random = np.random.default_rng(seed)
    first, second = random.standard_normal((2, tiles * BLOCK, BLOCK), np.float32)
    square = random.standard_normal((BLOCK, BLOCK), np.float32)
    inner, mixed = square.copy(), second.copy()
    add_product(first.ravel(), second.ravel(), inner.ravel(), True)
    add_product(first.ravel(), square.ravel(), mixed.ravel(), False)
    np.testing.assert_allclose(inner, square + first.T @ second, atol=1e-4)
    np.testing.assert_allclose(mixed, second + first @ square, atol=1e-4)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize(("size", "dimensions"), [(900, 40), (70, 70), (7, 3)])
def test_a_flat_spectrum_is_found(decompose, size, dimensions, symmetric):
    dense = random_matrix(size, density=0.05 if size > 100 else 0.5)
    dense = dense + dense.T if symmetric else dense
    left, values, right = decompose(dense, dimensions)
    np.testing.assert_allclose(values, np.linalg.svdvals(dense)[:dimensions], rtol=5e-3, atol=2e-3)
    np.testing.assert_allclose(left.T @ left, np.eye(dimensions), atol=1e-3)
    np.testing.assert_allclose(left.T @ dense @ right, np.diag(values), atol=0.02 * values[0])


@pytest.mark.parametrize("rank", [1, 40])
@pytest.mark.parametrize("support", [50, 600])
def test_past_the_rank_everything_is_zero(decompose, rank, support):
    random, dense = np.random.default_rng(rank), np.zeros((600, 600))
    dense[:support, :support] = random.normal(size=(support, rank)) @ random.normal(
        size=(rank, support)
    )
    left, values, right = decompose(dense, 64)
    assert np.count_nonzero(values) == rank
    assert not left[:, rank:].any() and not right[:, rank:].any() and not left[support:].any()
    np.testing.assert_allclose(left * values @ right.T, dense, atol=1e-3 * np.abs(dense).max())


def test_a_singular_value_may_repeat_more_often_than_a_block_is_wide(decompose):
    _, values, _ = decompose(np.diag([3.0] * 80 + [1.0] * 520), 90)
    np.testing.assert_allclose(values, [3] * 80 + [1] * 10, rtol=1e-3)


def test_columns_of_a_symmetric_matrix_cancel_exactly(decompose):
    dense = random_matrix(600)
    left, _, right = decompose(dense + dense.T, 40)
    doubled, cancelled = (left == right).all(0), (left == -right).all(0)
    assert doubled.any() and cancelled.any() and (doubled | cancelled).all()


def test_threads_and_memory_change_no_bit(decompose):
    dense = random_matrix(2500, density=0.004)
    tight, ample = decompose(dense, 10, threads=1, memory="1M"), decompose(dense, 10, threads=3)
    assert [part.tobytes() for part in tight] == [part.tobytes() for part in ample]
