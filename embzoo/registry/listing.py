"""The registry as a table. There is no index to go stale or be planted: manifests are read anew."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from embzoo.errors import RegistryError
from embzoo.model.folder import MANIFEST, MODELS, read_manifest, read_plain
from embzoo.model.manifest import FORMAT, Manifest, UtcTime
from embzoo.model.model import Model
from embzoo.registry.home import ID, TAGS, children, read_names, suffixes
from embzoo.registry.scores import BriefScore, distinct_name, read_brief_scores, read_scores


class _Stage(msgspec.Struct, gc=False):
    name: str
    kind: str
    options: dict[str, bool | int | float | str]


class _Step(msgspec.Struct, gc=False):
    seconds: float


class _Size(msgspec.Struct, gc=False):
    words: int
    dimensions: int


class Summary(msgspec.Struct, gc=False):
    format: int
    id: str
    created: UtcTime
    spec: str
    spec_as_typed: str
    stages: tuple[_Stage, ...]
    corpus: dict[str, Any] | None
    seed: int
    device: str
    backend: str
    threads: int
    steps: tuple[_Step, ...]
    vectors: _Size
    parent: str | None = None
    imported: dict[str, Any] | None = None


_SUMMARIES = msgspec.json.Decoder(Summary)


def summarize(manifest: Manifest) -> Summary:
    return msgspec.convert(manifest, Summary)


def read_summary(folder: os.DirEntry[str]) -> Summary:
    try:
        if not folder.is_symlink():
            summary = _SUMMARIES.decode(read_plain(f"{folder.path}/{MANIFEST}"))
            if summary.format == FORMAT and summary.id == folder.name:
                return summary
    except (OSError, ValueError, RecursionError):
        pass
    return summarize(read_manifest(Path(folder)))  # which says what is wrong


class _ScoreField(NamedTuple):
    attribute: str
    set: str
    metric: str | None
    """`None` stands for the set's first metric."""


def corpus_label(manifest: Manifest) -> str | None:
    """A few words on where a model's text, or its vectors, came from."""
    return _corpus_label(summarize(manifest))


def _corpus_label(model: Summary) -> str | None:
    origin = model.corpus or model.imported or {}
    paths = origin.get("paths") or origin.get("path")
    if not paths or paths == ["-"]:
        return str(origin["source"]) if "source" in origin else None
    first, *others = paths if isinstance(paths, list) else [paths]
    return os.path.basename(str(first)) + (f" +{len(others)}" if others else "")  # noqa: PTH119


def _method(model: Summary) -> str | None:
    found = (stage.name for stage in model.stages if stage.kind == "factorizer")
    return next(found, None)


def _options(model: Summary, name: str) -> dict[str, Any] | None:
    """Of a stage that occurs twice, the later one counts."""
    for stage in reversed(model.stages):
        if stage.name == name:
            return stage.options
    return None


_SUMMARY: dict[str, Callable[[Summary], object]] = {
    "created": lambda m: m.created,
    "date": lambda m: m.created[:10],
    "spec": lambda m: m.spec,
    "spec_as_typed": lambda m: m.spec_as_typed,
    "method": _method,
    "vocabulary": lambda m: m.vectors.words,
    "dimensions": lambda m: m.vectors.dimensions,
    "seed": lambda m: m.seed,
    "device": lambda m: m.device,
    "backend": lambda m: m.backend,
    "threads": lambda m: m.threads,
    "seconds": lambda m: round(sum(step.seconds for step in m.steps), 3),
    "parent": lambda m: m.parent,
    "imported": lambda m: m.imported is not None,
    "corpus": _corpus_label,
}


