"""Evaluates stored models and records their scores."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

import numpy as np

from embzoo.compute.job import Job
from embzoo.compute.resources import open_job
from embzoo.errors import warn
from embzoo.evaluation.outcomes import pack, read_outcomes
from embzoo.evaluation.scoring import Result, score, score_notes, sit
from embzoo.evaluation.sets import Exam, SetsLike, prepare_exam
from embzoo.evaluation.vocabulary import Policy, PolicyOptions
from embzoo.model.model import Model
from embzoo.registry.home import LATEST
from embzoo.registry.registry import RegistryLike, load
from embzoo.registry.scores import Score, add_scores, read_scores

_NARROW = 0.9


def evaluate(
    models: str | Model | Iterable[str | Model] = LATEST,
    sets: SetsLike = None,
    *,
    task: str | None = None,
    set_encoding: str | None = None,
    store: bool = True,
    threads: int | None = None,
    registry: RegistryLike = None,
    **policy: Unpack[PolicyOptions],
) -> list[Score]:
    """Score models on test sets, given by name or path: a record per model, set and metric.

    Several models are scored on the items that they all know, and `own` then holds the score and
    coverage of each by itself. It is those that the registry keeps, unless `store` is false.
    """
    given = [models] if isinstance(models, str | Model) else models
    loaded = (load(model, registry=registry) for model in given)
    chosen = list({model.id: model for model in loaded}.values())
    embeddings = [model.embedding for model in chosen]
    homes = {model.home for model in chosen if model.home}
    exam = prepare_exam(sets, Policy(**policy), task, set_encoding, homes)
    with TemporaryDirectory() as scratch, open_job(Path(scratch), threads=threads) as job:
        results = [sit(embedding, exam, job) for embedding in embeddings]
        shared = {
            one.name: np.logical_and.reduce([r[one.name].outcome.known for r in results])
            for one in exam.sets
        }
        rows: list[Score] = []
        for model, result in zip(chosen, results, strict=True):
            scores = score(exam, result, job)
            if store:
                _store(model, scores, result)
            for note in score_notes(scores):
                warn(f"{model.id}: {note}" if len(chosen) > 1 else note)
            if len(chosen) > 1:
                scores = [
                    fair | {"own": {"score": own["score"], "coverage": own["coverage"]}}
                    for fair, own in zip(score(exam, result, job, shared), scores, strict=True)
                ]
            rows += [{"model": model.id} | row for row in scores]
    narrowed = {
        row["set"]: None
        for row in rows
        if "own" in row and row["coverage"] < _NARROW * row["own"]["coverage"]
    }
    if narrowed:
        warn(
            "The items that all the models know leave out many that some know, of "
            f"{', '.join(narrowed)}. "
            "That favours a small vocabulary; `embzoo report` counts unknown items against it."
        )
    return rows


def examine(model: Model, exam: Exam, job: Job) -> list[Score]:
    """Score one model and store the scores."""
    results = sit(model.embedding, exam, job)
    scores = score(exam, results, job)
    _store(model, scores, results)
    return scores


def stored_scores(home: Path, model_id: str, exam: Exam) -> list[Score] | None:
    """What `examine` would give, if the registry has all of it."""
    hashes = {one.name: one.sha256 for one in exam.sets}
    scores = [
        row
        for row in read_scores(home, model_id)
        if row["set"] in exam.means or hashes.get(row["set"], "") == row.get("sha256")
    ]
    outcomes = {name: o.sha256 for name, o in read_outcomes(home, model_id).items()}
    complete = {row["set"] for row in scores} == {*hashes, *exam.means}
    return scores if complete and hashes.items() <= outcomes.items() else None


def _store(model: Model, scores: list[Score], results: dict[str, Result]) -> None:
    details = {name: pack(result.outcome) for name, result in results.items()}
    if model.home:
        add_scores(model.home, model.id, scores, details)
