"""A comparison's results, and the tables that the terminal, the page and the CSV file show."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import takewhile
from typing import Any, NamedTuple

from embzoo.display import csv_text, p_value
from embzoo.spec.grammar import split_stages
from embzoo.studies.report.tuning import Best, Difference, Gain

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class MeasureRow:
    measure: str
    sets: list[str]
    items: int
    """How many items the models are scored on: those that any of them knows."""
    coverage: float


@dataclass(frozen=True)
class SettingRow:
    method: str
    spec: str
    models: list[str]
    """One for each seed. The scores are their means."""
    scores: dict[str, float | None]
    coverage: dict[str, float]


@dataclass(frozen=True)
class Comparison:
    """The models of one corpus, compared by every measure."""

    corpus: str
    sha256: str | None
    tokens: int | None
    lead: str
    """The measure that tables and plots lead with."""
    measures: list[MeasureRow]
    best: list[Best]
    gains: list[Gain]
    tests: list[Difference]
    settings: list[SettingRow]
    notes: list[str]

    @property
    def summary(self) -> str:
        models = sum(len(setting.models) for setting in self.settings)
        size = "" if self.tokens is None else f"{self.tokens:,} tokens, "
        return f"{size}{models:,} model{'s' * (models != 1)}"

    @property
    def shared_stages(self) -> list[str]:
        """The stages that every setting has, in the same order. Tables leave them out."""
        specs = [split_stages(setting.spec) for setting in self.settings]
        common = set(specs[0]).intersection(*specs) if len(specs) > 1 else set()
        places = zip(*(filter(common.__contains__, spec) for spec in specs), strict=False)
        return [stages[0] for stages in takewhile(lambda stages: len(set(stages)) == 1, places)]


class ReportTable(NamedTuple):
    title: str
    headers: list[str]
    rows: list[list[Any]]


def best_table(comparison: Comparison, measure: str) -> ReportTable:
    shared, rows = comparison.shared_stages, []
    for b in (best for best in comparison.best if best.measure == measure):
        figures = b.settings, b.cross_validated, _range(b.interval), b.oracle, b.coverage
        rows.append([b.method, *figures, _choice(b, shared)])
    headers = ["method", "settings", "cross-validated", "95% interval", "oracle", "coverage"]
    return ReportTable(f"The best of each method, by {measure}", [*headers, "best setting"], rows)


def difference_table(comparison: Comparison, measure: str) -> ReportTable:
    return ReportTable(
        f"Paired bootstrap tests, by {measure}",
        ["method", "against", "difference", "95% interval", "p", "p (Holm)", "verdict"],
        [
            [
                t.method,
                t.other,
                t.difference,
                _range(t.interval),
                *map(p_value, (t.p, t.p_holm)),
                _verdict(t),
            ]
            for t in comparison.tests
            if t.measure == measure
        ],
    )


def gain_table(comparison: Comparison, measure: str) -> ReportTable:
    return ReportTable(
        f"The gain from each change with all else equal, by {measure}",
        ["method", "change", "mean", "least", "most", "helped"],
        [
            [g.method, g.change, g.mean, g.least, g.most, f"{g.helped} of {g.pairs}"]
            for g in comparison.gains
            if g.measure == measure
        ],
    )


def overview_table(comparison: Comparison) -> ReportTable:
    methods = list(dict.fromkeys(best.method for best in comparison.best))
    cells = {
        (b.measure, b.method): f"{_score(b.cross_validated)} ({_score(b.oracle)})"
        for b in comparison.best
    }
    rows = [
        [m.measure, m.items, m.coverage, *(cells.get((m.measure, method)) for method in methods)]
        for m in comparison.measures
    ]
    headers = ["measure", "items", "coverage", *methods]
    return ReportTable("Every measure: cross-validated (oracle)", headers, rows)


def settings_table(comparison: Comparison) -> ReportTable:
    measures, shared = [row.measure for row in comparison.measures], comparison.shared_stages
    rows = [
        [s.models[0], _short(s.spec, shared), len(s.models), s.coverage.get(comparison.lead)]
        + [s.scores.get(measure) for measure in measures]
        for s in comparison.settings
    ]
    return ReportTable("Every setting", ["model", "setting", "seeds", "coverage", *measures], rows)


def as_csv(comparisons: Sequence[Comparison]) -> str:
    records = [
        {"corpus": comparison.corpus, "corpus_sha256": comparison.sha256} | record
        for comparison in comparisons
        for record in _records(comparison)
    ]
    headers = list(dict.fromkeys(key for record in records for key in record))
    return csv_text(headers, (map(record.get, headers) for record in records))


def _records(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for table in ("best", "tests", "gains", "measures"):
        for record in map(asdict, getattr(comparison, table)):
            if "interval" in record:
                record["low"], record["high"] = record.pop("interval") or (None, None)
            yield {"table": table} | record
    for setting in comparison.settings:
        for measure, score in setting.scores.items():
            known = {"method": setting.method, "spec": setting.spec, "model": setting.models}
            own = {"table": "settings", "measure": measure, "score": score}
            yield own | known | {"coverage": setting.coverage.get(measure)}


def _short(spec: str, shared: list[str]) -> str:
    stages = split_stages(spec)
    for stage in shared:
        stages.remove(stage)
    return "|".join(stages) or "no further stage"


def _choice(best: Best, shared: list[str]) -> str:
    chosen = "" if best.choice == best.best else f"; folds chose {_short(best.choice, shared)}"
    return _short(best.best, shared) + chosen


def _verdict(test: Difference) -> str:
    return "better" if test.p_holm < SIGNIFICANCE else "not told apart"


def _score(value: float | None) -> str:
    return "none" if value is None else f"{value:.3f}"


def _range(bounds: list[float] | None) -> str:
    return " to ".join(map(_score, bounds or ()))
