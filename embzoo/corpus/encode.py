"""Reads a source once, into a stream of ids for its distinct runs of text between whitespace."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import msgspec
import numpy as np

from embzoo.arrays import Ints
from embzoo.compute.job import Job, spans
from embzoo.compute.scratch import release
from embzoo.corpus.chunks import Chunks, Scanned
from embzoo.corpus.source import BATCH_BYTES, MAX_TOKEN_BYTES, Lines, Source
from embzoo.corpus.stream import Corpus
from embzoo.corpus.textfiles import ENCODING_REMEDY, long_token_error
from embzoo.errors import CorpusError

_HASHED_TOKENS = 1 << 20
_HASHED_WORDS = 1 << 16


def encode(source: Source, job: Job) -> Corpus:
    """The corpus of a source's chunks, in order of appearance, before any tokenizer.

    `job.facts` gets its size and a hash that follows the content alone: not the path, the
    compression, the line ends or the amount of whitespace.
    """
    chunks, spool = Chunks(), job.spool(np.int32)
    in_document = False

    def scan(batch: list[Lines]) -> tuple[list[Lines], Scanned]:
        with _blaming(batch):
            return batch, chunks.scan(batch)

    for batch, scanned in job.map(scan, _batches(source.read(job))):
        if scanned.lengths.max(initial=0) > MAX_TOKEN_BYTES:
            longest = max(batch, key=lambda lines: max(map(len, lines.pieces)))
            raise long_token_error(longest.origin)
        with _blaming(batch):
            tokens = chunks.finish(scanned, in_document)
        in_document = bool(tokens[-1] >= 0) if len(tokens) else in_document
        spool.append(tokens)
        job.progress(batch[-1].progress, f"{spool.size - chunks.documents:,} tokens")
    tokens = spool.finish()
    words, counts = chunks.take()
    if not words:
        raise CorpusError("The corpus is empty: it holds no words. Give a file with text in it.")
    job.facts.update(
        sha256=_content_hash(words, tokens, job),
        tokens=int(counts.sum()),
        documents=chunks.documents,
    )
    return Corpus(words, counts, tokens, job)


def _batches(parts: Iterable[Lines]) -> Iterator[list[Lines]]:
    """Small parts together, so that a batch is worth handing to a thread."""
    held: list[Lines] = []
    size = 0
    for lines in parts:
        if held and (size >= BATCH_BYTES // 2 or lines.breaks != held[0].breaks):
            yield held
            held, size = [], 0
        if lines.pieces:
            held.append(lines)
            size += sum(map(len, lines.pieces)) + len(lines.pieces)
    if held:
        yield held


def _content_hash(words: list[str], tokens: Ints, job: Job) -> str:
    def hash_span(span: tuple[int, int]) -> bytes:
        return hashlib.sha256(tokens[span[0] : span[1]].data).digest()

    digest = hashlib.sha256()
    for part in job.map(hash_span, spans(len(tokens), _HASHED_TOKENS)):
        digest.update(part)
        release(tokens)
    for start, stop in spans(len(words), _HASHED_WORDS):
        digest.update(msgspec.json.encode(words[start:stop]))
    return digest.hexdigest()


@contextmanager
def _blaming(batch: list[Lines]) -> Iterator[None]:
    """Only new chunks are decoded, which is quick, so a faulty byte is looked for afterwards."""
    try:
        yield
    except UnicodeError:
        for lines in batch:
            _check_bytes(lines)
        raise


def _check_bytes(lines: Lines) -> None:
    data = b"\n".join(lines.pieces)
    if found := re.search("[\0\udc80-\udcff]", data.decode(errors="surrogateescape")):
        before = found.string[: found.start()]
        at = len(before.encode())
        place = "" if lines.position is None else f" at offset {lines.position + at:,}"
        raise CorpusError(
            f"{lines.origin} is not UTF-8 text: it has the byte 0x{data[at]:02X}{place}"
            f"{f', after {before[-30:]!r}' if before else ''}. {ENCODING_REMEDY}"
        ) from None
