"""A model's folder: a manifest, a vocabulary and NumPy arrays. Nothing in it is executed."""

import hashlib
import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from embzoo.arrays import Array
from embzoo.corpus.phrase import Phrase
from embzoo.errors import RegistryError
from embzoo.model.embedding import Embedding
from embzoo.model.manifest import FileRecord, Manifest

MANIFEST = "manifest.json"
WORDS = "words.json"
PHRASES = "phrases.json"


def write_embedding(folder: Path, embedding: Embedding) -> dict[str, FileRecord]:
    """Write the vocabulary and arrays durably, and give their checksums."""
    from concurrent.futures import ThreadPoolExecutor

    contents: dict[str, Iterable[Any]] = {WORDS: [msgspec.json.encode(embedding.words)]}
    if embedding.phrases:
        contents[PHRASES] = [msgspec.json.encode(embedding.phrases)]
    contents |= {f"{name}.npy": _npy(array) for name, array in embedding.to_arrays().items()}
    with ThreadPoolExecutor() as pool:
        records = pool.map(_write, [folder / name for name in contents], contents.values())
        return dict(zip(contents, records, strict=True))


def write_manifest(folder: Path, manifest: Manifest) -> None:
    _write(folder / MANIFEST, [msgspec.json.format(msgspec.json.encode(manifest)), b"\n"])


def read_manifest(folder: Path) -> Manifest:
    try:
        return msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
    except (OSError, msgspec.DecodeError) as error:
        raise RegistryError(f"The manifest of {folder.name} is damaged: {error}") from error


def read_embedding(folder: Path, manifest: Manifest) -> Embedding:
    """The folder's embedding, with its arrays memory-mapped."""
    try:
        words = msgspec.json.decode((folder / WORDS).read_bytes(), type=list[str])
        phrases: tuple[Phrase, ...] = ()
        if PHRASES in manifest["files"]:
            phrases = msgspec.json.decode((folder / PHRASES).read_bytes(), type=tuple[Phrase, ...])
        arrays = {
            name.removesuffix(".npy"): np.load(folder / name, mmap_mode="r", allow_pickle=False)
            for name in manifest["files"]
            if name.endswith(".npy")
        }
        return Embedding.from_arrays(words, arrays, phrases)
    except (OSError, ValueError, EOFError) as error:
        raise RegistryError(f"The files of {folder.name} are damaged: {error}") from error


def _npy(array: Array) -> list[Any]:
    array = np.ascontiguousarray(array)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(array))
    return [header.getvalue(), array.reshape(-1).data]


def _write(path: Path, parts: Iterable[Any]) -> FileRecord:
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for part in parts:
            file.write(part)
            digest.update(part)
        file.flush()
        os.fsync(file.fileno())
        return {"sha256": digest.hexdigest(), "bytes": file.tell()}
