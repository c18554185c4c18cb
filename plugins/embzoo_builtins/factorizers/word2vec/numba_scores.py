"""The first phase of a block in the Numba step: who pairs with whom, and their scores."""

import numpy as np

from embzoo.plugin import Floats, Ints
from embzoo.plugin.kernels import lean_inline, prefetch
from embzoo_builtins.factorizers.dimensions import LINE
from embzoo_builtins.factorizers.simd import load, store, total
from embzoo_builtins.factorizers.word2vec.batches import Batch
from embzoo_builtins.factorizers.word2vec.objective import BLOCK, TILE, Objective
from embzoo_builtins.factorizers.word2vec.tiles import (
    combine,
    dot_tile,
    first_tile,
    next_tile,
    set_target,
    set_term,
)
from embzoo_builtins.factorizers.word2vec.workspace import Desk, Layout, Sheets


@lean_inline
def score_block(
    table: Floats, layout: Layout, objective: Objective, batch: Batch, block: int, following: int,
    sheets: Sheets, at: tuple[int, int], desk: Desk,
) -> float:  # fmt: skip
    """Fill the block's sheet `at` a slice and a place in the step. Give its number of examples."""
    noise, reach = objective.noise_rows, len(objective.weights) // 2
    band, pairing, ranges = sheets.band[at], sheets.pairing[at], sheets.slot_ranges[at]
    inputs, outputs, hidden = sheets.input_rows[at], sheets.output_rows[at], sheets.hidden_rows[at]
    examples = _pair_up(objective, batch, block, band, pairing, desk.sums)
    _locate(batch.inputs.rows[block], 0, layout, inputs)
    used = _locate(batch.outputs.rows[block], layout.outputs, layout, outputs)
    _find_slot_ranges(batch.anchors[block], noise, used, reach, pairing, ranges)
    ahead = _locate(batch.inputs.rows[following], 0, layout, desk.coming)
    ahead += _locate(batch.outputs.rows[following], layout.outputs, layout, desk.coming[ahead:])
    if objective.averages_context:
        for token in range(BLOCK):
            hidden[token] = layout.hidden + (at[1] * BLOCK + token) * layout.stride
        _average_windows(table, layout, reach, band, inputs, hidden, desk)

    scores, tile = sheets.scores[at], 0
    for group in range(BLOCK // TILE):
        low, high = ranges[2 * group], ranges[2 * group + 1]
        slot = first_tile(noise, low)
        while slot < high:
            coming = desk.coming[max(ahead - 1 - tile, 0)]
            part = dot_tile(table, layout.stride, hidden[group * TILE :], outputs[slot:], coming)
            store(scores, tile * TILE * TILE, part)
            slot, tile = next_tile(slot, noise, low), tile + 1
    for missed in range(ahead - tile):
        for line in range(0, layout.stride, LINE):
            prefetch(table, desk.coming[missed] + line)
    return examples


@lean_inline
def _pair_up(
    objective: Objective, batch: Batch, block: int, band: Floats, pairing: Floats, sums: Floats
) -> float:
    """Fill the band and the pairing, and give the number of examples."""
    weights, lines = objective.weights, batch.lines[block * BLOCK :]
    reach, examples = len(weights) // 2, 0.0
    per_noise_row = objective.negatives / max(objective.noise_rows, 1)
    for token in range(BLOCK):
        line = lines[reach + token]
        line = line if line >= 0 and block * BLOCK + token < batch.tokens else -2
        weight_sum = np.float32(0)
        for offset in range(len(weights)):
            weight = weights[offset] * np.float32(lines[np.uint64(token + offset)] == line)
            band[np.uint64((token + offset) * BLOCK + token)] = weight
            weight_sum += weight
        sums[token] = weight_sum
        if objective.averages_context:
            weight_sum = np.float32(weight_sum > 0)
            pairing[(token + reach) * BLOCK + token] = weight_sum
        pairing[(BLOCK + 2 * reach) * BLOCK + token] = weight_sum * per_noise_row
        examples += float(weight_sum)
    return examples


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
    anchors: Ints, noise: int, used: int, reach: int, pairing: Floats, ranges: Ints
) -> None:
    low = high = noise
    for group in range(BLOCK // TILE):
        token = group * TILE
        first, last = token, token + TILE + 2 * reach
        while first < last and total(load(pairing, first * BLOCK + token, TILE)) == 0:
            first += 1
        while first < last and total(load(pairing, (last - 1) * BLOCK + token, TILE)) == 0:
            last -= 1
        while low > noise and anchors[low - 1] >= first:
            low -= 1
        while low < used and anchors[low] < first:
            low += 1
        high = low
        while high < used and anchors[high] < last:
            high += 1
        ranges[2 * group], ranges[2 * group + 1] = low, high


@lean_inline
def _average_windows(
    table: Floats, layout: Layout, reach: int, band: Floats, inputs: Ints, hidden: Ints, desk: Desk
) -> None:
    for token in range(0, BLOCK, TILE):
        for term in range(TILE + 2 * reach):
            set_term(desk, term, inputs[token + term], (token + term) * BLOCK + token)
        for lane in range(TILE):
            weight = desk.sums[token + lane]
            set_target(
                desk, lane, layout.zeros, hidden[token + lane], 1 / weight if weight else 0.0
            )
        combine(table, layout.stride, band, 1, TILE + 2 * reach, desk)
