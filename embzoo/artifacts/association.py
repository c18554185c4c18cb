"""How words go with contexts: a description that each factorizer reads in its own form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np

from embzoo.arrays import Floats
from embzoo.artifacts.corpus import Corpus
from embzoo.artifacts.matrix import Counts, Matrix, Rows, rows_of
from embzoo.artifacts.window import Window
from embzoo.errors import CorpusError, PluginError
from embzoo.runtime.job import Job, balanced_spans
from embzoo.runtime.scratch import release

_tasks = partial(balanced_spans, load=1 << 17)


@dataclass(frozen=True)
class Cells:
    """Some pairs that were seen, for a measure to score. The arrays are float32."""

    observed: Floats
    """The weighted count of each pair, above zero."""
    expected: Floats
    """Its count if word and context were independent, with any smoothing applied."""
    total: float
    """The sum of all counts in the matrix."""
    shape: tuple[int, int] = (0, 0)
    """The matrix's words and contexts."""
    _margins: Callable[[], tuple[Floats, Floats]] | None = None

    @property
    def row_totals(self) -> Floats:
        """For each cell, the sum of its word's counts."""
        return self._both_totals[0]

    @property
    def column_totals(self) -> Floats:
        """For each cell, the sum of its context's counts, without any smoothing."""
        return self._both_totals[1]

    @cached_property
    def _both_totals(self) -> tuple[Floats, Floats]:
        assert self._margins is not None
        return self._margins()


class Start(NamedTuple):
    """What a trainer goes on from. Each array has a row for each word of the corpus."""

    vectors: Floats
    contexts: Floats | None
    """`None` if they must be learnt anew. The vectors then have a length of at most 1."""
    rates: Floats
    """Factors of the learning rate: 1 for a new word, and less for one that is well known."""


class _Measure(Protocol):
    @property
    def name(self) -> str: ...
    def score(self, cells: Cells) -> Floats: ...
    def negatives(self) -> float | None: ...


