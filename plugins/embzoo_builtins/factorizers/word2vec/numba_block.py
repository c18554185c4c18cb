"""The forward and backward pass of one block, in Numba. The symbols are those of objective.py."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from embzoo.plugin import Floats, Ints
from embzoo.plugin.dense import LINE
from embzoo.plugin.kernels import lean_inline, prefetch
from embzoo.plugin.simd import absolute, fma, full, join, load, minimum, quarter, store, total
from embzoo_builtins.factorizers.word2vec.batches import Batch, Slots
from embzoo_builtins.factorizers.word2vec.objective import BLOCK, TILE, Objective
from embzoo_builtins.factorizers.word2vec.tiles import (
    SLICES,
    Layout,
    Scratch,
    StepArrays,
    combine,
    dot_tile,
    first_tile,
    logistic,
    next_tile,
    set_target,
)


@lean_inline
def forward(
    table: Floats, layout: Layout, objective: Objective, batch: Batch, blocks: tuple[int, int],
    arrays: StepArrays, at: tuple[int, int], scratch: Scratch,
) -> float:  # fmt: skip
    """One slice's term of S for the first of `blocks`. The second is prefetched.

    `at` is the slice and the block's place in the step. The result is the number of examples.
    """
    block, following = blocks
    common, radius = objective.common_rows, len(objective.weights) // 2
    weights, examples = arrays.context_weights[at], arrays.examples[at]
    ranges = arrays.slot_ranges[at]
    inputs, outputs, hidden = arrays.input_rows[at], arrays.output_rows[at], arrays.hidden_rows[at]
    count = _fill_examples(objective, batch, block, weights, examples, scratch)
    _locate(batch.inputs.rows[block], 0, layout, inputs)
    used = _locate(batch.outputs.rows[block], layout.outputs, layout, outputs)
    _find_slot_ranges(batch.target_at[block], common, used, radius, examples, ranges)
    ahead = _locate(batch.inputs.rows[following], 0, layout, scratch.next_rows)
    ahead += _locate(
        batch.outputs.rows[following], layout.outputs, layout, scratch.next_rows[ahead:]
    )
    _prefetch_slots(batch.inputs, block, following)
    _prefetch_slots(batch.outputs, block, following)
    for slot in range(0, used, LINE):
        prefetch(batch.labels[block], slot)
        prefetch(batch.target_at[following], slot)
    for place in range(0, BLOCK + 2 * radius + LINE, LINE):
        prefetch(batch.lines, following * BLOCK + place)
    if objective.averages_context:
        for token in range(BLOCK):
            hidden[token] = layout.hidden + (at[1] * BLOCK + token) * layout.stride
        _average_windows(table, layout, radius, weights, inputs, hidden, scratch)

    scores, tile = arrays.scores[at], 0
    for group in range(BLOCK // TILE):
        low, high = ranges[2 * group], ranges[2 * group + 1]
        slot = first_tile(common, low)
        while slot < high:
            next_row = scratch.next_rows[max(ahead - 1 - tile, 0)]
            part = dot_tile(table, layout.stride, hidden[group * TILE :], outputs[slot:], next_row)
            store(scores, tile * TILE * TILE, part)
            slot, tile = next_tile(slot, common, low), tile + 1
    for missed in range(ahead - tile):
        for line in range(0, layout.stride, LINE):
            prefetch(table, scratch.next_rows[missed] + line)
    return count


@lean_inline
def _prefetch_slots(slots: Slots, block: int, following: int) -> None:
    """Another core may have prepared the batch, so even these small arrays may miss the cache."""
    width = slots.rows.shape[1]
    for slot in range(0, width, LINE):
        prefetch(slots.rates, block * width + slot)
        prefetch(slots.shared, block * width + slot)
        prefetch(slots.rows, (following + 1) * width + slot)


@lean_inline
def _fill_examples(
    objective: Objective, batch: Batch, block: int, weights: Floats, examples: Floats,
    scratch: Scratch,
) -> float:  # fmt: skip
    """Fill A, its row sums and the examples, and give the number of examples."""
    lines, radius = batch.lines[block * BLOCK :], len(objective.weights) // 2
    places = BLOCK + 2 * radius
    for token in range(BLOCK):
        line = lines[np.uint64(radius + token)]
        scratch.sums[token] = line if (line >= 0) & (block * BLOCK + token < batch.tokens) else -2
    own, sums = load(scratch.sums, 0, BLOCK), full(0, BLOCK)
    for place in range(places):
        same_line = 1.0 - minimum(absolute(own - lines[place]), 1.0)
        row = same_line * load(scratch.padded_weights, places - 1 - place, BLOCK)
        store(weights, place * BLOCK, row)
        sums = sums + row
    store(scratch.sums, 0, sums)
    if objective.averages_context:
        for token in range(BLOCK):
            paired = scratch.sums[token] > 0
            examples[(token + radius) * BLOCK + token] = examples[places * BLOCK + token] = paired
        sums = load(examples, places * BLOCK, BLOCK)
    store(examples, places * BLOCK, sums * (objective.negatives / max(objective.common_rows, 1)))
    return float(total(sums))


@lean_inline
def _locate(rows: Ints, base: int, layout: Layout, offsets: Ints) -> int:
    """Write the offsets of rows, and give the number of slots up to the last one in use."""
    used = 0
    for slot in range(len(rows)):
        offsets[slot] = base + rows[slot] * layout.stride if rows[slot] >= 0 else layout.zeros
        used = max(used, slot + 1 if rows[slot] >= 0 else 0)
    return used


@lean_inline
def _find_slot_ranges(
    target_at: Ints, common: int, used: int, radius: int, examples: Floats, ranges: Ints
) -> None:
    low = high = common
    for group in range(BLOCK // TILE):
        token = group * TILE
        first, last = token, token + TILE + 2 * radius
        while first < last and total(load(examples, first * BLOCK + token, TILE)) == 0:
            first += 1
        while first < last and total(load(examples, (last - 1) * BLOCK + token, TILE)) == 0:
            last -= 1
        while low > common and target_at[low - 1] >= first:
            low -= 1
        while low < used and target_at[low] < first:
            low += 1
        high = max(high, low)
        while high > low and target_at[high - 1] >= last:
            high -= 1
        while high < used and target_at[high] < last:
            high += 1
        ranges[2 * group], ranges[2 * group + 1] = low, high


@lean_inline
def _average_windows(
    table: Floats, layout: Layout, radius: int, weights: Floats, inputs: Ints, hidden: Ints,
    scratch: Scratch,
) -> None:  # fmt: skip
    """CBOW's H = A·U, with each row of A scaled to sum to 1."""
    for token in range(0, BLOCK, TILE):
        for lane in range(TILE):
            weight = scratch.sums[token + lane]
            scale = 1 / weight if weight else 0.0
            set_target(scratch, lane, layout.zeros, hidden[token + lane], scale)
        terms = 0, token, token + TILE + 2 * radius
        combine(table, layout.stride, inputs, terms, weights, (token, 1, BLOCK), scratch)