class Fields:
    """The fields of a registry's models. Names, tags and scores are read when first needed."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._scores: dict[str, tuple[BriefScore, ...]] = {}
        self._hashes: dict[str, str] = {}
        self._score_fields: dict[str, _ScoreField] = {}

    def of_recipes(self, models: list[Summary]) -> list[str]:
        """All the fields of these models but their scores."""
        stages: dict[str, dict[str, Any]] = {}
        corpus: dict[str, Any] = {}
        for model in models:
            corpus.update(model.corpus or ())
            for stage in model.stages:
                if stage.options or stage.name not in stages:
                    stages.setdefault(stage.name, {}).update(stage.options)
        names = ["id", "name", "names", "tags", *_SUMMARY]
        names += [f"corpus.{key}" for key, value in corpus.items() if not isinstance(value, dict)]
        for stage_name, options in stages.items():
            names += [stage_name, *(f"{stage_name}.{option}" for option in options)]
        return list(dict.fromkeys(names))

    def of_scores(self, models: list[Summary], short: bool = False) -> list[str]:
        """`score.SET.METRIC` and `coverage.SET`; with `short`, also `score.SET`."""
        for model in sorted(models, key=lambda model: model.created):
            self.scores(model.id)
        scored = {(s.set, s.metric): None for m in models for s in self.scores(m.id)}
        found = {}
        for name, metric in scored:
            if short:
                found[f"score.{name}"] = _ScoreField("score", name, None)
            found[f"score.{name}.{metric}"] = _ScoreField("score", name, metric)
            found[f"coverage.{name}"] = _ScoreField("coverage", name, None)
        self._score_fields |= found
        return list(found)

    def scores(self, model_id: str, home: Path | None = None) -> tuple[BriefScore, ...]:
        """Scores from elsewhere may use a name for other items. The first to be read keeps it."""
        if model_id not in self._scores:
            self._scores[model_id] = read_brief_scores(home or self._home, model_id)
            for score in self._scores[model_id]:
                if (own := score.sha256) and self._hashes.setdefault(score.set, own) != own:
                    score.set = distinct_name(score.set, score.sha256)
        return self._scores[model_id]

    def column(self, field: str, models: list[Summary]) -> list[Any]:
        """A field's value for each model. A stage is true or false; what is absent is `None`."""
        head, _, option = field.partition(".")
        if field in _SUMMARY:
            return list(map(_SUMMARY[field], models))
        if head == "corpus":
            return [(model.corpus or {}).get(option) for model in models]
        ids = [model.id for model in models]
        if field == "id":
            return ids
        if field == "name":
            return [self._names.get(model_id, [None])[0] for model_id in ids]
        if field in ("names", "tags", "tag"):
            labels = self._names if field == "names" else self._tags
            return [labels.get(model_id, []) for model_id in ids]
        if field in self._score_fields:
            return [self._score(model_id, *self._score_fields[field]) for model_id in ids]
        stages = [_options(model, head) for model in models]
        if option:
            return [options.get(option) if options else None for options in stages]
        return [options is not None for options in stages]

    def _score(self, model_id: str, attribute: str, name: str, metric: str | None) -> object:
        for score in self.scores(model_id):
            if score.set == name and metric in (None, score.metric):
                return getattr(score, attribute)
        return None

    @cached_property
    def _names(self) -> dict[str, list[Any]]:
        names: dict[str, list[Any]] = {}
        for name, model_id in read_names(self._home).items():
            names.setdefault(model_id, []).append(name)
        return names

    @cached_property
    def _tags(self) -> dict[str, list[str]]:
        return suffixes(self._home / TAGS)


def declared_fields() -> list[str]:
    """The fields of installed stages and of any corpus, which no stored model need have."""
    from embzoo.contracts.catalog import installed
    from embzoo.corpus.sources import Reading

    names = [f"corpus.{key}" for key in ("tokens", "documents", "paths", *Reading.__annotations__)]
    for stage in installed().stages:
        names += [stage.name, *(f"{stage.name}.{option}" for option in stage.options)]
    return names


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
            from embzoo.io.sql import select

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
        from embzoo.io.sql import UnknownFieldError, fields_in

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


def describe(home: Path, model: Model) -> dict[str, Any]:
    others = {other.id: other for other in Listing(home).models}
    line = [model.id]
    while line[-1] in others and (parent := others[line[-1]].parent) and parent not in line:
        line.append(parent)
    children = [other.id for other in others.values() if other.parent == model.id]

    def relative(model_id: str) -> dict[str, str | None]:
        specs = {key: getattr(others.get(model_id), key, None) for key in ("spec", "spec_as_typed")}
        return {"id": model_id, **specs}

    return {
        **model.manifest,
        "names": [name for name, to in read_names(home).items() if to == model.id],
        "tags": suffixes(home / TAGS).get(model.id, []),
        "scores": read_scores(home, model.id),
        "lineage": list(map(relative, line[1:])),
        "children": list(map(relative, children)),
        "has_vectors": model.has_vectors,
        "folder": str(model.folder),
    }
