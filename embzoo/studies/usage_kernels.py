"""Kernels of the permutation test. Tables are float32, and as wide as a multiple of `LANES`."""

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.artifacts.marks import LINE_END
from embzoo.plugin.simd import fma, full, load, store, total
from embzoo.runtime.kernels import kernel, prefetch, random_bits

LANES = 64
REACH = 5


@kernel
def locate(positions: Ints, bounds: Ints, cells: Ints) -> Ints:
    """The cell of each of some rising positions."""
    found, low = np.empty(len(positions), np.int32), 0
    for at in range(len(positions)):
        step = 1
        while low + step < len(bounds) and bounds[low + step] <= positions[at]:
            low, step = low + step, 2 * step
        while step > 1:
            step //= 2
            if low + step < len(bounds) and bounds[low + step] <= positions[at]:
                low += step
        found[at] = cells[low]
    return found


@kernel
def context_sums(
    tokens: Ints, table: Floats, positions: Ints, owners: Ints, size: int
) -> tuple[Floats, Floats]:
    """For each owner, the sum of its occurrences' vectors, and their number.

    An occurrence is the unit sum of the rows of the other words within `REACH`, each over its
    distance. One without such words counts for nothing.
    """
    width = table.shape[1]
    sums, counts = np.zeros((size, width), np.float32), np.zeros(size, np.float32)
    vector = np.empty(width, np.float32)
    for number in range(len(positions)):
        at, owner = positions[number], owners[number]
        if owner < 0 or tokens[at] < 0:
            continue
        prefetch(tokens, positions[min(number + 4, len(positions) - 1)])
        squares = full(np.float32(0), LANES)
        for column in range(0, width, LANES):
            part = full(np.float32(0), LANES)
            for side in (-1, 1):
                for distance in range(1, REACH + 1):
                    other = tokens[at + side * distance] if at + side * distance >= 0 else LINE_END
                    if other <= LINE_END:
                        break
                    if other >= 0 and other != tokens[at]:
                        weight = full(np.float32(1) / np.float32(distance), LANES)
                        part = fma(load(table, other * width + column, LANES), weight, part)
            store(vector, column, part)
            squares = fma(part, part, squares)
        square = total(squares)
        if square > 0:
            scale = np.float32(1 / np.sqrt(square))
            for column in range(width):
                sums[owner, column] += scale * vector[column]
            counts[owner] += 1
    return sums, counts


@kernel
def distinct_cells(ranks: Ints, order: Ints, groups: Ints) -> tuple[Ints, Ints, Ints]:
    """Each occurrence's place among the distinct cells of its group; and each group's cells and
    occurrences. `order` sorts the occurrences by the `ranks` of their cells, and so by group."""
    places, last = np.empty(len(ranks), np.int32), -1
    sizes, counts = np.zeros(groups[-1] + 1, np.int64), np.zeros(groups[-1] + 1, np.int64)
    for at in order:
        group = groups[ranks[at]]
        sizes[group] += ranks[at] != last
        counts[group] += 1
        places[at], last = sizes[group] - 1, ranks[at]
    return places, sizes, counts


@kernel
def centre(
    sums: Floats, counts: Floats, sizes: Ints, owners: Ints, rows: Ints, baselines: Floats
) -> Floats:
    """Give each group's mean. Then take each occurrence's baseline off `sums`, and their mean."""
    width, pool = sums.shape[1], 0
    means, whole = np.zeros((len(sizes), width), np.float32), np.zeros(width, np.float32)
    for group, size in enumerate(sizes):
        share = np.float32(1 / max(counts[pool : pool + size].sum(), 1))
        for _ in range(size):
            for column in range(width):
                means[group, column] += share * sums[pool, column]
            pool += 1
    offered = np.zeros(len(sums), np.float32)
    for owner in owners:
        offered[owner] += 1
    for at, owner in enumerate(owners):
        share = np.float32(counts[owner] / offered[owner])  # below 1 if some had no context
        for column in range(width):
            sums[owner, column] -= share * baselines[rows[at], column]
    for pool in range(len(sums)):
        for column in range(width):
            whole[column] += sums[pool, column]
    everything = max(counts.sum(), 1)
    for pool in range(len(sums)):
        share = np.float32(counts[pool] / everything)
        for column in range(width):
            sums[pool, column] -= share * whole[column]
    return means


@kernel
def permute(
    sums: Floats, counts: Floats, sizes: Ints, seed: int, start: int, stop: int, wanted: int
) -> tuple[int, int, float, float]:
    """Permute the rows among groups of `sizes`, until `wanted` permutations reach the observed.

    The rows of `sums` add up to zero, and stand in the order of the groups, so the last group's
    sum follows from the others'. The statistic is Σ ‖a group's sum‖² / its count. Gives the
    permutations made in all, those that reached it, the observed squared distance between the
    groups' means, and the sum of those under the permutations.
    """
    rows, width = sums.shape
    order, shuffled, everything = np.arange(rows), rows - sizes[-1], counts.sum()
    rest = np.empty(width, np.float32)
    reached, observed, distance, distances = 0, 0.0, 0.0, 0.0
    for permutation in range(start - 1, stop):
        for at in range(shuffled if permutation >= start else 0):
            bits = random_bits(seed, permutation * rows + at) >> np.uint64(32)
            other = at + np.int64(bits * np.uint64(rows - at) >> np.uint64(32))
            order[at], order[other] = order[other], order[at]
        rest[:] = 0
        statistic, left, squares, first = 0.0, everything, 0.0, 0
        for size in sizes[:-1]:
            count, lanes = np.float32(0), full(np.float32(0), LANES)
            for at in range(first, first + size):
                count += counts[order[at]]
            for column in range(0, width, LANES):
                part = full(np.float32(0), LANES)
                for at in range(first, first + size):
                    part = part + load(sums, order[at] * width + column, LANES)
                store(rest, column, load(rest, column, LANES) + part)
                lanes = fma(part, part, lanes)
            statistic += total(lanes) / max(count, 1)
            left, squares, first = left - count, squares + float(count) ** 2, first + size
        lanes = full(np.float32(0), LANES)
        for column in range(0, width, LANES):
            lanes = fma(load(rest, column, LANES), load(rest, column, LANES), lanes)
        statistic += total(lanes) / max(left, 1)
        squared = 2 * statistic / max(everything - (squares + left**2) / everything, 1)
        if permutation < start:
            observed, distance = statistic * (1 - 1e-5), squared
            continue
        distances += squared
        reached += statistic >= observed
        if reached >= wanted:
            return permutation + 1, reached, distance, distances
    return stop, reached, distance, distances
