"""Kernels that cut UTF-8 bytes into chunks and number them through a hash table.

A batch is held as entries: a chunk has a start and a length, and a mark stands in for a length.
A slot of the table is two words: a chunk's key in the first 12 bytes, then its id plus one.
A chunk of up to 12 bytes is its own key, so most look-ups touch no memory but the slot.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.cpython.unsafe.numbers import trailing_zeros

from embzoo.arrays import Ints
from embzoo.artifacts.marks import DOCUMENT_END, HOLE
from embzoo.runtime.kernels import element_pointer, intrinsic, lean_inline, lean_kernel, prefetch

DOCUMENT_BYTE = 0xFF
"""Written over a blank, it ends a document."""
PADDING = 16
"""The bytes that a kernel may read past a chunk's end."""
_KEY_BYTES = 12
AHEAD = 16
"""How many chunks early a slot is fetched."""
_LOW = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)
_ODD = np.uint64(0x9E3779B97F4A7C15)
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
_WIDE_BLANKS = tuple(
    int.from_bytes(blank.encode()) for blank in "\u1680\u2028\u2029\u202f\u205f\u3000\ufeff"
)


@lean_kernel
def flag_whitespace(data: Ints, blank: Ints, only_ascii: bool) -> None:
    """Flag what `str.split` takes for whitespace, and byte order marks."""
    for at in range(len(data)):
        byte = data[at]
        blank[at] = ((byte >= 9) & (byte <= 13)) | ((byte >= 28) & (byte <= 32))
    if only_ascii:
        return
    for at in range(len(data) - 2):
        byte = data[at]
        if (byte == 0xC2) | (byte >= 0xE1):
            code = int(byte) << 16 | int(data[at + 1]) << 8 | int(data[at + 2])
            if code >> 8 in (0xC285, 0xC2A0):
                blank[at] = blank[at + 1] = 1
            elif (0xE28080 <= code <= 0xE2808A) or code in _WIDE_BLANKS:
                blank[at] = blank[at + 1] = blank[at + 2] = 1


@lean_kernel
def cut(data: Ints, edges: Ints, line: int, paragraph: int, bounds: Ints, lengths: Ints) -> int:
    """Count the entries, and leave their starts in `bounds`.

    `edges` has a bit set wherever a chunk starts or stops.
    """
    found = 0
    for word in range(len(edges)):
        bits = edges[word]
        while bits:
            bounds[np.uint64(found)] = 64 * word + np.int64(trailing_zeros(bits))
            bits &= bits - np.uint64(1)
            found += 1
    bounds[found] = len(data)
    size = stop = 0
    for at in range(0, found + 1, 2):
        start = bounds[at]
        if start - stop != 1 or data[stop] != 32:
            mark = breaks = 0
            for gap in range(stop, start):
                byte = data[gap]
                if byte == 10 or (byte == 13 and data[gap + 1] != 10):
                    mark = min(mark, paragraph if breaks else line)
                    breaks += 1
                elif byte == DOCUMENT_BYTE:
                    mark = DOCUMENT_END
            if mark:
                lengths[size] = mark
                size += 1
        if at < found:
            stop = bounds[at + 1]
            bounds[size], lengths[size] = start, stop - start
            size += 1
    return size


@lean_kernel
def find(
    data: Ints, starts: Ints, lengths: Ints, ids: Ints, keys: Ints, slots: Ints, pool: Ints,
    offsets: Ints, size: int,
) -> None:  # fmt: skip
    """Fill `ids` with the entries, with a hole for each chunk that is not among the first `size`.

    Another thread may `add` meanwhile: that only fills empty slots, with ids from `size` on.
    """
    for ahead in range(len(ids) + AHEAD):
        at, ring = ahead - AHEAD, ahead & (AHEAD - 1)
        if at >= 0:
            ids[at] = lengths[at]
            if lengths[at] > 0:
                key = keys[ring, 0], keys[ring, 1]
                ids[at] = _probe(key, data, starts[at], lengths[at], slots, pool, offsets, size)[0]
        if ahead < len(ids) and lengths[ahead] > 0:
            key = _key(data, starts[ahead], lengths[ahead])
            keys[ring, 0], keys[ring, 1] = key
            prefetch(slots, _home(key, slots))


