"""The registry: immutable model folders, with names, tags and scores beside them."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from embzoo.artifacts.embedding import Embedding
from embzoo.errors import RegistryError, did_you_mean, warn
from embzoo.hashing import key_of
from embzoo.model.folder import (
    MANIFEST,
    MODELS,
    NewerFormatError,
    check_files,
    is_manifest_only,
    read_manifest,
    write_embedding,
    write_manifest,
)
from embzoo.model.manifest import ID_LENGTH, FileRecord, Manifest
from embzoo.model.model import Model
from embzoo.registry import storing
from embzoo.registry.home import (
    ID,
    LATEST,
    NAMES,
    TAGS,
    attachments,
    changing,
    check_new_label,
    children,
    delete,
    find_home,
    read_names,
    read_pointer,
    scratch_folder,
    scratch_path,
    suffixes,
    sync_folder,
    tag_path,
    write_atomically,
    writing,
)
from embzoo.registry.storing import Collected, collect

if TYPE_CHECKING:
    from pandas import DataFrame

    from embzoo.registry.listing import Listing

RegistryLike: TypeAlias = "Registry | str | os.PathLike[str] | None"
SHORTEST_SAFE_PREFIX = 6
"""A shorter one may be a name that is gone, such as `e` or `1950`, and match an id by chance."""


@dataclass(frozen=True)
class Verdict:
    """What `verify` found."""

    id: str
    state: Literal["ok", "manifest-only", "damaged", "newer-format"]
    problem: str | None = None

    @property
    def ok(self) -> bool:
        return self.problem is None


class Registry:
    """The models under one home folder."""

    def __init__(self, home: RegistryLike = None) -> None:
        self.home: Path = home.home if isinstance(home, Registry) else find_home(home)

    def __repr__(self) -> str:
        return f"Registry({str(self.home)!r})"

    def ids(self) -> list[str]:
        return sorted(e.name for e in children(self.home / MODELS) if ID.fullmatch(e.name))

    def folder(self, model_id: str) -> Path:
        if not ID.fullmatch(model_id):
            raise RegistryError(f"{model_id!r} is not an id, which has {ID_LENGTH} hex digits.")
        return self.home / MODELS / model_id

    def __contains__(self, model_id: str) -> bool:
        return bool(ID.fullmatch(model_id)) and os.path.lexists(self.folder(model_id))

    def stored(self, model_id: str) -> Model | None:
        """The model with this id, if it is here with its vectors and their checksums are right."""
        return Model(self.folder(model_id)) if storing.is_whole(self.folder(model_id)) else None

    def load(self, reference: str) -> Model:
        """The model for an id, a unique prefix of one, a name, or `latest`."""
        return Model(self.folder(self.resolve(reference)))

    def resolve(self, reference: str, *, strict: bool = False) -> str:
        """The id that a reference means. What changes a model is `strict`, and takes no guess."""
        if reference in self:
            return reference
        if reference == LATEST and (latest := read_pointer(self.home / LATEST)) in self:
            return latest
        names, ids = self.names(), self.ids()
        if reference in names:
            return names[reference]
        if not ids:
            raise RegistryError(f"There are no models in {self.home}. Make one: embzoo build")
        if reference == LATEST:
            return (self.listing().ids or ids)[0]
        matches = [model_id for model_id in ids if reference and model_id.startswith(reference)]
        if matches and len(reference) < SHORTEST_SAFE_PREFIX:
            if strict:
                raise RegistryError(
                    f"There is no model {reference!r} in {self.home}. To change one by the start "
                    f"of its id, give at least {SHORTEST_SAFE_PREFIX} digits."
                )
            if len(matches) == 1:
                warn(f"No model is named {reference!r}, so it is taken to mean {matches[0]}.")
        if len(matches) > 1:
            raise RegistryError(
                f"{len(matches)} ids start with {reference!r}, such as {' and '.join(matches[:2])}."
                " Give more of the id."
            )
        if not matches:
            raise RegistryError(
                f"There is no model {reference!r} in {self.home}."
                f"{did_you_mean(reference, [LATEST, *names])} `embzoo list` shows them all, "
                f"and `{LATEST}` is the last one made."
            )
        return matches[0]

    def listing(self, where: str | None = None, sort: str | None = None) -> "Listing":
        """The fields of the models that match, and what is wrong with any that cannot be read."""
        from embzoo.registry.listing import Listing

        return Listing(self.home, where, sort)

    def find(self, where: str | None = None, sort: str | None = None) -> list[Model]:
        """The models that match an SQL condition, newest first unless `sort` says otherwise."""
        models = []
        for model_id in self._warned(where, sort).ids:
            with suppress(RegistryError):  # it was removed meanwhile
                models.append(Model(self.folder(model_id)))
        return models

    def dataframe(self, where: str | None = None, sort: str | None = None) -> "DataFrame":
        """As `find`, with a row for each model and a column for each field."""
        from pandas import DataFrame

        listing = self._warned(where, sort)
        return DataFrame(listing.records(), columns=listing.fields)

    def _warned(self, where: str | None, sort: str | None) -> "Listing":
        listing = self.listing(where, sort)
        for problem in listing.problems:
            warn(problem)
        return listing

    def describe(self, reference: str) -> dict[str, Any]:
        """A model's manifest, with its names, tags, scores, `lineage` and `children`."""
        from embzoo.registry.listing import describe

        return describe(self.home, self.load(reference))

    def names(self) -> dict[str, str]:
        """The id that each name stands for."""
        return {name: to for name, to in read_names(self.home).items() if to in self}

    def check_name(self, name: str | None) -> None:
        """Refuse a name that cannot be given here. Call it before any long work."""
        if name is not None:
            names = read_names(self.home)
            check_new_label(name, "name", names)
            if name not in names and _is_users_file(self.home / NAMES / name):
                raise RegistryError(
                    f"{self.home / NAMES / name} is not a name of a model, and would be "
                    "overwritten. Move it away, or choose another name."
                )

    def name(self, reference: str, name: str) -> None:
        """Point `name` at a model. A model that had the name stays, under its id."""
        self.check_name(name)
        model_id = self.resolve(reference, strict=True)
        with changing(self.home):
            self.check_name(name)  # again, now that no other process can add one
            earlier = read_pointer(self.home / NAMES / name)
            write_atomically(self.home, self.home / NAMES / name, model_id.encode())
        if earlier != model_id and earlier in self:
            warn(f"{earlier} had the name {name!r}, and stays under its id.")

    def unname(self, reference: str, name: str) -> None:
        """Take a name off a model, which stays under its id."""
        if self.names().get(name) != (model_id := self.resolve(reference, strict=True)):
            raise RegistryError(f"{model_id} has no name {name!r}. `embzoo show` lists its names.")
        with changing(self.home):
            (self.home / NAMES / name).unlink(missing_ok=True)

    def tags(self, reference: str) -> list[str]:
        return suffixes(self.home / TAGS).get(self.resolve(reference), [])

    def tag(self, reference: str, *tags: str) -> None:
        """Add tags to a model. Unlike a name, a tag can be on many models."""
        model_id = self.resolve(reference, strict=True)
        with changing(self.home):
            present = self.tags(model_id)
            for place, tag in enumerate(tags):
                check_new_label(tag, "tag", [*present, *tags[:place]])
            for tag in tags:
                write_atomically(self.home, tag_path(self.home, model_id, tag), b"")

    def untag(self, reference: str, *tags: str) -> None:
        model_id = self.resolve(reference, strict=True)
        present = self.tags(model_id)
        if absent := [tag for tag in tags if tag not in present]:
            known = f"Its tags are {', '.join(present)}." if present else "It has none."
            raise RegistryError(f"The model {model_id} has no tag {absent[0]!r}. {known}")
        with changing(self.home):
            for tag in tags:
                tag_path(self.home, model_id, tag).unlink(missing_ok=True)

    def announce(self, model: Model, name: str | None = None) -> Model:
        """Make a model the `latest`, and name it."""
        if name is not None:
            self.name(model.id, name)
        if _is_users_file(self.home / LATEST):
            warn(f"{self.home / LATEST} holds no id, and was left as it is. Move it away.")
        elif read_pointer(self.home / LATEST) != model.id:
            write_atomically(self.home, self.home / LATEST, model.id.encode())
        return model

    def publish(
        self,
        embedding: Embedding,
        describe: Callable[[dict[str, FileRecord]], Manifest],
        keep_vectors: bool = True,
    ) -> Model:
        """Store a model by write, fsync and rename. `describe` gets the files' checksums.

        Vectors that are not to be kept are never stored, so none need be deleted afterwards.
        """
        with scratch_folder(self.home) as scratch:
            draft = scratch / "model"
            draft.mkdir()
            manifest = describe(write_embedding(draft if keep_vectors else None, embedding))
            earlier = self.stored(manifest["id"]) if keep_vectors else None
            if earlier is not None and any(
                manifest["files"].get(n) != f for n, f in earlier.manifest["files"].items()
            ):
                manifest = manifest | {"id": key_of(manifest["id"], manifest["files"])[:ID_LENGTH]}
                warn(
                    f"The vectors differ from those of {earlier.id}, which has the same recipe and "
                    f"stays, so they are stored as {manifest['id']}. A stage may read something "
                    "that is none of its options, or this machine may round differently."
                )
            write_manifest(draft, manifest)
            sync_folder(draft)
            model = self.adopt(draft, manifest["id"])
        return model if keep_vectors else Model(model.folder, manifest, embedding)

    def adopt(self, draft: Path, model_id: str) -> Model:
        """Move a finished folder in. It mends a stored model that lacks vectors or is damaged."""
        with changing(self.home):
            storing.move_in(draft, self.folder(model_id))
            return Model(self.folder(model_id))

    def verify(self, reference: str) -> Verdict:
        """Check a model's manifest, and every file against its checksum."""
        folder = self.folder(self.resolve(reference))
        try:
            manifest = read_manifest(folder)
            if is_manifest_only(folder, manifest):
                return Verdict(folder.name, "manifest-only")
            check_files(folder, manifest)
        except RegistryError as error:
            newer = isinstance(error, NewerFormatError)
            return Verdict(folder.name, "newer-format" if newer else "damaged", str(error))
        return Verdict(folder.name, "ok")

    def discard_vectors(self, *references: str, force: bool = False) -> list[str]:
        """Keep only models' manifests and scores, from which `rebuild` restores the rest.

        Unless forced, nothing is deleted if one of them could not be rebuilt.
        """
        ids = self._selected(references)
        if not force:
            self._refuse_loss(ids, removing=False)
        with changing(self.home):
            for model_id in ids:
                storing.discard(self.folder(model_id))
        return ids

    def remove(self, *references: str, force: bool = False) -> list[str]:
        """Delete models, with their names, tags and scores. If one is unknown, none is deleted.

        Unless forced, neither is one that a child without vectors needs to be rebuilt.
        """
        ids = self._selected(references)
        children = [model.id for model in self.listing().models if model.parent in ids]
        if children and not force:
            self._refuse_loss(ids, removing=True)
        # Only renames, so that this works on a full disk.
        moved_to = {model_id: scratch_path(self.home) for model_id in ids}
        with changing(self.home):
            for model_id, path in moved_to.items():
                with suppress(FileNotFoundError):
                    self.folder(model_id).rename(path)
            for path, model_id in attachments(self.home).items():
                if model_id in moved_to:
                    path.unlink(missing_ok=True)
        for path in moved_to.values():
            delete(path)
        if staying := [child for child in children if child not in ids]:
            warn(f"Children stay. To remove them too: embzoo rm {' '.join(staying)}")
        return ids

    def _selected(self, references: Sequence[str]) -> list[str]:
        """The models to destroy. `latest` does not move on to the one before."""
        if LATEST in references and read_pointer(self.home / LATEST) not in self:
            raise RegistryError(
                f"The last model that was made in {self.home} is not there any more. "
                "Give an id or a name; `embzoo list` shows them."
            )
        return list(dict.fromkeys(self.resolve(given, strict=True) for given in references))

    def _refuse_loss(self, ids: list[str], removing: bool) -> None:
        from embzoo.registry.inputs import refuse_loss

        refuse_loss(self.home, ids, removing)

    def gc(self, *, keep: int | str = 0, dry_run: bool = False) -> Collected:
        """Delete what crashes and removals left, and the cache but for `keep`. Never a model."""
        from embzoo.runtime.resources import parse_size

        with writing(self.home):
            return collect(self.home, parse_size(keep), dry_run)


