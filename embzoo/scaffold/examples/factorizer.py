"""A factorizer for embzoo. Import slow libraries inside `fit`, so that commands start quickly."""

import numpy as np

from embzoo.plugin import Association, Embedding, Factorizer, Job, Stage, hookimpl, option


class Example(Factorizer):
    """Project each word's scores onto random directions."""

    name = "example"

    d: int = option("Dimensions.", default=300, least=1, most=10_000)

    def fit(self, association: Association, job: Job) -> Embedding:
        scores = association.scores().to_scipy()
        random = np.random.default_rng(job.seed)
        directions = random.standard_normal((scores.shape[1], self.d), np.float32)
        return Embedding(association.corpus.words, scores @ directions / self.d**0.5)


@hookimpl
def embzoo_factorizers() -> list[type[Stage]]:
    return [Example]
