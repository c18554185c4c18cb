"""Character n-grams as evidence of meaning, beside a word's own contexts."""

from dataclasses import replace

import numpy as np

from embzoo.plugin import (
    MAX_NGRAM,
    Embedding,
    Floats,
    Job,
    NGrams,
    PostProcessor,
    SpecError,
    Subwords,
    option,
    row_norms,
    unit,
)
from embzoo_builtins.references import BOJANOWSKI

_NOISE_COUNT = 100
"""A word of n occurrences has the noise 1 + 100 / n in the regression."""
_RARE_COUNT, _COMMON_WEIGHT, _FADING_COUNT = 15, 0.7, 2000
_HELD_OUT = 4
"""Every fourth word."""
_LEAST_Z = 3


class Spelling(PostProcessor):
    """Predict vectors from character n-grams, to steady rare words and to compose unseen ones.

    A word of n occurrences moves towards what the other words' n-grams predict, by
    weight · trust · (15 / n + 0.7 / (1 + n / 2000)). The trust, from 0 to 1, is how far such
    predictions hold for words that are left out of the fit. At 0, the stage changes nothing.
    """

    name = "subwords"
    reported_as = "Vectors were smoothed by a regression on n-grams of {min} to {max} characters"
    references = (BOJANOWSKI,)
    seeded = False
    slot = "use of spelling"
    spends = frozenset({"subwords"})
    finding = (
        "As in fastText (Bojanowski et al.), it helps most with rare words, inflection and "
        "compounds. Words that merely look alike come closer too."
    )

    weight: float = option("How far known words move; 0 leaves them.", default=1, least=0, most=10)
    min: int = option(
        "The shortest n-gram, with a word's ends.", default=3, least=1, most=MAX_NGRAM
    )
    max: int = option("The longest n-gram.", default=6, least=1, most=MAX_NGRAM)
    top: int = option("Fit and move only the commonest words.", default=300_000, least=1)

    def simplified(self) -> str | None:
        if self.min > self.max:
            raise SpecError(f"subwords-min{self.min} is above its max. Add -max{self.min}.")
        return None

    def apply(self, embedding: Embedding, job: Job) -> Embedding:
        from embzoo_builtins.postprocessors.ridge import DualRidge

        lengths, counts = row_norms(embedding.vectors), embedding.estimated_counts.clip(1)
        rows = np.argsort(-counts, kind="stable")
        rows = rows[lengths[rows] > 0][: self.top]
        words, counts = [embedding.words[row] for row in rows.tolist()], counts[rows]
        ridge = DualRidge(NGrams(words, (self.min, self.max)))
        vectors, noise = unit(embedding.vectors[rows]), 1 + _NOISE_COUNT / counts
        mean = vectors.mean(0, np.float64).astype(np.float32)

        step = -(-len(mean) // ridge.width)
        held_out = np.arange(len(rows)) % _HELD_OUT == _HELD_OUT - 1
        sample = vectors[:, ::step] - mean[::step]
        guesses = ridge.fit(sample * ~held_out[:, None], np.where(held_out, np.inf, noise))[1]
        job.facts["trust"] = trust = _trust(guesses[held_out], sample[held_out])
        if not trust:
            job.listener.status("Spelling predicts nothing here, so subwords changes nothing.")
            return replace(embedding, subwords=None)

        weights = _RARE_COUNT / counts + _COMMON_WEIGHT / (1 + counts / _FADING_COUNT)
        weights = (self.weight * trust * weights).astype(np.float32)[:, None]
        table = job.zeros((len(rows) + 1, len(mean)))
        table[-1] = mean

        def fit(columns: slice) -> None:
            table[:-1, columns], guesses = ridge.fit(vectors[:, columns] - mean[columns], noise)
            vectors[:, columns] += weights * guesses

        job.each(fit, (slice(at, at + ridge.width) for at in range(0, len(mean), ridge.width)))
        moved = embedding.vectors
        if self.weight:
            vectors *= (lengths[rows] / row_norms(vectors))[:, None]
            moved = moved.copy()
            moved[rows] = vectors
        return replace(
            embedding, vectors=moved, subwords=Subwords.of(words, (self.min, self.max), table)
        )


def _trust(guesses: Floats, actual: Floats) -> float:
    """The slope of the vectors on their predictions, at most 1; 0 if it may be chance."""
    products, squares = (np.vecdot(guesses, a).astype(np.float64) for a in (actual, guesses))
    if products.sum() <= _LEAST_Z * np.sqrt(products @ products):
        return 0.0
    return round(min(float(products.sum() / squares.sum()), 1.0), 2)
