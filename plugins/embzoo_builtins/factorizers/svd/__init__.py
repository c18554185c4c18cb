"""Truncated singular value decomposition."""

import numpy as np

from embzoo.plugin import Association, CorpusError, Embedding, Job
from embzoo_builtins.factorizers.dimensions import DenseFactorizer


class Svd(DenseFactorizer):
    """Factorize the scores as U·S·Vᵀ and keep the strongest d dimensions."""

    name = "svd"
    revision = 2
    provides = frozenset({"dense", "contexts", "spectrum"})
    default_for = {"text": "svd", "tokens": "svd"}
    implies = ("eig",)
    finding = (
        "Tuned alike, it matches SGNS on similarity and trails it on analogies "
        "(Levy, Goldberg and Dagan). A shift hurts it."
    )

    def fit(self, association: Association, job: Job) -> Embedding:
        from embzoo_builtins.factorizers.svd.decompose import decompose

        words = association.corpus.words
        if len(words) < self.d:
            raise CorpusError(
                f"The corpus has {len(words):,} words, fewer than the {self.d} dimensions of svd. "
                "Use svd-d=auto, a lower minimum count, or more text."
            )
        # The projected eigenproblem has about 4d rows, and LAPACK takes a few copies of it.
        self.check_memory(len(words), job, 5 * 4 * min(4 * self.d, len(words)) ** 2)
        matrix = association.scores()
        transpose = matrix if association.symmetric else association.scores(transposed=True)
        left, values, right = decompose(matrix, transpose, self.d, job)
        job.facts.update(cells=matrix.cells, rank=int(np.count_nonzero(values)))
        return Embedding(words, left, right, values)
