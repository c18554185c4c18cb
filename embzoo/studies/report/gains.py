"""What each design choice is worth, from the pairs of settings that differ in nothing else."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from embzoo.contracts.catalog import installed
from embzoo.contracts.declarations import STAGE_NAME
from embzoo.errors import EmbzooError
from embzoo.spec.grid import split_stages
from embzoo.studies.report.field import Setting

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
