"""The second phase of a block in the Numba step: the loss and the two gradients."""

from typing import Any

from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from embzoo.plugin import Floats, Ints
from embzoo.plugin.kernels import lean_inline, prefetch
from embzoo_builtins.factorizers.dimensions import LINE
from embzoo_builtins.factorizers.simd import fma, full, join, load, quarter, store, total
from embzoo_builtins.factorizers.word2vec.batches import Batch, Slots
from embzoo_builtins.factorizers.word2vec.objective import BLOCK, TILE, Objective
from embzoo_builtins.factorizers.word2vec.tiles import (
    combine,
    first_tile,
    logistic,
    next_tile,
    set_target,
)
from embzoo_builtins.factorizers.word2vec.workspace import SLICES, Desk, Layout, Sheets

_GROUPS = BLOCK // TILE
_SCORES = TILE * TILE


@lean_inline
def update_block(
    table: Floats, layout: Layout, objective: Objective, batch: Batch, block: int, sheets: Sheets,
    at: tuple[int, int], desk: Desk,
) -> float:  # fmt: skip
    """Move one slice of the block's rows, or fill their buffers. Give the block's loss."""
    common, ranges, place = objective.common_rows, sheets.slot_ranges[at], at[1]
    forks = 0 if objective.negatives else common
    _count_turns(
        batch.turns[block * BLOCK :],
        len(objective.weights) // 2,
        forks,
        sheets.pairing[at],
        desk.turns,
    )
    loss = _find_pulls(batch.anchors[block], batch.labels[block], common, forks, sheets, at, desk)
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
def _count_turns(turns: Ints, reach: int, forks: int, pairing: Floats, examples: Floats) -> None:
    """Each token's examples that take each turn at each fork."""
    for turn in range(2 * forks):
        store(examples, turn * BLOCK, full(0, BLOCK))
    for place in range(BLOCK + 2 * reach if forks else 0):
        paired = load(pairing, place * BLOCK, BLOCK)
        for step in range(turns.shape[1]):
            at = (turns[place, step] if turns[place, step] >= 0 else 2 * forks) * BLOCK
            store(examples, at, load(examples, at, BLOCK) + paired)


@lean_inline
def _turning(examples: Floats, fork: int, label: int, token: int) -> Any:
    at = (2 * fork + label) * BLOCK + token
    return join(
        load(examples, at, TILE),
        load(examples, at + 2 * BLOCK, TILE),
        load(examples, at + 4 * BLOCK, TILE),
        load(examples, at + 6 * BLOCK, TILE),
    )


@lean_inline
def _find_pulls(
    anchors: Ints, labels: Ints, common: int, forks: int, sheets: Sheets, at: tuple[int, int],
    desk: Desk,
) -> float:  # fmt: skip
    pairing, ranges, pulls = sheets.pairing[at], sheets.slot_ranges[at], desk.pulls
    losses, tile, end = full(0, _SCORES), 0, 0
    for bound in ranges:
        end = max(end, bound)
    for slot in range(common, min(end + TILE, len(anchors))):  # for tiles that hold no pair
        store(pulls, slot * BLOCK, full(0, BLOCK))
    for group in range(_GROUPS):
        token, low, high = group * TILE, ranges[2 * group], ranges[2 * group + 1]
        slot = first_tile(common, low)
        while slot < high:
            scores = full(0, _SCORES)
            for part in range(SLICES):
                scores = scores + load(sheets.scores[part, at[1]], tile * _SCORES, _SCORES)
                # The block before comes next, and another core wrote its other parts.
                prefetch(sheets.scores[part, at[1]], tile * _SCORES - sheets.scores.shape[2])
            if slot < forks:  # the label is the share of the examples that turn to 1
                ones = _turning(desk.turns, slot, 1, token)
                examples = ones + _turning(desk.turns, slot, 0, token)
                wanted = ones / (examples + 1e-30)
            else:
                examples = join(
                    load(pairing, anchors[slot] * BLOCK + token, TILE),
                    load(pairing, anchors[slot + 1] * BLOCK + token, TILE),
                    load(pairing, anchors[slot + 2] * BLOCK + token, TILE),
                    load(pairing, anchors[slot + 3] * BLOCK + token, TILE),
                )
                wanted = join(
                    full(labels[slot], TILE),
                    full(labels[slot + 1], TILE),
                    full(labels[slot + 2], TILE),
                    full(labels[slot + 3], TILE),
                )
            error, loss = logistic(scores, wanted)
            losses, pull = fma(examples, loss, losses), examples * error
            store(pulls, slot * BLOCK + token, quarter(pull, 0))
            store(pulls, (slot + 1) * BLOCK + token, quarter(pull, 1))
            store(pulls, (slot + 2) * BLOCK + token, quarter(pull, 2))
            store(pulls, (slot + 3) * BLOCK + token, quarter(pull, 3))
            slot, tile = next_tile(slot, common, low), tile + 1
    return float(total(losses))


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
        combine(
            table,
            layout.stride,
            hidden,
            (0, first, last),
            desk.pulls,
            (slot * BLOCK, BLOCK, 1),
            desk,
        )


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
        combine(
            table, layout.stride, desk.errors, (0, low, high), band, (place * BLOCK, BLOCK, 1), desk
        )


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
