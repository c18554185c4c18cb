"""What dense factorizers share: their dimensions, and rows padded for vector arithmetic."""

from embzoo.plugin import MIN_MEMORY, BuildError, Factorizer, Job, option

MAX_DIMENSIONS = 10_000
_PROCESS_BYTES = 200 << 20
_BYTES_PER_WORD = 300
LINE = 16
"""The floats in a cache line."""


def padded(dimensions: int) -> int:
    """The length of a row that fills whole cache lines."""
    return -(-dimensions // LINE) * LINE


class DenseFactorizer(Factorizer):
    provides = frozenset({"dense", "contexts"})
    backends = {"cpu": ("numba", "jax"), "gpu": ("jax",)}

    d: int = option("Dimensions.", default=300, least=1, most=MAX_DIMENSIONS)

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
