"""What chance alone does: two builds on the same documents, dealt out at random."""

from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from embzoo.arrays import Mask
from embzoo.compute.job import Job
from embzoo.errors import CorpusError
from embzoo.model.model import Model
from embzoo.model.space import Space
from embzoo.pipeline.cache import StageCache
from embzoo.pipeline.recipe import Recipe, make_recipe
from embzoo.pipeline.text import ReadText
from embzoo.registry.inputs import check_stages, recorded_source
from embzoo.registry.registry import Registry
from embzoo.studies.drift.measures import Agreement, compare
from embzoo.studies.resampling import Documents, build_unstored

MOST_TOKENS_UNASKED = 50_000_000
_FEWEST_DOCUMENTS = 10


def check_worthwhile(models: list[Model]) -> None:
    """Refuse a control that was not asked for, where it would be slow or beside the point."""
    first, second = (_recorded_corpus(model) for model in models)
    if first["sha256"] == second["sha256"]:
        raise CorpusError("The models have the same corpus.")
    if first["tokens"] + second["tokens"] > MOST_TOKENS_UNASKED:
        raise CorpusError("The corpora are large. To build both once more, add --control.")


def run_control(
    models: list[Model],
    shared: list[str],
    wanted: Mask,
    min_count: int,
    registry: Registry,
    job: Job,
) -> Agreement:
    """Build both models again, each on a random mixture with as much text as it had."""
    recipes, texts = zip(*(_origin(model, registry, job) for model in models), strict=True)
    pool = texts[0].joined(texts[1], job)
    if len(pool) < _FEWEST_DOCUMENTS:
        raise CorpusError(
            f"The two corpora have {len(pool)} documents, and a control shuffles at least "
            f"{_FEWEST_DOCUMENTS}. Build the models with --unit line or --unit paragraph."
        )
    order = np.random.default_rng(job.seed).permutation(len(pool))
    cut = 1 + np.abs(np.cumsum(pool.lengths[order])[:-1] - texts[0].lengths.sum()).argmin()
    mixtures: list[Space] = []
    for recipe, hand in zip(recipes, np.split(order, [cut]), strict=True):
        job.progress(len(mixtures) / 2, f"build {len(mixtures) + 1} of 2")
        mixtures.append(build_unstored(recipe, partial(pool.take, hand), registry, job))
    # The same words as in the real pair, since a rotation's fit and an overlap depend on them.
    one, other = mixtures
    kept = np.array([word in one and word in other for word in shared])
    return compare(one, other, list(compress(shared, kept)), wanted[kept], min_count, job)


def _recorded_corpus(model: Model) -> dict[str, Any]:
    corpus = model.manifest["corpus"] or {}
    if corpus.get("source") not in ("files", "named", "demo"):
        raise CorpusError(
            f"The model {model.id} was not built from files, which a control reads again."
        )
    return corpus


def _origin(model: Model, registry: Registry, job: Job) -> tuple[Recipe, Documents]:
    corpus = _recorded_corpus(model)
    check_stages(model.spec, model.manifest["stages"])
    source = recorded_source(model.manifest)
    recipe = make_recipe(model.spec, source.input, seed=model.manifest["seed"])
    text = ReadText(source, StageCache(registry.home, enabled=False), job)
    if text.facts["sha256"] != corpus["sha256"]:
        raise CorpusError(
            f"The corpus of {model.id} has changed since it was built. Build the model again."
        )
    return recipe, Documents.of(text.chunks)
