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
