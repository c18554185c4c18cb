"""Vectors with their words: what a factorizer gives and a post-processor changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, pairwise
from typing import Any, Literal, Self

import numpy as np

from embzoo.arrays import Array, Floats, Ints, Mask, Vectors
from embzoo.artifacts.corpus import Phrase, TextStage
from embzoo.artifacts.language import LanguageModel
from embzoo.artifacts.subwords import Subwords

Part = Literal["dense", "contexts", "spectrum", "subwords"]
"""Dense vectors, context vectors, singular values that still hold, and vectors for n-grams."""
LABELLED_CONTEXTS = "context_vectors"
_RAREST = 1000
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
    context_words: list[str] | None = None
    """Where contexts are not `words`, the labels of `contexts`, or of sparse columns."""
    text_stages: tuple[TextStage, ...] = ()
    subwords: Subwords | None = None
    language_model: LanguageModel | None = None

    @property
    def estimated_counts(self) -> Ints:
        """`counts`; without them, Zipf's law on the order of the rows, with 5 for the last."""
        size = len(self.words)
        if self.counts is not None:
            return self.counts
        first = self.words[:_RAREST]
        if size > 20 and first in (sorted(first), sorted(first, key=str.lower)):
            return np.full(size, 20)  # an alphabetical order tells nothing
        return 5 * size // np.arange(1, size + 1)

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
            "contexts": self.contexts is not None and self.context_words is None,
            "spectrum": self.singular_values is not None,
            "subwords": self.subwords is not None,
        }
        return frozenset(part for part, there in present.items() if there)

    def keep(self, kept: Mask) -> "Embedding":
        """Only the words marked true."""
        if kept.all():
            return self
        rows = np.flatnonzero(kept)
        contexts, labels = self.contexts, self.context_words
        if labels is None and contexts is not None:
            contexts = contexts[rows]
        elif labels is None and not self.dense and self.vectors.shape[1] == len(kept):
            labels = self.words
        counts = None if self.counts is None else self.counts[rows]
        some = replace(self, words=[self.words[row] for row in rows], vectors=self.vectors[rows])
        return replace(some, contexts=contexts, context_words=labels, counts=counts)

    def compose(self, words: Sequence[str]) -> Floats:
        """Vectors from n-grams alone, as long as the rarest words' are; else zeros."""
        if self.subwords is None or not words:
            return np.zeros((len(words), self.vectors.shape[1]), np.float32)
        return unit(self.subwords.compose(words)) * self.rare_length  # type: ignore[no-any-return]

    @cached_property
    def rare_length(self) -> Any:
        """The median length of the rarest words' vectors."""
        return np.median(row_norms(self.vectors[-_RAREST:]))

    def with_unseen(self, words: Sequence[str]) -> "Embedding":
        """The embedding with a further row for each of these new words that can be composed."""
        composed = self.compose(words)
        if not (found := np.any(composed, axis=1)).any():
            return self
        extra, contexts = int(found.sum()), self.contexts
        if contexts is not None and self.context_words is None:
            contexts = np.pad(contexts, [(0, extra), (0, 0)])
        counts = None if self.counts is None else np.pad(self.counts, (0, extra))
        words = [*self.words, *compress(words, found.tolist())]
        vectors = np.vstack([self.vectors, composed[found]])
        return replace(self, words=words, vectors=vectors, contexts=contexts, counts=counts)

    def to_arrays(self) -> dict[str, Array]:
        vectors = self.vectors
        if self.dense:
            arrays = {"vectors": vectors}
        else:
            arrays = {"values": vectors.data, "columns": vectors.indices, "offsets": vectors.indptr}
            arrays["shape"] = np.array(vectors.shape, np.int64)
        arrays |= {n: array for n in _OPTIONAL if (array := getattr(self, n)) is not None}
        if self.context_words is not None and "contexts" in arrays:
            arrays[LABELLED_CONTEXTS] = arrays.pop("contexts")
        if self.subwords is not None:
            arrays |= {"spelling": self.subwords.spelling, "subwords": self.subwords.table}
        return arrays | (self.language_model.to_arrays() if self.language_model else {})

    @classmethod
    def from_arrays(cls, words: list[str], arrays: Mapping[str, Array], **labels: Any) -> Self:
        vectors: Vectors
        if "vectors" in arrays:
            vectors = arrays["vectors"]
        else:
            from scipy.sparse import csr_array

            cells = arrays["values"], arrays["columns"], arrays["offsets"]
            vectors = csr_array(cells, shape=tuple(arrays["shape"]))
        contexts, singular_values, counts = (arrays.get(name) for name in _OPTIONAL)
        contexts = arrays.get(LABELLED_CONTEXTS, contexts)
        labels["subwords"] = Subwords.from_arrays(arrays)
        labels["language_model"] = LanguageModel.from_arrays(arrays)
        return cls(words, vectors, contexts, singular_values, counts, **labels)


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


def unit(vectors: Floats) -> Floats:
    """Dense rows scaled to length 1."""
    return vectors * reciprocal(row_norms(vectors))[:, None]


def procrustes(source: Floats, target: Floats) -> Floats:
    """The matrix with orthonormal rows that turns `source` nearest to `target`.

    A narrower `target` gains columns of zeros, so that no dimension of `source` is lost.
    """
    products = (source.T @ target).astype(np.float64)
    padding = max(source.shape[1] - target.shape[1], 0)
    left, _, right = np.linalg.svd(np.pad(products, [(0, 0), (0, padding)]), full_matrices=False)
    return np.asarray(left @ right, np.float32)
