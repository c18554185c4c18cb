"""Evaluates stored models: from their answers to the scores that are stored and shown."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import numpy as np

from embzoo.arrays import Array, Floats, Mask
from embzoo.artifacts.embedding import Embedding
from embzoo.errors import PluginError, QueryError, warn
from embzoo.evaluation.outcomes import (
    FEWEST_ITEMS,
    TOO_FEW_REMEDY,
    UNEVEN_COVERAGE,
    Outcome,
    Sample,
    dense_ranks,
    interval,
    is_enough,
    number,
    pack,
    read_outcomes,
)
from embzoo.evaluation.sets import EvalSet, Suite
from embzoo.evaluation.task import Policy, Vocabulary
from embzoo.model.model import Model
from embzoo.registry.home import zip_of
from embzoo.registry.scores import Score, add_scores, read_scores
from embzoo.runtime.job import Job
from embzoo.runtime.resources import temporary_job


def evaluate_suite(
    chosen: list[Model], suite: Suite, store: bool, threads: int | None
) -> list[Score]:
    embeddings = [model.embedding for model in chosen]
    with temporary_job(threads) as job:
        results = [answer_all(embedding, suite, job) for embedding in embeddings]
        for model, result in zip(chosen, results, strict=True):
            if not any(one.outcome.known.any() for one in result.values()):
                _check_keys(model, suite)
        shared = {
            one.name: np.logical_and.reduce([r[one.name].outcome.known for r in results])
            for one in suite.sets
        }
        rows: list[Score] = []
        for model, result in zip(chosen, results, strict=True):
            scores = score(suite, result, job)
            if store:
                _store(model, scores, result)
            for note in score_notes(scores):
                warn(f"{model.id}: {note}" if len(chosen) > 1 else note)
            if len(chosen) > 1:
                scores = [
                    fair | {"own": {"score": own["score"], "coverage": own["coverage"]}}
                    for fair, own in zip(score(suite, result, job, shared), scores, strict=True)
                ]
            rows += [{"model": model.id} | row for row in scores]
    narrowed = {
        row["set"]: None
        for row in rows
        if "own" in row and row["coverage"] < UNEVEN_COVERAGE * row["own"]["coverage"]
    }
    if narrowed:
        warn(
            "The items that all the models know leave out many that some know, of "
            f"{', '.join(narrowed)}. "
            "That favours a small vocabulary; `embzoo report` counts unknown items against it."
        )
    return rows


def _check_keys(model: Model, suite: Suite) -> None:
    words = {word for one in suite.sets for item in one.items.words for word in item}
    if keys := model.encoder.decorated(words):
        raise QueryError(
            f"The model {model.id} knows no item, because its keys look like "
            f"{', '.join(map(repr, keys[:3]))}. Write the set's words so, or import bare words."
        )


def score_and_store(model: Model, suite: Suite, job: Job) -> list[Score]:
    """Score one model and store the scores."""
    results = answer_all(model.embedding, suite, job)
    scores = score(suite, results, job)
    _store(model, scores, results)
    return scores


def stored_scores(home: Path, model_id: str, suite: Suite) -> list[Score] | None:
    """What `score_and_store` would give, if the registry has all of it."""
    hashes = {one.name: one.sha256 for one in suite.sets}
    scores = [
        row
        for row in read_scores(home, model_id)
        if row["set"] in suite.means or hashes.get(row["set"], "") == row.get("sha256")
    ]
    stored = {(name, o.sha256, o.code) for name, o in read_outcomes(home, model_id).items()}
    complete = {row["set"] for row in scores} == {*hashes, *suite.means}
    return (
        scores if complete and {(s.name, s.sha256, s.code) for s in suite.sets} <= stored else None
    )


def _store(model: Model, scores: list[Score], results: "dict[str, Answered]") -> None:
    details = {name: pack(result.outcome) for name, result in results.items()}
    if model.home and zip_of(model.home):
        warn("The scores are not stored, as the registry is a zip file.")
    elif model.home:
        add_scores(model.home, model.id, scores, details)


MEAN = "mean"


@dataclass(frozen=True)
class Answered:
    """A model's outcome on a set, with the rules by which its task took it."""

    outcome: Outcome
    rules: Mapping[str, str]


def answer_all(embedding: Embedding, suite: Suite, job: Job) -> dict[str, Answered]:
    """Have an embedding answer every item of every set."""

    @cache
    def vocabulary(policy: Policy) -> Vocabulary:
        asked = (word for one in suite.sets for item in one.items.words for word in item)
        return Vocabulary(embedding, policy, asked)

    return {one.name: _answer(one, vocabulary(one.policy), job) for one in suite.sets}


def score(
    suite: Suite,
    results: Mapping[str, Answered],
    job: Job,
    shared: Mapping[str, Mask] | None = None,
) -> list[Score]:
    """A score for each set and metric, then the means. `shared` narrows the known items."""

    def score_set(one: EvalSet) -> list[tuple[Score, Floats]]:
        result = results[one.name]
        return _score_set(one, result, shared[one.name] if shared else result.outcome.known)

    scored = dict(zip(results, job.map(score_set, suite.sets), strict=True))
    means = [_mean(name, [scored[m][0] for m in members]) for name, members in suite.means.items()]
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


def _answer(one: EvalSet, vocabulary: Vocabulary, job: Job) -> Answered:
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
        code=one.code,
    )
    return Answered(outcome, one.task.rules(vocabulary))


def _score_set(one: EvalSet, result: Answered, known: Mask) -> list[tuple[Score, Floats]]:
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
        if metric == "logprob" and row["score"] is not None:
            row["perplexity"] = round(float(np.exp(-row["score"])), 2)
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
