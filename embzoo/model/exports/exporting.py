"""Chooses a format, checks that it can hold the keys, and writes it whole or not at all."""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from embzoo.data import PACKINGS
from embzoo.errors import DataError
from embzoo.model.embedding import Embedding
from embzoo.model.exports import static, tables
from embzoo.model.folder import (
    MANIFEST,
    MODELS,
    WORDS,
    read_manifest,
    write_embedding,
    write_manifest,
)
from embzoo.model.manifest import ID_PATTERN, Manifest
from embzoo.model.space import Space

_SPACED = r"[ \t-\r]|\A\ufeff|\A\Z"


@dataclass(frozen=True)
class _Format:
    suffixes: tuple[str, ...]
    forbidden: str | None
    """What a key must not hold, if readers are to get it back."""
    write: Callable[[Embedding, Path], None] | None
    """None for the one format that is a folder."""
    packable: bool = True


FORMATS = {
    "word2vec": _Format((".txt", ".vec"), _SPACED, tables.write_word2vec),
    "word2vec-binary": _Format((".bin",), _SPACED, tables.write_word2vec_binary),
    "glove": _Format((".glove",), _SPACED, tables.write_glove),
    "numpy": _Format((".npz", ".npy"), r"\x00\Z", tables.write_numpy, packable=False),
    "projector": _Format((".tsv",), r"[\t\n\r]|\A\s*\Z", tables.write_projector),
    "model2vec": _Format(("",), None, None, packable=False),
}


def export(
    space: Space, path: Path, format: str | None, escape: bool, overwrite: bool
) -> list[Path]:
    """Write `space` to `path`, and give the files or folder made."""
    format = _choose(path, format)
    chosen, embedding = FORMATS[format], space.embedding
    if chosen.forbidden:
        words = _writable(embedding.words, re.compile(chosen.forbidden), format, escape)
        embedding = replace(embedding, words=words)
    target = Path(os.path.realpath(path.expanduser()))
    with _drafting(target) as draft:
        _check_target(target, folder=chosen.write is None, overwrite=overwrite)
        if chosen.write is None:
            static.write_static(embedding, space.wording, draft)
        else:
            chosen.write(embedding, draft)
        return _publish(draft, target, overwrite)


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


def _choose(path: Path, format: str | None) -> str:
    packed = path.suffix in (*PACKINGS, ".zip")
    suffix = Path(path.stem if packed else path.name).suffix.lower()
    if format is None:
        format = next((name for name, one in FORMATS.items() if suffix in one.suffixes), None)
        problem = f"The suffix of {path.name} names no format."
    else:
        problem, format = f"There is no format {format!r}.", format.lower()
    if format not in FORMATS:
        known = (f"{name} ({' '.join(f.suffixes) or 'a folder'})" for name, f in FORMATS.items())
        raise DataError(f"{problem} Give --format, one of: {', '.join(known)}.")
    if packed and (path.suffix == ".zip" or not FORMATS[format].packable):
        raise DataError(f"An export as {format} cannot be packed. Leave out {path.suffix}.")
    return format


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


def _check_target(target: Path, folder: bool, overwrite: bool) -> None:
    """Even `overwrite` replaces no stored model, device or folder of other things."""
    if any((at / MANIFEST).exists() and (at / WORDS).exists() for at in (target, target.parent)):
        raise DataError(f"{target} belongs to a stored model. Export to another place.")
    if folder:
        free = target.is_dir() and {file.name for file in target.iterdir()} <= static.FILES
    else:
        free = target.is_file()
    if target.exists() and not free:
        kind = "a folder of an earlier export" if folder else "an ordinary file"
        raise DataError(f"{target} exists and is not {kind}. Give a new name.")
    if (
        target.exists()
        and not overwrite
        and (any(target.iterdir()) if folder else target.stat().st_size)
    ):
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
        _check_target(target.with_name(file.name), folder=False, overwrite=overwrite)
    made = [file.replace(target.with_name(file.name)) for file in beside]
    if target.is_dir():  # no rename replaces a folder with files in it
        target.rename(draft.with_name(f"{draft.name}.old"))
    return [draft.replace(target), *made]
