"""Turns a stretch of text into the steps that either back end takes."""

from typing import NamedTuple

import numpy as np

from embzoo.plugin import LINE_END, Floats, Ints, Mask, Window
from embzoo.plugin.kernels import kernel, lean_inline, lean_kernel, random_unit
from embzoo_builtins.factorizers.word2vec.objective import BLOCK, Objective

# A step sums its updates, which overshoots for a row with a high load: many examples in one step.
MAX_MEAN_LOAD = 80.0
"""A row's rate is lowered so that it never takes the effect of more than this, step after step."""
MAX_BURST_LOAD = 300.0
"""A word that recurs in a passage may exceed that up to here; a longer burst is held to it."""


Shapes = tuple[tuple[int, int], tuple[int, int]]
"""Of the input and the output table."""
Rows = tuple[int, int, Floats]
"""A table (0 for the inputs), a row of it, and the rows from there on."""


class Slots(NamedTuple):
    """The rows of one table that each block reads and updates, as arrays of [block, slot]."""

    rows: Ints
    """−1 where a slot is unused."""
    rates: Floats
    shared: Mask
    """Whether another slot of the same step has the same row."""


class Batch(NamedTuple):
    """Blocks of tokens. A block's window is its tokens and L more on each side."""

    lines: Ints
    """A line number for each position, or −1 for a hole. Block b's window starts at b·BLOCK."""
    branches: Ints
    """A row for each position: its word's path through the tree's top nodes."""
    tokens: int
    """How many positions are trained, after the first L."""
    inputs: Slots
    """A slot for each token of the block (skip-gram) or of its window (CBOW)."""
    outputs: Slots
    """The common rows first, then each target's path, in the order of the text."""
    target_at: Ints
    """The position in the window of each output's target. Past it: common, then unused slots."""
    labels: Ints


def draw_with_margins(
    tokens: Ints, window: Window, span: tuple[int, int], epoch: int
) -> tuple[Ints, Ints, Ints]:
    """A span after subsampling, and the L tokens before and after it."""
    start, stop = span
    margin, size = 8 * window.size, window.size
    while True:
        low, high = max(start - margin, 0), min(stop + margin, len(tokens))
        before = window.draw(tokens, low, start, epoch)
        after = window.draw(tokens, stop, high, epoch)
        if (len(before) >= size or low == 0) and (len(after) >= size or high == len(tokens)):
            return before[-size:], window.draw(tokens, start, stop, epoch), after[:size]
        margin *= 4


