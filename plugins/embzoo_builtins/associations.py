"""Pointwise mutual information, its variants, and context distribution smoothing."""

import math

import numpy as np

from embzoo.plugin import Cells, Floats, Form, Measure, Smoothing, option
from embzoo_builtins.references import BOUMA, CHURCH, LEVY_SHIFT, LGD


def _pmi(cells: Cells) -> Floats:
    return np.log(cells.observed / cells.expected)


class Pmi(Measure):
    """Score log(observed / expected); unseen pairs stay 0."""

    name = "pmi"
    reported_as = "Pairs were scored by pointwise mutual information"
    references = (CHURCH,)
    finding = "A rare pair then scores below one that was never seen, so ppmi is usually better."

    def score(self, cells: Cells) -> Floats:
        return _pmi(cells)


class Ppmi(Measure):
    """Score PMI, with negative values set to 0. A trainer draws one negative sample."""

    name = "ppmi"
    reported_as = "Pairs were scored by positive pointwise mutual information"
    references = (CHURCH,)
    default_for = {Form.SCORES: "ppmi"}
    finding = "The classic measure. It overrates rare contexts, which cds is meant to temper."

    def score(self, cells: Cells) -> Floats:
        return np.maximum(_pmi(cells), 0)

    def negatives(self) -> float:
        return 1


class Sppmi(Measure):
    """Score max(PMI − log k, 0). A trainer draws k negative samples."""

    name = "sppmi"
    reported_as = "Pairs were scored by positive PMI shifted by log k, with k = {k}"
    references = (LEVY_SHIFT,)
    default_for = {Form.SAMPLES: "sppmi"}
    finding = "A shift (k > 1) helps SGNS but hurts SVD (Levy, Goldberg and Dagan)."

    k: float = option("The shift, or negative samples per pair.", default=5, above=0, most=10**9)

    def score(self, cells: Cells) -> Floats:
        return (_pmi(cells) - math.log(self.k)).clip(0)

    def negatives(self) -> float:
        return self.k

    def simplified(self) -> str | None:
        return Ppmi.name if self.k == 1 else None


class Npmi(Measure):
    """Score PMI / −log p(word, context); without smoothing it lies in [−1, 1]."""

    name = "npmi"
    reported_as = "Pairs were scored by normalized PMI"
    references = (BOUMA,)
    finding = "It tempers PMI's bias toward rare pairs."

    def score(self, cells: Cells) -> Floats:
        surprise = np.log(cells.total / cells.observed)
        return np.where(surprise > 0, _pmi(cells) / surprise, 1)


class LogCount(Measure):
    """Score log(1 + count), over a root of the word's and the context's totals."""

    name = "logcount"
    reported_as = "Pairs were scored by log(1 + count), over their totals to the power {alpha}"
    finding = "Unlike PMI it keeps much of an item's popularity, which predictions need."

    alpha: float = option("The exponent of the totals.", default=0.25, least=0, most=1, bare=True)

    def score(self, cells: Cells) -> Floats:
        # The expected count carries any smoothing of the contexts.
        totals = np.maximum(cells.expected * np.float32(cells.total), 1)
        return np.log1p(cells.observed) / totals ** np.float32(self.alpha)  # type: ignore[no-any-return]


class Cds(Smoothing):
    """Raise the context counts to a power, for any measure and for negative samples."""

    name = "cds"
    reported_as = "The context distribution was smoothed with the exponent {alpha}"
    references = (LGD,)
    finding = (
        "Levy, Goldberg and Dagan found 0.75 the one choice that is safe everywhere; "
        "on smaller corpora SVD can do better without it."
    )

    alpha: float = option("The exponent.", default=0.75, least=-4, most=4, bare=True)

    def smooth(self, shares: Floats) -> Floats:
        return np.power(shares, self.alpha)

    def simplified(self) -> str | None:
        return "" if self.alpha == 1 else None