_GROUPS = BLOCK // TILE


@lean_inline
def backward(
    table: Floats, layout: Layout, objective: Objective, batch: Batch, block: int,
    arrays: StepArrays, at: tuple[int, int], scratch: Scratch,
) -> float:  # fmt: skip
    """Update one slice of the block's rows, or fill their buffers. Give the block's loss."""
    common, ranges, place = objective.common_rows, arrays.slot_ranges[at], at[1]
    loss = _score_gradients(objective, batch, block, arrays, at, scratch)
    # G·V is kept aside, so that each gradient sees the other table's rows before their update.
    _hidden_gradients(table, layout, arrays.output_rows[at], common, ranges, scratch)
    buffer = layout.output_buffers + place * batch.outputs.rows.shape[1] * layout.stride
    hidden = arrays.hidden_rows[at]
    _update_outputs(table, layout, objective, batch, block, buffer, hidden, ranges, scratch)
    buffer = layout.input_buffers + place * batch.inputs.rows.shape[1] * layout.stride
    if objective.averages_context:
        _update_contexts(
            table, layout, batch.inputs, block, buffer, arrays.context_weights[at], scratch
        )
    else:
        _update_inputs(table, layout, batch.inputs, block, buffer, scratch)
    return loss


@lean_inline
def _hidden_gradients(
    table: Floats, layout: Layout, outputs: Ints, common: int, ranges: Ints, scratch: Scratch
) -> None:
    """G·V: [B, d]."""
    for group in range(_GROUPS):
        token, terms = group * TILE, (common, ranges[2 * group], ranges[2 * group + 1])
        for lane in range(TILE):
            set_target(scratch, lane, layout.zeros, scratch.hidden_gradients[token + lane], 1.0)
        strides = token, 1, BLOCK
        combine(table, layout.stride, outputs, terms, scratch.score_gradients, strides, scratch)


