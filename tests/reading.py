"""Reads a corpus back as documents, and the slow, obvious way to read text."""

import bz2
import gzip
import lzma
import re
import tempfile
from pathlib import Path

import pyarrow as pa

from embzoo.artifacts.marks import DOCUMENT_END, LINE_END
from embzoo.corpus.encode import encode
from embzoo.corpus.sources import find_source
from embzoo.runtime.resources import open_job

PACKERS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lambda data: lzma.compress(data, preset=0),
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


def read(corpus, threads=2, listener=None, **reading):
    """The corpus's documents, each a list of lines of tokens, and its facts."""
    with (
        tempfile.TemporaryDirectory() as folder,
        open_job(Path(folder), threads=threads, listener=listener) as job,
    ):
        source = find_source(corpus, **reading)
        whole = encode(source, job)
        chosen = whole.sliced(source.where, job) if source.where else whole
        chunks, facts = chosen.corpus, chosen.describe(job)
        documents = [[[]]]
        for token in chunks.tokens.tolist():
            if token == DOCUMENT_END:
                documents.append([[]])
            elif token == LINE_END:
                documents[-1].append([])
            else:
                documents[-1][-1].append(chunks.words[token])
    assert documents.pop() == [[]]
    return documents, facts | {"counts": dict(zip(chunks.words, chunks.counts, strict=True))}


def texts(corpus, **options):
    """Each document as a string."""
    return ["\n".join(map(" ".join, document)) for document in read(corpus, **options)[0]]


def content_hash(corpus, **options):
    return read(corpus, **options)[1]["sha256"]


def reference(text, unit="line"):
    lines = [line.split() for line in re.split("\r\n|\r|\n", text.replace("\ufeff", " "))]
    if unit == "line":
        return [[line] for line in lines if line]
    if unit == "file":
        return [[line for line in lines if line]] if any(lines) else []
    paragraphs = [[]]
    for line in lines:
        paragraphs[-1] += line
        if not line:
            paragraphs.append([])
    return [[paragraph] for paragraph in paragraphs if paragraph]


def write(path, content):
    """Write text or bytes, compressed as the suffix says."""
    data = content.encode() if isinstance(content, str) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(PACKERS.get(path.suffix, bytes)(data))
    return path
