"""Numbers the distinct chunks of a corpus. Many threads look them up while one adds to them."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from embzoo.arrays import Array, Ints
from embzoo.corpus import scanning
from embzoo.corpus.marks import DOCUMENT_END, HOLE
from embzoo.corpus.source import CONTINUES, Breaks, Lines

_SLOTS_PER_CHUNK = 2


@dataclass(frozen=True)
class Scanned:
    """A batch as a stream, with a hole wherever a chunk was not yet known."""

    tokens: Ints
    holes: Ints
    data: Ints
    starts: Ints
    lengths: Ints
    """With `starts`, the bytes of `data` that each hole stands for."""


class _Table(NamedTuple):
    slots: Ints
    pool: Ints
    offsets: Ints
    size: int


class Chunks:
    """Ids go by first appearance, so they depend on neither the threads nor the batches.

    Bytes that are no text raise a `UnicodeError`, in `scan` or in `finish`.
    """

    def __init__(self) -> None:
        slots, pool = np.zeros(1 << 12, np.uint64), np.zeros(scanning.PADDING, np.uint8)
        self._table = _Table(slots, pool, np.zeros(1, np.int64), 0)
        self._counts = np.zeros(3, np.int64)
        self._texts: deque[str] = deque()

    def take(self) -> tuple[list[str], Ints]:
        """The chunks and their counts. The table goes first, to make room for the strings."""
        del self._table
        words: list[str] = []
        while self._texts:
            words += self._texts.popleft().split("\0")[:-1]
        return words, self._counts[3 : len(words) + 3]

    @property
    def documents(self) -> int:
        return int(self._counts[DOCUMENT_END + 3])

    def scan(self, batch: list[Lines]) -> Scanned:
        """The part of the work that any thread may do. All of the batch has the same `breaks`."""
        data, starts, lengths = _entries(batch)
        tokens, keys = np.empty(len(starts), np.int32), np.empty((scanning.AHEAD, 2), np.uint64)
        scanning.find(data, starts, lengths, tokens, keys, *self._table)
        holes = np.flatnonzero(tokens == HOLE)
        return Scanned(tokens, holes, data, starts[holes], lengths[holes])

    def finish(self, scanned: Scanned, in_document: bool) -> Ints:
        """Fill a batch's holes and count its tokens."""
        old = self._with_room(len(scanned.holes), int(scanned.lengths.sum()))
        tokens, ids = scanned.tokens, np.empty(len(scanned.holes), np.int32)
        size = scanning.add(scanned.data, scanned.starts, scanned.lengths, ids, *old)
        tokens[scanned.holes] = ids
        self._table = old._replace(size=size)
        added = old.pool[old.offsets[old.size] : old.offsets[size]]
        self._texts.append(str(added.data, "utf-8"))
        if not in_document and len(tokens) and tokens[0] < 0:
            tokens = tokens[1:]
        self._counts = _grown(self._counts, size + 3)
        scanning.tally(tokens, self._counts)
        return tokens

    def _with_room(self, chunks: int, length: int) -> _Table:
        """The table, enlarged by copying, as other threads may be reading the old arrays."""
        slots, pool, offsets, size = self._table
        needed = 2 * _SLOTS_PER_CHUNK * (size + chunks)
        if len(slots) < needed:
            slots = np.zeros(1 << needed.bit_length(), np.uint64)
            scanning.rehash(self._table.slots, slots)
        pool = _grown(pool, int(offsets[size]) + length + chunks + scanning.PADDING)
        return _Table(slots, pool, _grown(offsets, size + chunks + 1), size)


def _grown(array: Array, size: int) -> Array:
    if len(array) >= size:
        return array
    larger = np.zeros(2 * size, array.dtype)
    larger[: len(array)] = array
    return larger


def _entries(batch: list[Lines]) -> tuple[Ints, Ints, Ints]:
    """A batch's bytes, and the starts and lengths of its chunks, with marks among the lengths."""
    breaks = batch[0].breaks
    pieces = [piece for lines in batch for piece in lines.pieces]
    stops = np.cumsum(np.fromiter(map(len, pieces), np.int64, len(pieces)) + 1) - 1
    separator = b" " if breaks else b"\0"
    padding = scanning.PADDING + -(int(stops[-1]) + 1 + scanning.PADDING) % 64
    joined = bytearray(separator).join([*pieces, separator * padding])
    data = np.frombuffer(joined, np.uint8)
    if breaks:
        if not data.min():
            raise UnicodeError("a NUL byte, as in UTF-16")
        blank = np.empty_like(data)
        scanning.flag_whitespace(data, blank, bool(data.max() < 0x80))
    else:
        blank = data == 0
    ends = [lines.end == DOCUMENT_END for lines in batch]
    data[stops[np.repeat(ends, [len(lines.pieces) for lines in batch])]] = scanning.DOCUMENT_BYTE

    filled = ~np.packbits(blank, bitorder="little").view(np.uint64)
    edges = filled ^ (filled << np.uint64(1))
    edges[1:] ^= filled[:-1] >> np.uint64(63)
    starts, lengths = np.empty((2, int(np.bitwise_count(edges).sum()) + 1), np.int64)
    size = scanning.cut(data, edges, *(breaks or Breaks(CONTINUES, CONTINUES)), starts, lengths)
    return data, starts[:size], lengths[:size]
