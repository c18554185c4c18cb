"""From a block's scores to its loss, and to how hard each output slot and token pull together."""

from typing import Any

from embzoo.plugin import Floats, Ints
from embzoo.plugin.kernels import lean_inline, prefetch
from embzoo_builtins.factorizers.simd import fma, full, join, load, quarter, store, total
from embzoo_builtins.factorizers.word2vec.batches import Batch
from embzoo_builtins.factorizers.word2vec.objective import BLOCK, TILE, Objective
from embzoo_builtins.factorizers.word2vec.tiles import (
    first_tile,
    logistic,
    next_tile,
)
from embzoo_builtins.factorizers.word2vec.workspace import SLICES, Desk, Sheets

_SCORES = TILE * TILE


@lean_inline
def find_pulls(
    objective: Objective, batch: Batch, block: int, sheets: Sheets, at: tuple[int, int], desk: Desk
) -> float:
    """Fill the desk's pulls, and give the block's loss."""
    anchors, labels, common = batch.anchors[block], batch.labels[block], objective.common_rows
    forks, reach = 0 if objective.negatives else common, len(objective.weights) // 2
    _count_turns(batch.turns[block * BLOCK :], reach, forks, sheets.pairing[at], desk.turns)
    pairing, ranges, pulls = sheets.pairing[at], sheets.slot_ranges[at], desk.pulls
    losses, tile, end = full(0, _SCORES), 0, 0
    for bound in ranges:
        end = max(end, bound)
    for slot in range(common, min(end + TILE, len(anchors))):  # for tiles that hold no pair
        store(pulls, slot * BLOCK, full(0, BLOCK))
    for group in range(BLOCK // TILE):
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
