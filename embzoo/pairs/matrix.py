"""A square sparse matrix whose cells live in memory-mapped files."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from embzoo.arrays import Floats, Ints, Sparse
from embzoo.compute.job import Job

Rows = tuple[Ints, Ints, Floats]
"""Consecutive rows: the number of cells in each, then their columns and values."""


@dataclass(frozen=True, eq=False)
class Matrix:
    """Compressed rows: int64 offsets, int32 columns in rising order, and float32 values."""

    offsets: Ints
    columns: Ints
    values: Floats

    @classmethod
    def from_rows(cls, parts: Iterable[Rows], job: Job) -> "Matrix":
        lengths: list[Ints] = [np.zeros(1, np.int64)]
        columns, values = job.spool(np.int32), job.spool(np.float32)
        for part_lengths, part_columns, part_values in parts:
            lengths.append(part_lengths)
            columns.append(part_columns)
            values.append(part_values)
        return cls(np.cumsum(np.concatenate(lengths)), columns.finish(), values.finish())

    @property
    def size(self) -> int:
        """The number of rows, and of columns."""
        return len(self.offsets) - 1

    @property
    def cells(self) -> int:
        return len(self.values)

    def to_scipy(self) -> Sparse:
        """The same cells as a `scipy.sparse.csr_array`."""
        from scipy.sparse import csr_array

        # With offsets as narrow as the columns, SciPy uses the mapped arrays without a copy.
        offsets = self.offsets.astype(np.int32 if self.cells < 2**31 else np.int64)
        return csr_array((self.values, self.columns, offsets), shape=(self.size, self.size))
