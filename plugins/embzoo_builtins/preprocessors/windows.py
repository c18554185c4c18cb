"""How far a context reaches, and how much each distance counts."""

from dataclasses import replace

import numpy as np

from embzoo.plugin import Corpus, Floats, Form, Weighting, Window, WindowStage, option


class Win(WindowStage):
    """Pair each token with this many on either side; a line ends every window."""

    name = "win"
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
    finding = "One of word2vec's design choices that carry over to count methods."

    def weights(self, distances: Floats) -> Floats:
        return distances[::-1] / len(distances)


class Harm(Weighting):
    """Weigh distance d by 1 / d."""

    name = "harm"
    finding = "GloVe's window."

    def weights(self, distances: Floats) -> Floats:
        return 1 / distances
