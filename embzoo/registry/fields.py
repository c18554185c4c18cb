"""What can be asked of a model: each field's name, and its value for many models at once."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from embzoo.model.manifest import Manifest
from embzoo.registry.home import TAGS
from embzoo.registry.labels import read_names, suffixes
from embzoo.registry.scores import BriefScore, distinct_name, read_brief_scores
from embzoo.registry.summary import Summary, summarize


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
                if (
                    score.sha256
                    and self._hashes.setdefault(score.set, score.sha256) != score.sha256
                ):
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
    from embzoo.corpus.source import Reading

    names = [f"corpus.{key}" for key in ("tokens", "documents", "paths", *Reading.__annotations__)]
    for stage in installed().stages:
        names += [stage.name, *(f"{stage.name}.{option}" for option in stage.options)]
    return names
