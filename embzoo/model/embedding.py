"""Vectors with their words: what a factorizer gives and a post-processor changes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from embzoo.arrays import Array, Floats, Ints, Mask, Vectors
from embzoo.contracts.roles import Part
from embzoo.corpus.phrase import Phrase

_OPTIONAL = ("contexts", "singular_values", "counts")


@dataclass(frozen=True, eq=False)
class Embedding:
    """Row `i` of `vectors`, `contexts` and `counts` belongs to `words[i]`."""

    words: list[str]
    vectors: Any
    """A float32 array, or a `scipy.sparse.csr_array` where the factorizer is not dense."""
    contexts: Floats | None = None
    singular_values: Floats | None = None
    counts: Ints | None = None
    """How often each word occurs in the corpus, where that is known."""
    phrases: tuple[Phrase, ...] = ()

    @property
    def dense(self) -> bool:
        return isinstance(self.vectors, np.ndarray)

    @property
    def nonnegative(self) -> bool:
        """Whether the vectors are sparse scores of which none is negative, as PPMI's are."""
        return not self.dense and self.vectors.data.min(initial=0) >= 0

    @property
    def parts(self) -> frozenset[Part]:
        present: dict[Part, bool] = {
            "dense": self.dense,
            "contexts": self.contexts is not None,
            "spectrum": self.singular_values is not None,
        }
        return frozenset(part for part, there in present.items() if there)

    def keep(self, kept: Mask) -> "Embedding":
        """Only the words marked true."""
        if kept.all():
            return self
        rows = np.flatnonzero(kept)
        return replace(
            self,
            words=[self.words[row] for row in rows],
            vectors=self.vectors[rows],
            contexts=None if self.contexts is None else self.contexts[rows],
            counts=None if self.counts is None else self.counts[rows],
        )

    def to_arrays(self) -> dict[str, Array]:
        vectors = self.vectors
        if self.dense:
            arrays = {"vectors": vectors}
        else:
            arrays = {
                "values": vectors.data,
                "columns": vectors.indices,
                "offsets": vectors.indptr,
                "shape": np.array(vectors.shape, np.int64),
            }
        return arrays | {n: array for n in _OPTIONAL if (array := getattr(self, n)) is not None}

    @classmethod
    def from_arrays(
        cls, words: list[str], arrays: Mapping[str, Array], phrases: tuple[Phrase, ...] = ()
    ) -> "Embedding":
        vectors: Vectors
        if "vectors" in arrays:
            vectors = arrays["vectors"]
        else:
            from scipy.sparse import csr_array

            cells = arrays["values"], arrays["columns"], arrays["offsets"]
            vectors = csr_array(cells, shape=tuple(arrays["shape"]))
        contexts, singular_values, counts = (arrays.get(name) for name in _OPTIONAL)
        return cls(words, vectors, contexts, singular_values, counts, phrases)


def row_norms(vectors: Any) -> Floats:
    """The length of each row, dense or sparse."""
    if isinstance(vectors, np.ndarray):
        return np.sqrt(np.vecdot(vectors, vectors))  # type: ignore[no-any-return]
    # Row by row, because squaring the whole matrix copies it and takes several times as long.
    vectors = vectors.tocsr()
    values, offsets = np.asarray(vectors.data), vectors.indptr.tolist()
    squares = [(row := values[start:stop]).dot(row) for start, stop in pairwise(offsets)]
    return np.sqrt(np.array(squares, values.dtype))  # type: ignore[no-any-return]


def reciprocal(lengths: Floats) -> Floats:
    """1 / length, and 0 where the length is 0, so that scaling leaves zeros alone."""
    return np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
