"""Eigenvalue weighting."""

from dataclasses import replace

import numpy as np

from embzoo.plugin import Embedding, Job, PostProcessor, option, reciprocal
from embzoo_builtins.postprocessors.normalize import column_norms


class Eig(PostProcessor):
    """Weigh each dimension by a power of its singular value: W = U·S^p and C = V·S^p."""

    name = "eig"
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