@lean_inline
def _update_outputs(
    table: Floats, layout: Layout, objective: Objective, batch: Batch, block: int, buffer: int,
    hidden: Ints, ranges: Ints, scratch: Scratch,
) -> None:  # fmt: skip
    """V += rate · Gᵀ·H: [K, d]."""
    outputs, target_at, radius = batch.outputs, batch.target_at[block], len(objective.weights) // 2
    slack = 0 if objective.averages_context else radius
    for slot in range(0, outputs.rows.shape[1], TILE):
        if outputs.rows[block, slot] < 0:
            break
        first, last = 0, BLOCK
        if slot >= objective.common_rows:
            first, last = _tokens_of_slots(ranges, slot)
            first = max(target_at[slot] - radius - slack, first)
            last = min(target_at[slot + TILE - 1] - radius + slack + 1, last)
        buffer = _route_updates(outputs, block, slot, layout.outputs, buffer, layout, scratch)
        terms, strides = (0, first, last), (slot * BLOCK, BLOCK, 1)
        combine(table, layout.stride, hidden, terms, scratch.score_gradients, strides, scratch)


@lean_inline
def _tokens_of_slots(ranges: Ints, slot: int) -> tuple[int, int]:
    """The range of tokens, in whole tiles, with examples in the four slots from `slot`."""
    groups = 0
    for group in range(_GROUPS):
        groups |= ((ranges[2 * group] - TILE < slot) & (slot < ranges[2 * group + 1])) << group
    return TILE * trailing_zeros(groups), TILE * (64 - leading_zeros(groups))


@lean_inline
def _update_inputs(
    table: Floats, layout: Layout, inputs: Slots, block: int, buffer: int, scratch: Scratch
) -> None:
    """Skip-gram's U += rate · G·V: [B, d]."""
    for token in range(0, BLOCK, TILE):
        buffer = _route_updates(inputs, block, token, 0, buffer, layout, scratch)
        for lane in range(TILE):
            source, target = scratch.targets[lane, 0], scratch.targets[lane, 1]
            rate = scratch.rates[lane]
            gradient = scratch.hidden_gradients[token + lane]
            for at in range(0, layout.stride, LINE):
                row = load(table, source + at, LINE)
                store(table, target + at, fma(rate, load(table, gradient + at, LINE), row))


@lean_inline
def _update_contexts(
    table: Floats, layout: Layout, inputs: Slots, block: int, buffer: int, weights: Floats,
    scratch: Scratch,
) -> None:  # fmt: skip
    """CBOW's U += rate · Aᵀ·G·V: [P, d]."""
    places = inputs.rows.shape[1]
    for place in range(0, places, TILE):
        low, high = max(place - (places - BLOCK), 0), min(place + TILE, BLOCK)
        buffer = _route_updates(inputs, block, place, 0, buffer, layout, scratch)
        terms, strides = (0, low, high), (place * BLOCK, BLOCK, 1)
        combine(table, layout.stride, scratch.hidden_gradients, terms, weights, strides, scratch)


@lean_inline
def _route_updates(
    slots: Slots, block: int, first: int, base: int, buffer: int, layout: Layout, scratch: Scratch
) -> int:
    """Direct the updates of four slots to their rows or to buffers; give the next free buffer."""
    for lane in range(TILE):
        slot = min(first + lane, slots.rows.shape[1] - 1)
        row, shared = slots.rows[block, slot], slots.shared[block, slot]
        real = (row >= 0) & (slot == first + lane)
        direct, buffered = real & (not shared), real & shared
        # Arithmetic in place of branches, which the processor could not predict.
        source = layout.zeros + direct * (base + row * layout.stride - layout.zeros)
        target = direct * source + buffered * buffer + (not real) * scratch.discard
        set_target(scratch, lane, source, target, float(slots.rates[block, slot]))
        buffer += buffered * layout.stride
    return buffer


