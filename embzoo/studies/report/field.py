"""The field of a comparison: the scored models of one corpus, and the measures that they share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from embzoo.arrays import Floats
from embzoo.errors import QueryError, did_you_mean
from embzoo.evaluation.outcomes import Outcome
from embzoo.evaluation.scoring import MEAN
from embzoo.evaluation.statistics import BATCHES, TOO_FEW_REMEDY, PooledItems
from embzoo.hashing import key_of
from embzoo.model.manifest import Manifest
from embzoo.registry.fields import corpus_label

_NARROW = 0.9


@dataclass(frozen=True)
class Entrant:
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
    entrants: list[Entrant] = field(default_factory=list)


@dataclass(frozen=True)
class Measure:
    """A metric of one set, or the mean of several."""

    name: str
    parts: tuple[tuple[str, str], ...]


class Trial:
    """One set, on the items that any of its models knows."""

    def __init__(self, name: str, settings: Sequence[Setting], notes: list[str]) -> None:
        found = {s: [e.outcomes[name] for e in s.entrants if name in e.outcomes] for s in settings}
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
        self.sample, self.coverage, self.enough = (
            self._pool.sample,
            self._pool.coverage,
            self._pool.enough,
        )
        self.halves = self.sample.halves(BATCHES)

    def scores(self, setting: Setting, metric: str, weights: Floats) -> Floats:
        """A setting's score under each column of weights: the mean over its seeds."""
        seeds = [self._pool.scores(o, metric, weights) for o in self.outcomes[setting]]
        return np.mean(seeds, axis=0)  # type: ignore[no-any-return]

    def coverage_of(self, setting: Setting) -> float:
        return float(np.mean([outcome.known for outcome in self.outcomes[setting]]))


class Field:
    """The settings of one corpus, with their scores on all items and on each half."""

    def __init__(self, entrants: Sequence[Entrant], sets: Sequence[str] | None) -> None:
        self.notes: list[str] = []
        self.settings = _settings(entrants)
        suites = {name: of for entrant in entrants for name, of in entrant.means.items()}
        names = dict.fromkeys(name for entrant in entrants for name in entrant.outcomes)
        if sets:
            wanted = dict.fromkeys(member for name in sets for member in suites.get(name, [name]))
            suites = {name: of for name, of in suites.items() if name in sets}
            names = {name: None for name in wanted if name in names}
        self.trials = {name: Trial(name, self.settings, self.notes) for name in names}
        self.notes += _coverage_notes(self.trials)
        self.measures = self._means(suites, len(sets or ()) > 1) + [
            Measure(f"{name} {metric}" if len(trial.metrics) > 1 else name, ((name, metric),))
            for name, trial in sorted(self.trials.items(), key=lambda item: not item[1].enough)
            for metric in trial.metrics
        ]
        self._scores = {
            (name, metric, setting): trial.scores(setting, metric, weights)
            for name, trial in self.trials.items()
            for weights in [np.hstack([np.ones((trial.sample.size, 1)), trial.halves])]
            for metric in trial.metrics
            for setting in trial.outcomes
        }

    def scores(self, measure: Measure) -> dict[Setting, Floats]:
        """For each setting that has the measure, its score on all items and then on each half."""
        return {
            setting: np.mean([self._scores[*part, setting] for part in measure.parts], axis=0)
            for setting in self._having(name for name, _ in measure.parts)
        }

    def coverage(self, measure: Measure, setting: Setting) -> float:
        """The share of a measure's items that a setting knows."""
        return round(
            float(np.mean([self.trials[n].coverage_of(setting) for n, _ in measure.parts])), 4
        )

    def find(self, name: str) -> Measure | None:
        """A measure by its name; the name of a set stands for its main metric."""
        name = " ".join(name.lower().replace(".", " ").split())
        return next((m for m in self.measures if name in (m.name, m.name.split()[0])), None)

    def _having(self, sets: Iterable[str]) -> list[Setting]:
        trials = [self.trials[name] for name in sets]
        return [s for s in self.settings if all(s in trial.outcomes for trial in trials)]

    def _means(self, suites: dict[str, list[str]], chosen: bool) -> list[Measure]:
        """The stored means, and one over the sets that most models have, unless it adds nothing."""
        usable = {name for name, trial in self.trials.items() if trial.enough}
        means = {name: of for name, of in suites.items() if of and set(of) <= usable}
        most = max((len(trial.outcomes) for trial in self.trials.values()), default=0)
        usual = [
            name
            for name, trial in self.trials.items()
            if trial.enough and (chosen or len(trial.outcomes) == most)
        ]
        means = dict(sorted(means.items(), key=lambda mean: -len(self._having(mean[1]))))
        covered = any(len(self._having(of)) >= most for of in means.values())
        if len(usual) > 1 and (chosen or not covered):
            means = {MEAN: usual} | means
        return [
            Measure(name, tuple((member, self.trials[member].metrics[0]) for member in of))
            for name, of in means.items()
        ]


def check_sets(sets: Iterable[str], entrants: Sequence[Entrant]) -> None:
    known = sorted({name for entrant in entrants for name in (*entrant.outcomes, *entrant.means)})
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


def _coverage_notes(trials: dict[str, Trial]) -> list[str]:
    notes = []
    if few := [name for name, trial in trials.items() if not trial.enough]:
        notes.append(f"Too few items are known to compare on {', '.join(few)}. {TOO_FEW_REMEDY}")
    uneven = [
        name
        for name, trial in trials.items()
        if trial.enough and min(map(trial.coverage_of, trial.outcomes)) < _NARROW * trial.coverage
    ]
    if uneven:
        notes.append(
            f"Coverage differs on {', '.join(uneven)}. An item that only other models know earns "
            "nothing, so scores can be lower than the stored ones."
        )
    return notes


def _form(outcome: Outcome) -> tuple[object, ...]:
    return outcome.sha256, len(outcome.known), outcome.ratings is None, *outcome.answers


def _settings(entrants: Iterable[Entrant]) -> list[Setting]:
    settings: dict[str, Setting] = {}
    for entrant in sorted(entrants, key=lambda e: (e.manifest["spec"], e.manifest["id"])):
        manifest = entrant.manifest
        methods = [stage["name"] for stage in manifest["stages"] if stage["kind"] == "factorizer"]
        code = [{**stage, "version": ""} for stage in manifest["stages"]]
        # Imported vectors have no spec to tell them apart, so each is a method of its own.
        key = key_of(code, manifest["backend"], manifest["device"]) if methods else manifest["id"]
        method = methods[0] if methods else entrant.name
        settings.setdefault(key, Setting(method, manifest["spec"])).entrants.append(entrant)
    for setting in settings.values():
        # A child that is aligned, or that repeats a build, would make its seed count twice.
        ranked = sorted(
            setting.entrants, key=lambda e: (len(e.outcomes), "parent" not in e.manifest)
        )
        kept = {entrant.manifest["seed"]: entrant for entrant in ranked}
        setting.entrants[:] = [e for e in setting.entrants if e is kept[e.manifest["seed"]]]
    return list(settings.values())
