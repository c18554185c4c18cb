"""What the four objectives have in common, and the little in which they differ.

Each is a sum of logistic losses over blocks of B tokens. With the window's radius L, a block sees
P = B + 2L positions. Its K output slots hold rows of V: a target word's own row or its nodes in a
Huffman tree, and noise words, which the block shares and which are weighted to stand for k.

    A  [B, P]  the window's weight between each token and position
    U  [P, d]  input rows
    H  [B, d]  hidden vectors: the tokens' rows of U (skip-gram), or A·U / row sums of A (CBOW)
    V  [K, d]  output rows
    N  [B, K]  the weighted examples of each token with each slot, and Y their labels

    S = H·Vᵀ     loss = Σ N ∘ (softplus(S) − Y ∘ S)     G = N ∘ (Y − σ(S))
    V += rate · Gᵀ·H     U += rate · G·V (skip-gram), or rate · Aᵀ·G·V (CBOW)
"""

import math
from typing import NamedTuple

import numpy as np

from embzoo.plugin import LINE_END, Association, CorpusError, Floats, Ints, spans
from embzoo.plugin.kernels import kernel

BLOCK = 32
"""The consecutive tokens that are trained together."""
TILE = 4
_FEWEST_NOISE_ROWS = {"skip-gram": 16, "cbow": 24}
_MOST_NOISE_ROWS = 128
_SAMPLE_TOKENS = 1 << 12
_EXAMPLES_PER_NOISE_ROW = 96
_TOKENS_PER_UPDATE = 8
"""Adding up a row's updates costs about as much as scoring it against this many tokens."""
_MAX_TOP_NODES = 60
"""So that a branch fits in an int8."""


class Paths(NamedTuple):
    starts: Ints
    rows: Ints
    labels: Ints
    branches: Ints
    """Each word's path through the top nodes, as 2·row + label, then −1. The last row is empty.

    The top nodes are the first rows. So many paths pass them that a block holds each only once.
    """

    @classmethod
    def own(cls, words: int) -> "Paths":
        rows, branches = np.arange(words, dtype=np.int32), np.zeros((words + 1, 0), np.int8)
        return cls(np.arange(words + 1), rows, np.ones(words, np.int8), branches)

    @classmethod
    def in_tree(
        cls, counts: Ints, shares: Floats, top_share: float, tile: int
    ) -> tuple["Paths", Floats, int]:
        """The paths, the share of the text that passes each row, and the number of top nodes."""
        starts, rows, labels = huffman_paths(counts)
        row_shares = np.bincount(rows, np.repeat(shares, np.diff(starts))).astype(np.float64)
        order = np.argsort(-row_shares, kind="stable")
        rows = np.argsort(order).astype(np.int32)[rows]
        top_nodes = min(int((row_shares > top_share).sum()), _MAX_TOP_NODES) // tile * tile
        on_top = rows < top_nodes
        before = np.concatenate([[0], np.cumsum(on_top)])[starts]
        lengths = np.diff(before)
        branches = np.full((len(counts) + 1, lengths.max()), -1, np.int8)
        branches[:-1][np.arange(lengths.max()) < lengths[:, None]] = (
            2 * rows[on_top] + labels[on_top]
        )
        paths = cls(starts - before, rows[~on_top], labels[~on_top], branches)
        return paths, row_shares[order], top_nodes


class Objective(NamedTuple):
    averages_context: bool
    weights: Floats
    """The window's weight at each offset from −L to L."""
    paths: Paths
    negatives: float
    """0 for a tree."""
    common_rows: int
    """How many output rows all of a block's tokens meet: noise, or the tree's top nodes."""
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
            top_share = (BLOCK + _TOKENS_PER_UPDATE) / (targets * (tokens + _TOKENS_PER_UPDATE))
            paths, row_shares, common = Paths.in_tree(counts, shares, top_share, TILE)
            negatives, noise = 0.0, np.ones(1)
        else:
            paths, row_shares = Paths.own(len(counts)), shares
            negatives, noise = float(association.negatives), association.noise
            needed = BLOCK * examples * negatives / _EXAMPLES_PER_NOISE_ROW
            fewest = _FEWEST_NOISE_ROWS["cbow" if averages_context else "skip-gram"]
            needed = max(needed, fewest) * (1 if averages_context else _window_fill(association))
            common = int(np.clip(TILE * math.ceil(needed / TILE), 2 * TILE, _MOST_NOISE_ROWS))
        slots = common + TILE * math.ceil(targets * np.diff(paths.starts).max() / TILE)
        load, alias = examples * (row_shares + negatives * noise), alias_table(noise)
        return cls(averages_context, weights, paths, negatives, common, *alias, slots, shares, load)

    @property
    def radius(self) -> int:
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
        under, over = pending[small - 1], pending[large]
        aliases[under] = over
        odds[over] -= 1 - odds[under]
        if odds[over] < 1:
            pending[small - 1], large = over, large + 1
        else:
            small -= 1
    return odds, aliases


@kernel
def huffman_paths(counts: Ints) -> tuple[Ints, Ints, Ints]:
    """For words by falling count: where each path starts, its inner nodes, and their labels."""
    size = len(counts)
    weight, parent = np.zeros(2 * size - 1, np.int64), np.zeros(2 * size - 1, np.int64)
    label, depth = np.zeros(2 * size - 1, np.int8), np.zeros(2 * size - 1, np.int64)
    for word in range(size):
        weight[word] = counts[word]
    leaf, merged = size - 1, size
    for node in range(size, 2 * size - 1):
        for side in range(2):
            if leaf >= 0 and (merged == node or weight[leaf] <= weight[merged]):
                child, leaf = leaf, leaf - 1
            else:
                child, merged = merged, merged + 1
            weight[node] += weight[child]
            parent[child], label[child] = node, side
    root = 2 * size - 2
    for node in range(root - 1, -1, -1):
        depth[node] = depth[parent[node]] + 1
    starts = np.zeros(size + 1, np.int64)
    for word in range(size):
        starts[word + 1] = starts[word] + depth[word]
    rows, labels = np.empty(starts[size], np.int32), np.empty(starts[size], np.int8)
    for word in range(size):
        node = word
        for at in range(starts[word], starts[word + 1]):
            rows[at], labels[at] = root - parent[node], label[node]
            node = parent[node]
    return starts, rows, labels
