"""A model's folder: a manifest, a vocabulary and NumPy arrays. Nothing in it is executed."""

import errno
import hashlib
import io
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext, suppress
from itertools import pairwise
from pathlib import Path
from tokenize import TokenError
from typing import Any

import msgspec
import numpy as np

from embzoo.arrays import Array
from embzoo.artifacts.corpus import Phrase, TextStage, text_stage
from embzoo.artifacts.embedding import LABELLED_CONTEXTS, Embedding
from embzoo.errors import RegistryError
from embzoo.hashing import file_hash
from embzoo.model.manifest import FORMAT, ID_PATTERN, FileRecord, Manifest, VectorsRecord

MODELS = "models"
"""The folder of a registry that holds the models' folders."""
MANIFEST = "manifest.json"
WORDS = "words.json"
PHRASES = "phrases.json"
CONTEXT_WORDS = "context_words.json"
IN_TRANSIT = "in-transit"
"""What the vocabulary is called while arrays come or go, so that one rename commits the change."""
MAX_RECORD_BYTES = 1 << 26

_MANIFESTS = msgspec.json.Decoder(Manifest)
_READ_PLAINLY = sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))


class NewerFormatError(RegistryError):
    """A model was written by a later release."""


class DamageError(RegistryError):
    """A model's folder is not as it was written."""


class _Versioned(msgspec.Struct):
    format: int


def damaged(name: str, problem: str, remedy: str | None = None) -> DamageError:
    remedy = remedy or f"Repair it: embzoo rebuild {name}"
    return DamageError(f"The model {name} is damaged: {problem}. {remedy}")


def write_embedding(folder: Path | None, embedding: Embedding) -> dict[str, FileRecord]:
    """The checksums of the vocabulary and arrays, which are written durably to any folder given."""
    from concurrent.futures import ThreadPoolExecutor

    contents: dict[str, Iterable[Any]] = {WORDS: [msgspec.json.encode(embedding.words)]}
    if embedding.phrases:
        contents[PHRASES] = [msgspec.json.encode(embedding.phrases)]
    if embedding.context_words is not None:
        contents[CONTEXT_WORDS] = [msgspec.json.encode(embedding.context_words)]
    contents |= {f"{name}.npy": _npy(array) for name, array in embedding.to_arrays().items()}
    with ThreadPoolExecutor() as pool:
        records = pool.map(
            write_durably, [folder and folder / name for name in contents], contents.values()
        )
        return dict(zip(contents, records, strict=True))


def write_manifest(folder: Path, manifest: Manifest) -> None:
    content = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
    if len(content) > MAX_RECORD_BYTES:
        raise RegistryError(
            f"The manifest would have {len(content):,} bytes, and the limit is "
            f"{MAX_RECORD_BYTES:,}. A stage recorded too much in job.facts."
        )
    write_durably(folder / MANIFEST, [content])


def read_plain(path: str | Path, limit: int = MAX_RECORD_BYTES) -> bytes:
    """A file's bytes, unless it is a link, a device or a pipe, or longer than `limit`."""
    descriptor = os.open(path, _READ_PLAINLY)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or status.st_size > limit:
            raise OSError(errno.EINVAL, f"Not a plain file of at most {limit:,} bytes", str(path))
        return os.read(descriptor, status.st_size)
    finally:
        os.close(descriptor)


def read_manifest(folder: Path) -> Manifest:
    if folder.is_symlink():
        raise damaged(folder.name, "its folder is a link", "Put a copy of the folder in its place.")
    name, content = folder.name, b""
    try:
        content = read_plain(folder / MANIFEST)
        manifest = _MANIFESTS.decode(content)
    except (OSError, ValueError, RecursionError) as error:
        with suppress(ValueError, RecursionError):
            if (found := msgspec.json.decode(content, type=_Versioned).format) > FORMAT:
                raise NewerFormatError(
                    f"The model {name} has format {found}, and this embzoo reads up to {FORMAT}. "
                    "Upgrade embzoo to use it."
                ) from None
        raise damaged(
            name,
            f"{MANIFEST} cannot be read ({_reason(error)})",
            f"Repeat the command that made it, or remove it: embzoo rm {name}",
        ) from error
    if manifest["id"] != name and re.fullmatch(ID_PATTERN, name):
        problem = f"its manifest is that of {manifest['id']}"
        raise damaged(name, problem, "Give the folder that name.")
    return manifest


def is_manifest_only(folder: Path, manifest: Manifest) -> bool:
    """Whether the vectors were left out on purpose. If only some files are gone, that is damage."""
    present = {path.name for path in folder.iterdir()}
    return WORDS not in present and (IN_TRANSIT in present or not present & set(manifest["files"]))


def read_embedding(folder: Path, manifest: Manifest) -> Embedding:
    """The folder's embedding, with its arrays memory-mapped and their shapes checked."""
    files, name = manifest["files"], ""
    try:
        for name in {WORDS, *files}:
            status = (folder / name).lstat()
            if not stat.S_ISREG(status.st_mode):
                raise ValueError("a link or a device, which is not followed")
            if name not in files or status.st_size != files[name]["bytes"]:
                raise ValueError("its size is not the one in the manifest")
        words = msgspec.json.decode((folder / (name := WORDS)).read_bytes(), type=list[str])
        phrases: tuple[Phrase, ...] = ()
        if (name := PHRASES) in files:
            phrases = msgspec.json.decode((folder / name).read_bytes(), type=tuple[Phrase, ...])
        labels = None
        if (name := CONTEXT_WORDS) in files:
            labels = msgspec.json.decode((folder / name).read_bytes(), type=list[str])
        arrays = {}
        for name in files:
            if name.endswith(".npy"):
                arrays[name.removesuffix(".npy")] = np.asarray(
                    np.lib.format.open_memmap(folder / name, "r")
                )
    # NumPy parses an array's header as Python, and passes on the parser's errors.
    except (OSError, ValueError, TypeError, OverflowError, SyntaxError, TokenError) as error:
        raise damaged(folder.name, f"{name} cannot be read ({_reason(error)})") from error
    if problem := _shape_problem(words, labels, arrays, manifest["vectors"]):
        raise damaged(folder.name, problem)
    stages = manifest["encoder"] if "encoder" in manifest else _text_stages_of_release_1(manifest)
    return Embedding.from_arrays(
        words, arrays, phrases=phrases, context_words=labels, text_stages=(*stages,)
    )


