"""Joining collocations into single words."""

from typing import Literal

import numpy as np

from embzoo.plugin import Corpus, CorpusStage, Floats, Ints, Job, SpecError, option
from embzoo_builtins.references import MIKOLOV_PHRASES

_USUAL_THRESHOLDS = {"mikolov": 100, "npmi": 0.5}
_UNSET = -1


class Phrases(CorpusStage):
    """Join neighbours that go together, as in new_york, greedily from the left.

    Mikolov's score is (n(ab) − min) · N / (n(a) · n(b)) over N tokens, as in word2phrase.
    No phrase spans punctuation. Each pass counts anew,
    and so can lengthen the phrases of the pass before.
    """

    name = "phrases"
    reported_as = (
        "Collocations with a {score} score above {threshold} were joined (passes: {passes})"
    )
    references = (MIKOLOV_PHRASES,)
    seeded = False
    revision = 2
    coins_words = True
    reads_punctuation = True
    finding = "Mikolov et al. ran 2 to 4 passes with a falling threshold: phrases200|phrases100."

    threshold: float = option(
        "Join above this score; -1 means 100 for mikolov and 0.5 for npmi.",
        default=_UNSET,
        least=-1,
        most=10**12,
        bare=True,
    )
    passes: int = option("How many times to count and join.", default=1, least=1, most=10)
    score: Literal["mikolov", "npmi"] = option("How to score a pair.", default="mikolov")
    min: int = option("The fewest occurrences of a phrase.", default=5, least=1, most=10**12)

    def simplified(self) -> str | None:
        if self.score == "npmi" and self.threshold >= 1:
            raise SpecError("NPMI is at most 1, so nothing would join. Try phrases0.5-score=npmi.")
        if self.threshold != _UNSET:
            return None
        others = f"-passes{self.passes}-score={self.score}-min{self.min}"
        return f"{self.name}{_USUAL_THRESHOLDS[self.score]}{others}"

    def apply(self, corpus: Corpus, job: Job) -> Corpus:
        from embzoo_builtins.preprocessors.phrase_joining import join_phrases

        before = len(corpus.phrases)
        threshold = _USUAL_THRESHOLDS[self.score] if self.threshold == _UNSET else self.threshold
        for done in range(self.passes):
            corpus = join_phrases(corpus.punctuated(), self._scores, threshold, self.min, job)
            job.progress((done + 1) / self.passes)
        job.facts["phrases"] = len(corpus.phrases) - before
        return corpus

    def _scores(self, together: Ints, left: Ints, right: Ints, tokens: int) -> Floats:
        chance = left * (right / tokens)
        if self.score == "mikolov":
            return (together - self.min) / chance
        return (np.log(together / chance) / np.log(tokens / together)).clip(-1, 1)
