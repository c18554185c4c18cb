"""What both of GloVe's back ends are told."""

import math
from typing import Any, NamedTuple

import numpy as np


class Settings(NamedTuple):
    dimensions: int
    xmax: float
    alpha: float
    rate: float

    def weights(self, logs: Any, xp: Any = np) -> Any:
        """min(1, (x / xmax) ** alpha) from log x, in the array library `xp`."""
        return xp.exp(self.alpha * xp.minimum(logs - math.log(self.xmax), 0))
