"""Whether stored arrays fit their vocabulary. SciPy and Numba do not check bounds."""

from collections.abc import Mapping

from embzoo.arrays import Array
from embzoo.model.manifest import VectorsRecord

MAX_COLUMNS = 10**8
_FLOATS, _INTS = ("float32", "float64"), ("int32", "int64")


def misfit(words: list[str], arrays: Mapping[str, Array], size: VectorsRecord) -> str | None:
    """What is wrong, if anything. `size` is what the manifest promises."""
    rows, width = size["words"], size["dimensions"]
    if len(words) != rows or not rows or not 0 < width <= MAX_COLUMNS:
        return f"it has {len(words):,} words, and its manifest promises {rows:,} by {width:,}"
    cells = arrays["values"].size if "values" in arrays else 0
    expected: dict[str, tuple[tuple[str, ...], tuple[int, ...]]] = {
        "vectors": (_FLOATS, (rows, width)),
        "contexts": (_FLOATS, (rows, width)),
        "singular_values": (_FLOATS, (width,)),
        "counts": ((*_INTS, "uint32", "uint64"), (rows,)),
        "values": (_FLOATS, (cells,)),
        "columns": (_INTS, (cells,)),
        "offsets": (_INTS, (rows + 1,)),
        "shape": (_INTS, (2,)),
    }
    for name, (types, shape) in expected.items():
        array = arrays.get(name)
        if array is not None and (str(array.dtype) not in types or array.shape != shape):
            return f"{name}.npy is {array.dtype} {array.shape}, not {types[0]} {shape}"
    if "vectors" in arrays:
        return None
    if not {"values", "columns", "offsets", "shape"} <= set(arrays):
        return "its manifest lists no vectors"
    columns, offsets = arrays["columns"], arrays["offsets"]
    if (
        tuple(arrays["shape"]) != (rows, width)
        or (offsets[0], offsets[-1]) != (0, cells)
        or (offsets[1:] < offsets[:-1]).any()
        or columns.min(initial=0) < 0
        or columns.max(initial=0) >= width
    ):
        return "its sparse rows point outside the matrix"
    return None
