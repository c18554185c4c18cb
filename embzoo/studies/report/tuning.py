"""Tunes each method alike by cross-validation, tests their differences, and rates each choice."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations

import numpy as np

from embzoo.arrays import Floats
from embzoo.contracts.catalog import installed
from embzoo.contracts.declarations import STAGE_NAME
from embzoo.errors import EmbzooError
from embzoo.evaluation.outcomes import BATCHES, interval, number
from embzoo.spec.grammar import split_stages
from embzoo.studies.report.group import ModelGroup, ReportMeasure, Setting

ANY_METHOD = "any method"
_LEAST_P = 1e-4


@dataclass(frozen=True)
class Best:
    """What tuning makes of one method, by one measure."""

    measure: str
    method: str
    settings: int
    cross_validated: float | None
    """Chosen on one half of the items and scored on the other, averaged over many splits."""
    interval: list[float] | None
    oracle: float | None
    """Chosen and scored on all the items, which flatters a method with many settings."""
    best: str
    """The oracle's spec."""
    model: str
    choice: str
    """The spec that cross-validation chose most often."""
    choice_share: float
    coverage: float
    """The share of the items that the oracle's spec knows."""


@dataclass(frozen=True)
class Difference:
    """A paired bootstrap test of two methods' cross-validated scores."""

    measure: str
    method: str
    other: str
    difference: float | None
    interval: list[float] | None
    p: float
    """Two-sided."""
    p_holm: float
    """Allowing for all the pairs of methods that were tested on this measure."""


class Tuner:
    def __init__(self, group: ModelGroup) -> None:
        self._group = group
        self._resampled = cache(self._resample)
        self._weights = lru_cache(256)(
            lambda name, split: group.compared[name].sample.resample(split)
        )

    def tune(self, measure: ReportMeasure) -> tuple[list[Best], list[Difference]]:
        """Each method's result, the best first, and a test for each pair of methods."""
        scores = {s: row for s, row in self._group.scores(measure).items() if np.isfinite(row[0])}
        methods: dict[str, dict[Setting, Floats]] = {}
        for setting, row in scores.items():
            methods.setdefault(setting.method, {})[setting] = row
        tuned = [self._tune(measure, method, rows) for method, rows in methods.items()]
        tuned.sort(key=lambda pair: (pair[0].cross_validated or 0, pair[0].oracle), reverse=True)
        overall = [self._tune(measure, ANY_METHOD, scores)[0]] if len(methods) > 1 else []
        return [best for best, _ in tuned] + overall, _test(tuned)

    def _tune(
        self, measure: ReportMeasure, method: str, rows: dict[Setting, Floats]
    ) -> tuple[Best, Floats]:
        settings, table = list(rows), np.array(list(rows.values()))
        oracle, *picks = np.nan_to_num(table, nan=-np.inf).argmax(axis=0)
        # What one half picks is scored on the other, whose number differs in the last bit.
        held_out = np.array([table[pick, 1 + (half ^ 1)] for half, pick in enumerate(picks)])
        by_half = [
            np.mean([self._resampled(*part, settings[pick], half ^ 1) for part in measure.parts], 0)
            for half, pick in enumerate(picks)
        ]
        draws = np.reshape(by_half, (BATCHES, 2, -1)).mean(axis=1).ravel()
        choice, times = Counter(picks).most_common(1)[0]
        valid = held_out[np.isfinite(held_out)]
        best = Best(
            measure.name,
            method,
            len(settings),
            cross_validated=number(valid.mean()) if len(valid) else None,
            interval=interval(draws),
            oracle=number(table[oracle, 0]),
            best=settings[oracle].spec,
            model=settings[oracle].models[0].manifest["id"],
            choice=settings[choice].spec,
            choice_share=times / len(picks),
            coverage=self._group.coverage(measure, settings[oracle]),
        )
        return best, draws

    def _resample(self, name: str, metric: str, setting: Setting, half: int) -> Floats:
        """A setting's scores on one half. Each split has a batch of the bootstrap to itself."""
        compared = self._group.compared[name]
        weights = self._weights(name, half // 2) * compared.halves[:, [half]].astype(np.float32)
        return compared.scores(setting, metric, weights)


def _test(tuned: list[tuple[Best, Floats]]) -> list[Difference]:
    pairs = [(a, b, x - y) for (a, x), (b, y) in combinations(tuned, 2)]
    chances = [_two_sided(draws) for _, _, draws in pairs]
    return [
        Difference(
            a.measure,
            a.method,
            b.method,
            number(np.subtract(*np.array([a.cross_validated, b.cross_validated], float))),
            interval(draws),
            round(p, 4),
            round(adjusted, 4),
        )
        for (a, b, draws), p, adjusted in zip(pairs, chances, holm(chances), strict=True)
    ]


def _two_sided(draws: Floats) -> float:
    if interval(draws) is None:
        return 1.0
    draws = draws[np.isfinite(draws)]
    against = len(draws) - int(max(np.sum(draws > 0), np.sum(draws < 0)))
    chance = min(2 * (against + 1) / (len(draws) + 1), 1.0)
    if against or not draws.std():
        return chance
    # Counting cannot go lower, which would leave no pair significant among many methods.
    tail = math.erfc(abs(draws.mean() / draws.std()) / math.sqrt(2))
    return max(min(chance, tail), _LEAST_P)


def holm(chances: list[float]) -> list[float]:
    order = np.argsort(chances)
    adjusted = np.empty(len(chances))
    adjusted[order] = np.maximum.accumulate(np.sort(chances) * np.arange(len(chances), 0, -1))
    return [min(float(p), 1.0) for p in adjusted]


Pairs = dict[tuple[str, str], list[tuple[Setting, Setting]]]
"""For each method and change, the settings before and after it."""
_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?(?:e[-+]?[0-9]+)?)")


