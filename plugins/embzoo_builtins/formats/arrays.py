"""Formats with a row for each word: NumPy's and the TensorBoard projector's."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from embzoo.plugin import DataError, Embedding, Floats
from embzoo.plugin.formats import VectorFormat, filled

_MAX_PADDED_CHARACTERS = 1 << 28
_CELLS_PER_BATCH = 1 << 18


class NumPy(VectorFormat):
    name = "numpy"
    suffixes = (".npz", ".npy")
    forbidden = r"\x00\Z"

    def write(self, embedding: Embedding, path: Path) -> None:
        """An .npy matrix with its words beside it, or else an .npz archive that holds both."""
        words, vectors = embedding.words, embedding.vectors
        labels = {"words": words}
        if not embedding.dense:
            labels["context_words"] = embedding.context_words or words
        with path.open("wb") as file:
            if path.suffix.lower() == ".npy":
                np.save(file, filled(embedding), allow_pickle=False)
                for name, listed in labels.items():
                    _beside(path, f"{name}.json").write_bytes(msgspec.json.encode(listed))
                return
            for listed in labels.values():
                if len(longest := max(listed, key=len)) * len(listed) > _MAX_PADDED_CHARACTERS:
                    raise DataError(
                        f"NumPy would pad every key to the {len(longest):,} characters of "
                        f"{longest!r:.40}. Export to an .npy file, which keeps the words as JSON."
                    )
            arrays: dict[str, Any] = {"vectors": vectors}
            if not embedding.dense:  # the layout that scipy.sparse.load_npz reads
                arrays = {n: getattr(vectors, n) for n in ("data", "indices", "indptr", "shape")}
                arrays |= {"format": b"csr", "_is_array": True}
            arrays |= {name: np.array(listed) for name, listed in labels.items()}
            np.savez(file, **arrays)


class Projector(VectorFormat):
    name = "projector"
    suffixes = (".tsv",)
    forbidden = r"[\t\n\r]|\A\s*\Z"
    packable = True

    def write(self, embedding: Embedding, path: Path) -> None:
        with open_packed(path) as file:
            file.writelines(text_lines(filled(embedding), b"\t"))
        # The projector takes a single column of labels without a header.
        _beside(path, "metadata.tsv").write_bytes("\n".join([*embedding.words, ""]).encode())


def open_packed(path: Path) -> IO[bytes]:
    from xopen import xopen

    return xopen(path, "wb", threads=0)


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(re.sub(r"(?i)\.(tsv|npy)(\.\w+)?$", "", path.name) + "." + ending)


def row_batches(vectors: Floats) -> Iterator[slice]:
    step = 1 + _CELLS_PER_BATCH // vectors.shape[1]
    return (slice(start, start + step) for start in range(0, len(vectors), step))


def text_lines(
    vectors: Floats, separator: bytes, words: list[str] | None = None
) -> Iterator[bytes]:
    """Lines of values in the fewest digits that give the same float32 back."""
    # orjson prints float32 four times as fast as Arrow does, and needs no compiling.
    from orjson import OPT_SERIALIZE_NUMPY, dumps

    commas = bytes.maketrans(b",", separator)
    for batch in row_batches(vectors):
        lines = [
            dumps(row, None, OPT_SERIALIZE_NUMPY)[1:-1].translate(commas) for row in vectors[batch]
        ]
        if words is not None:
            pairs = zip(words[batch], lines, strict=True)
            lines = [b"%b %b" % (word.encode(), line) for word, line in pairs]
        yield b"\n".join([*lines, b""])
