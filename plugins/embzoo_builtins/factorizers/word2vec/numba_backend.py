"""Holds the rows for the Numba step and runs it on the job's threads."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

import numpy as np

from embzoo.plugin import Array, Floats, Ints, Job, spans
from embzoo_builtins.factorizers.dimensions import padded
from embzoo_builtins.factorizers.lockstep import run_together, specialised
from embzoo_builtins.factorizers.word2vec.batches import Batch
from embzoo_builtins.factorizers.word2vec.numba_step import train_steps
from embzoo_builtins.factorizers.word2vec.objective import BLOCK, Objective
from embzoo_builtins.factorizers.word2vec.workspace import (
    PRIVATE_ROWS,
    SLICES,
    Layout,
    new_desk,
    new_sheets,
)

_ROWS_JOINED = 256


class NumbaBackend:
    uses_threads = True

    def __init__(self, objective: Objective, initial: Floats, per_step: int, job: Job) -> None:
        self._objective, self._job = objective, job
        self._kernel: Callable[..., None] | None = None
        self._words, self._dimensions = initial.shape
        self._shares = SLICES * int(np.clip(job.threads // SLICES, 1, per_step))
        threads = min(job.threads, self._shares)
        places, slots = BLOCK + 2 * objective.reach, objective.output_slots
        buffers = [per_step * rows for rows in (BLOCK, places, slots)]
        sections = [self._words, len(objective.expected_load), 1, *buffers, threads * PRIVATE_ROWS]
        stride, ends = padded(-(-self._dimensions // SLICES)), np.cumsum(sections).tolist()
        tables = job.zeros((SLICES, ends[-1], stride))
        self._tables = tables.reshape(SLICES, -1)
        self._rows = {f"slice{part}": table[: ends[1]] for part, table in enumerate(tables)}
        self._layout = Layout(stride, *(end * stride for end in ends[:5]))
        self._sheets = new_sheets(per_step, places, slots, objective.averages_context)
        self._desks = [
            new_desk(first * stride, stride, per_step, objective)
            for first in range(ends[5], ends[6], PRIVATE_ROWS)
        ]
        for rows, (start, stop) in zip(tables, spans(self._dimensions, stride), strict=False):
            rows[: self._words, : stop - start] = initial[:, start:stop]

    def state(self) -> Mapping[str, Array]:
        return self._rows

    def restore(self, state: Mapping[str, Array]) -> None:
        for name, rows in self._rows.items():
            rows[:] = state[name]

    def tables(self) -> tuple[Floats, Floats]:
        slices, words = self._rows.values(), self._words
        return self._joined([s[:words] for s in slices]), self._joined([s[words:] for s in slices])

    def _joined(self, slices: list[Floats]) -> Floats:
        """Whole rows, in a file that the cache can take over without a copy."""
        spool = self._job.spool(np.float32)
        for start, stop in spans(len(slices[0]), _ROWS_JOINED):
            spool.append(np.hstack([part[start:stop] for part in slices])[:, : self._dimensions])
        return spool.finish(writable=True).reshape(-1, self._dimensions)

    def stage(self, batch: Batch) -> Batch:
        return batch

    def train(self, staged: Iterable[Batch]) -> Iterator[Floats]:
        for batch in staged:
            results = np.zeros((len(batch.anchors), 2), np.float32)
            work = partial(self._work, batch, results)
            run_together(work, len(self._desks), self._shares, self._job)
            yield results

    def _work(self, batch: Batch, results: Floats, thread: int, board: Ints) -> None:
        common = self._tables, self._layout, self._objective, batch, self._sheets, results
        arguments = *common, self._desks[thread], thread, self._shares, board
        # Numba would work out the types of all these arrays anew in each call, holding the GIL.
        self._kernel = self._kernel or specialised(train_steps, arguments)
        self._kernel(*arguments)
