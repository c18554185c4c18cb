"""The cells of the counts, dealt into a grid of tiles.

Word i belongs to part i mod P, so that all parts are alike. The P tiles on a diagonal share no
row and no column: threads can train them at once, and the order among them cannot matter.
"""

import math
from typing import NamedTuple

import numpy as np

from embzoo.plugin import Counts, Floats, Ints, Job, derive_seed, release
from embzoo.plugin.kernels import kernel, random_bits

PLACE_BITS = 16
"""A cell holds the places of its word and its context within their parts, in one uint32."""
_WORDS_PER_PART = 1024
_USUAL_PARTS = (4, 64)
_MOST_CELLS_PER_PART = 1 << 23


class Grid(NamedTuple):
    parts: int
    starts: Ints
    """Where each tile starts: tile (i, j) is number i·P + j."""
    places: Ints
    logs: Floats

    def tile(self, word_part: int, context_part: int) -> slice:
        number = word_part * self.parts + context_part
        return slice(self.starts[number], self.starts[number + 1])


def deal(counts: Counts, job: Job) -> Grid:
    """Sort the cells into tiles, and shuffle each tile."""
    usual = np.clip(counts.size / _WORDS_PER_PART, *_USUAL_PARTS)
    needed = max(counts.size / 2**PLACE_BITS, counts.cells / _MOST_CELLS_PER_PART)
    bits = math.ceil(math.log2(max(usual, needed)))

    def deal_part(part: int) -> tuple[Ints, Ints, Floats]:
        seed = derive_seed(job.seed, "tiles", part)
        sizes, places, values = _deal_part(
            counts.offsets, counts.columns, counts.values, part, bits, seed
        )
        return sizes, places, np.log(values, out=values)

    sizes: list[Ints] = [np.zeros(1, np.int64)]
    places, logs = job.spool(np.uint32), job.spool(np.float32)
    for part_sizes, part_places, part_logs in job.map(deal_part, range(1 << bits)):
        sizes.append(part_sizes)
        places.append(part_places)
        logs.append(part_logs)
    release(counts.columns, counts.values)
    return Grid(1 << bits, np.cumsum(np.concatenate(sizes)), places.finish(), logs.finish())


@kernel
def _deal_part(
    offsets: Ints, columns: Ints, counts: Floats, part: int, bits: int, seed: int
) -> tuple[Ints, Ints, Floats]:
    parts = 1 << bits
    sizes, starts = np.zeros(parts, np.int64), np.zeros(parts + 1, np.int64)
    for row in range(part, len(offsets) - 1, parts):
        for cell in range(offsets[row], offsets[row + 1]):
            sizes[columns[cell] & (parts - 1)] += 1
    for tile in range(parts):
        starts[tile + 1], sizes[tile] = starts[tile] + sizes[tile], 0
    places, values = np.empty(starts[parts], np.uint32), np.empty(starts[parts], np.float32)
    for row in range(part, len(offsets) - 1, parts):
        for cell in range(offsets[row], offsets[row + 1]):
            tile = columns[cell] & (parts - 1)
            at = starts[tile] + sizes[tile]
            places[at] = (row >> bits << PLACE_BITS) | (columns[cell] >> bits)
            values[at] = counts[cell]
            sizes[tile] += 1
    for tile in range(parts):
        for seen in range(1, sizes[tile]):
            at = starts[tile] + seen
            other = starts[tile] + (
                np.int64(random_bits(seed, at) >> np.uint64(33)) * (seen + 1) >> 31
            )
            places[at], places[other] = places[other], places[at]
            values[at], values[other] = values[other], values[at]
    return sizes, places, values
