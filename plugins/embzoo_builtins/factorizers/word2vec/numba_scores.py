"""The first phase of a block in the Numba step: who pairs with whom, and their scores."""

import numpy as np

from embzoo.plugin import Floats, Ints
from embzoo.plugin.kernels import lean_inline, prefetch
from embzoo_builtins.factorizers.dimensions import LINE
from embzoo_builtins.factorizers.simd import absolute, full, load, minimum, store, total
from embzoo_builtins.factorizers.word2vec.batches import Batch, Slots
from embzoo_builtins.factorizers.word2vec.objective import BLOCK, TILE, Objective
from embzoo_builtins.factorizers.word2vec.tiles import (
    combine,
    dot_tile,
    first_tile,
    next_tile,
    set_target,
)
from embzoo_builtins.factorizers.word2vec.workspace import Desk, Layout, Sheets


@lean_inline
def score_block(
    table: Floats, layout: Layout, objective: Objective, batch: Batch, block: int, following: int,
    sheets: Sheets, at: tuple[int, int], desk: Desk,
) -> float:  # fmt: skip
    """Fill the block's sheet `at` a slice and a place in the step. Give its number of examples."""
    common, reach = objective.common_rows, len(objective.weights) // 2
    band, pairing, ranges = sheets.band[at], sheets.pairing[at], sheets.slot_ranges[at]
    inputs, outputs, hidden = sheets.input_rows[at], sheets.output_rows[at], sheets.hidden_rows[at]
    examples = _pair_up(objective, batch, block, band, pairing, desk)
    _locate(batch.inputs.rows[block], 0, layout, inputs)
    used = _locate(batch.outputs.rows[block], layout.outputs, layout, outputs)
    _find_slot_ranges(batch.anchors[block], common, used, reach, pairing, ranges)
    ahead = _locate(batch.inputs.rows[following], 0, layout, desk.coming)
    ahead += _locate(batch.outputs.rows[following], layout.outputs, layout, desk.coming[ahead:])
    _fetch_slots(batch.inputs, block, following)
    _fetch_slots(batch.outputs, block, following)
    for slot in range(0, used, LINE):
        prefetch(batch.labels[block], slot)
        prefetch(batch.anchors[following], slot)
    for place in range(0, BLOCK + 2 * reach + LINE, LINE):
        prefetch(batch.lines, following * BLOCK + place)
    if objective.averages_context:
        for token in range(BLOCK):
            hidden[token] = layout.hidden + (at[1] * BLOCK + token) * layout.stride
        _average_windows(table, layout, reach, band, inputs, hidden, desk)

    scores, tile = sheets.scores[at], 0
    for group in range(BLOCK // TILE):
        low, high = ranges[2 * group], ranges[2 * group + 1]
        slot = first_tile(common, low)
        while slot < high:
            coming = desk.coming[max(ahead - 1 - tile, 0)]
            part = dot_tile(table, layout.stride, hidden[group * TILE :], outputs[slot:], coming)
            store(scores, tile * TILE * TILE, part)
            slot, tile = next_tile(slot, common, low), tile + 1
    for missed in range(ahead - tile):
        for line in range(0, layout.stride, LINE):
            prefetch(table, desk.coming[missed] + line)
    return examples


@lean_inline
def _fetch_slots(slots: Slots, block: int, following: int) -> None:
    """Another core may have prepared the batch, so even these small arrays are far away."""
    width = slots.rows.shape[1]
    for slot in range(0, width, LINE):
        prefetch(slots.rates, block * width + slot)
        prefetch(slots.shared, block * width + slot)
        prefetch(slots.rows, (following + 1) * width + slot)


@lean_inline
def _pair_up(
    objective: Objective, batch: Batch, block: int, band: Floats, pairing: Floats, desk: Desk
) -> float:
    """Fill the band, the pairing and the desk's sums, and give the number of examples."""
    lines, reach = batch.lines[block * BLOCK :], len(objective.weights) // 2
    places = BLOCK + 2 * reach
    for token in range(BLOCK):
        line = lines[np.uint64(reach + token)]
        desk.sums[token] = line if (line >= 0) & (block * BLOCK + token < batch.tokens) else -2
    own, sums = load(desk.sums, 0, BLOCK), full(0, BLOCK)
    for place in range(places):
        same_line = 1.0 - minimum(absolute(own - lines[place]), 1.0)
        weights = same_line * load(desk.padded_weights, places - 1 - place, BLOCK)
        store(band, place * BLOCK, weights)
        sums = sums + weights
    store(desk.sums, 0, sums)
    if objective.averages_context:
        for token in range(BLOCK):
            paired = desk.sums[token] > 0
            pairing[(token + reach) * BLOCK + token] = pairing[places * BLOCK + token] = paired
        sums = load(pairing, places * BLOCK, BLOCK)
    store(pairing, places * BLOCK, sums * (objective.negatives / max(objective.common_rows, 1)))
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
    anchors: Ints, common: int, used: int, reach: int, pairing: Floats, ranges: Ints
) -> None:
    low = high = common
    for group in range(BLOCK // TILE):
        token = group * TILE
        first, last = token, token + TILE + 2 * reach
        while first < last and total(load(pairing, first * BLOCK + token, TILE)) == 0:
            first += 1
        while first < last and total(load(pairing, (last - 1) * BLOCK + token, TILE)) == 0:
            last -= 1
        while low > common and anchors[low - 1] >= first:
            low -= 1
        while low < used and anchors[low] < first:
            low += 1
        high = max(high, low)
        while high > low and anchors[high - 1] >= last:
            high -= 1
        while high < used and anchors[high] < last:
            high += 1
        ranges[2 * group], ranges[2 * group + 1] = low, high


@lean_inline
def _average_windows(
    table: Floats, layout: Layout, reach: int, band: Floats, inputs: Ints, hidden: Ints, desk: Desk
) -> None:
    for token in range(0, BLOCK, TILE):
        for lane in range(TILE):
            weight = desk.sums[token + lane]
            set_target(
                desk, lane, layout.zeros, hidden[token + lane], 1 / weight if weight else 0.0
            )
        terms = 0, token, token + TILE + 2 * reach
        combine(table, layout.stride, inputs, terms, band, (token, 1, BLOCK), desk)
