"""The second phase of a block in the Numba step: the two gradients."""

from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from embzoo.plugin import Floats, Ints
from embzoo.plugin.kernels import lean_inline
from embzoo_builtins.factorizers.dimensions import LINE
from embzoo_builtins.factorizers.simd import fma, load, store
from embzoo_builtins.factorizers.word2vec.batches import Batch, Slots
from embzoo_builtins.factorizers.word2vec.numba_pulls import find_pulls
from embzoo_builtins.factorizers.word2vec.objective import BLOCK, TILE, Objective
from embzoo_builtins.factorizers.word2vec.tiles import (
    combine,
    set_target,
)
from embzoo_builtins.factorizers.word2vec.workspace import Desk, Layout, Sheets

_GROUPS = BLOCK // TILE


@lean_inline
def update_block(
    table: Floats, layout: Layout, objective: Objective, batch: Batch, block: int, sheets: Sheets,
    at: tuple[int, int], desk: Desk,
) -> float:  # fmt: skip
    """Move one slice of the block's rows, or fill their buffers. Give the block's loss."""
    common, ranges, place = objective.common_rows, sheets.slot_ranges[at], at[1]
    loss = find_pulls(objective, batch, block, sheets, at, desk)
    # The errors wait on the desk, so that each gradient sees the other side's rows unmoved.
    _sum_errors(table, layout, sheets.output_rows[at], common, ranges, desk)
    buffer = layout.output_buffers + place * batch.outputs.rows.shape[1] * layout.stride
    _move_outputs(
        table, layout, objective, batch, block, buffer, sheets.hidden_rows[at], ranges, desk
    )
    buffer = layout.input_buffers + place * batch.inputs.rows.shape[1] * layout.stride
    if objective.averages_context:
        _spread_errors(table, layout, batch.inputs, block, buffer, sheets.band[at], desk)
    else:
        _add_errors(table, layout, batch.inputs, block, buffer, desk)
    return loss


@lean_inline
def _sum_errors(
    table: Floats, layout: Layout, outputs: Ints, common: int, ranges: Ints, desk: Desk
) -> None:
    for group in range(_GROUPS):
        token, terms = group * TILE, (common, ranges[2 * group], ranges[2 * group + 1])
        for lane in range(TILE):
            set_target(desk, lane, layout.zeros, desk.errors[token + lane], 1.0)
        combine(table, layout.stride, outputs, terms, desk.pulls, (token, 1, BLOCK), desk)


@lean_inline
def _move_outputs(
    table: Floats, layout: Layout, objective: Objective, batch: Batch, block: int, buffer: int,
    hidden: Ints, ranges: Ints, desk: Desk,
) -> None:  # fmt: skip
    outputs, anchors, reach = batch.outputs, batch.anchors[block], len(objective.weights) // 2
    slack = 0 if objective.averages_context else reach
    for slot in range(0, outputs.rows.shape[1], TILE):
        if outputs.rows[block, slot] < 0:
            break
        first, last = 0, BLOCK
        if slot >= objective.common_rows:
            first, last = _pulling_tokens(ranges, slot)
            first = max(anchors[slot] - reach - slack, first)
            last = min(anchors[slot + TILE - 1] - reach + slack + 1, last)
        buffer = _aim(outputs, block, slot, layout.outputs, buffer, layout, desk)
        terms, walk = (0, first, last), (slot * BLOCK, BLOCK, 1)
        combine(table, layout.stride, hidden, terms, desk.pulls, walk, desk)


@lean_inline
def _pulling_tokens(ranges: Ints, slot: int) -> tuple[int, int]:
    """The tokens from the first to the last tile that has pulls on the four slots from `slot`."""
    groups = 0
    for group in range(_GROUPS):
        groups |= ((ranges[2 * group] - TILE < slot) & (slot < ranges[2 * group + 1])) << group
    return TILE * trailing_zeros(groups), TILE * (64 - leading_zeros(groups))


@lean_inline
def _add_errors(
    table: Floats, layout: Layout, inputs: Slots, block: int, buffer: int, desk: Desk
) -> None:
    for token in range(0, BLOCK, TILE):
        buffer = _aim(inputs, block, token, 0, buffer, layout, desk)
        for lane in range(TILE):
            source, target, rate = desk.targets[lane, 0], desk.targets[lane, 1], desk.rates[lane]
            error = desk.errors[token + lane]
            for at in range(0, layout.stride, LINE):
                store(
                    table,
                    target + at,
                    fma(rate, load(table, error + at, LINE), load(table, source + at, LINE)),
                )


@lean_inline
def _spread_errors(
    table: Floats, layout: Layout, inputs: Slots, block: int, buffer: int, band: Floats, desk: Desk
) -> None:
    places = inputs.rows.shape[1]
    for place in range(0, places, TILE):
        low, high = max(place - (places - BLOCK), 0), min(place + TILE, BLOCK)
        buffer = _aim(inputs, block, place, 0, buffer, layout, desk)
        terms, walk = (0, low, high), (place * BLOCK, BLOCK, 1)
        combine(table, layout.stride, desk.errors, terms, band, walk, desk)


@lean_inline
def _aim(
    slots: Slots, block: int, first: int, base: int, buffer: int, layout: Layout, desk: Desk
) -> int:
    """Direct the updates of four slots to their rows or to buffers; give the next free buffer."""
    for lane in range(TILE):
        slot = min(first + lane, slots.rows.shape[1] - 1)
        row, shared = slots.rows[block, slot], slots.shared[block, slot]
        real = (row >= 0) & (slot == first + lane)
        direct, buffered = real & (not shared), real & shared
        # Arithmetic in place of branches, which the processor could not predict.
        source = layout.zeros + direct * (base + row * layout.stride - layout.zeros)
        target = direct * source + buffered * buffer + (not real) * desk.discard
        set_target(desk, lane, source, target, float(slots.rates[block, slot]))
        buffer += buffered * layout.stride
    return buffer
