"""Measures that trust frequent pairs more than PMI does."""

from typing import Literal

import numpy as np

from embzoo.plugin import Cells, Floats, Measure, option


class TTest(Measure):
    """Score (observed − expected) / √(expected · total), the t-test of Curran and Moens.

    By Church's rule, the t-score of collocation studies, the divisor is √observed.
    """

    name = "ttest"
    finding = "Curran and Moens found it the best weighting for building a thesaurus."

    rule: Literal["curran", "church"] = option("The divisor.", default="curran")
    positive: bool = option("Set negative scores to 0.", default=False)

    def score(self, cells: Cells) -> Floats:
        variance = cells.expected * cells.total if self.rule == "curran" else cells.observed
        scores: Floats = (cells.observed - cells.expected) / np.sqrt(variance)
        return scores.clip(0) if self.positive else scores


class Lmi(Measure):
    """Score observed · log(observed / expected), the local mutual information."""

    name = "lmi"
    finding = "Frequent pairs dominate it, so under svd it needs sub or stop."

    positive: bool = option("Set negative scores to 0.", default=False)

    def score(self, cells: Cells) -> Floats:
        scores = cells.observed * np.log(cells.observed / cells.expected)
        return scores.clip(0) if self.positive else scores
