"""Linear changes: eigenvalue weighting, adding contexts, normalising, and aligning."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from embzoo.plugin import (
    BuildError,
    Embedding,
    Encoder,
    Floats,
    Job,
    PostProcessor,
    option,
    procrustes,
    reciprocal,
    row_norms,
    spans,
    unit,
)
from embzoo_builtins.references import HAMILTON, LGD, PENNINGTON


class Eig(PostProcessor):
    """Weigh each dimension by a power of its singular value: W = U·S^p and C = V·S^p."""

    name = "eig"
    reported_as = "The singular values were raised to the power {p}"
    references = (LGD,)
    seeded = False
    slot = "eigenvalue weighting"
    needs = frozenset({"spectrum"})
    spends = frozenset()
    finding = "p = 1, the textbook SVD, does badly; 0 and 0.5 do well (Levy, Goldberg and Dagan)."

    p: float = option("The exponent.", default=0.5, least=-2, most=2, bare=True)

    def apply(self, embedding: Embedding, job: Job) -> Embedding:
        values = embedding.singular_values
        assert values is not None
        wanted = np.power(values, self.p, out=np.zeros_like(values), where=values > 0)
        # U has unit columns, so their length is whatever weight a stored model already has.
        scale = wanted * reciprocal(column_norms(embedding.vectors))
        contexts = None if embedding.contexts is None else embedding.contexts * scale
        return replace(embedding, vectors=embedding.vectors * scale, contexts=contexts)


class AddContexts(PostProcessor):
    """Add each word's context vector to its word vector."""

    name = "w+c"
    reported_as = "Word and context vectors were added"
    references = (PENNINGTON,)
    seeded = False
    slot = "sum of word and context vectors"
    needs = frozenset({"contexts"})
    finding = (
        "From GloVe. It makes words that occur together similar too, "
        "and helps or hurts by task (Levy, Goldberg and Dagan)."
    )

    def apply(self, embedding: Embedding, job: Job) -> Embedding:
        return replace(embedding, vectors=embedding.vectors + embedding.contexts)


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
    reported_as = "The vectors were normalized to unit length (by {by})"
    seeded = False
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


class Align(PostProcessor):
    """Rotate the vectors onto those of a stored model, by the unit vectors of all shared words."""

    name = "align"
    reported_as = "The vectors were rotated onto the model {model} by orthogonal Procrustes"
    references = (HAMILTON,)
    seeded = False
    finding = (
        "Cosines within the model stay as they are. With few shared words the fit is too good."
    )

    model: str = option("The model to align with: its id, name or folder.", model=True)

    def apply(self, embedding: Embedding, job: Job) -> Embedding:
        target, index = job.models["model"], Encoder(embedding).index
        shared = [row for row, word in enumerate(target.words) if word in index]
        if not target.dense or len(shared) < embedding.vectors.shape[1]:
            raise BuildError(
                "Aligning needs a dense model that shares a word for each of "
                f"{embedding.vectors.shape[1]} "
                f"dimensions, and {self.model} shares {len(shared):,}. Choose another."
            )
        own = embedding.vectors[[index[target.words[row]] for row in shared]]
        rotation = procrustes(unit(own), unit(target.vectors[shared]))
        job.facts["shared_words"] = len(shared)
        contexts = None if embedding.contexts is None else embedding.contexts @ rotation
        return replace(
            embedding, vectors=embedding.vectors @ rotation, contexts=contexts, singular_values=None
        )