def _is_users_file(path: Path) -> bool:
    is_plain = path.is_file() and not path.is_symlink()
    return is_plain and path.stat().st_size > 0 and not read_pointer(path)


def load(model: Model | str | os.PathLike[str] = LATEST, *, registry: RegistryLike = None) -> Model:
    """The model for an id, a unique prefix of one, a name, `latest`, or a model's folder."""
    if isinstance(model, Model):
        return model
    folder = Path(os.path.realpath(os.path.expanduser(model)))  # noqa: PTH111
    is_folder = os.path.lexists(folder / MANIFEST)
    if isinstance(model, str) and os.path.basename(model) == model:  # noqa: PTH119
        store = Registry(registry)
        if not is_folder:
            return store.load(model)
        if model == LATEST or model in store.names():
            named, saved = store.load(model), Model(folder)
            if named.id != saved.id:
                raise RegistryError(
                    f"{model!r} is both a folder and the name of another model. "
                    f"Write {os.path.join(os.curdir, model)} or {named.id}."  # noqa: PTH118
                )
            return named if named.has_vectors else saved
    if not is_folder:
        raise RegistryError(
            f"There is no model {os.fspath(model)!r}: no folder of that name has a {MANIFEST}. "
            "For a file of vectors, use `embzoo import`."
        )
    return Model(folder)
