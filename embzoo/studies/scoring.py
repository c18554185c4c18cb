"""Scores models on test sets, those that come from their own corpus included."""

from collections.abc import Iterable, Sequence
from typing import Unpack

from embzoo.artifacts.documents import Documents
from embzoo.contracts.catalog import installed
from embzoo.contracts.roles import Withholding
from embzoo.contracts.stage import Stage
from embzoo.corpus.sources import CorpusLike
from embzoo.errors import QueryError
from embzoo.evaluation.evaluate import evaluate_suite
from embzoo.evaluation.sets import SetsLike, load_suite
from embzoo.evaluation.task import CorpusTask, Items, Policy, PolicyOptions
from embzoo.model.encoder import default_tokenizer
from embzoo.model.model import Model
from embzoo.registry.home import LATEST
from embzoo.registry.registry import RegistryLike, load
from embzoo.registry.scores import Score
from embzoo.runtime.job import Job
from embzoo.spec.plan import resolve


def evaluate(
    models: str | Model | Iterable[str | Model] = LATEST,
    sets: SetsLike = None,
    *,
    task: str | None = None,
    set_encoding: str | None = None,
    corpus: CorpusLike = None,
    store: bool = True,
    threads: int | None = None,
    registry: RegistryLike = None,
    **policy: Unpack[PolicyOptions],
) -> list[Score]:
    """Score models on test sets, given by name or path: a record per model, set and metric.

    Several models are scored on the items that they all know, and `own` then holds the score and
    coverage of each by itself. It is those that the registry keeps, unless `store` is false.
    `corpus` says where the text is now, for the sets that are withheld from it.
    """
    given = [models] if isinstance(models, str | Model) else models
    loaded = (load(model, registry=registry) for model in given)
    chosen = list({model.id: model for model in loaded}.values())

    def withheld(own: CorpusTask) -> Items:
        from embzoo.studies.text import open_study, text_of

        if len({(model.manifest["corpus"] or {}).get("sha256") for model in chosen}) > 1:
            raise QueryError(f"The set {own.name} compares only models of one corpus.")
        specs = [resolve(m.spec, installed()) if m.manifest["corpus"] else [] for m in chosen]
        stage = shared_holdout(own, specs)
        with open_study(chosen[0], threads=threads, registry=registry) as (model, executor):
            documents = text_of(model, executor, False, corpus=corpus).documents
            return withheld_items(own, stage, documents, executor.job)

    homes = {model.home for model in chosen if model.home}
    suite = load_suite(sets, Policy(**policy), task, set_encoding, homes, withheld)
    return evaluate_suite(chosen, suite, store, threads)


def shared_holdout(task: CorpusTask, specs: Iterable[Sequence[Stage]]) -> Withholding:
    stages = [next((s for s in stages if isinstance(s, Withholding)), None) for stages in specs]
    if stages[0] is None or not task.takes(stages[0]) or stages.count(stages[0]) < len(stages):
        raise QueryError(
            f"The set {task.name} needs text that no model has seen. Add {task.stage} to the spec, "
            "and give all the models the same."
        )
    return stages[0]


def withheld_items(task: CorpusTask, stage: Withholding, documents: Documents, job: Job) -> Items:
    """They depend on no model's spec."""
    return task.items(documents.corpus.with_job(job), stage, default_tokenizer(), job)
