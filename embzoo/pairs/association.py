"""How words go with contexts: a description that each factorizer reads in its own form."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from embzoo.arrays import Floats
from embzoo.compute.job import Job, balanced_spans
from embzoo.compute.scratch import release
from embzoo.corpus.stream import Corpus
from embzoo.errors import CorpusError, PluginError
from embzoo.pairs.counting import Counts
from embzoo.pairs.matrix import Matrix, Rows
from embzoo.pairs.window import Window

_CELLS_PER_TASK = 1 << 17


@dataclass(frozen=True)
class Cells:
    """Some pairs that were seen, for a measure to score. The arrays are float32."""

    observed: Floats
    """The weighted count of each pair, above zero."""
    expected: Floats
    """Its count if word and context were independent, with any smoothing applied."""
    total: float
    """The sum of all counts in the matrix."""


class _Measure(Protocol):
    @property
    def name(self) -> str: ...
    def score(self, cells: Cells) -> Floats: ...
    def negatives(self) -> float | None: ...


@dataclass(frozen=True, eq=False)
class Association:
    """The corpus, its window, and the measure and smoothing that the spec chose."""

    corpus: Corpus
    window: Window
    _measure: _Measure | None
    _smooth: Callable[[Floats], Floats] | None
    _count: Callable[[], Counts]
    _job: Job

    @cached_property
    def counts(self) -> Counts:
        """The pair counts, from the cache where it has them."""
        counts = self._count()
        if not counts.cells:
            raise CorpusError(
                "No two words of the corpus share a window, so there is nothing to learn from. "
                "Put several words on each line, and try a spec without subsampling: min1|win5"
            )
        return counts

    @property
    def symmetric(self) -> bool:
        """Whether the matrix of scores equals its transpose."""
        return self._smooth is None

    @property
    def negatives(self) -> float:
        """The negative samples per pair that stand for the measure."""
        return (self._measure and self._measure.negatives()) or 0

    @property
    def noise(self) -> Floats:
        """The probability of each word as a negative sample."""
        return self._context_distribution(self.corpus.counts.astype(np.float64))

    def scores(self, transposed: bool = False) -> Matrix:
        """The matrix of scores: a row for each word, or for each context if `transposed`."""
        from embzoo.pairs.scoring import drop_zeros, outer_cells

        measure, counts = self._measure, self.counts
        if measure is None:
            raise PluginError("Only a factorizer whose form is Form.SCORES can ask for scores.")
        total = float(counts.totals.sum())
        by_row, by_column = counts.totals, self._context_distribution(counts.totals)
        if transposed:  # the counts are symmetric, so only the marginals change sides
            by_row, by_column = by_column, by_row

        def score(span: tuple[int, int]) -> Rows:
            offsets = counts.offsets[span[0] : span[1] + 1]
            expected = outer_cells(offsets, counts.columns, by_row[span[0] : span[1]], by_column)
            cells = Cells(counts.values[offsets[0] : offsets[-1]], expected, total)
            with np.errstate(all="ignore"):
                scores = np.array(measure.score(cells), np.float32)
            if scores.shape != expected.shape or not np.isfinite(scores).all():
                raise PluginError(
                    f"The measure {measure.name} must give one finite score for each cell, but it "
                    f"gave NaN, infinity or a wrong shape ({scores.shape} for {expected.shape})."
                )
            return drop_zeros(offsets, counts.columns, scores)

        tasks = balanced_spans(counts.offsets, _CELLS_PER_TASK)
        matrix = Matrix.from_rows(self._job.map(score, tasks), self._job)
        release(counts.columns, counts.values)
        if not matrix.cells:
            raise CorpusError(
                f"{measure.name} scores every pair of this corpus 0, so the matrix is empty. "
                "Use a smaller shift, such as sppmi-k1, a measure that does not clip, such as "
                "pmi, or more text."
            )
        return matrix

    def _context_distribution(self, totals: Floats) -> Floats:
        weights: Floats = totals / totals.sum()
        if self._smooth is not None:
            seen = weights > 0
            weights[seen] = self._smooth(weights[seen])
        weights /= weights.sum()
        return weights
