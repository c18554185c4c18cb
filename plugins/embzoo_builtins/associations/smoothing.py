"""Context distribution smoothing."""

import numpy as np

from embzoo.plugin import Floats, Smoothing, option


class Cds(Smoothing):
    """Raise the context counts to a power, for any measure and for negative samples."""

    name = "cds"
    finding = (
        "Levy, Goldberg and Dagan found 0.75 the one choice that is safe everywhere; "
        "on smaller corpora SVD can do better without it."
    )

    alpha: float = option("The exponent.", default=0.75, least=-4, most=4, bare=True)

    def smooth(self, shares: Floats) -> Floats:
        return np.power(shares, self.alpha)

    def simplified(self) -> str | None:
        return "" if self.alpha == 1 else None
