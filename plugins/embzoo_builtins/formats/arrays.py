"""Formats with a row for each word: NumPy's and the TensorBoard projector's."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np

from embzoo.plugin import DataError, Embedding, Floats, Job
from embzoo.plugin.formats import VectorFile, VectorFormat, filled, labelled_rows

_MAX_PADDED_CHARACTERS = 1 << 28
_CELLS_PER_BATCH = 1 << 18
MAX_EXPANSION = 1000
_WORD_LISTS = [
    "{}.words.json", "{}.words.txt", "{}.vocab.txt", "{}.vocab.json", "{}.vocab", "{}.words",
    "{}_vocab.txt", "{}-vocab.txt", "{}_words.txt", "{}.txt", "{}.json", "words.txt",
    "vocab.txt", "vocabulary.txt", "words.json", "vocab.json",
]  # fmt: skip
_WORD_ARRAYS = ("words", "vocab", "vocabulary", "keys", "tokens")


class NumPy(VectorFormat):
    name = "numpy"
    suffixes = (".npz", ".npy")
    forbidden = r"\x00\Z"

    def read(self, file: VectorFile, job: Job) -> Embedding:
        path, name = file.path, file.input.name
        if file.input.member or file.input.is_packed or file.input.size is None:
            with (path := job.scratch / "imported").open("wb") as copy:
                copy.writelines(file.input.blocks())
        try:
            loaded = np.load(path, mmap_mode="r")
            if isinstance(loaded, np.ndarray):
                return labelled_rows(_words_beside(file, _WORD_LISTS), loaded, name, job)
            with loaded:
                if sum(m.file_size for m in loaded.zip.filelist) > MAX_EXPANSION * (
                    path.stat().st_size + (1 << 18)
                ):
                    raise ValueError(f"it unpacks to over {MAX_EXPANSION:,} times its size")
                return _read_archive(loaded, name, job)
        except (ValueError, OSError, EOFError, KeyError, MemoryError, zipfile.BadZipFile) as error:
            is_pickle = "pickle" in str(error) or "Python objects" in str(error)
            reason = (
                "it holds no plain arrays, and pickles are never loaded" if is_pickle else error
            )
            raise DataError(f"Cannot import {name}: {reason}. Save it again.") from error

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

    def recognises(self, file: VectorFile) -> bool:
        return file.suffix == ".tsv" and bool(file.beside(f"{_stem(file)}.metadata.tsv"))

    def read(self, file: VectorFile, job: Job) -> Embedding:
        words = _words_beside(file, ["{}.metadata.tsv", "metadata.tsv"])
        try:
            with file.input.open() as opened:
                vectors = np.loadtxt(opened.stream, np.float32, delimiter="\t", ndmin=2)
        except ValueError as error:
            raise DataError(f"Cannot import {file.input.name}: {error}") from error
        return labelled_rows(words, vectors, file.input.name, job)

    def write(self, embedding: Embedding, path: Path) -> None:
        with open_packed(path) as file:
            file.writelines(text_lines(filled(embedding), b"\t"))
        # The projector takes a single column of labels without a header.
        _beside(path, "metadata.tsv").write_bytes("\n".join([*embedding.words, ""]).encode())


def _read_archive(arrays: Any, name: str, job: Job) -> Embedding:
    key = next((key for key in _WORD_ARRAYS if key in arrays), None)
    if key and "indptr" in arrays:
        from scipy.sparse import csr_array

        cells = arrays["data"], arrays["indices"], arrays["indptr"]
        (matrix := csr_array(cells, shape=tuple(arrays["shape"]))).check_format()
        labels = arrays["context_words"].tolist() if "context_words" in arrays else None
        return replace(labelled_rows(arrays[key].tolist(), matrix, name, job), context_words=labels)
    others = ["vectors"] if "vectors" in arrays else [other for other in arrays if other != key]
    if not key or len(others) != 1:
        raise DataError(
            f"{name} has the arrays {', '.join(arrays)}. Name two of them `words` and `vectors`."
        )
    return labelled_rows(arrays[key].tolist(), arrays[others[0]], name, job)


def _stem(file: VectorFile) -> str:
    return _beside(Path(file.input.name), "").name[:-1]


def _words_beside(file: VectorFile, patterns: list[str]) -> list[Any]:
    """From JSON, or from a word on each line, which a count may follow."""
    names = [pattern.format(_stem(file)) for pattern in patterns]
    if (found := next(filter(None, map(file.beside, names)), None)) is None:
        raise DataError(
            f"{file.input.name} holds values without words. Put those beside it, one on each "
            f"line, in {next(name for name in names if not name.endswith('.json'))}."
        )
    with found.open(file.encoding) as opened:
        text = opened.text()
    if not found.name.endswith(".json"):
        lines = text.rstrip("\n").split("\n")
        counted = [re.fullmatch(r"(.+)[ \t]\d+", line) for line in lines]
        return [one[1] for one in counted if one] if all(counted) and lines[1:] else lines
    try:
        words = msgspec.json.decode(text, type=list[str] | dict[str, int])
    except msgspec.MsgspecError as error:
        raise DataError(f"{found.name} is no list of words: {error}.") from error
    if isinstance(words, dict) and sorted(words.values()) != list(range(len(words))):
        raise DataError(f"{found.name} must give each word its row, from 0.")
    return sorted(words, key=words.__getitem__) if isinstance(words, dict) else words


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