@dataclass(frozen=True)
class Gain:
    """What a change adds to a method's score, over all the pairs of settings that show it."""

    measure: str
    method: str
    change: str
    pairs: int
    helped: int
    mean: float
    least: float
    most: float


def find_pairs(settings: Sequence[Setting]) -> Pairs:
    """Each value of a stage is compared with its absence, or else with its lowest value."""
    alike: dict[tuple[object, ...], dict[str, Setting]] = {}
    whole = {(s.method, *split_stages(s.spec)): s for s in settings}
    for (method, *stages), setting in whole.items():
        for place, stage in enumerate(stages):
            rest = (method, *stages[:place], *stages[place + 1 :])
            levels = alike.setdefault((_slot(stage), place, *rest), {})
            levels[stage] = setting
            if rest in whole:
                levels[""] = whole[rest]
    pairs: Pairs = {}
    for levels in alike.values():
        base, *others = sorted(levels, key=_natural)
        for other in others:
            change = f"{base} → {other}" if base else f"add {other}"
            pairs.setdefault((levels[base].method, change), []).append(
                (levels[base], levels[other])
            )
    return dict(sorted(pairs.items(), key=lambda item: (item[0][0], _natural(item[0][1]))))


def gains(measure: str, pairs: Pairs, scores: Mapping[Setting, float]) -> Iterator[Gain]:
    for (method, change), both in pairs.items():
        steps = np.array([scores.get(b, np.nan) - scores.get(a, np.nan) for a, b in both])
        steps = steps[np.isfinite(steps)].round(6) + 0.0
        if len(steps):
            summary = (round(float(f(steps)), 6) for f in (np.mean, np.min, np.max))
            yield Gain(measure, method, change, len(steps), int((steps > 0).sum()), *summary)


def _slot(stage: str) -> str:
    """Stages of one slot, such as two measures, are values of one choice."""
    name = found[0] if (found := re.match(STAGE_NAME, stage)) else stage
    try:
        return installed().stage(name).slot or name
    except EmbzooError:  # its plugin is not installed here
        return name


def _natural(text: str) -> list[str | float]:
    return [float(part) if at % 2 else part for at, part in enumerate(_NUMBER.split(text))]
