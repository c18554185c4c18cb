"""Compares methods fairly, from nothing but the manifests and outcomes in a registry."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from embzoo.errors import QueryError, RegistryError, did_you_mean, warn
from embzoo.evaluation.outcomes import number, read_outcomes
from embzoo.model.model import Model
from embzoo.plotting.figures import check_target, write_result
from embzoo.registry.registry import Registry, RegistryLike
from embzoo.registry.scores import read_scores
from embzoo.studies.report.group import (
    ModelGroup,
    ReportMeasure,
    ScoredModel,
    check_sets,
    corpus_title,
)
from embzoo.studies.report.tables import Comparison, MeasureRow, SettingRow, as_csv
from embzoo.studies.report.tuning import Gain, Tuner, find_pairs, gains

_PAGE_MARK = b"<title>embzoo report</title>"
_CSV_MARK = b"corpus,corpus_sha256,table,"


@dataclass(frozen=True)
class Report:
    """A comparison for each corpus, the one with most models first."""

    corpora: list[Comparison]

    def csv(self) -> str:
        """All the tables as one, with a column that says which each row belongs to."""
        return as_csv(self.corpora)

    def html(self) -> str:
        """One self-contained page. It needs the `plot` extra."""
        from embzoo.studies.report.page import page

        return page(self.corpora)


def report(
    sets: str | Iterable[str] | None = None,
    *,
    by: str | None = None,
    where: str | None = None,
    html: str | os.PathLike[str] | None = None,
    csv: str | os.PathLike[str] | None = None,
    registry: RegistryLike = None,
) -> Report:
    """Compare the evaluated models that match `where`, on all their sets or on some.

    `by` names the measure that the tables and plots lead with. `html` and `csv` are files to write.
    """
    for path, mark in ((html, _PAGE_MARK), (csv, _CSV_MARK)):
        if path is not None:
            check_target(path, mark)
    store = Registry(registry)
    names = {model_id: name for name, model_id in store.names().items()}
    models = [e for m in store.find(where) if (e := _scored(m, names, store.home)).outcomes]
    if not models:
        raise RegistryError(
            f"No model in {store.home} {'that matches ' * bool(where)}has scores. "
            "Make some with `embzoo sweep` or `embzoo eval`."
        )
    wanted = [name.lower() for name in ([sets] if isinstance(sets, str) else sets or ())]
    check_sets(wanted, models)
    by_corpus: dict[str, list[ScoredModel]] = {}
    for scored in sorted(models, key=lambda scored: scored.manifest["id"]):
        by_corpus.setdefault(str((scored.manifest["corpus"] or {}).get("sha256")), []).append(
            scored
        )
    groups = sorted(by_corpus.values(), key=len, reverse=True)
    model_groups = [group for models in groups if (group := ModelGroup(models, wanted)).measures]
    if by and not any(group.find(by) for group in model_groups):
        for note in (note for group in model_groups for note in group.notes):
            warn(note)
        known = dict.fromkeys(measure.name for group in model_groups for measure in group.measures)
        raise QueryError(
            f"There is no measure {by!r}.{did_you_mean(by, known)} Choose from {', '.join(known)}."
        )
    made = Report([_compare(group, by) for group in model_groups])
    for note in (note for comparison in made.corpora for note in comparison.notes):
        warn(note)
    if html is not None:
        write_result(html, made.html().encode(), _PAGE_MARK)
    if csv is not None:
        write_result(csv, made.csv().encode(), _CSV_MARK)
    return made


def _scored(model: Model, names: dict[str, str], home: Path) -> ScoredModel:
    means = {row["set"]: row["of"] for row in read_scores(home, model.id) if "of" in row}
    return ScoredModel(
        model.manifest, names.get(model.id, model.id), read_outcomes(home, model.id), means
    )


def _compare(group: ModelGroup, by: str | None) -> Comparison:
    tuner, pairs = Tuner(group), find_pairs(group.settings)
    tuned = [tuner.tune(measure) for measure in group.measures]
    scores = {m.name: {s: float(r[0]) for s, r in group.scores(m).items()} for m in group.measures}
    lead = ((by and group.find(by)) or group.measures[0]).name
    changes: list[Gain] = [g for name in scores for g in gains(name, pairs, scores[name])]
    settings = [
        SettingRow(
            setting.method,
            setting.spec,
            [scored.manifest["id"] for scored in setting.models],
            {name: number(column.get(setting, np.nan)) for name, column in scores.items()},
            {
                m.name: group.coverage(m, setting)
                for m in group.measures
                if setting in scores[m.name]
            },
        )
        for setting in sorted(
            group.settings, key=lambda s: -np.nan_to_num(scores[lead].get(s, -9), nan=-9)
        )
    ]
    notes = list(group.notes)
    if lacking := sum(setting.scores[lead] is None for setting in settings):
        notes.append(f"{lacking:,} of {len(settings):,} settings have no score on {lead}.")
    manifest = group.settings[0].models[0].manifest
    corpus = manifest["corpus"] or {}
    return Comparison(
        corpus=corpus_title(manifest),
        sha256=corpus.get("sha256"),
        tokens=tokens if isinstance(tokens := corpus.get("tokens"), int) else None,
        lead=lead,
        measures=[_measure_row(group, measure) for measure in group.measures],
        best=[row for best, _ in tuned for row in best],
        gains=changes,
        tests=[row for _, tests in tuned for row in tests],
        settings=settings,
        notes=notes,
    )


def _measure_row(group: ModelGroup, measure: ReportMeasure) -> MeasureRow:
    names = [name for name, _ in measure.parts]
    items = sum(len(group.compared[name].sample.items) for name in names)
    coverage = float(np.mean([group.compared[name].coverage for name in names]))
    return MeasureRow(measure.name, names, items, round(coverage, 4))
