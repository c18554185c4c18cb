"""The training step as a threaded Numba kernel.

Moving a row between two cores costs more than the arithmetic on it, so threads split the
dimensions first and the blocks only after that. A step has three phases:

1. Each slice of the dimensions computes its term of every block's S = H·Vᵀ (forward).
2. Each slice sums the terms, and computes G, G·V and Gᵀ·H (backward). A row that only one slot
   uses is updated in place; for any other, each slot leaves its update in a buffer.
3. The one thread that owns such a row adds its buffers in slot order.

The slices are fixed, so the bytes are the same on any number of threads.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

import numpy as np

from embzoo.plugin import Array, Floats, Ints, Job, aligned_zeros, spans
from embzoo.plugin.dense import LINE, padded
from embzoo.plugin.kernels import lean_inline, lean_kernel, prefetch
from embzoo.plugin.lockstep import claim_task, finish_task, run_together, specialised
from embzoo.plugin.simd import load, store
from embzoo_builtins.factorizers.word2vec.batches import Batch, Rows, Shapes, Slots
from embzoo_builtins.factorizers.word2vec.numba_block import backward, forward
from embzoo_builtins.factorizers.word2vec.objective import BLOCK, TILE, Objective
from embzoo_builtins.factorizers.word2vec.tiles import SLICES, Layout, Scratch, StepArrays


@lean_kernel
def train_steps(
    tables: Floats, layout: Layout, objective: Objective, batch: Batch, arrays: StepArrays,
    results: Floats, scratch: Scratch, thread: int, tasks: int, counters: Ints,
) -> None:  # fmt: skip
    """Work on every step of a batch. `results` gets each block's loss and examples."""
    per_step, groups, phase = arrays.scores.shape[1], tasks // SLICES, 0
    while phase < 3 * len(results) // per_step:
        task, start = claim_task(counters, phase, thread, tasks), phase // 3 * per_step
        if task < 0:
            phase += 1
            continue
        part, group = task // groups, task % groups
        first, last = group * per_step // groups, (group + 1) * per_step // groups
        table, stride = tables[part], layout.stride
        if phase % 3 == 0:
            for place in range(first, last):
                block, at = start + place, (part, place)
                following = block + 1 if place + 1 < last else start + per_step + first
                blocks = block, min(following, len(results) - 1)
                examples = forward(table, layout, objective, batch, blocks, arrays, at, scratch)
                if part == 0:
                    results[block, 1] = examples
        elif phase % 3 == 1:
            for place in range(last - 1, first - 1, -1):  # the last block's rows are still cached
                block, at = start + place, (part, place)
                loss = backward(table, layout, objective, batch, block, arrays, at, scratch)
                if part == 0:
                    results[block, 0] = loss
        else:
            owner, owned, base = (start, per_step, group, groups), scratch.owned, layout.outputs
            _add_buffers(table, stride, batch.inputs, 0, layout.input_buffers, owner, owned)
            _add_buffers(table, stride, batch.outputs, base, layout.output_buffers, owner, owned)
        finish_task(counters, tasks)


@lean_inline
def _add_buffers(
    table: Floats, stride: int, slots: Slots, base: int, buffers: int,
    part: tuple[int, int, int, int], owned: Ints,
) -> None:  # fmt: skip
    """Add a step's buffered updates to the rows that belong to one group."""
    start, per_step, group, groups = part
    width, count = slots.rows.shape[1], 0
    for place in range(per_step):
        buffer = buffers + place * width * stride
        for slot in range(width):
            row, shared = slots.rows[start + place, slot], slots.shared[start + place, slot]
            if base and row < 0:  # outputs have no gaps, and a tree leaves most slots unused
                break
            owner = ((row * 40503) & 0xFFFF) * groups >> 16  # a hash, to spread the frequent rows
            owned[count, 0], owned[count, 1] = base + row * stride, buffer
            count += shared & (owner == group)
            buffer += shared * stride
    for entry in range(count):
        target, buffer = owned[entry, 0], owned[entry, 1]
        for at in range(0, stride, LINE):
            prefetch(table, owned[entry + 2, 0] + at)
            prefetch(table, owned[entry + 2, 1] + at)
            updated = load(table, target + at, LINE) + load(table, buffer + at, LINE)
            store(table, target + at, updated)


_ROWS_JOINED = 256
PRIVATE_ROWS = BLOCK + 1


