"""What dense factorizers share: their dimensions, and rows padded for vector arithmetic."""

from collections.abc import Callable

from embzoo.contracts.roles import Factorizer
from embzoo.contracts.stage import CorpusSize, option
from embzoo.errors import BuildError
from embzoo.runtime.job import MIN_MEMORY, Job

__all__ = ["LINE", "DenseFactorizer", "dimensions_option", "epochs_rule", "padded"]
MAX_DIMENSIONS = 10_000
_PROCESS_BYTES = 200 << 20
_BYTES_PER_WORD = 300
LINE = 16
"""The floats in a cache line."""


def padded(dimensions: int) -> int:
    """The length of a row that fills whole cache lines."""
    return -(-dimensions // LINE) * LINE


def dimensions_option(scale: float) -> int:
    """The option d. `auto` is `scale` times the cube root of the tokens, in tens, up to 300."""

    def choose(size: CorpusSize) -> int:
        wanted = max(round(scale * size.tokens ** (1 / 3), -1), 10)
        return int(min(wanted, 300, max(size.words // 2, 1)))

    return option("Dimensions.", default=300, least=1, most=MAX_DIMENSIONS, auto=choose)


def epochs_rule(at_a_million: int, fewest: int) -> Callable[[CorpusSize], int]:
    """Ten times the text takes half the epochs."""
    return lambda size: max(min(round(at_a_million * (1e6 / size.tokens) ** 0.3), 200), fewest)


class DenseFactorizer(Factorizer):
    provides = frozenset({"dense", "contexts"})
    backends = {"cpu": ("numba", "jax"), "gpu": ("jax",)}

    d: int = dimensions_option(1.4)

    def check_memory(self, words: int, job: Job, working_bytes: int = 0) -> None:
        """Refuse, before any heavy work, vectors that the budget cannot hold.

        Working arrays can go to files, but a post-processor holds word and context vectors twice.
        """
        needed = _PROCESS_BYTES + words * (_BYTES_PER_WORD + 4 * 4 * self.d) + working_bytes
        if needed > max(job.memory, MIN_MEMORY):
            raise BuildError(
                f"{self.name} needs about {needed / 2**30:.1f}G of memory for {words:,} words and "
                f"{self.d} dimensions, and the budget is {job.memory / 2**30:.1f}G. Raise --memory,"
                f" or use fewer dimensions ({self.name}-d{max(self.d // 3, 1)}) or words "
                f"(top{max(words // 3, 1)})."
            )
