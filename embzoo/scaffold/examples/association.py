"""An association measure for embzoo. The other role of this kind is Smoothing."""

import numpy as np

from embzoo.plugin import Cells, Floats, Measure, Stage, hookimpl, option


class Example(Measure):
    """Score log(1 + observed / (k · expected)): shifted PPMI with a soft floor."""

    name = "example"

    k: float = option("The shift.", default=1, above=0, bare=True)

    def score(self, cells: Cells) -> Floats:
        return np.log1p(cells.observed / (self.k * cells.expected))


@hookimpl
def embzoo_associations() -> list[type[Stage]]:
    return [Example]
