"""Scores for the item that comes next in a sequence."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.artifacts.embedding import Embedding, reciprocal, row_norms

FOLLOWS = ">"
"""A context that is labelled `>item` stands for that item coming next."""
_DECAY, _REMEMBERED = 0.5, 10


def recency(histories: Sequence[Ints], size: int) -> Any:
    """A sparse row for each history of rows, in which an item counts half as much as the next."""
    from scipy.sparse import csr_array

    recent = [history[-_REMEMBERED:][::-1] for history in histories]
    offsets = np.cumsum([0, *map(len, recent)])
    ages = np.arange(offsets[-1]) - offsets[:-1].repeat(np.diff(offsets))
    cells = (_DECAY**ages).astype(np.float32), np.concatenate(recent), offsets
    return csr_array(cells, (len(recent), size))


class Recommender:
    """Word · context where the contexts are following items, and otherwise the cosine."""

    def __init__(self, embedding: Embedding) -> None:
        self._vectors, labels = embedding.vectors, embedding.context_words or [""]
        self._scales = reciprocal(row_norms(embedding.vectors))
        self._is_directed = all(label.startswith(FOLLOWS) for label in labels)
        self._contexts = embedding.contexts
        self.items = [label[1:] for label in labels] if self._is_directed else embedding.words
        """What the scores are of."""

    def scores(self, histories: Sequence[Ints]) -> Floats:
        """A row for each history, which holds rows of the model, the latest last."""
        weights = recency(histories, len(self._scales))
        weights.data *= self._scales[weights.indices]
        queries = weights @ self._vectors
        queries = queries if isinstance(queries, np.ndarray) else queries.toarray()
        if not self._is_directed:
            queries *= reciprocal(row_norms(queries))[:, None]
            return (self._vectors @ queries.T).T * self._scales  # type: ignore[no-any-return]
        return queries if self._contexts is None else queries @ self._contexts.T
