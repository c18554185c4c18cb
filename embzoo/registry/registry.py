"""The registry: immutable model folders, with names beside them."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from embzoo.errors import RegistryError, did_you_mean
from embzoo.model.embedding import Embedding
from embzoo.model.folder import MANIFEST, WORDS, write_embedding, write_manifest
from embzoo.model.manifest import FileRecord, Manifest
from embzoo.model.model import Model
from embzoo.registry.home import find_home, scratch_folder, sync_folder, write_atomically

ID_LENGTH = 16
LATEST = "latest"
_ID = re.compile(f"[0-9a-f]{{{ID_LENGTH}}}")
_NAME = re.compile(r"\w[\w.+@-]{0,99}")

RegistryLike: TypeAlias = "Registry | str | os.PathLike[str] | None"


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name) or _ID.fullmatch(name) or name == LATEST:
        raise RegistryError(
            f"{name!r} cannot be a name. Use up to 100 letters, digits and . _ + @ -, "
            f"starting with a letter or digit, and neither an id nor {LATEST!r}."
        )


class Registry:
    """The models under one home folder."""

    def __init__(self, home: RegistryLike = None) -> None:
        self.home: Path = home.home if isinstance(home, Registry) else find_home(home)

    def __repr__(self) -> str:
        return f"Registry({str(self.home)!r})"

    def ids(self) -> list[str]:
        return sorted(p.name for p in (self.home / "models").glob("*") if _ID.fullmatch(p.name))

    def folder(self, model_id: str) -> Path:
        return self.home / "models" / model_id

    def stored(self, model_id: str) -> Model | None:
        """The model with this id, if it is here with its vectors."""
        return Model(self.folder(model_id)) if (self.folder(model_id) / WORDS).exists() else None

    def discard_vectors(self, reference: str) -> None:
        """Keep only a model's manifest and scores. Building it again restores the rest."""
        folder = self.folder(self.resolve(reference))
        (folder / WORDS).unlink(missing_ok=True)  # first, as it marks the vectors as present
        for file in folder.iterdir():
            if file.name != MANIFEST:
                file.unlink()

    def find(self) -> list[Model]:
        """Every model, newest first."""
        models = [Model(self.folder(model_id)) for model_id in self.ids()]
        return sorted(models, key=lambda model: model.manifest["created"], reverse=True)

    def load(self, reference: str) -> Model:
        """The model for an id, a unique prefix of one, a name, or `latest`."""
        return Model(self.folder(self.resolve(reference)))

    def resolve(self, reference: str) -> str:
        ids = self.ids()
        if not ids:
            raise RegistryError(f"There are no models in {self.home}. Make one: embzoo build")
        if reference == LATEST:
            latest = _read_pointer(self.home / LATEST)
            return latest if latest in ids else self.find()[0].id
        names = self.names()
        if reference in names:
            return names[reference]
        matches = [model_id for model_id in ids if reference and model_id.startswith(reference)]
        if len(matches) > 1:
            raise RegistryError(
                f"{len(matches)} ids start with {reference!r}, such as {' and '.join(matches[:2])}."
                " Give more of the id."
            )
        if not matches:
            raise RegistryError(
                f"There is no model {reference!r} in {self.home}."
                f"{did_you_mean(reference, [LATEST, *names])} `embzoo list` shows them all."
            )
        return matches[0]

    def names(self) -> dict[str, str]:
        """The id that each name stands for."""
        named = {path.name: _read_pointer(path) for path in (self.home / "names").glob("*")}
        return {name: to for name, to in named.items() if to and self.folder(to).exists()}

    def name(self, reference: str, name: str) -> None:
        """Point `name` at a model. A model that had the name stays, under its id."""
        check_name(name)
        write_atomically(self.home, self.home / "names" / name, self.resolve(reference).encode())

    def announce(self, model: Model, name: str | None = None) -> Model:
        """Make a model the `latest`, and name it."""
        if name is not None:
            self.name(model.id, name)
        write_atomically(self.home, self.home / LATEST, model.id.encode())
        return model

    def publish(
        self, embedding: Embedding, describe: Callable[[dict[str, FileRecord]], Manifest]
    ) -> Model:
        """Store a model by write, fsync and rename. `describe` gets the files' checksums."""
        with scratch_folder(self.home) as scratch:
            draft = scratch / "model"
            draft.mkdir()
            manifest = describe(write_embedding(draft, embedding))
            write_manifest(draft, manifest)
            sync_folder(draft)
            target = self.folder(manifest["id"])
            target.parent.mkdir(exist_ok=True)
            try:
                draft.rename(target)
            except OSError:
                if not target.exists():
                    raise
                if not (target / WORDS).exists():  # else the same model is there already
                    for file in sorted(draft.iterdir(), key=lambda file: file.name == WORDS):
                        file.replace(target / file.name)
            sync_folder(target.parent)
        return Model(target)


def load(model: str = LATEST, *, registry: RegistryLike = None) -> Model:
    """The model for an id, a unique prefix of one, a name, or `latest`."""
    return Registry(registry).load(model)


def _read_pointer(path: Path) -> str:
    """The id in a file, or nothing if it holds none."""
    try:
        model_id = path.read_text("ascii")
    except (OSError, ValueError):
        return ""
    return model_id if _ID.fullmatch(model_id) else ""