def _text_stages_of_release_1(manifest: Manifest) -> Iterator[TextStage]:
    """Release 0.1 recorded no encoder. A rewriting stage changes the words, not the tokens."""
    sizes = [step for step in manifest["steps"] if {"words", "tokens"} <= set(step["facts"])]
    rewriting = {
        after["name"]
        for before, after in pairwise(sizes)
        if after["facts"]["tokens"] == before["facts"]["tokens"]
        and after["facts"]["words"] != before["facts"]["words"]
    }
    after_round = 0
    for place, stage in enumerate(manifest["stages"]):
        name = stage["name"]
        after_round += 100 * (name == "phrases")
        if stage["kind"] == "preprocessor" and (not place or name in rewriting):
            yield text_stage(stage, after_round, repeatable=True)


def check_files(folder: Path, manifest: Manifest) -> None:
    """Read every byte of a model, and raise `DamageError` unless all is as the manifest says."""
    from concurrent.futures import ThreadPoolExecutor

    words, files = read_embedding(folder, manifest).words, manifest["files"]
    if len(set(words)) < len(words):
        raise damaged(folder.name, "a word occurs twice")
    try:
        with ThreadPoolExecutor() as pool:
            hashes = dict(zip(files, pool.map(file_hash, [folder / n for n in files]), strict=True))
    except OSError as error:
        raise damaged(folder.name, _reason(error)) from error
    if wrong := [name for name in files if hashes[name] != files[name]["sha256"]]:
        raise damaged(folder.name, f"the checksum of {' and '.join(wrong)} is wrong")


def _reason(error: Exception) -> str:
    if isinstance(error, OSError):
        return (
            "a link, which is not followed" if error.errno == errno.ELOOP else f"{error.strerror}"
        )
    return str(error)[:200]


def _npy(array: Array) -> list[Any]:
    array = np.ascontiguousarray(array)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(array))
    return [header.getvalue(), array.reshape(-1).data]


def write_durably(path: Path | None, parts: Iterable[Any]) -> FileRecord:
    digest, size = hashlib.sha256(), 0
    with path.open("wb") if path else nullcontext() as file:
        for part in parts:
            digest.update(part)
            size += memoryview(part).nbytes
            if file:
                file.write(part)
        if file:
            file.flush()
            os.fsync(file.fileno())
    return {"sha256": digest.hexdigest(), "bytes": size}


MAX_COLUMNS = 10**8
_FLOATS, _INTS = ("float32", "float64"), ("int32", "int64")


def _shape_problem(
    words: list[str], labels: list[str] | None, arrays: Mapping[str, Array], size: VectorsRecord
) -> str | None:
    """What is wrong, if anything. `size` is what the manifest promises."""
    rows, width = size["words"], size["dimensions"]
    if len(words) != rows or not rows or not 0 < width <= MAX_COLUMNS:
        return f"it has {len(words):,} words, and its manifest promises {rows:,} by {width:,}"
    cells = arrays["values"].size if "values" in arrays else 0
    expected: dict[str, tuple[tuple[str, ...], tuple[int, ...]]] = {
        "vectors": (_FLOATS, (rows, width)),
        "contexts": (_FLOATS, (rows, width)),
        LABELLED_CONTEXTS: (_FLOATS, (len(labels or ()), width)),
        "subwords": (("float32",), (*np.shape(arrays.get("subwords", ()))[:1], width)),
        "spelling": (("uint8",), (np.size(arrays.get("spelling", ())),)),
        "singular_values": (_FLOATS, (width,)),
        "counts": ((*_INTS, "uint32", "uint64"), (rows,)),
        "values": (_FLOATS, (cells,)),
        "columns": (_INTS, (cells,)),
        "offsets": (_INTS, (rows + 1,)),
        "shape": (_INTS, (2,)),
    }
    for name, (types, shape) in expected.items():
        array = arrays.get(name)
        if array is not None and (str(array.dtype) not in types or array.shape != shape):
            return f"{name}.npy is {array.dtype} {array.shape}, not {types[0]} {shape}"
    if "subwords" in arrays and not {"vectors", "spelling"} <= set(arrays):
        return "its subwords lack their spelling, or dense vectors"
    if "vectors" in arrays:
        return None
    if not {"values", "columns", "offsets", "shape"} <= set(arrays):
        return "its manifest lists no vectors"
    columns, offsets = arrays["columns"], arrays["offsets"]
    if (
        tuple(arrays["shape"]) != (rows, width)
        or (labels is not None and len(labels) != width)
        or (offsets[0], offsets[-1]) != (0, cells)
        or (offsets[1:] < offsets[:-1]).any()
        or columns.min(initial=0) < 0
        or columns.max(initial=0) >= width
    ):
        return "its sparse rows point outside the matrix"
    return None