@lean_kernel
def add(
    data: Ints, starts: Ints, lengths: Ints, ids: Ints, slots: Ints, pool: Ints, offsets: Ints,
    size: int,
) -> int:  # fmt: skip
    """Fill `ids` and return the new size. New chunks go in the pool, each followed by a NUL."""
    for at in range(len(ids)):
        ahead = min(at + AHEAD, len(ids) - 1)
        prefetch(slots, _home(_key(data, starts[ahead], lengths[ahead]), slots))
        start, length = starts[at], lengths[at]
        key = _key(data, start, length)
        ids[at], slot = _probe(key, data, start, length, slots, pool, offsets, size)
        if ids[at] == HOLE:
            for byte in range(length):
                pool[offsets[size] + byte] = data[start + byte]
            offsets[size + 1] = offsets[size] + length + 1
            ids[at] = size
            size += 1
            slots[slot], slots[slot + 1] = key[0], key[1] << _HALF | np.uint64(size)
    return size


@lean_kernel
def rehash(old: Ints, slots: Ints) -> None:
    """Copy a table's slots into a larger, empty one."""
    for at in range(0, len(old), 2):
        if old[at + 1]:
            slot = _home((old[at], old[at + 1] >> _HALF), slots)
            while slots[slot + 1]:
                slot = (slot + 2) & (len(slots) - 1)
            slots[slot], slots[slot + 1] = old[at], old[at + 1]


@lean_kernel
def tally(tokens: Ints, counts: Ints) -> None:
    """Count each token `t`, marks included, at `counts[t + 3]`."""
    for at, token in enumerate(tokens):
        prefetch(counts, np.int64(tokens[min(at + 2 * AHEAD, len(tokens) - 1)]) + 3)
        counts[np.uint64(token + 3)] += 1


@intrinsic
def _load(_: Any, data: Any, index: Any) -> Any:
    """The eight bytes from any index on, as a word."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = element_pointer(context, builder, data, *arguments)
        return builder.load(builder.bitcast(pointer, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, types.intp), generate


@lean_inline
def _key(data: Ints, start: int, length: int) -> tuple[Any, Any]:
    head = _load(data, start) & _MASKS[np.uint64(min(length, 8))]
    if length <= _KEY_BYTES:
        return head, _load(data, start + 8) & _MASKS[np.uint64(max(length - 8, 0))]
    for at in range(8, length, 8):
        head *= _ODD
        head ^= head >> _HALF ^ _load(data, start + min(at, length - 8))
    return head, _LOW


@lean_inline
def _home(key: tuple[Any, Any], slots: Ints) -> int:
    bits = key[0] * _ODD
    bits = (bits ^ bits >> _HALF ^ key[1]) * _ODD
    return int(np.int64((bits >> _HALF) * np.uint64(len(slots) // 2) >> _HALF) * 2)


@lean_inline
def _probe(
    key: tuple[Any, Any], data: Ints, start: int, length: int, slots: Ints, pool: Ints,
    offsets: Ints, size: int,
) -> tuple[Any, int]:  # fmt: skip
    """A chunk's id or `HOLE`, and the slot where it is or belongs."""
    slot, found = _home(key, slots), HOLE
    while found == HOLE:
        tail = slots[np.uint64(slot + 1)]
        other = int(np.int64(tail & _LOW)) - 1
        if other < 0 or other >= size:
            break
        same = (slots[np.uint64(slot)] == key[0]) & (tail >> _HALF == key[1])
        if same and length > _KEY_BYTES:
            same = offsets[other + 1] - offsets[other] == length + 1
            at = 0
            while same and at < length:
                last = min(at, length - 8)
                same = _load(pool, offsets[other] + last) == _load(data, start + last)
                at += 8
        if same:
            found = other
        else:
            slot = (slot + 2) & (len(slots) - 1)
    return found, slot
