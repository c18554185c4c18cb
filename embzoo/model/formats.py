"""The contract of a vector format, and writing a model out whole or not at all."""

import os
import posixpath
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Set
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import ClassVar
from urllib.parse import quote

import numpy as np

from embzoo.arrays import Floats
from embzoo.artifacts.embedding import Embedding
from embzoo.contracts.catalog import installed
from embzoo.errors import DataError, PluginError
from embzoo.io.files import PACKINGS, InputFile, check_encoding, zip_members
from embzoo.model.folder import (
    MANIFEST,
    MODELS,
    WORDS,
    read_manifest,
    write_embedding,
    write_manifest,
)
from embzoo.model.manifest import ID_PATTERN, Manifest
from embzoo.runtime.job import Job

MAX_FILLED_CELLS = 100_000_000


@dataclass(frozen=True)
class VectorFile:
    """A file to import, and what the user said of it."""

    path: Path
    format: str | None = None
    encoding: str = "utf-8"
    unicode_errors: str = "strict"
    limit: int | None = None
    """Only so many first rows are wanted. A format may stop there; the core drops any more."""
    member: str | None = None

    def __post_init__(self) -> None:
        check_encoding(self.encoding)
        if self.format is not None:
            find_format(self.format)
        if self.unicode_errors not in ("strict", "replace", "ignore"):
            raise DataError("--unicode-errors must be one of strict, replace, ignore.")
        if self.limit is not None and not (isinstance(self.limit, Integral) and self.limit > 0):
            raise DataError(f"--limit must be a whole number above 0, not {self.limit!r}.")
        if self.member is not None and self.path.suffix.lower() != ".zip":
            raise DataError(f"--member names a file in a .zip archive, which {self.path} is not.")

    @cached_property
    def input(self) -> InputFile:
        """The file itself, or its member if it is a zip archive."""
        return InputFile.at(self.path, unzip=True, member=self.member)

    @property
    def suffix(self) -> str:
        return self.input.suffix

    def beside(self, name: str) -> InputFile | None:
        """The file of that name in the same folder, on disk or in the archive."""
        if (own := self.input.member) is None:
            return InputFile.at(path) if (path := self.path.with_name(name)).is_file() else None
        wanted, archive = posixpath.join(posixpath.dirname(own.name), name), str(self.path)
        found = (member for member in zip_members(archive) if member.name == wanted)
        return next((InputFile.within(archive, archive, member) for member in found), None)


class VectorFormat:
    """A format of vectors. Override `write` to export it, `read` to import it, or both."""

    name: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = ()
    forbidden: ClassVar[str | None] = None
    """A pattern for what a key must not hold, if readers are to get it back."""
    files: ClassVar[frozenset[str]] = frozenset()
    """For a format that is a folder, the names in it."""
    packable: ClassVar[bool] = False
    """Whether `write` compresses as a suffix such as .gz asks."""
    revision: ClassVar[int] = 1

    def recognises(self, file: VectorFile) -> bool:
        """Whether to import a file for which the user named no format."""
        return type(self).read is not VectorFormat.read and file.suffix in self.suffixes

    def read(self, file: VectorFile, job: Job) -> Embedding:
        raise DataError(f"The {self.name} format cannot be imported.")

    def fault(self, deed: str) -> PluginError:
        return PluginError(f"The format {self.name} {deed}. Mend it in {type(self).__module__}.")

    def write(self, embedding: Embedding, path: Path) -> None:
        """Write to `path`, and any further files beside it. The core then moves all into place."""
        raise DataError(f"The {self.name} format cannot be exported.")


def find_format(name: str) -> VectorFormat:
    if name.lower() not in installed().formats:
        raise DataError(f"There is no format {name!r}. {_choices()}")
    return installed().formats[name.lower()]()  # type: ignore[no-any-return]


def _choices() -> str:
    known = (f"{n} ({' '.join(f.suffixes) or 'a folder'})" for n, f in installed().formats.items())
    return f"Give --format, one of: {', '.join(known)}."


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


def export(
    embedding: Embedding, path: Path, format: str | None, escape: bool, overwrite: bool
) -> list[Path]:
    """Write vectors to `path`, and give the files or folder made."""
    chosen = _choose(path, format)
    if chosen.forbidden:
        words = _writable(embedding.words, re.compile(chosen.forbidden), chosen.name, escape)
        embedding = replace(embedding, words=words)
    with writing_whole(path, overwrite, chosen.files) as (draft, made):
        chosen.write(embedding, draft)
    return made


