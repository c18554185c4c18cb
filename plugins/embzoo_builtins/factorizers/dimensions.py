"""What dense factorizers share: their dimensions, and rows padded for vector arithmetic."""

from embzoo.plugin import Factorizer, option

MAX_DIMENSIONS = 10_000
LINE = 16
"""The floats in a cache line."""


def padded(dimensions: int) -> int:
    """The length of a row that fills whole cache lines."""
    return -(-dimensions // LINE) * LINE


class DenseFactorizer(Factorizer):
    provides = frozenset({"dense", "contexts"})
    backends = {"cpu": ("numba", "jax"), "gpu": ("jax",)}

    d: int = option("Dimensions.", default=300, least=1, most=MAX_DIMENSIONS)
