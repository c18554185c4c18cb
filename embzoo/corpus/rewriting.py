"""Kernels over a stream of tokens."""

import numpy as np

from embzoo.arrays import Ints
from embzoo.compute.kernels import kernel
from embzoo.corpus.marks import LINE_END


@kernel
def expand(tokens: Ints, starts: Ints, ids: Ints) -> Ints:
    """Replace each token `t` by `ids[starts[t + 3]:starts[t + 4]]`."""
    size = 0
    for token in tokens:
        size += starts[token + 4] - starts[token + 3]
    result = np.empty(size, np.int32)
    size = 0
    for token in tokens:
        for entry in range(starts[token + 3], starts[token + 4]):
            result[size] = ids[entry]
            size += 1
    return result


@kernel
def line_starts(tokens: Ints, step: int) -> Ints:
    """Starts of lines that lie at least `step` apart, and the stream's end."""
    starts = np.zeros(len(tokens) // step + 2, np.int64)
    found, at = 1, step
    while at < len(tokens):
        if tokens[at - 1] <= LINE_END:
            starts[found] = at
            found += 1
            at += step
        else:
            at += 1
    starts[found] = len(tokens)
    return starts[: found + 1]


@kernel
def mark_lines(local_ids: Ints, offsets: Ints, ends: Ints, ids: Ints, last: int) -> Ints:
    """Lines of a batch as a stream that follows the token `last`. Empty lines leave no mark."""
    result = np.empty(len(local_ids) + len(ends), np.int32)
    size = 0
    for line, end in enumerate(ends):
        for at in range(offsets[line], offsets[line + 1]):
            token = ids[local_ids[at]]
            if token >= 0:
                result[size] = last = token
                size += 1
        if end <= LINE_END and end < last:
            result[size] = last = end
            size += 1
    return result[:size]
