"""Normalising rows and columns."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from embzoo.plugin import (
    Embedding,
    Floats,
    Job,
    PostProcessor,
    option,
    reciprocal,
    row_norms,
    spans,
)

_ROWS_PER_SUM = 1024


def column_norms(vectors: Any) -> Floats:
    if not isinstance(vectors, np.ndarray):
        return row_norms(vectors.T)
    # Short float32 sums, added in float64, are both quick and exact enough.
    squares = np.zeros(vectors.shape[1])
    for start, stop in spans(len(vectors), _ROWS_PER_SUM):
        squares += np.einsum("ij,ij->j", vectors[start:stop], vectors[start:stop])
    return np.sqrt(squares).astype(np.float32)


class Nrm(PostProcessor):
    """Scale rows, columns or both (columns first) to length 1. Zeros stay zero."""

    name = "nrm"
    aliases = ("normalize",)
    needs = frozenset()
    finding = "Rows did best for Levy, Goldberg and Dagan. Cosines do not change under it."

    by: Literal["row", "col", "both"] = option("What to scale.", default="row")

    def apply(self, embedding: Embedding, job: Job) -> Embedding:
        contexts = None if embedding.contexts is None else self._normalize(embedding.contexts)
        return replace(embedding, vectors=self._normalize(embedding.vectors), contexts=contexts)

    def _normalize(self, vectors: Any) -> Any:
        if self.by != "row":
            vectors = vectors * reciprocal(column_norms(vectors))[None, :]
        if self.by != "col":
            vectors = vectors * reciprocal(row_norms(vectors))[:, None]
        return vectors
