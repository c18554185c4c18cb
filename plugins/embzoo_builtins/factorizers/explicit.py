"""No factorization at all."""

from embzoo.plugin import Association, Embedding, Factorizer, Job


class Explicit(Factorizer):
    """Use the sparse rows of scores as the vectors, a dimension for each context."""

    name = "explicit"
    provides = frozenset()
    finding = "Levy, Goldberg and Dagan's PPMI method: close to SVD on similarity once tuned."

    def fit(self, association: Association, job: Job) -> Embedding:
        return Embedding(association.corpus.words, association.scores().to_scipy())
