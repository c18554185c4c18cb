"""From a model's answers to the scores that are stored and shown."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache

import numpy as np

from embzoo.arrays import Array, Floats, Mask
from embzoo.compute.job import Job
from embzoo.errors import PluginError
from embzoo.evaluation.outcomes import Outcome, dense_ranks
from embzoo.evaluation.sets import EvalSet, Exam
from embzoo.evaluation.statistics import (
    FEWEST_ITEMS,
    TOO_FEW_REMEDY,
    Sample,
    interval,
    is_enough,
    number,
)
from embzoo.evaluation.vocabulary import Policy, Vocabulary
from embzoo.model.embedding import Embedding
from embzoo.registry.scores import Score

MEAN = "mean"


@dataclass(frozen=True)
class Result:
    """A model's outcome on a set, with the rules by which its task took it."""

    outcome: Outcome
    rules: Mapping[str, str]


def sit(embedding: Embedding, exam: Exam, job: Job) -> dict[str, Result]:
    """Have an embedding answer every item of every set."""

    @cache
    def vocabulary(policy: Policy) -> Vocabulary:
        return Vocabulary(embedding, policy)

    return {one.name: _answer(one, vocabulary(one.policy), job) for one in exam.sets}


def score(
    exam: Exam, results: Mapping[str, Result], job: Job, shared: Mapping[str, Mask] | None = None
) -> list[Score]:
    """A score for each set and metric, then the means. `shared` narrows the known items."""

    def score_set(one: EvalSet) -> list[tuple[Score, Floats]]:
        result = results[one.name]
        return _score_set(one, result, shared[one.name] if shared else result.outcome.known)

    scored = dict(zip(results, job.map(score_set, exam.sets), strict=True))
    means = [_mean(name, [scored[m][0] for m in members]) for name, members in exam.means.items()]
    return [row for rows in scored.values() for row, _ in rows] + means


def score_notes(scores: list[Score]) -> list[str]:
    """What a user must know of one model's scores."""
    lacking = {
        row["set"]: f"{row['set']} ({round(row['coverage'] * row['items']):,} of {row['items']:,})"
        for row in scores
        if row.get("too_few")
    }
    listed = ", ".join(lacking.values())
    return [f"Too few items are known for a score on {listed}. {TOO_FEW_REMEDY}"] if lacking else []


def _answer(one: EvalSet, vocabulary: Vocabulary, job: Job) -> Result:
    items, count = one.items, len(one.items.words)
    given = one.task.answer(items, vocabulary, job)
    answers = {metric: np.asarray(values, np.float32) for metric, values in given.items()}
    if not answers or any(values.shape != (count,) for values in answers.values()):
        raise PluginError(
            f"The task {one.task.name} must give, for each metric, a number for each of the "
            f"{count:,} items. Tell its author."
        )
    known = np.logical_and.reduce([np.isfinite(values) for values in answers.values()])
    filled: dict[str, Array] = {m: np.where(known, values, 0) for m, values in answers.items()}
    ratings = None if items.ratings is None else dense_ranks(np.array(items.ratings))
    numbers: dict[object, int] = {}
    groups = [numbers.setdefault(group, len(numbers)) for group in items.groups or range(count)]
    outcome = Outcome(
        one.sha256,
        known,
        counted=known | (one.policy.unknown == "keep"),
        groups=np.array(groups),
        ratings=ratings,
        answers=filled if ratings is None else {m: dense_ranks(a) for m, a in filled.items()},
    )
    return Result(outcome, one.task.rules(vocabulary))


def _score_set(one: EvalSet, result: Result, known: Mask) -> list[tuple[Score, Floats]]:
    outcome = result.outcome
    if one.policy.unknown == "keep":
        known, counted = outcome.known, outcome.counted
    else:
        counted = known
    # The share of right answers is a plain fact of a small set, if most of it was answered.
    enough = is_enough(outcome, known) or (outcome.ratings is None and known.mean() > 0.5)
    counted = counted & enough
    sample = Sample(outcome, counted)
    rows = []
    for metric, answers in outcome.answers.items():
        draws = sample.bootstrap(answers)
        row: Score = {
            "set": one.name,
            "metric": metric,
            "score": number(sample.score(answers)),
            "coverage": number(known.mean()),
            "interval": interval(draws),
            "items": len(known),
            "task": one.task.name,
            "policy": asdict(one.policy),
            "sha256": one.sha256,
        }
        if not enough:
            row["too_few"] = True
        if metric in result.rules:
            row["rule"] = result.rules[metric]
        rows.append((row, draws))
    sections: dict[str, list[int]] = {}
    for item, name in enumerate(one.items.sections or ()):
        sections.setdefault(name, []).append(item)
    for name, members in sections.items():
        within = np.array(members)
        chosen = within[counted[within]]
        part = Sample(
            outcome,
            chosen[:0] if outcome.ratings is not None and len(chosen) < FEWEST_ITEMS else chosen,
        )
        for (row, _), answers in zip(rows, outcome.answers.values(), strict=True):
            row.setdefault("sections", {})[name] = {
                "score": _short(part.score(answers)),
                "coverage": _short(known[within].mean()),
            }
    return rows


def _mean(name: str, members: list[tuple[Score, Floats]]) -> Score:
    rows, draws = zip(*members, strict=True)
    return {
        "set": name,
        "metric": MEAN,
        "score": number(np.mean(np.array([row["score"] for row in rows], float))),
        "coverage": number(np.mean([row["coverage"] for row in rows])),
        "interval": interval(np.mean(draws, axis=0)),
        "items": sum(row["items"] for row in rows),
        "policy": rows[0]["policy"],
        "of": [row["set"] for row in rows],
    }


def _short(value: float) -> float | None:
    return number(round(value, 4))
