"""Vectors that were made elsewhere, from a file or from Python."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from embzoo.artifacts.embedding import Embedding
from embzoo.contracts.catalog import installed
from embzoo.errors import DataError
from embzoo.hashing import key_of
from embzoo.model.formats import VectorFile, VectorFormat, find_format
from embzoo.runtime.job import Job

IMPORTED = "imported"
"""What stands for the spec of vectors that embzoo did not build."""
_EXAMPLES = 5


def format_of(file: VectorFile) -> VectorFormat:
    formats = (format() for format in installed().formats.values())
    return (
        find_format(file.format) if file.format else next(f for f in formats if f.recognises(file))
    )


def limited(embedding: Embedding, limit: int | None) -> Embedding:
    size = len(embedding.words)
    return embedding if limit is None or size <= limit else embedding.keep(np.arange(size) < limit)


def content_key(embedding: Embedding) -> str:
    """It follows the keys and values alone."""
    vectors: Any = embedding.vectors
    arrays = [vectors] if embedding.dense else [vectors.data, vectors.indices, vectors.indptr]
    hashes = (hashlib.sha256(np.ascontiguousarray(array).data).hexdigest() for array in arrays)
    return key_of(IMPORTED, embedding.words, *hashes)


def labelled_rows(words: Any, vectors: Any, origin: str, job: Job) -> Embedding:
    """An embedding from a user's keys and matrix. Of equal keys, the first stays."""
    keys = [str(w) if isinstance(w, str | int | np.integer) else w for w in words]
    if odd := [key for key in keys if not isinstance(key, str)]:
        raise DataError(f"{origin} has the key {odd[0]!r:.60}. Keys are strings or whole numbers.")
    is_sparse = hasattr(vectors, "tocsr")
    try:
        with np.errstate(over="ignore"):
            vectors = vectors.tocsr() if is_sparse else np.asarray(vectors)
            vectors = vectors.astype(np.float32, casting="same_kind", copy=False)
    except (ValueError, TypeError) as error:
        raise DataError(f"{origin} holds no matrix of real numbers: {error}.") from error
    if vectors.ndim != 2 or vectors.shape[0] != len(keys) or 0 in vectors.shape:
        raise DataError(
            f"{origin} has {len(keys):,} words and an array of shape {vectors.shape}. "
            "Give one row for each word."
        )
    if len(faulty := np.flatnonzero(~np.isfinite(vectors.sum(1, dtype=np.float64)))):
        raise DataError(f"In {origin}, the row of {keys[faulty[0]]!r:.60} holds NaN or infinity.")
    first = dict(zip(reversed(keys), reversed(range(len(keys))), strict=True))
    kept = np.isin(np.arange(len(keys)), list(first.values()))
    repeated = [keys[row] for row in np.flatnonzero(~kept)]
    note_duplicates(len(keys), len(repeated), list(dict.fromkeys(repeated)), job)
    return Embedding(keys, vectors).keep(kept)


def note_duplicates(rows: int, dropped: int, keys: list[str], job: Job) -> None:
    job.facts.update(rows=rows, duplicates=dropped, duplicate_keys=keys[:_EXAMPLES])
    if dropped:
        job.listener.noted(
            "Rows dropped because an earlier one has the same key: "
            f"{dropped:,}, such as {', '.join(map(repr, keys[:_EXAMPLES]))}."
        )


def words_and_rows(given: Any, vectors: Any) -> tuple[Any, Any]:
    """From words and an array, gensim's vectors or model, a mapping, or a table indexed by word."""
    given = getattr(given, "wv", given)
    if vectors is not None:
        return given, vectors
    if hasattr(given, "index_to_key"):
        return given.index_to_key, given.vectors
    if isinstance(given, Mapping):
        return list(given), list(given.values())
    if hasattr(given, "iloc"):
        return given.index, given.to_numpy()
    if isinstance(given, tuple) and len(given) == 2:
        return given[0], given[1]
    raise DataError(
        f"Give a path, gensim's KeyedVectors, or words and an array, not {given!r:.60} alone."
    )