class Backend:
    uses_threads = True

    def __init__(
        self, objective: Objective, shapes: Shapes, initial: Iterable[Rows], per_step: int, job: Job
    ) -> None:
        self._objective, self._job = objective, job
        self._kernel: Callable[..., None] | None = None
        self._words, self._dimensions = shapes[0]
        self._tasks = SLICES * int(np.clip(job.threads // SLICES, 1, per_step))
        threads = min(job.threads, self._tasks)
        places, slots = BLOCK + 2 * objective.radius, objective.output_slots
        buffers = [per_step * rows for rows in (BLOCK, places, slots)]
        sections = [self._words, shapes[1][0], 1, *buffers, threads * PRIVATE_ROWS]
        stride, ends = padded(-(-self._dimensions // SLICES)), np.cumsum(sections).tolist()
        tables = job.zeros((SLICES, ends[-1], stride))
        self._tables = tables.reshape(SLICES, -1)
        self._rows = {f"slice{part}": table[: ends[1]] for part, table in enumerate(tables)}
        self._layout = Layout(stride, *(end * stride for end in ends[:5]))
        self._arrays = _step_arrays(per_step, places, slots, objective.averages_context)
        self._scratches = [
            _scratch(first * stride, stride, per_step, objective)
            for first in range(ends[5], ends[6], PRIVATE_ROWS)
        ]
        columns = spans(self._dimensions, stride)
        for side, first, rows in initial:
            for table, (start, stop) in zip(
                tables[:, side * self._words + first :], columns, strict=False
            ):
                table[: len(rows), : stop - start] = rows[:, start:stop]

    def state(self) -> Mapping[str, Array]:
        return self._rows

    def restore(self, state: Mapping[str, Array]) -> None:
        for name, rows in self._rows.items():
            rows[:] = state[name]

    def tables(self) -> tuple[Floats, Floats]:
        slices, words = self._rows.values(), self._words
        return self._joined([s[:words] for s in slices]), self._joined([s[words:] for s in slices])

    def rows(self) -> Floats:
        """The input rows and then the output rows, in memory."""
        return np.hstack(list(self._rows.values()))[:, : self._dimensions]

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
            results = np.zeros((len(batch.target_at), 2), np.float32)
            work = partial(self._work, batch, results)
            run_together(work, len(self._scratches), self._tasks, self._job)
            yield results

    def _work(self, batch: Batch, results: Floats, thread: int, counters: Ints) -> None:
        common = self._tables, self._layout, self._objective, batch, self._arrays, results
        arguments = *common, self._scratches[thread], thread, self._tasks, counters
        # Numba would work out the types of all these arrays anew in each call, holding the GIL.
        self._kernel = self._kernel or specialised(train_steps, arguments)
        self._kernel(*arguments)


def _step_arrays(per_step: int, positions: int, slots: int, cbow: bool) -> StepArrays:
    def zeros(size: int, dtype: type = np.int64) -> Array:
        return aligned_zeros((SLICES, per_step, size), dtype)

    weights, inputs = zeros((positions + TILE) * BLOCK, np.float32), zeros(positions)
    examples = zeros(weights.shape[2], np.float32) if cbow else weights
    hidden = zeros(BLOCK) if cbow else inputs
    scores, ranges = zeros(slots * BLOCK, np.float32), zeros(2 * BLOCK // TILE)
    return StepArrays(weights, examples, scores, inputs, zeros(slots), hidden, ranges)


def _scratch(private: int, stride: int, per_step: int, objective: Objective) -> Scratch:
    places, slots = BLOCK + 2 * objective.radius, objective.output_slots

    def offsets(*shape: int) -> Ints:  # the spare rows keep other threads off its cache lines
        return aligned_zeros((shape[0] + 16, *shape[1:]), np.int64)

    return Scratch(
        hidden_gradients=private + stride * np.arange(BLOCK),
        discard=private + BLOCK * stride,
        padded_weights=np.pad(objective.weights, BLOCK - 1),
        sums=aligned_zeros((2 * BLOCK,)),
        branch_examples=aligned_zeros(((2 * objective.common_rows + 1) * BLOCK,)),
        score_gradients=aligned_zeros((slots * BLOCK,)),
        next_rows=offsets(places + slots),
        targets=offsets(TILE, 2),
        rates=aligned_zeros((BLOCK,)),
        owned=offsets(per_step * max(places, slots), 2),
    )
