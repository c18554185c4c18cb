"""Copies models, with all that belongs to them, to another registry or to a zip file."""

import gzip
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Unpack

import msgspec

from embzoo.artifacts.documents import Documents
from embzoo.errors import RegistryError, warn
from embzoo.io.files import zip_members
from embzoo.model.folder import MANIFEST, MODELS, check_files, write_durably
from embzoo.model.model import Model
from embzoo.registry.home import (
    LATEST,
    NAMES,
    SCORES,
    TAGS,
    TEXTS,
    scratch_folder,
    sync_folder,
    unzip_registry,
    writing,
)
from embzoo.registry.inputs import KEPT_COLUMN, kept_text
from embzoo.registry.registry import Registry, load
from embzoo.registry.scores import add_scores, read_details, read_scores
from embzoo.studies.text import Session, open_study, text_of


@dataclass(frozen=True)
class Copied:
    destination: str
    models: list[str]
    """Those asked for, and then those that they were made from."""
    texts: int


def copy(
    models: Model | str | Iterable[Model | str],
    destination: str | os.PathLike[str],
    *,
    with_text: bool = False,
    **session: Unpack[Session],
) -> Copied:
    """Copy models with their names, tags, scores and parents. Text goes only `with_text`.

    `destination` is a registry's folder or a .zip file. What it holds already stays.
    """
    given = [models] if isinstance(models, Model | str) else models
    if not (chosen := [load(model, registry=session.get("registry")) for model in given]):
        raise RegistryError("Give at least one model to copy, and then where to.")
    family, path = _with_sources(chosen), Path(destination).expanduser().absolute()
    texts = {
        m.manifest["corpus"]["sha256"]: m for m in family if m.manifest["corpus"] and with_text
    }
    is_zip = path.suffix.lower() == ".zip" and not path.is_dir()
    with writing(path):
        if path.is_file() and not is_zip:
            raise RegistryError(f"{path} is a file. Give a folder, or a name that ends in .zip.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".embzoo-", dir=path.parent) as scratch:
            target = Registry(Path(scratch, "registry") if is_zip else path)
            if is_zip and path.exists():
                _check_own_zip(path)
                target.home.mkdir()
                unzip_registry(path, target.home)
            for number, model in enumerate(texts.values()):  # first, as a text may be missing
                with open_study(model, **session) as (_, executor):
                    found = text_of(model, executor, **session)
                    if found.from_cache:
                        warn(f"The files of {model.id} are gone, so its text may lack metadata.")
                    _write_text(found.documents, Path(scratch, str(number)))
            for model in reversed(family):
                _copy_model(model, target)
            for number, sha256 in enumerate(texts):
                (target.home / TEXTS).mkdir(exist_ok=True)
                shutil.move(Path(scratch, str(number)), kept_text(target.home, sha256))
            target.announce(target.load(chosen[-1].id))
            if is_zip:
                _zipped(target.home, Path(scratch, path.name)).replace(path)
    return Copied(str(path), [model.id for model in family], len(texts))


def _with_sources(models: list[Model]) -> list[Model]:
    """With their parents, and the models that their stages name."""
    found = list({model.id: model for model in models}.values())
    ids = {model.id for model in found}
    for model in found:  # grows
        named = (v for stage in model.manifest["stages"] for v in stage["options"].values())
        for source in map(str, [model.manifest.get("parent"), *named]):
            if source not in ids and model.home and source in Registry(model.home):
                ids.add(source)
                found.append(Registry(model.home).load(source))
    return found


def _copy_model(model: Model, target: Registry) -> None:
    if model.home == target.home:
        raise RegistryError(f"{model.id} is in {target.home} already. Give another destination.")
    names = [MANIFEST, *(model.manifest["files"] if Model(model.folder).has_vectors else ())]
    if len(names) > 1:
        check_files(model.folder, model.manifest)
        there = target.stored(model.id)
        if there is not None and there.manifest["files"] != model.manifest["files"]:
            raise RegistryError(
                f"{target.home} has other vectors under the id {model.id}. "
                "Give another destination."
            )
    if len(names) > 1 or model.id not in target:
        with scratch_folder(target.home) as scratch:
            (draft := scratch / "model").mkdir()
            for name in names:
                with (model.folder / name).open("rb") as source:
                    write_durably(draft / name, iter(partial(source.read, 1 << 20), b""))
            sync_folder(draft)
            target.adopt(draft, model.id)
    if model.home is None:
        return
    home = Registry(model.home)
    if scores := read_scores(home.home, model.id):
        add_scores(target.home, model.id, scores, read_details(home.home, model.id))
    target.tag(model.id, *home.tags(model.id))
    for name in (name for name, to in home.names().items() if to == model.id):
        try:
            if (other := target.names().get(name, model.id)) != model.id:
                raise RegistryError(f"The name {name!r} stays with {other}.")
            target.name(model.id, name)
        except RegistryError as error:
            warn(f"{model.id} is copied without one of its names. {error}")


def _write_text(documents: Documents, path: Path) -> None:
    """JSON Lines that give the same documents. Tokens with spaces in them must stay in lists."""
    as_lists = any(
        len(chunk.replace("\ufeff", " ").split()) != 1 or chunk != chunk.strip()
        for chunk in documents.corpus.words
    )
    with gzip.open(path, "wb", 4) as file:
        for number, lines in enumerate(documents.texts()):
            text = lines[0] if as_lists else "\n".join(map(" ".join, lines))
            file.write(
                msgspec.json.encode(documents.metadata(number) | {KEPT_COLUMN: text}) + b"\n"
            )


_PARTS = (MODELS, NAMES, TAGS, SCORES, TEXTS, LATEST)


def _check_own_zip(path: Path) -> None:
    if not zipfile.is_zipfile(path) or any(
        member.name.partition("/")[0] not in _PARTS for member in zip_members(str(path))
    ):
        raise RegistryError(f"{path} exists, and holds more than a registry. Give a new name.")


def _zipped(home: Path, path: Path) -> Path:
    with zipfile.ZipFile(path, "w") as archive:
        for file in sorted(home.rglob("*")):
            if file.is_file() and file.relative_to(home).parts[0] in _PARTS:
                archive.write(file, file.relative_to(home))
    return path
