"""The scored models of one corpus, and the measures that they share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from embzoo.arrays import Floats
from embzoo.errors import QueryError, did_you_mean
from embzoo.evaluation.evaluate import MEAN
from embzoo.evaluation.outcomes import (
    BATCHES,
    TOO_FEW_REMEDY,
    UNEVEN_COVERAGE,
    Outcome,
    PooledItems,
)
from embzoo.hashing import key_of
from embzoo.model.manifest import Manifest
from embzoo.registry.listing import corpus_label


@dataclass(frozen=True)
class ScoredModel:
    """A model with all that is stored of its evaluation."""

    manifest: Manifest
    name: str
    outcomes: dict[str, Outcome]
    means: dict[str, list[str]]


@dataclass(frozen=True, eq=False)
class Setting:
    """A spec, with its model for each seed. A choice is made among settings, never among seeds."""

    method: str
    spec: str
    models: list[ScoredModel] = field(default_factory=list)


@dataclass(frozen=True)
class ReportMeasure:
    """A metric of one set, or the mean of several."""

    name: str
    parts: tuple[tuple[str, str], ...]


class ComparedSet:
    """One set, on the items that any of its models knows."""

    def __init__(self, name: str, settings: Sequence[Setting], notes: list[str]) -> None:
        found = {s: [e.outcomes[name] for e in s.models if name in e.outcomes] for s in settings}
        forms = Counter(_form(outcome) for outcomes in found.values() for outcome in outcomes)
        form, count = forms.most_common(1)[0]
        if count < forms.total():
            notes.append(
                f"{forms.total() - count:,} models were scored on another version of {name}, "
                "and are left out of it. Evaluate them again."
            )
        alike = {s: [o for o in outcomes if _form(o) == form] for s, outcomes in found.items()}
        self.outcomes = {setting: outcomes for setting, outcomes in alike.items() if outcomes}
        every = [outcome for outcomes in self.outcomes.values() for outcome in outcomes]
        self._pool = PooledItems(every)
        self.metrics = list(every[0].answers)
        self.sample, self.coverage = self._pool.sample, self._pool.coverage
        self.enough = self._pool.enough
        self.halves = self.sample.halves(BATCHES)

    def scores(self, setting: Setting, metric: str, weights: Floats) -> Floats:
        """A setting's score under each column of weights: the mean over its seeds."""
        seeds = [self._pool.scores(o, metric, weights) for o in self.outcomes[setting]]
        return np.mean(seeds, axis=0)  # type: ignore[no-any-return]

    def coverage_of(self, setting: Setting) -> float:
        return float(np.mean([outcome.known for outcome in self.outcomes[setting]]))


