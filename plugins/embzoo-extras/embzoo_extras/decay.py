"""An exponentially decaying window."""

from embzoo.plugin import Floats, Weighting, option


class Decay(Weighting):
    """Weigh distance d by rate^(d − 1)."""

    name = "decay"

    rate: float = option("What each further step keeps.", default=0.7, above=0, most=1, bare=True)

    def weights(self, distances: Floats) -> Floats:
        return self.rate ** (distances - 1)

    def simplified(self) -> str | None:
        return "" if self.rate == 1 else None
