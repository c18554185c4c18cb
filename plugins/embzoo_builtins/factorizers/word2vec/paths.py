"""The output rows that a target word stands for: its own, or its nodes in a Huffman tree."""

from typing import NamedTuple

import numpy as np

from embzoo.plugin import Floats, Ints
from embzoo.plugin.kernels import kernel

_MOST_FORKS = 60
"""So that a turn fits in an int8."""


class Paths(NamedTuple):
    starts: Ints
    rows: Ints
    labels: Ints
    turns: Ints
    """Each word's way through the forks, as 2·row + label, then −1; and a last row for no word.

    Forks are the tree's first rows. So many paths pass them that a block holds each only once.
    """

    @classmethod
    def own(cls, words: int) -> "Paths":
        rows, turns = np.arange(words, dtype=np.int32), np.zeros((words + 1, 0), np.int8)
        return cls(np.arange(words + 1), rows, np.ones(words, np.int8), turns)

    @classmethod
    def in_tree(
        cls, counts: Ints, shares: Floats, fork_share: float, tile: int
    ) -> tuple["Paths", Floats, int]:
        """The paths, the share of the text that passes each row, and the number of forks."""
        starts, rows, labels = huffman_paths(counts)
        passing = np.bincount(rows, np.repeat(shares, np.diff(starts))).astype(np.float64)
        order = np.argsort(-passing, kind="stable")
        rows = np.argsort(order).astype(np.int32)[rows]
        forks = min(int((passing > fork_share).sum()), _MOST_FORKS) // tile * tile
        forked = rows < forks
        before = np.concatenate([[0], np.cumsum(forked)])[starts]
        lengths = np.diff(before)
        turns = np.full((len(counts) + 1, lengths.max()), -1, np.int8)
        turns[:-1][np.arange(lengths.max()) < lengths[:, None]] = 2 * rows[forked] + labels[forked]
        return cls(starts - before, rows[~forked], labels[~forked], turns), passing[order], forks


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
