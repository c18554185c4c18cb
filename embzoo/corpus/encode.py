"""Reads a source once, into a stream of ids for its chunks: the runs of text between whitespace."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from embzoo.arrays import Array, Ints
from embzoo.artifacts.corpus import Corpus
from embzoo.artifacts.documents import Documents
from embzoo.artifacts.marks import DOCUMENT_END, HOLE
from embzoo.corpus import scanning
from embzoo.corpus.batches import (
    BATCH_BYTES,
    CONTINUES,
    MAX_TOKEN_BYTES,
    Batch,
    Breaks,
    long_token_error,
)
from embzoo.corpus.filesource import Source
from embzoo.corpus.metadata import Metadata
from embzoo.corpus.wrapping import HYPHEN_MARK, rejoined
from embzoo.errors import CorpusError, EncodingError
from embzoo.io.files import ENCODING_REMEDY, listed
from embzoo.runtime.job import Job


def encode(source: Source, job: Job) -> Documents:
    """All of a source's documents, before any tokenizer and any `where`."""
    chunks, spool, metadata = Chunks(), job.spool(np.int32), Metadata()
    in_document, last_row, read, rows = False, 0, 0, job.spool(np.int64)

    def scan(batches: list[Batch]) -> tuple[list[Batch], Scanned]:
        with _locating_bad_bytes(batches):
            return batches, chunks.scan(batches)

    try:
        for batches, scanned in job.map(scan, _grouped(source.read(job))):
            if scanned.lengths.max(initial=0) > MAX_TOKEN_BYTES:
                longest = max(batches, key=lambda batch: max(map(len, batch.pieces), default=0))
                raise long_token_error(longest.origin)
            with _locating_bad_bytes(batches):
                tokens = chunks.finish(scanned, in_document)
            # A document belongs to the row of its last token, which may be in an earlier batch.
            ended = np.where(scanned.rows < 0, last_row, metadata.rows + scanned.rows)
            dropped = len(tokens) < len(scanned.tokens) and scanned.tokens[0] == DOCUMENT_END
            rows.append(ended[int(dropped) : -1])
            last_row = ended[-1]
            for batch in batches:
                metadata.add(batch)
            in_document = bool(tokens[-1] >= 0) if len(tokens) else in_document
            spool.append(tokens)
            read += int(np.count_nonzero(tokens >= 0))
            job.progress(batches[-1].progress, f"{read:,} tokens")
    except EncodingError as error:
        if len(names := source.undecodable(job)) < 2:
            raise
        raise EncodingError(
            f"{len(names):,} files cannot be decoded: {listed(names, 20)}. {error}"
        ) from None
    words, counts = chunks.take()
    if not words:
        raise CorpusError("The corpus is empty: it holds no words. Give a file with text in it.")
    columns = metadata.columns(rows.finish(), source.description["source"] == "files", job)
    documents = Documents(Corpus(words, counts, spool.finish(), job), columns)
    return rejoined(documents, job) if chunks.has_hyphens else documents


def _grouped(parts: Iterable[Batch]) -> Iterator[list[Batch]]:
    """Small parts together, so that a batch is worth handing to a thread."""
    held: list[Batch] = []
    size = 0
    for batch in parts:
        if held and (size >= BATCH_BYTES // 2 or batch.breaks != held[0].breaks):
            yield held
            held, size = [], 0
        if batch.pieces or batch.fields:
            held.append(batch)
            size += sum(map(len, batch.pieces)) + len(batch.pieces)
    if held:
        yield held


@contextmanager
def _locating_bad_bytes(batches: list[Batch]) -> Iterator[None]:
    """Only new chunks are decoded, which is quick, so a faulty byte is looked for afterwards."""
    try:
        yield
    except UnicodeError:
        for batch in batches:
            _check_bytes(batch)
        raise


def _check_bytes(batch: Batch) -> None:
    data = b"\n".join(batch.pieces)
    if found := re.search("[\0\udc80-\udcff]", data.decode(errors="surrogateescape")):
        before = found.string[: found.start()]
        at = len(before.encode())
        place = "" if batch.position is None else f" at offset {batch.position + at:,}"
        raise EncodingError(
            f"{batch.origin} is not UTF-8 text: it has the byte 0x{data[at]:02X}{place}"
            f"{f', after {before[-30:]!r}' if before else ''}. {ENCODING_REMEDY}"
        ) from None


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
    rows: Ints
    """How many pieces that end a document lie before the last token of each document, and of the
    batch; -1 if that token is in an earlier batch."""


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
        self.has_hyphens = False

    def take(self) -> tuple[list[str], Ints]:
        """The chunks and their counts. The table goes first, to make room for the strings."""
        del self._table
        words: list[str] = []
        while self._texts:
            words += self._texts.popleft().split("\0")[:-1]
        return words, self._counts[3 : len(words) + 3]

    def scan(self, batches: list[Batch]) -> Scanned:
        """The part of the work that any thread may do. All the batches have the same `breaks`."""
        data, starts, lengths, ends = _entries(batches)
        tokens, keys = np.empty(len(starts), np.int32), np.empty((scanning.AHEAD, 2), np.uint64)
        scanning.find(data, starts, lengths, tokens, keys, *self._table)
        holes = np.flatnonzero(tokens == HOLE)
        last = len(lengths) - 1 - bool(len(lengths) and lengths[-1] < 0)
        before = np.append(np.flatnonzero(tokens == DOCUMENT_END) - 1, last)
        rows = np.full(len(before), -1)
        rows[before >= 0] = ends.searchsorted(starts[before[before >= 0]])
        return Scanned(tokens, holes, data, starts[holes], lengths[holes], rows)

    def finish(self, scanned: Scanned, in_document: bool) -> Ints:
        """Fill a batch's holes and count its tokens."""
        old = self._with_room(len(scanned.holes), int(scanned.lengths.sum()))
        tokens, ids = scanned.tokens, np.empty(len(scanned.holes), np.int32)
        size = scanning.add(scanned.data, scanned.starts, scanned.lengths, ids, *old)
        tokens[scanned.holes] = ids
        self._table = old._replace(size=size)
        added = old.pool[old.offsets[old.size] : old.offsets[size]]
        self._texts.append(str(added.data, "utf-8"))
        self.has_hyphens |= HYPHEN_MARK in self._texts[-1]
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


def _entries(batches: list[Batch]) -> tuple[Ints, Ints, Ints, Ints]:
    """The bytes, the starts and lengths (or marks) of the chunks, and the documents' ends."""
    breaks = batches[0].breaks
    pieces = [piece for batch in batches for piece in batch.pieces]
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
    ends = [batch.end == DOCUMENT_END for batch in batches]
    stops = stops[np.repeat(ends, [len(batch.pieces) for batch in batches])]
    data[stops] = scanning.DOCUMENT_BYTE

    filled = ~np.packbits(blank, bitorder="little").view(np.uint64)
    edges = filled ^ (filled << np.uint64(1))
    edges[1:] ^= filled[:-1] >> np.uint64(63)
    starts, lengths = np.empty((2, int(np.bitwise_count(edges).sum()) + 1), np.int64)
    size = scanning.cut(data, edges, *(breaks or Breaks(CONTINUES, CONTINUES)), starts, lengths)
    return data, starts[:size], lengths[:size], stops
