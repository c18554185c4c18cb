"""How far a context reaches, how much each distance counts, and subsampling."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np

from embzoo.plugin import Corpus, CorpusSize, Floats, Form, Weighting, Window, WindowStage, option
from embzoo_builtins.references import LGD, MIKOLOV_PHRASES, PENNINGTON


class Win(WindowStage):
    """Pair each token with this many on either side; a line ends every window."""

    name = "win"
    reported_as = "Contexts were the {size} words on each side, within a line"
    seeded = False
    slot = "window size"
    rank = Weighting.rank - 1
    default_for = {form: "win" for form in Form if form is not Form.TOKENS}
    finding = "Narrow windows favour words of like function, wide ones words of like topic."

    size: int = option("Tokens on each side.", default=5, least=1, most=1000, bare=True)

    def apply(self, window: Window, corpus: Corpus) -> Window:
        return replace(window, weights=np.ones(self.size))


class Dyn(Weighting):
    """Weigh distance d by (L − d + 1) / L, the exact expectation of word2vec's dynamic window."""

    name = "dyn"
    reported_as = "Their weight fell linearly with distance"
    references = (LGD,)
    finding = "One of word2vec's design choices that carry over to count methods."

    def weights(self, distances: Floats) -> Floats:
        return distances[::-1] / len(distances)


class Harm(Weighting):
    """Weigh distance d by 1 / d."""

    name = "harm"
    reported_as = "They were weighted by the inverse of their distance"
    references = (PENNINGTON,)
    finding = "GloVe's window."

    def weights(self, distances: Floats) -> Floats:
        return 1 / distances


def _threshold(size: CorpusSize) -> float:
    """1e-4, but so that no word of less than the mean frequency is thinned."""
    return max(float(f"{1 / size.words:.1e}"), 1e-4)


class Sub(WindowStage):
    """Drop occurrences of frequent words at random.

    A word with the share f of the corpus is kept with probability √(t/f) by the paper's rule,
    and √(t/f) + t/f by the rule of the word2vec program. Trainers draw anew in each epoch.
    """

    name = "sub"
    reported_as = "Frequent words were subsampled at the threshold {t}"
    references = (MIKOLOV_PHRASES,)
    revision = 2
    slot = "subsampling"
    finding = (
        "It helps or hurts by task (Levy, Goldberg and Dagan). "
        "The paper's t = 1e-5 suits a billion tokens; smaller corpora do better with 1e-4."
    )

    t: float = option("The threshold.", default=1e-5, above=0, most=1, bare=True, auto=_threshold)
    rule: Literal["paper", "word2vec"] = option("The formula.", default="paper")
    draws: int = option("Average the counts over this many draws.", default=1, least=1, most=100)
    clean: bool = option("Leave a hole, so that windows reach no further.", default=False)

    def apply(self, window: Window, corpus: Corpus) -> Window:
        ratio = self.t * corpus.counts.sum() / corpus.counts
        keep = np.sqrt(ratio) + (ratio if self.rule == "word2vec" else 0)
        return replace(window, keep=np.minimum(keep, 1), clean=self.clean, draws=self.draws)

    def serves(self, form: Form) -> bool:
        return super().serves(form) and (self.draws == 1 or form in (Form.SCORES, Form.COUNTS))

    def repaired(self, form: Form) -> Self | None:
        single = replace(self, draws=1)
        return single if single.serves(form) else None