_SCORES = TILE * TILE


@lean_inline
def _score_gradients(
    objective: Objective, batch: Batch, block: int, arrays: StepArrays, at: tuple[int, int],
    scratch: Scratch,
) -> float:  # fmt: skip
    """G = N ∘ (Y − σ(S)). The result is the block's loss."""
    target_at, labels, common = batch.target_at[block], batch.labels[block], objective.common_rows
    top_nodes, radius = 0 if objective.negatives else common, len(objective.weights) // 2
    branches, on_branches = batch.branches[block * BLOCK :], scratch.branch_examples
    _count_branches(branches, radius, top_nodes, arrays.examples[at], on_branches)
    by_position, ranges = arrays.examples[at], arrays.slot_ranges[at]
    gradients = scratch.score_gradients
    losses, tile, end = full(0, _SCORES), 0, 0
    for bound in ranges:
        end = max(end, bound)
    for slot in range(common, min(end + TILE, len(target_at))):  # for tiles that hold no pair
        store(gradients, slot * BLOCK, full(0, BLOCK))
    for group in range(BLOCK // TILE):
        token, low, high = group * TILE, ranges[2 * group], ranges[2 * group + 1]
        slot = first_tile(common, low)
        while slot < high:
            scores = full(0, _SCORES)
            for part in range(SLICES):
                scores = scores + load(arrays.scores[part, at[1]], tile * _SCORES, _SCORES)
                # The block before comes next, and another core wrote its other parts.
                prefetch(arrays.scores[part, at[1]], tile * _SCORES - arrays.scores.shape[2])
            if slot < top_nodes:  # the label is the share of the examples that take branch 1
                ones = _branch_tile(on_branches, slot, 1, token)
                examples = ones + _branch_tile(on_branches, slot, 0, token)
                label = ones / (examples + 1e-30)
            else:
                examples = join(
                    load(by_position, target_at[slot] * BLOCK + token, TILE),
                    load(by_position, target_at[slot + 1] * BLOCK + token, TILE),
                    load(by_position, target_at[slot + 2] * BLOCK + token, TILE),
                    load(by_position, target_at[slot + 3] * BLOCK + token, TILE),
                )
                label = join(
                    full(labels[slot], TILE),
                    full(labels[slot + 1], TILE),
                    full(labels[slot + 2], TILE),
                    full(labels[slot + 3], TILE),
                )
            error, loss = logistic(scores, label)
            losses, gradient = fma(examples, loss, losses), examples * error
            store(gradients, slot * BLOCK + token, quarter(gradient, 0))
            store(gradients, (slot + 1) * BLOCK + token, quarter(gradient, 1))
            store(gradients, (slot + 2) * BLOCK + token, quarter(gradient, 2))
            store(gradients, (slot + 3) * BLOCK + token, quarter(gradient, 3))
            slot, tile = next_tile(slot, common, low), tile + 1
    return float(total(losses))


@lean_inline
def _count_branches(
    branches: Ints, radius: int, top_nodes: int, by_position: Floats, examples: Floats
) -> None:
    """Each token's examples on each branch of each top node."""
    for branch in range(2 * top_nodes):
        store(examples, branch * BLOCK, full(0, BLOCK))
    for place in range(BLOCK + 2 * radius if top_nodes else 0):
        paired = load(by_position, place * BLOCK, BLOCK)
        for step in range(branches.shape[1]):
            at = (branches[place, step] if branches[place, step] >= 0 else 2 * top_nodes) * BLOCK
            store(examples, at, load(examples, at, BLOCK) + paired)


@lean_inline
def _branch_tile(examples: Floats, node: int, label: int, token: int) -> Any:
    at = (2 * node + label) * BLOCK + token
    return join(
        load(examples, at, TILE),
        load(examples, at + 2 * BLOCK, TILE),
        load(examples, at + 4 * BLOCK, TILE),
        load(examples, at + 6 * BLOCK, TILE),
    )
