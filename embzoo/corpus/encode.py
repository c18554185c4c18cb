"""Reads a source once, into a stream of ids for its distinct runs of text between whitespace."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import cast

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from embzoo.arrays import Ints
from embzoo.compute.job import Job
from embzoo.corpus.marks import DOCUMENT_END
from embzoo.corpus.rewriting import mark_lines
from embzoo.corpus.source import Lines, Source
from embzoo.corpus.stream import Corpus
from embzoo.errors import CorpusError

_BATCH_BYTES = 1 << 21


@dataclass(frozen=True)
class _Encoded:
    """A batch of lines with a vocabulary of its own."""

    chunks: list[str]
    counts: Ints
    ids: Ints
    offsets: Ints
    lines: Lines


def encode(source: Source, job: Job) -> Corpus:
    """The corpus of a source's chunks, in order of appearance, before any tokenizer.

    `job.facts` gets its size and a hash that follows the content alone: not the path, the
    compression, the line ends or the amount of whitespace.
    """
    # Splitting leaves empty strings at the edges of lines; they are no tokens.
    index: defaultdict[str, int] = defaultdict(count().__next__, {"": -1})
    counts = np.zeros(0, np.int64)
    spool, digest = job.spool(np.int32), hashlib.sha256()
    last = DOCUMENT_END
    documents = 0
    for batch in job.map(_encode_batch, _merged(source.read())):
        ids = np.fromiter(map(index.__getitem__, batch.chunks), np.int32, len(batch.chunks))
        if len(index) > len(counts):
            counts = np.pad(counts, (0, 2 * len(index) - len(counts)))
        counts[ids[ids >= 0]] += batch.counts[ids >= 0]
        tokens = mark_lines(batch.ids, batch.offsets, batch.lines.ends, ids, last)
        last = int(tokens[-1]) if len(tokens) else last
        spool.append(tokens)
        digest.update(tokens.data)
        documents += int(np.count_nonzero(tokens == DOCUMENT_END))
        job.progress(batch.lines.progress, f"{spool.size:,} tokens")
    pa.default_memory_pool().release_unused()
    del index[""]
    if not index:
        raise CorpusError("The corpus is empty: it holds no words. Give a file with text in it.")
    chunks = list(index)
    digest.update(msgspec.json.encode(chunks))
    job.facts.update(sha256=digest.hexdigest(), tokens=int(counts.sum()), documents=documents)
    return Corpus(chunks, counts[: len(chunks)], spool.finish(), job)


def _merged(batches: Iterable[Lines]) -> Iterator[Lines]:
    """Small batches joined, because each batch costs a look-up for each of its distinct chunks."""
    held: list[Lines] = []
    size = 0
    for batch in batches:
        held.append(batch)
        size += batch.content.nbytes
        if size >= _BATCH_BYTES:
            yield _concatenate(held)
            held, size = [], 0
    if held:
        yield _concatenate(held)


def _concatenate(batches: list[Lines]) -> Lines:
    content = pa.concat_arrays([batch.content for batch in batches])
    return Lines(content, np.concatenate([batch.ends for batch in batches]), batches[-1].progress)


def _encode_batch(lines: Lines) -> _Encoded:
    lists = lines.content
    if not pa.types.is_list(lists.type):
        lists = pc.utf8_split_whitespace(lists)
    if lists.values.null_count:
        raise CorpusError("The corpus holds None among its tokens. Every token must be a string.")
    encoded = pc.dictionary_encode(lists.values)
    ids, offsets = (cast(Ints, np.from_dlpack(a)) for a in (encoded.indices, lists.offsets))
    chunks = encoded.dictionary.to_pylist()
    counts = np.bincount(ids, minlength=len(chunks))
    return _Encoded(chunks, counts, ids, offsets, lines)
