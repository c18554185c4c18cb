"""Large inputs, without large tests: the memory budget and indices past 2^31."""

import numpy as np
import pytest

import embzoo
from embzoo.artifacts.kernels import count_rows, drop_zeros, outer_cells, subsample
from embzoo.artifacts.marks import LINE_END
from embzoo.errors import BuildError
from embzoo.runtime.resources import open_job
from embzoo_builtins.factorizers.svd.lanczos import BLOCK
from embzoo_builtins.factorizers.svd.sparse_product import multiply_rows

FAR = 2**31 + 5


def ending_with(path, dtype, values):
    """An array with `values` from FAR on, in a file that is a hole before them."""
    array = np.memmap(path, dtype, "w+", shape=FAR + len(values))
    array[FAR:] = values
    return np.asarray(array)


def test_positions_past_two_billion_are_counted(tmp_path):
    tokens = ending_with(tmp_path / "tokens", np.int32, [LINE_END, 3, 1, 2, LINE_END])
    row = np.array([FAR + 2], np.uint32), np.array([0, 1])
    _, columns, values, _ = count_rows(tokens, None, False, *row, np.ones(2), 4, 0)
    assert (columns.tolist(), values.tolist()) == ([2, 3], [1, 1])


def test_cells_past_two_billion_are_scored_and_multiplied(tmp_path):
    columns = ending_with(tmp_path / "columns", np.int32, [0, 1, 2, 3, 4])
    values = ending_with(tmp_path / "values", np.float32, [1, 2, 0, 4, 5])
    offsets = np.array([FAR, FAR + 5])
    assert outer_cells(offsets, columns, np.array([2.0]), np.arange(5.0)).tolist() == [
        0,
        2,
        4,
        6,
        8,
    ]
    assert drop_zeros(offsets, columns, values[FAR:])[1].tolist() == [0, 1, 3, 4]
    out = np.zeros((1, BLOCK), np.float32)
    multiply_rows(offsets, columns, values, np.eye(5, BLOCK, dtype=np.float32), out, False)
    assert out[0, :5].tolist() == [1, 2, 0, 4, 5]


def test_subsampling_does_not_repeat_after_four_billion_tokens():
    tokens, keep = np.zeros(200, np.int32), np.array([0.5])
    assert not np.array_equal(*(subsample(tokens, start, keep, True, 0) for start in (0, 2**32)))


def is_mapped(array):
    return isinstance(array, np.memmap) or (array is not None and is_mapped(array.base))


def test_working_arrays_go_to_files_once_they_fill_half_the_budget(tmp_path):
    with open_job(tmp_path, memory="1M") as job:
        first, second = job.zeros((100_000,)), job.zeros((100_000,))
        assert not is_mapped(first) and is_mapped(second) and not second.any()
        del first
        assert not is_mapped(job.zeros((100_000,)))
        second = second[5:]
        assert len(list(tmp_path.iterdir())) == 1
        del second
        assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("method", ["svd", "sgns", "glove"])
def test_vectors_that_cannot_fit_are_refused_before_counting(method, home):
    lines = [[str(word) for word in range(20_000)]]
    with pytest.raises(BuildError, match=f"needs about .*--memory.*{method}-d3000"):
        embzoo.build(f"min1|{method}-d9000", lines, memory="1G")
    assert not list(home.rglob("columns"))