@dataclass(frozen=True, eq=False)
class Association:
    """The corpus, its window and counts, and the measure and smoothing that the spec chose."""

    corpus: Corpus
    window: Window
    _blocks: Sequence[Counts]
    """Side by side: the window's counts if there is a window, then those of other contexts."""
    _measure: _Measure | None
    _smooth: Callable[[Floats], Floats] | None
    _job: Job
    start: Start | None = None
    """If the spec names a model to start from."""

    @cached_property
    def contexts(self) -> list[str]:
        """The label of each column. The window's come first, and are the corpus's words."""
        blocks = (self.corpus.words if b.contexts is None else b.contexts for b in self._blocks)
        return list(chain.from_iterable(blocks)) or self.corpus.words

    @cached_property
    def counts(self) -> Counts:
        """The count of each word with each context."""
        if not self._blocks:
            raise PluginError(
                "Only a factorizer whose form is SCORES or COUNTS can ask for counts."
            )
        if len(self._blocks) == 1 and self._blocks[0].weight == 1:
            return self._blocks[0]

        def weighted(block: Counts, span: tuple[int, int]) -> Rows:
            lengths, columns, values = rows_of(block, *span)
            return lengths, columns, values * np.float32(block.weight)

        return Counts.labelled(self._side_by_side(weighted), self.contexts)

    @cached_property
    def symmetric(self) -> bool:
        """Whether the matrix of scores equals its transpose."""
        if self._smooth is not None or any(block.contexts is not None for block in self._blocks):
            return False
        if self._measure is None or not self._blocks:
            return True
        # A measure that asks for the margins may treat words and contexts differently.
        block = self._blocks[0]
        cells = self._cells(block, block, balanced_spans(block.offsets, 1000)[0], False)
        with np.errstate(all="ignore"):
            self._measure.score(cells)
        return "_both_totals" not in vars(cells)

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
        if (measure := self._measure) is None or not self._blocks:
            raise PluginError("Only a factorizer whose form is Form.SCORES can ask for scores.")
        self._distributions  # noqa: B018 - smooth once, and not on the threads
        if transposed:
            sides = ((block, block.transposed(self._job)) for block in self._blocks)
            parts = (
                self._job.map(partial(self._scores, block, flipped=side), _tasks(side.offsets))
                for block, side in sides
            )
            matrix = Matrix.from_rows(chain.from_iterable(parts), self._job, len(self.corpus.words))
        else:
            matrix = self._side_by_side(self._scores)
        release(*(array for block in self._blocks for array in (block.columns, block.values)))
        if not matrix.cells:
            raise CorpusError(
                f"{measure.name} scores every pair of this corpus 0, so the matrix is empty. "
                "Use a smaller shift, such as sppmi-k1, a measure that does not clip, such as "
                "pmi, or more text."
            )
        return matrix

    def _scores(self, block: Counts, span: tuple[int, int], flipped: Matrix | None = None) -> Rows:
        """Some rows of a block's scores, or of the block's transpose if that is given."""
        from embzoo.artifacts.kernels import drop_zeros

        assert self._measure is not None
        counts = flipped or block
        cells = self._cells(block, counts, span, flipped is not None)
        with np.errstate(all="ignore"):
            scores = np.array(self._measure.score(cells), np.float32)
        if scores.shape != cells.observed.shape or not np.isfinite(scores).all():
            raise PluginError(
                f"The measure {self._measure.name} must give one finite score for each cell, not "
                f"NaN, infinity or a wrong shape ({scores.shape} for {cells.observed.shape})."
            )
        if block.weight != 1:
            scores *= block.weight
        return drop_zeros(counts.offsets[span[0] : span[1] + 1], counts.columns, scores)

    def _cells(self, block: Counts, counts: Matrix, span: tuple[int, int], flipped: bool) -> Cells:
        from embzoo.artifacts.kernels import outer_cells

        offsets, total = counts.offsets[span[0] : span[1] + 1], self._distributions[block][0]

        def outer(by_word: Floats, by_context: Floats) -> Floats:
            by_row, by_column = (by_context, by_word) if flipped else (by_word, by_context)
            return outer_cells(offsets, counts.columns, by_row[span[0] : span[1]], by_column)

        def margins() -> tuple[Floats, Floats]:
            words, contexts = map(np.ones, block.shape)
            return outer(block.totals, contexts), outer(words, block.column_totals)

        expected = outer(block.totals, self._distributions[block][1])
        return Cells(counts.values[offsets[0] : offsets[-1]], expected, total, block.shape, margins)

    def _side_by_side(self, rows: Callable[[Counts, tuple[int, int]], Rows]) -> Matrix:
        from embzoo.artifacts.kernels import append_rows

        shifts = np.cumsum([0, *(block.shape[1] for block in self._blocks)]).tolist()

        def join(span: tuple[int, int]) -> Rows:
            parts = [rows(block, span) for block in self._blocks]
            if len(parts) == 1:
                return parts[0]
            lengths = np.sum([part[0] for part in parts], axis=0)
            cursors, cells = lengths.cumsum() - lengths, lengths.sum()
            joined = np.empty(cells, np.int32), np.empty(cells, np.float32)
            for part, shift in zip(parts, shifts, strict=False):
                append_rows(cursors, *part, shift, *joined)
            return lengths, *joined

        tasks = _tasks(np.sum([b.offsets for b in self._blocks], axis=0))
        return Matrix.from_rows(self._job.map(join, tasks), self._job, shifts[-1])

    @cached_property
    def _distributions(self) -> dict[Counts, tuple[float, Floats]]:
        """Each block has margins of its own: its total, and the probability of each context."""
        return {
            b: (float(b.totals.sum()), self._context_distribution(b.column_totals))
            for b in self._blocks
        }

    def _context_distribution(self, totals: Floats) -> Floats:
        weights: Floats = totals / totals.sum()
        if self._smooth is not None:
            seen = weights > 0
            weights[seen] = self._smooth(weights[seen])
        weights /= weights.sum()
        return weights
