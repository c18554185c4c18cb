"""The words, vectors and weights of a query, from whatever Python values users give."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from embzoo.arrays import Floats
from embzoo.errors import QueryError, warn

Term: TypeAlias = str | Floats
"""A word, or a vector such as `embed` gives."""
Weighted: TypeAlias = Term | Iterable[Term | tuple[Term, float]]


def as_terms(given: Any) -> list[Term]:
    """One term or several, as a list."""
    if isinstance(given, list):
        return given
    if hasattr(given, "toarray"):
        given = given.toarray()
    vector = isinstance(given, np.ndarray) and given.ndim == 1 and given.dtype.kind == "f"
    single = vector or isinstance(given, str) or not isinstance(given, Iterable)
    return [given] if single else as_list(given)


def with_weights(given: Any, sign: float) -> list[tuple[Term, float]]:
    """Each term with its own weight, or else with `sign`."""
    if given is None or isinstance(given, str):
        return [] if given is None else [(given, sign)]
    pairs = []
    for term in [given] if _is_pair(given) else as_terms(given):
        if isinstance(term, str) or not _is_pair(term):
            pairs.append((term, sign))
            continue
        if not np.isfinite(weight := float(term[1])):
            raise QueryError(f"A weight must be a finite number, not {weight}.")
        if sign < 0 < weight:
            warn(f"As in gensim, the weight {weight:g} adds its word even in `negative`.")
        pairs.append((term[0], weight))
    return pairs


def _is_pair(term: Any) -> bool:
    return isinstance(term, tuple | list) and len(term) == 2 and isinstance(term[1], Real)


def as_list(given: Any) -> list[Any]:
    """The items of a list, or the cells of a column. A table would iterate over its headers."""
    if isinstance(given, list):
        return given
    shape: Any = getattr(given, "shape", ())
    is_table = hasattr(given, "columns") and len(shape) == 2
    if is_table and shape[1] != 1:
        raise QueryError(f"The table has {shape[1]} columns. Give one of them: table['text'].")
    if is_table:
        given = given[next(iter(getattr(given, "column_names", given.columns)))]
    elif isinstance(given, np.ndarray) and given.dtype.kind in "OUT" and shape[1:] == (1,):
        given = given[:, 0]
    return given.to_pylist() if hasattr(given, "to_pylist") else list(given)