class ModelGroup:
    """The settings of one corpus, with their scores on all items and on each half."""

    def __init__(self, models: Sequence[ScoredModel], sets: Sequence[str] | None) -> None:
        self.notes: list[str] = []
        self.settings = _settings(models)
        suites = {name: of for scored in models for name, of in scored.means.items()}
        names = dict.fromkeys(name for scored in models for name in scored.outcomes)
        if sets:
            wanted = dict.fromkeys(member for name in sets for member in suites.get(name, [name]))
            suites = {name: of for name, of in suites.items() if name in sets}
            names = {name: None for name in wanted if name in names}
        self.compared = {name: ComparedSet(name, self.settings, self.notes) for name in names}
        self.notes += _coverage_notes(self.compared)
        self.measures = self._means(suites, len(sets or ()) > 1) + [
            ReportMeasure(f"{name} {metric}" if len(one.metrics) > 1 else name, ((name, metric),))
            for name, one in sorted(self.compared.items(), key=lambda item: not item[1].enough)
            for metric in one.metrics
        ]
        self._scores = {
            (name, metric, setting): one.scores(setting, metric, weights)
            for name, one in self.compared.items()
            for weights in [np.hstack([np.ones((one.sample.size, 1)), one.halves])]
            for metric in one.metrics
            for setting in one.outcomes
        }

    def scores(self, measure: ReportMeasure) -> dict[Setting, Floats]:
        """For each setting that has the measure, its score on all items and then on each half."""
        return {
            setting: np.mean([self._scores[*part, setting] for part in measure.parts], axis=0)
            for setting in self._having(name for name, _ in measure.parts)
        }

    def coverage(self, measure: ReportMeasure, setting: Setting) -> float:
        """The share of a measure's items that a setting knows."""
        shares = [self.compared[name].coverage_of(setting) for name, _ in measure.parts]
        return round(float(np.mean(shares)), 4)

    def find(self, name: str) -> ReportMeasure | None:
        """A measure by its name; the name of a set stands for its main metric."""
        name = " ".join(name.lower().replace(".", " ").split())
        return next((m for m in self.measures if name in (m.name, m.name.split()[0])), None)

    def _having(self, sets: Iterable[str]) -> list[Setting]:
        compared = [self.compared[name] for name in sets]
        return [s for s in self.settings if all(s in one.outcomes for one in compared)]

    def _means(self, suites: dict[str, list[str]], chosen: bool) -> list[ReportMeasure]:
        """The stored means, and one over the sets that most models have, unless it adds nothing."""
        usable = {name for name, one in self.compared.items() if one.enough}
        means = {name: of for name, of in suites.items() if of and set(of) <= usable}
        most = max((len(one.outcomes) for one in self.compared.values()), default=0)
        usual = [
            name
            for name, one in self.compared.items()
            if one.enough and (chosen or len(one.outcomes) == most)
        ]
        means = dict(sorted(means.items(), key=lambda mean: -len(self._having(mean[1]))))
        covered = any(len(self._having(of)) >= most for of in means.values())
        if len(usual) > 1 and (chosen or not covered):
            means = {MEAN: usual} | means
        return [
            ReportMeasure(name, tuple((member, self.compared[member].metrics[0]) for member in of))
            for name, of in means.items()
        ]


def check_sets(sets: Iterable[str], models: Sequence[ScoredModel]) -> None:
    known = sorted({name for scored in models for name in (*scored.outcomes, *scored.means)})
    for name in sets:
        if name not in known:
            raise QueryError(
                f"No model has scores on {name!r}.{did_you_mean(name, known)} "
                f"The stored sets are {', '.join(known)}."
            )


def corpus_title(manifest: Manifest) -> str:
    if not (corpus := manifest["corpus"]):
        return "imported vectors"
    where = f" where {corpus['where']}" if corpus.get("where") else ""
    return f"{corpus_label(manifest)}{where}"


def _coverage_notes(compared: dict[str, ComparedSet]) -> list[str]:
    notes = []
    if few := [name for name, one in compared.items() if not one.enough]:
        notes.append(f"Too few items are known to compare on {', '.join(few)}. {TOO_FEW_REMEDY}")
    uneven = [
        name
        for name, one in compared.items()
        if one.enough and min(map(one.coverage_of, one.outcomes)) < UNEVEN_COVERAGE * one.coverage
    ]
    if uneven:
        notes.append(
            f"Coverage differs on {', '.join(uneven)}. An item that only other models know earns "
            "nothing, so scores can be lower than the stored ones."
        )
    return notes


def _form(outcome: Outcome) -> tuple[object, ...]:
    return (
        outcome.sha256,
        outcome.code,
        len(outcome.known),
        outcome.ratings is None,
        *outcome.answers,
    )


def _settings(models: Iterable[ScoredModel]) -> list[Setting]:
    settings: dict[str, Setting] = {}
    for scored in sorted(models, key=lambda e: (e.manifest["spec"], e.manifest["id"])):
        manifest = scored.manifest
        methods = [stage["name"] for stage in manifest["stages"] if stage["kind"] == "factorizer"]
        code = [{**stage, "version": "", "paths": ""} for stage in manifest["stages"]]
        # Imported vectors have no spec to tell them apart, so each is a method of its own.
        key = key_of(code, manifest["backend"], manifest["device"]) if methods else manifest["id"]
        method = methods[0] if methods else scored.name
        settings.setdefault(key, Setting(method, manifest["spec"])).models.append(scored)
    for setting in settings.values():
        # A child that is aligned, or that repeats a build, would make its seed count twice.
        ranked = sorted(setting.models, key=lambda e: (len(e.outcomes), "parent" not in e.manifest))
        kept = {scored.manifest["seed"]: scored for scored in ranked}
        setting.models[:] = [e for e in setting.models if e is kept[e.manifest["seed"]]]
    return list(settings.values())