def make_batch(
    drawn: tuple[Ints, Ints, Ints],
    objective: Objective,
    blocks_per_step: int,
    rates: tuple[float, float],
    seed: int,
) -> Batch:
    """Whole steps over drawn text, with a learning rate that falls between the two `rates`."""
    before, own, after = drawn[0], _without_lone_words(drawn[1]), drawn[2]
    radius, cbow = objective.radius, objective.averages_context
    tokens = int(np.count_nonzero(own > LINE_END))
    steps = -(-tokens // (BLOCK * blocks_per_step))
    blocks = steps * blocks_per_step
    words, lines = np.full((2, blocks * BLOCK + 2 * radius), -1, np.int32)
    first = radius - int(np.count_nonzero(before > LINE_END))
    _number_lines(np.concatenate([before, own, after]), words[first:], lines[first:])

    windows = _windows(words, lines, radius)
    inputs = windows if cbow else windows[:, radius:-radius].copy()
    targets = (radius, radius + BLOCK) if cbow else (0, BLOCK + 2 * radius)
    width = objective.output_slots
    outputs = np.full((blocks, width), -1, np.int32)
    target_at = np.full((blocks, width), BLOCK + 2 * radius + 1, np.int16)
    target_at[:, : objective.common_rows] = BLOCK + 2 * radius
    labels = np.zeros((blocks, width), np.int8)
    _fill_outputs(windows, *targets, objective, seed, outputs, target_at, labels)

    step_rates = np.linspace(*rates, steps, endpoint=False)
    examples, common = objective.examples_per_token, objective.common_rows
    expected = objective.expected_load * (BLOCK * blocks_per_step)
    branches = objective.paths.branches.take(words, 0)
    own_branches = branches[radius : len(branches) - radius]
    # An input's examples each bring their whole path and their noise.
    input_load = float(objective.weights.sum()) * float(objective.expected_load.sum()) / examples
    expected_inputs = objective.shares * (input_load * BLOCK * blocks_per_step)
    input_slots = _slots(inputs, 0, own_branches[:0], input_load, expected_inputs, step_rates)
    output_slots = _slots(outputs, common, own_branches, examples, expected, step_rates)
    return Batch(lines, branches, tokens, input_slots, output_slots, target_at, labels)


def _slots(
    rows: Ints, common: int, branches: Ints, load: float, expected: Floats, step_rates: Floats
) -> Slots:
    slots = Slots(rows, np.zeros(rows.shape, np.float32), np.zeros(rows.shape, np.bool_))
    _rate_slots(slots, common, branches, load, expected, step_rates)
    return slots


def _without_lone_words(tokens: Ints) -> Ints:
    """Subsampling leaves many a short line one word, which has nothing to learn from."""
    ends, kept = tokens <= LINE_END, np.ones(len(tokens), np.bool_)
    kept[1:-1] = ~(ends[:-2] & ends[2:]) | ends[1:-1]
    return tokens[kept]


@lean_kernel
def _number_lines(drawn: Ints, words: Ints, lines: Ints) -> None:
    at = line = 0
    for token in drawn:
        if token <= LINE_END:
            line += 1
        else:
            words[at], lines[at] = token, line if token >= 0 else -1
            at += 1


@kernel
def _windows(words: Ints, lines: Ints, radius: int) -> Ints:
    """Each block's window, with −1 for a word on a line that none of the block's tokens is on."""
    windows = np.empty(((len(words) - 2 * radius) // BLOCK, BLOCK + 2 * radius), np.int32)
    for block, window in enumerate(windows):
        start, first, last = block * BLOCK, len(lines) << 32, -1
        for line in lines[start + radius : start + radius + BLOCK]:
            first, last = min(first, line if line >= 0 else first), max(last, line)
        for place in range(len(window)):
            at = np.uint64(start + place)
            window[place] = words[at] if (first <= lines[at]) & (lines[at] <= last) else -1
    return windows


@lean_inline
def _draw_noise(objective: Objective, seed: int, counter: int) -> int:
    point = random_unit(seed, counter) * len(objective.noise_odds)
    cell = int(point)
    return cell if point - cell < objective.noise_odds[cell] else objective.noise_aliases[cell]


@lean_kernel
def _fill_outputs(
    windows: Ints, first: int, last: int, objective: Objective, seed: int,
    rows: Ints, target_at: Ints, labels: Ints,
) -> None:  # fmt: skip
    starts, path_rows, path_labels, _ = objective.paths
    for block in range(len(rows)):
        for slot in range(objective.common_rows):
            drawn = _draw_noise(objective, seed, block * objective.common_rows + slot)
            rows[block, slot] = drawn if objective.negatives else slot
        slot = objective.common_rows
        for place in range(first, last):
            word = windows[block, place]
            if word >= 0:
                for at in range(starts[word], starts[word + 1]):
                    rows[block, slot], labels[block, slot] = path_rows[at], path_labels[at]
                    target_at[block, slot] = place
                    slot += 1


@kernel
def _rate_slots(
    slots: Slots, common: int, branches: Ints, load: float, expected: Floats, step_rates: Floats
) -> None:
    """Cap each row's rate by its load in the step: what is expected, or more in a burst.

    Noise draws count only by their expectation. Slowing a row whenever it is drawn would weaken
    its negative examples against its positive ones, and so shift what it learns. Top nodes count
    by the branches that the tokens take.
    """
    rows, rates, shared = slots.rows.ravel(), slots.rates.ravel(), slots.shared.ravel()
    width = slots.rows.shape[1]
    uses = np.zeros(len(expected), np.int64)  # all uses, and from bit 32 those in the text
    steps = max(len(step_rates), 1)
    per_step, tokens = len(rows) // steps, len(branches) // steps
    used = np.empty(per_step, np.uint64)
    for step, rate in enumerate(step_rates):
        count = 0
        for start in range(step * per_step, (step + 1) * per_step, width):
            for slot in range(width):
                at = np.uint64(start + slot)
                if rows[at] >= 0:
                    uses[np.uint64(rows[at])] += 1 + ((slot >= common) << 32)
                    used[count], count = at, count + 1
                elif common:  # outputs have no gaps, and a tree leaves most slots unused
                    break
        for path in branches[step * tokens : (step + 1) * tokens if branches.shape[1] else 0]:
            for branch in path:
                uses[max(branch, 0) >> 1] += (branch >= 0) << 32
        for at in used[:count]:
            row = np.uint64(rows[at])
            actual = (uses[row] >> 32) * load
            burst = min((actual * (1 / MAX_BURST_LOAD)) ** 2, actual * (1 / MAX_MEAN_LOAD))
            rates[at] = rate / max(1.0, expected[row] * (1 / MAX_MEAN_LOAD), burst)
            shared[at] = uses[row] & 0xFFFFFFFF > 1
        for at in used[:count]:
            uses[np.uint64(rows[at])] = 0
