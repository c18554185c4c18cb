"""The option that every dense factorizer has."""

from embzoo.plugin import Factorizer, option

MAX_DIMENSIONS = 10_000


class DenseFactorizer(Factorizer):
    provides = frozenset({"dense", "contexts"})

    d: int = option("Dimensions.", default=300, least=1, most=MAX_DIMENSIONS)
