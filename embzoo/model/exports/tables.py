"""Formats with a row for each word: word2vec, GloVe, NumPy and the TensorBoard projector."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from embzoo.arrays import Floats
from embzoo.errors import DataError
from embzoo.model.embedding import Embedding

MAX_FILLED_CELLS = 100_000_000
_MAX_PADDED_CHARACTERS = 1 << 28
_CELLS_PER_BATCH = 1 << 18


def filled(embedding: Embedding) -> Floats:
    """The vectors with their zeros written out, which a large sparse model has too many of."""
    vectors = embedding.vectors
    if embedding.dense:
        return np.ascontiguousarray(vectors, "<f4")
    rows, columns = vectors.shape
    if rows * columns > MAX_FILLED_CELLS:
        raise DataError(
            f"The model is sparse, and written out it has {rows:,} × {columns:,} values; the limit "
            f"is {MAX_FILLED_CELLS:,}. Export it to an .npz file, or build it with a factorizer."
        )
    return vectors.toarray()  # type: ignore[no-any-return]


def write_word2vec(embedding: Embedding, path: Path) -> None:
    vectors = filled(embedding)
    with _open(path) as file:
        file.write(b"%d %d\n" % vectors.shape)
        file.writelines(_text(vectors, b" ", embedding.words))


def write_glove(embedding: Embedding, path: Path) -> None:
    with _open(path) as file:
        file.writelines(_text(filled(embedding), b" ", embedding.words))


def write_word2vec_binary(embedding: Embedding, path: Path) -> None:
    vectors = filled(embedding)
    with _open(path) as file:
        file.write(b"%d %d\n" % vectors.shape)
        for batch in _batches(vectors):
            rows = zip(embedding.words[batch], vectors[batch], strict=True)
            file.write(b"".join(b"%b %b\n" % (word.encode(), row.data) for word, row in rows))


def write_projector(embedding: Embedding, path: Path) -> None:
    with _open(path) as file:
        file.writelines(_text(filled(embedding), b"\t"))
    # The projector takes a single column of labels without a header.
    _beside(path, "metadata.tsv").write_bytes("\n".join([*embedding.words, ""]).encode())


def write_numpy(embedding: Embedding, path: Path) -> None:
    """An .npy matrix with its words beside it, or else an .npz archive that holds both."""
    words, vectors = embedding.words, embedding.vectors
    with path.open("wb") as file:
        if path.suffix.lower() == ".npy":
            np.save(file, filled(embedding), allow_pickle=False)
            _beside(path, "words.json").write_bytes(msgspec.json.encode(words))
            return
        longest = max(words, key=len)
        if len(longest) * len(words) > _MAX_PADDED_CHARACTERS:
            raise DataError(
                f"NumPy would pad every key to the {len(longest):,} characters of {longest!r:.40}. "
                "Export to an .npy file, which keeps the words as JSON."
            )
        arrays: dict[str, Any] = {"vectors": vectors}
        if not embedding.dense:  # the layout that scipy.sparse.load_npz reads
            arrays = {
                name: getattr(vectors, name) for name in ("data", "indices", "indptr", "shape")
            }
            arrays |= {"format": b"csr", "_is_array": True}
        np.savez(file, words=np.array(words), **arrays)


def _open(path: Path) -> IO[bytes]:
    from xopen import xopen

    return xopen(path, "wb", threads=0)


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(re.sub(r"(?i)\.(tsv|npy)(\.\w+)?$", "", path.name) + "." + ending)


def _batches(vectors: Floats) -> Iterator[slice]:
    step = 1 + _CELLS_PER_BATCH // vectors.shape[1]
    return (slice(start, start + step) for start in range(0, len(vectors), step))


def _text(vectors: Floats, separator: bytes, words: list[str] | None = None) -> Iterator[bytes]:
    """Lines of values in the fewest digits that give the same float32 back."""
    # orjson prints float32 four times as fast as Arrow does, and needs no compiling.
    from orjson import OPT_SERIALIZE_NUMPY, dumps

    commas = bytes.maketrans(b",", separator)
    for batch in _batches(vectors):
        lines = [
            dumps(row, None, OPT_SERIALIZE_NUMPY)[1:-1].translate(commas) for row in vectors[batch]
        ]
        if words is not None:
            pairs = zip(words[batch], lines, strict=True)
            lines = [b"%b %b" % (word.encode(), line) for word, line in pairs]
        yield b"\n".join([*lines, b""])
