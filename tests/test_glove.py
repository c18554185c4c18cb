import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import embzoo
from corpora import topic_lines, topic_purity
from embzoo_builtins.factorizers.glove.numba_backend import train_cells
from embzoo_builtins.factorizers.glove.trainer import PLACE_BITS, sort_into_tiles
from support import association_of


def test_the_grid_holds_every_cell_once():
    with association_of("harm|glove", topic_lines(300)) as (association, job):
        counts, grid = (
            association.counts.to_scipy().toarray(),
            sort_into_tiles(association.counts, job),
        )
        dealt = np.zeros_like(counts)
        for row, column in np.ndindex(grid.parts, grid.parts):
            tile = grid.tile(row, column)
            rows, columns = np.divmod(grid.places[tile], 1 << PLACE_BITS)
            np.add.at(
                dealt,
                (rows * grid.parts + row, columns * grid.parts + column),
                np.exp(grid.logs[tile]),
            )
    np.testing.assert_allclose(dealt, counts, rtol=1e-5)


@given(seed=st.integers(0, 1000), width=st.sampled_from([16, 48]))
def test_the_kernel_equals_plain_adagrad(seed, width):
    random = np.random.default_rng(seed)
    rows, columns = random.integers(5, size=(2, 30))
    logs, weights = random.random((2, 30), np.float32)
    vectors, scalars = random.normal(0, 0.2, (2, 5, width)), 1 + random.random((2, 5, 4))
    fast = [part.astype(np.float32) for side in (0, 1) for part in (vectors[side], scalars[side])]
    loss = train_cells(
        (rows << PLACE_BITS | columns).astype(np.uint32), logs, weights, *fast, 0.05, width
    )

    expected = 0
    for row, column, log, weight in zip(rows, columns, logs, weights, strict=True):
        w, c = vectors[0, row].copy(), vectors[1, column].copy()
        error = w @ c + scalars[0, row, 0] + scalars[1, column, 0] - log
        expected += weight * error**2 / 2
        for at, other in (((0, row), c), ((1, column), w)):
            step = 0.05 * weight * error * other
            vectors[at] -= step / np.sqrt(scalars[at][1])
            scalars[at] += (
                -weight * error / np.sqrt(scalars[at][2]),
                np.mean(step**2),
                (weight * error) ** 2,
                0,
            )
    np.testing.assert_allclose(loss, expected, rtol=1e-4)
    np.testing.assert_allclose(fast[::2], vectors, atol=1e-4)
    np.testing.assert_allclose(fast[1::2], scalars, atol=1e-3)


@pytest.mark.parametrize("backend", ["numba", "jax"])
def test_the_preset_learns_topics(backend):
    # GloVe learns nothing from unseen pairs, so some windows must span two topics.
    words = [word for line in topic_lines(4000, length=20) for word in line]
    assert topic_purity(embzoo.build("@glove|glove-d16", [words], backend=backend)) > 0.95
