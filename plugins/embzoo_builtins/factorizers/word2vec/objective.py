"""What the four objectives have in common, and the little in which they differ.

Each is a sum of logistic losses between hidden vectors and output rows. A hidden vector is a
word's row (skip-gram) or its window's weighted mean (CBOW). A target word stands for a path of
output rows with labels: its own row, or its nodes in a Huffman tree. Negative sampling adds
noise rows, which a block of tokens shares and which are weighted to stand for k per example.
"""

import math
from typing import NamedTuple

import numpy as np

from embzoo.plugin import LINE_END, Association, CorpusError, Floats, Ints, spans
from embzoo.plugin.kernels import kernel
from embzoo_builtins.factorizers.word2vec.paths import Paths

BLOCK = 32
"""The consecutive tokens that are trained together."""
TILE = 4
_FEWEST_NOISE_ROWS = {"skip-gram": 16, "cbow": 24}
_MOST_NOISE_ROWS = 128
_SAMPLE_TOKENS = 1 << 12
_EXAMPLES_PER_NOISE_ROW = 96
_TOKENS_PER_UPDATE = 8
"""Adding up a row's updates costs about as much as pairing it with this many tokens."""


class Objective(NamedTuple):
    averages_context: bool
    weights: Floats
    """The window's weight at each offset from −L to L."""
    paths: Paths
    negatives: float
    """0 for a tree."""
    common_rows: int
    """How many output rows all of a block's tokens meet: noise, or the tree's forks."""
    noise_odds: Floats
    noise_aliases: Ints
    output_slots: int
    """The most output rows that a block can have, in whole tiles."""
    shares: Floats
    """Each word's share of the text after subsampling."""
    expected_load: Floats
    """The examples, noise included, that reach each output row per token of text."""

    @classmethod
    def of(cls, association: Association, averages_context: bool, tree: bool) -> "Objective":
        counts, window = association.corpus.counts, association.window
        if len(counts) < 2:
            raise CorpusError("The corpus has only one word. Use min1, or more text.")
        weights = np.concatenate([window.weights[::-1], [0], window.weights]).astype(np.float32)
        examples = 1.0 if averages_context else float(weights.sum())
        shares = counts * (1.0 if window.keep is None else window.keep)
        shares /= shares.sum()
        targets = BLOCK + (0 if averages_context else 2 * window.size)
        noise: Floats
        if tree:
            tokens = TILE + (0 if averages_context else 2 * window.size)
            fork_share = (BLOCK + _TOKENS_PER_UPDATE) / (targets * (tokens + _TOKENS_PER_UPDATE))
            paths, passing, common = Paths.in_tree(counts, shares, fork_share, TILE)
            negatives, noise = 0.0, np.ones(1)
        else:
            paths, passing = Paths.own(len(counts)), shares
            negatives, noise = float(association.negatives), association.noise
            needed = BLOCK * examples * negatives / _EXAMPLES_PER_NOISE_ROW
            fewest = _FEWEST_NOISE_ROWS["cbow" if averages_context else "skip-gram"]
            needed = max(needed, fewest) * (1 if averages_context else _window_fill(association))
            common = int(np.clip(TILE * math.ceil(needed / TILE), 2 * TILE, _MOST_NOISE_ROWS))
        slots = common + TILE * math.ceil(targets * np.diff(paths.starts).max() / TILE)
        load, sampler = examples * (passing + negatives * noise), alias_table(noise)
        return cls(
            averages_context, weights, paths, negatives, common, *sampler, slots, shares, load
        )

    @property
    def reach(self) -> int:
        return len(self.weights) // 2

    @property
    def examples_per_token(self) -> float:
        return 1.0 if self.averages_context else float(self.weights.sum())

    @property
    def untrained_loss(self) -> float:
        return math.log(2) * float(self.expected_load.sum()) / self.examples_per_token


def _window_fill(association: Association) -> float:
    """The share of a window's weight that line ends leave, estimated across the corpus."""
    tokens, window = association.corpus.tokens, association.window
    samples = spans(len(tokens), _SAMPLE_TOKENS)
    drawn = np.concatenate([window.draw(tokens, *s, 0) for s in samples[:: len(samples) // 16 + 1]])
    lengths = np.diff(np.flatnonzero(drawn <= LINE_END), prepend=-1, append=len(drawn)) - 1
    pairs = [np.maximum(lengths - distance, 0).sum() for distance in window.distances]
    return float(window.weights @ pairs / window.weights.sum() / max(lengths.sum(), 1))


@kernel
def alias_table(probabilities: Floats) -> tuple[Floats, Ints]:
    """Walker's tables: pick a cell at random; keep it with its odds, else take its alias."""
    size = len(probabilities)
    odds, aliases = np.empty(size), np.empty(size, np.int32)
    # The cells under 1 are stacked from the front and the others from the back.
    pending, small, large = np.empty(size, np.int32), 0, size
    for cell in range(size):
        odds[cell], aliases[cell] = probabilities[cell] * size, cell
        if odds[cell] < 1:
            pending[small], small = cell, small + 1
        else:
            pending[large - 1], large = cell, large - 1
    while small > 0 and large < size:
        poor, rich = pending[small - 1], pending[large]
        aliases[poor] = rich
        odds[rich] -= 1 - odds[poor]
        if odds[rich] < 1:
            pending[small - 1], large = rich, large + 1
        else:
            small -= 1
    return odds, aliases
