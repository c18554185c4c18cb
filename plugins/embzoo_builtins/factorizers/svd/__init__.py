"""The scores as they are, or their truncated singular value decomposition."""

import numpy as np

from embzoo.plugin import Association, CorpusError, Embedding, Factorizer, Job, option
from embzoo.plugin.dense import DenseFactorizer
from embzoo_builtins.references import LGD


class Svd(DenseFactorizer):
    """Factorize the scores as U·S·Vᵀ and keep the strongest d dimensions."""

    name = "svd"
    reported_as = "The matrix was reduced to {d} dimensions by truncated SVD"
    references = (LGD,)
    revision = 3
    provides = frozenset({"dense", "contexts", "spectrum"})
    rectangular = True
    default_for = {"text": "svd", "tokens": "svd"}
    implies = ("eig",)
    finding = (
        "Tuned alike, it matches SGNS on similarity and trails it on analogies "
        "(Levy, Goldberg and Dagan). A shift hurts it."
    )

    cap: bool = option(
        "Take at most half as many dimensions as words.", default=False, implicit=True
    )

    def fit(self, association: Association, job: Job) -> Embedding:
        from embzoo_builtins.factorizers.svd.lanczos import decompose

        words = association.corpus.words
        if self.cap:
            return Svd(d=min(self.d, max(len(words) // 2, 1))).fit(association, job)
        if len(words) < self.d:
            raise CorpusError(
                f"The corpus has {len(words):,} words, fewer than the {self.d} dimensions of svd. "
                "Use svd-d=auto, a lower minimum count, or more text."
            )
        # The projected eigenproblem has about 4d rows, and LAPACK takes a few copies of it.
        working = 5 * 4 * min(4 * self.d, len(words)) ** 2
        self.check_memory((len(words) + len(association.contexts)) // 2, job, working)
        matrix = association.scores()
        transpose = matrix if association.symmetric else association.scores(transposed=True)
        left, values, right = decompose(matrix, transpose, self.d, job)
        job.facts.update(cells=matrix.cells, rank=int(np.count_nonzero(values)))
        return Embedding(words, left, right, values)


class Explicit(Factorizer):
    """Use the sparse rows of scores as the vectors, a dimension for each context."""

    name = "explicit"
    reported_as = "The sparse rows of the matrix were the vectors"
    provides = frozenset()
    rectangular = True
    finding = "Levy, Goldberg and Dagan's PPMI method: close to SVD on similarity once tuned."

    def fit(self, association: Association, job: Job) -> Embedding:
        return Embedding(association.corpus.words, association.scores().to_scipy())
