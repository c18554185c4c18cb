"""All-but-the-top (Mu and Viswanath 2018)."""

from dataclasses import replace

import numpy as np

from embzoo.plugin import BuildError, Embedding, Job, PostProcessor, option, spans

_ROWS_PER_TASK = 4096


class AllButTheTop(PostProcessor):
    """Subtract the mean vector, then remove the strongest principal components."""

    name = "abtt"
    seeded = False
    spends = frozenset({"spectrum", "contexts"})
    finding = (
        "Those directions mostly tell a word's frequency. "
        "Mu and Viswanath remove about one for every 100 dimensions."
    )

    components: int = option("How many to remove.", default=3, least=0, most=10_000, bare=True)

    def apply(self, embedding: Embedding, job: Job) -> Embedding:
        vectors = embedding.vectors
        present = vectors.any(axis=1)[:, None]  # a row of zeros is no vector, and must stay so
        words, dimensions = int(present.sum()), vectors.shape[1]
        rank = min(words - 1, dimensions)
        if self.components >= rank:
            raise BuildError(
                f"abtt{self.components} would leave nothing of {words:,} vectors in {dimensions} "
                f"dimensions. Remove fewer than {rank} components, or use a larger model."
            )
        mean = (vectors.sum(axis=0, dtype=np.float64) / words).astype(np.float32)
        result = job.zeros(vectors.shape)
        parts = [slice(*span) for span in spans(len(vectors), _ROWS_PER_TASK)]

        def centre(rows: slice) -> np.ndarray:
            centred = np.subtract(vectors[rows], mean, out=result[rows], where=present[rows])
            return (centred.T @ centred).astype(np.float64)  # type: ignore[no-any-return]

        variances, directions = np.linalg.eigh(sum(job.map(centre, parts)))
        kept = dimensions - self.components
        top = directions[:, kept:].astype(np.float32)

        def project(rows: slice) -> None:
            result[rows] -= result[rows] @ top @ top.T

        job.each(project, parts)
        job.facts["variance_removed"] = float(variances[kept:].sum() / (variances.sum() or 1))
        return replace(embedding, vectors=result, contexts=None, singular_values=None)