@contextmanager
def writing_whole(
    path: Path, overwrite: bool, folder: Set[str] = frozenset()
) -> Iterator[tuple[Path, list[Path]]]:
    """A path to write to, and beside; and a list that gets the files once they are in place."""
    target, made = Path(os.path.realpath(path.expanduser())), list[Path]()
    with _drafting(target) as draft:
        _check_target(target, folder, overwrite)
        yield draft, made
        made += _publish(draft, target, overwrite)


def save(embedding: Embedding, manifest: Manifest, path: Path, overwrite: bool) -> Path:
    """Write a model's own folder at `path`."""
    target = Path(os.path.realpath(path.expanduser()))
    if target.parent.name == MODELS and re.fullmatch(ID_PATTERN, target.name) and target.exists():
        raise DataError(f"{target} belongs to a registry. Save to another place.")
    with _drafting(target) as draft:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            earlier = read_manifest(target) if (target / MANIFEST).is_file() else None
            if not earlier or {f.name for f in target.iterdir()} - {MANIFEST, *earlier["files"]}:
                raise DataError(f"{target} exists and is not a saved model alone. Give a new name.")
            if earlier["id"] != manifest["id"] and not overwrite:
                raise DataError(
                    f"{target} holds another model. Give a new name, or overwrite=True."
                )
        draft.mkdir()
        size = manifest["vectors"] | {"words": len(embedding.words)}
        files = write_embedding(draft, embedding)
        write_manifest(draft, manifest | {"vectors": size, "files": files})
        return _publish(draft, target, overwrite)[0]


@contextmanager
def _drafting(target: Path) -> Iterator[Path]:
    """A path on the same disk as `target`, to write to and then rename."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".embzoo-", dir=target.parent) as scratch:
            yield Path(scratch, target.name)
    except OSError as error:
        raise DataError(
            f"Cannot write {target}: {error.strerror or error}. "
            "Free some space or use another path."
        ) from error


def _choose(path: Path, format: str | None) -> VectorFormat:
    packed = path.suffix in (*PACKINGS, ".zip")
    suffix = Path(path.stem if packed else path.name).suffix.lower()
    format = format or next(
        (n for n, f in installed().formats.items() if suffix in f.suffixes), None
    )
    if format is None:
        raise DataError(f"The suffix of {path.name} names no format. {_choices()}")
    chosen = find_format(format)
    if packed and (path.suffix == ".zip" or not chosen.packable):
        raise DataError(f"An export as {chosen.name} cannot be packed. Leave out {path.suffix}.")
    return chosen


def _writable(words: list[str], forbidden: re.Pattern[str], format: str, escape: bool) -> list[str]:
    unfit = list(filter(forbidden.search, words))
    if not unfit:
        return words
    if not escape:
        raise DataError(
            f"The {format} format cannot hold the key {unfit[0]!r:.80} ({len(unfit):,} such in all)"
            ". Give --escape to write a space as %20 and so on, or export as model2vec."
        )
    escaped = [forbidden.sub(lambda found: quote(found[0] or "\0"), word) for word in words]
    [(key, times)] = Counter(escaped).most_common(1)
    if times > 1:
        raise DataError(f"Once escaped, two keys are {key!r:.80}. Export in another format.")
    return escaped


def _check_target(target: Path, folder: Set[str], overwrite: bool) -> None:
    """Even `overwrite` replaces no stored model, device or folder of other things."""
    if any((at / MANIFEST).exists() and (at / WORDS).exists() for at in (target, target.parent)):
        raise DataError(f"{target} belongs to a stored model. Export to another place.")
    if folder:
        free = target.is_dir() and {file.name for file in target.iterdir()} <= folder
    else:
        free = target.is_file()
    if target.exists() and not free:
        kind = "a folder of an earlier export" if folder else "an ordinary file"
        raise DataError(f"{target} exists and is not {kind}. Give a new name.")
    used = target.exists() and (any(target.iterdir()) if folder else target.stat().st_size)
    if used and not overwrite:
        raise DataError(
            f"{target} exists. Give a new name, or replace it with --force "
            "(in Python, overwrite=True)."
        )


def _publish(draft: Path, target: Path, overwrite: bool) -> list[Path]:
    """Move the draft into place, after the files that go beside it."""
    for file in draft.parent.rglob("*"):
        if file.is_file():
            with file.open("rb+") as written:
                os.fsync(written.fileno())
    beside = [file for file in draft.parent.iterdir() if file != draft]
    for file in beside:
        _check_target(target.with_name(file.name), set(), overwrite)
    made = [file.replace(target.with_name(file.name)) for file in beside]
    if target.is_dir():  # no rename replaces a folder with files in it
        target.rename(draft.with_name(f"{draft.name}.old"))
    return [draft.replace(target), *made]
