"""The registry as a table. There is no index to go stale or be planted: manifests are read anew."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from embzoo.errors import RegistryError
from embzoo.model.folder import MANIFEST, MODELS
from embzoo.registry.fields import Fields, declared_fields
from embzoo.registry.home import ID, children
from embzoo.registry.summary import Summary, read_summary


class Listing:
    """The models that match `where`, in the order of `sort` and then newest first."""

    def __init__(self, home: Path, where: str | None = None, sort: str | None = None) -> None:
        self.problems: list[str] = []
        """A message for each model that cannot be read."""
        self._fields = Fields(home)
        self._known: list[str] = []
        self._all = sorted(self._read(home), key=lambda m: (m.created, m.id), reverse=True)
        self.models = self._all
        self.used = self.fields_in(where, sort)
        """The fields that `where` and `sort` name."""
        if where or sort:
            from embzoo.sql import select

            # A model may have several names, and matches by any of them.
            columns = ["id", *self.used]
            rows = self.rows(["names" if field == "name" else field for field in columns])
            # The names of the other fields serve for hints.
            numbers = select(columns + self._known, rows, where, sort)
            self.models = [self._all[number] for number in numbers]

    @property
    def ids(self) -> list[str]:
        return [model.id for model in self.models]

    @property
    def total(self) -> int:
        """How many models there are, matching or not."""
        return len(self._all)

    @property
    def fields(self) -> list[str]:
        """Every field that one of the matches has."""
        return self._fields.of_recipes(self.models) + self._fields.of_scores(self.models)

    def rows(self, fields: Sequence[str]) -> list[tuple[Any, ...]]:
        return list(zip(*(self._fields.column(f, self.models) for f in fields), strict=True))

    def records(self, fields: Sequence[str] | None = None) -> list[dict[str, Any]]:
        fields = fields or self.fields
        return [dict(zip(fields, row, strict=True)) for row in self.rows(fields)]

    def fields_in(self, where: str | None, sort: str | None) -> list[str]:
        """The fields that expressions name. Scores and plugins are read only if need be."""
        if not where and not sort:
            return []
        from embzoo.sql import UnknownFieldError, fields_in

        known = self._known = [*self._fields.of_recipes(self._all), "tag"]
        try:
            return fields_in(known, where, sort)
        except UnknownFieldError:
            known += self._fields.of_scores(self._all, short=True)
        try:
            return fields_in(known, where, sort)
        except UnknownFieldError:
            return fields_in(list(dict.fromkeys(known + declared_fields())), where, sort)

    def _read(self, home: Path) -> Iterator[Summary]:
        for entry in children(home / MODELS):
            try:
                if ID.fullmatch(entry.name):
                    yield read_summary(entry)
                elif entry.is_dir(follow_symlinks=False) and Path(entry, MANIFEST).exists():
                    model_id = read_summary(entry).id
                    self.problems.append(f"To use {entry.path}, name the folder {model_id}.")
            except (RegistryError, OSError) as error:
                if os.path.lexists(entry):  # else it was removed meanwhile
                    self.problems.append(str(error))
