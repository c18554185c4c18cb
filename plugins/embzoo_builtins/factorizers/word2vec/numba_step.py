"""The training step as a threaded Numba kernel.

Moving a row between two cores costs more than the arithmetic on it, so threads split the
dimensions first and the blocks only after that. A step has three phases:

1. Each slice of the dimensions computes its part of every block's scores, from frozen rows.
2. Each slice sums the parts and computes its gradients. A row that only one slot uses is updated
   in place; for any other, each slot leaves its update in a buffer.
3. The one thread that owns such a row adds its buffers in slot order.

The slices are fixed, so the bytes are the same on any number of threads.
"""

from embzoo.plugin import Floats, Ints
from embzoo.plugin.kernels import lean_inline, lean_kernel, prefetch
from embzoo_builtins.factorizers.dimensions import LINE
from embzoo_builtins.factorizers.lockstep import claim_share, finish_share
from embzoo_builtins.factorizers.simd import load, store
from embzoo_builtins.factorizers.word2vec.batches import Batch, Slots
from embzoo_builtins.factorizers.word2vec.numba_gradients import update_block
from embzoo_builtins.factorizers.word2vec.numba_scores import score_block
from embzoo_builtins.factorizers.word2vec.objective import Objective
from embzoo_builtins.factorizers.word2vec.workspace import SLICES, Desk, Layout, Sheets


@lean_kernel
def train_steps(
    tables: Floats, layout: Layout, objective: Objective, batch: Batch, sheets: Sheets,
    results: Floats,
    desk: Desk, thread: int, shares: int, board: Ints,
) -> None:  # fmt: skip
    """Work on every step of a batch. `results` gets each block's loss and examples."""
    per_step, groups, phase = sheets.band.shape[1], shares // SLICES, 0
    while phase < 3 * len(results) // per_step:
        share, start = claim_share(board, phase, thread, shares), phase // 3 * per_step
        if share < 0:
            phase += 1
            continue
        part, group = share // groups, share % groups
        table, first, last = (
            tables[part],
            group * per_step // groups,
            (group + 1) * per_step // groups,
        )
        if phase % 3 == 0:
            for place in range(first, last):
                block, at = start + place, (part, place)
                following = min(
                    block + 1 if place + 1 < last else start + per_step + first, len(results) - 1
                )
                examples = score_block(
                    table, layout, objective, batch, block, following, sheets, at, desk
                )
                if part == 0:
                    results[block, 1] = examples
        elif phase % 3 == 1:
            for place in range(last - 1, first - 1, -1):  # the last block's rows are still near
                block, at = start + place, (part, place)
                loss = update_block(table, layout, objective, batch, block, sheets, at, desk)
                if part == 0:
                    results[block, 0] = loss
        else:
            owner = (start, per_step, group, groups)
            _add_buffers(
                table, layout.stride, batch.inputs, 0, layout.input_buffers, owner, desk.owned
            )
            _add_buffers(
                table,
                layout.stride,
                batch.outputs,
                layout.outputs,
                layout.output_buffers,
                owner,
                desk.owned,
            )
        finish_share(board, shares)


@lean_inline
def _add_buffers(
    table: Floats, stride: int, slots: Slots, base: int, buffers: int,
    part: tuple[int, int, int, int], owned: Ints,
) -> None:  # fmt: skip
    """Add a step's buffered updates to the rows that belong to one share."""
    start, per_step, share, shares = part
    width, count = slots.rows.shape[1], 0
    for place in range(per_step):
        buffer = buffers + place * width * stride
        for slot in range(width):
            row, shared = slots.rows[start + place, slot], slots.shared[start + place, slot]
            if base and row < 0:  # outputs have no gaps, and a tree leaves most slots unused
                break
            owner = ((row * 40503) & 0xFFFF) * shares >> 16  # a hash, to spread the frequent rows
            owned[count, 0], owned[count, 1] = base + row * stride, buffer
            count += shared & (owner == share)
            buffer += shared * stride
    for entry in range(count):
        target, buffer = owned[entry, 0], owned[entry, 1]
        for at in range(0, stride, LINE):
            prefetch(table, owned[entry + 2, 0] + at)
            prefetch(table, owned[entry + 2, 1] + at)
            store(
                table, target + at, load(table, target + at, LINE) + load(table, buffer + at, LINE)
            )
