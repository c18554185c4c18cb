"""Sparse matrices whose cells live in memory-mapped files, and labelled counts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress, pairwise

import numpy as np

from embzoo.arrays import Array, Floats, Ints, Sparse
from embzoo.artifacts.corpus import Corpus
from embzoo.runtime.job import MIN_MEMORY, Job, balanced_spans, spans

Rows = tuple[Ints, Ints, Floats]
"""Consecutive rows: the number of cells in each, then their columns and values."""
_CELLS_PER_TASK = 1 << 20


@dataclass(frozen=True, eq=False)
class Matrix:
    """Compressed rows: int64 offsets, int32 columns in rising order, and float32 values."""

    offsets: Ints
    columns: Ints
    values: Floats
    width: int | None = field(default=None, kw_only=True)
    """The number of columns, where it is not that of the rows."""

    @classmethod
    def from_rows(cls, parts: Iterable[Rows], job: Job, width: int | None = None) -> "Matrix":
        lengths: list[Ints] = [np.zeros(1, np.int64)]
        columns, values = job.spool(np.int32), job.spool(np.float32)
        for part_lengths, part_columns, part_values in parts:
            lengths.append(part_lengths)
            columns.append(part_columns)
            values.append(part_values)
        offsets = np.cumsum(np.concatenate(lengths))
        return Matrix(offsets, columns.finish(), values.finish(), width=width)

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.offsets) - 1

    @property
    def shape(self) -> tuple[int, int]:
        return self.size, self.size if self.width is None else self.width

    @property
    def cells(self) -> int:
        return len(self.values)

    def to_scipy(self) -> Sparse:
        """The same cells as a `scipy.sparse.csr_array`."""
        from scipy.sparse import csr_array

        # With offsets as narrow as the columns, SciPy uses the mapped arrays without a copy.
        offsets = self.offsets.astype(np.int32 if self.cells < 2**31 else np.int64)
        return csr_array((self.values, self.columns, offsets), shape=self.shape)


@dataclass(frozen=True, eq=False)
class Counts(Matrix):
    """The weighted count of each word with each context. A row for each word of the corpus."""

    totals: Floats
    """The sum of each row, in float64."""
    column_totals: Floats
    contexts: list[str] | None = None
    """The label of each column. `None` for a window's counts, which are symmetric."""
    weight: float = 1.0
    """Scales the scores of this block of columns against the others, or for GloVe its counts."""

    @classmethod
    def labelled(cls, matrix: Matrix, contexts: list[str], weight: float = 1.0) -> "Counts":
        """Counts from a matrix with a column for each of `contexts`."""
        totals, column_totals = np.zeros(matrix.size), np.zeros(len(contexts))
        for first, last in balanced_spans(matrix.offsets, _CELLS_PER_TASK):
            lengths, columns, values = rows_of(matrix, first, last)
            totals[first:last] = np.bincount(
                np.arange(last - first).repeat(lengths), values, last - first
            )
            column_totals += np.bincount(columns, values, len(contexts))
        cells = matrix.offsets, matrix.columns, matrix.values
        return cls(*cells, totals, column_totals, contexts, weight, width=len(contexts))

    @classmethod
    def from_pairs(
        cls, corpus: Corpus, contexts: Sequence[str], batches: Iterable[tuple[Array, ...]], job: Job
    ) -> "Counts":
        """Add up batches of word ids, places in `contexts` and, optionally, weights.

        A pair with a negative id, such as a hole, is skipped. Contexts without a pair are left out.
        """
        from scipy.sparse import coo_array

        shape, used = (len(corpus.words), len(contexts)), np.zeros(len(contexts), bool)
        spools = job.spool(np.int32), job.spool(np.int32), job.spool(np.float32)
        ends, lengths = [0], np.zeros(shape[0], np.int64)
        for batch in batches:  # each is summed and sorted by row, and all are then merged
            words, places, weights = map(np.asarray, (*batch, np.ones(len(batch[0])))[:3])
            kept = (words >= 0) & (places >= 0) & (weights != 0)
            cells = weights[kept].astype(float), (words[kept].astype(int), places[kept].astype(int))
            summed = coo_array(cells, shape).tocsr().tocoo()
            for spool, part in zip(spools, (summed.row, summed.col, summed.data), strict=True):
                spool.append(part)
            ends.append(spools[0].size)
            lengths += np.bincount(summed.row, minlength=shape[0])
            used[summed.col] = True
        (rows, columns, values), new_ids = (spool.finish() for spool in spools), np.cumsum(used) - 1

        def merge(span: tuple[int, int]) -> Rows:
            bounds = np.array(span, np.int32)
            found = [np.arange(*(a + rows[a:b].searchsorted(bounds))) for a, b in pairwise(ends)]
            at = np.concatenate([np.zeros(0, int), *found])
            cells = values[at].astype(float), (rows[at] - span[0], new_ids[columns[at]])
            merged = coo_array(cells, (span[1] - span[0], shape[1])).tocsr()
            return np.diff(merged.indptr), merged.indices, merged.data

        tasks = balanced_spans(np.concatenate([[0], lengths.cumsum()]), _CELLS_PER_TASK)
        return cls.labelled(
            Matrix.from_rows(job.map(merge, tasks), job), [*compress(contexts, used)]
        )

    def transposed(self, job: Job) -> Matrix:
        """A row for each context, made in as many passes as the memory calls for."""
        if self.contexts is None:
            return self
        whole, passes = self.to_scipy(), 1 + 32 * self.cells // max(job.memory, MIN_MEMORY)
        ranges = spans(self.shape[1], -(-self.shape[1] // passes) or 1)
        parts = ((whole[:, a:b] if passes > 1 else whole).T.tocsr() for a, b in ranges)
        return Matrix.from_rows(
            ((np.diff(p.indptr), p.indices, p.data) for p in parts), job, self.size
        )


def rows_of(matrix: Matrix, first: int, last: int) -> Rows:
    offsets = matrix.offsets[first : last + 1]
    cells = slice(offsets[0], offsets[-1])
    return np.diff(offsets), matrix.columns[cells], matrix.values[cells]
