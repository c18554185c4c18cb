"""How well two models agree about each word, and how well they would by chance."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

import numpy as np

from embzoo.arrays import Floats, Mask
from embzoo.artifacts.documents import Documents
from embzoo.artifacts.embedding import procrustes
from embzoo.errors import CorpusError, QueryError
from embzoo.model.model import Model
from embzoo.model.space import Neighbours, Space
from embzoo.pipeline.executor import Executor, Node
from embzoo.pipeline.graph import Text, lay_out, read_text_of
from embzoo.pipeline.recipe import Binder, Recipe, make_recipe
from embzoo.registry.inputs import checked_spec, recorded_source
from embzoo.runtime.job import Job, spans

Criterion = Literal["both", "cosine", "overlap"]
FEWEST_WORDS = 30
_POOL = 10_000
"""Neighbours are sought among this many frequent words, so that time grows only linearly."""
_OVERLAP_NEIGHBOURS = 50
_CLOSEST_NEIGHBOURS = 10
_WORDS_PER_TASK = 1024
_LEAST_SPREAD = 0.02
"""Where two models nearly coincide, a tiny change must not count as many standard deviations."""
_BURST_VARIANCE = 0.15
"""One passage can hold most uses of a rare word, so its noise has a longer tail than a fit to the
bulk shows. This much variance, over its count, covers that tail in random halves of real text."""
_MAD_TO_DEVIATION = 1.4826
_HUBER = 1.345


@dataclass(frozen=True)
class Agreement:
    """Two models' agreement about `words`. Each array has a row for each of them."""

    words: list[str]
    frequent: Mask
    """Whether a word is frequent enough in both models to be judged."""
    count: Floats
    """The harmonic mean of its two counts: the noise of each side grows as 1 / count."""
    closeness: Floats
    """Its mean cosine with its closest neighbours. A word without close ones moves anyway."""
    cosine: Floats
    overlap: Floats
    neighbours: int
    """How many neighbours the overlap compares."""

    def by(self, measure: Criterion) -> Floats:
        # The square root evens out the noise of a share, and makes it as large as the cosine's.
        root = np.sqrt(self.overlap)
        return {"cosine": self.cosine, "overlap": root, "both": (self.cosine + root) / 2}[measure]


def compare(
    first: Space, second: Space, shared: Sequence[str], wanted: Mask, min_count: int, job: Job
) -> Agreement:
    """Align on all of `shared`, and measure those that are `wanted`."""
    sides = (first, second)
    rows = [side.rows(shared) for side in sides]
    one, other = (side.unit_rows(part) for side, part in zip(sides, rows, strict=True))
    rotation = procrustes(other, one)

    counts = np.array(
        [s.embedding.estimated_counts[r] for s, r in zip(sides, rows, strict=True)]
    ).clip(1)
    harmonic, frequent = 2 / (1 / counts).sum(0), counts.min(0) >= min_count
    if (judged := int((frequent & wanted).sum())) < FEWEST_WORDS:
        raise QueryError(
            f"Only {judged} words occur {min_count:,} times or more in both corpora, and telling "
            f"change from noise takes {FEWEST_WORDS}. Lower --min-count, or use more text."
        )
    kept = np.flatnonzero(wanted)
    kept = kept[np.lexsort((-harmonic[kept], ~frequent[kept]))]
    words = [shared[row] for row in kept.tolist()]
    pool = words[: min(judged, _POOL)]
    size = min(_OVERLAP_NEIGHBOURS, max(len(pool) // 10, _CLOSEST_NEIGHBOURS))

    def measure_span(span: tuple[int, int]) -> list[tuple[float, float]]:
        near = (side.neighbours(words[slice(*span)], size, candidates=pool) for side in sides)
        return list(map(_overlap_and_closeness, *near))

    overlap, closeness = np.vstack(
        list(job.map(measure_span, spans(len(words), _WORDS_PER_TASK)))
    ).T
    return Agreement(
        words=words,
        frequent=frequent[kept],
        count=harmonic[kept],
        closeness=closeness,
        cosine=np.vecdot(one[kept], other[kept] @ rotation[:, : one.shape[1]]).clip(-1, 1),
        overlap=overlap,
        neighbours=size,
    )


def _overlap_and_closeness(one: Neighbours, other: Neighbours) -> tuple[float, float]:
    closest = one[:_CLOSEST_NEIGHBOURS] + other[:_CLOSEST_NEIGHBOURS]
    return len(dict(one).keys() & dict(other)) / len(one), fmean(cosine for _, cosine in closest)


def change_scores(agreement: Agreement, baseline: Agreement, measure: Criterion) -> Floats:
    """By how many standard deviations each word falls short of similar words in `baseline`.

    Words are alike if they are as frequent and have neighbours as close. Both the usual agreement
    and its spread are fitted to these, so a rare word has to move further to score the same.
    A word that is not frequent gets NaN.
    """
    known, terms = _terms(baseline, baseline)[baseline.frequent], _terms(agreement, baseline)
    values = baseline.by(measure)[baseline.frequent]
    usual = _robust_fit(known, values)
    errors = np.abs(values - known @ usual)
    typical = _MAD_TO_DEVIATION * np.median(errors)
    # The mean of a normal error's size is √(2/π) of its deviation.
    spread = np.linalg.lstsq(known, errors.clip(max=3 * typical))[0] * np.sqrt(np.pi / 2)
    deviations = (terms @ spread).clip(max(0.75 * typical, _LEAST_SPREAD))
    deviations = np.sqrt(deviations**2 + _BURST_VARIANCE / agreement.count)
    scores = (terms @ usual - agreement.by(measure)) / deviations
    return np.where(agreement.frequent, scores, np.nan)


def _terms(agreement: Agreement, baseline: Agreement) -> Floats:
    """The terms of a quadratic surface, which stays level beyond the bulk of the baseline."""
    traits, known = (np.column_stack([np.log(a.count), a.closeness]) for a in (agreement, baseline))
    low, high = np.quantile(known[baseline.frequent], [0.005, 0.995], axis=0)
    x, y = traits.clip(low, high).T
    return np.column_stack([np.ones_like(x), x, y, x * x, x * y, y * y])


def _robust_fit(terms: Floats, values: Floats) -> Floats:
    """Huber's regression, so that the words which did change do not set the standard."""
    weights = np.ones(len(values))
    for _ in range(20):
        fitted = np.linalg.lstsq(terms * weights[:, None], values * weights)[0]
        errors = np.abs(values - terms @ fitted)
        bend = max(_HUBER * _MAD_TO_DEVIATION * np.median(errors), 1e-6)
        weights = np.sqrt(bend / errors.clip(bend))
    return fitted


MOST_TOKENS_UNASKED = 50_000_000
_FEWEST_DOCUMENTS = 10


def check_worthwhile(models: list[Model]) -> None:
    """Refuse a control that was not asked for, where it would be slow or beside the point."""
    first, second = (_recorded_corpus(model) for model in models)
    if first["sha256"] == second["sha256"]:
        raise CorpusError("The models have the same corpus.")
    if first["tokens"] + second["tokens"] > MOST_TOKENS_UNASKED:
        raise CorpusError("The corpora are large. To build both once more, add --control.")


def shuffled_pair(models: list[Model], executor: Executor, job: Job) -> list[Space]:
    """Both models built again, each on a random mixture with as much text as it had."""
    recipes, texts = zip(*(_origin(model, executor) for model in models), strict=True)
    pool = texts[0].joined(texts[1], job)
    if len(pool) < _FEWEST_DOCUMENTS:
        raise CorpusError(
            f"The two corpora have {len(pool)} documents, and a control shuffles at least "
            f"{_FEWEST_DOCUMENTS}. Build the models with --unit line or --unit paragraph."
        )
    order = np.random.default_rng(job.long_seed).permutation(len(pool))
    cut = 1 + np.abs(np.cumsum(pool.lengths[order])[:-1] - texts[0].lengths.sum()).argmin()
    mixtures: list[Space] = []
    for recipe, part in zip(recipes, np.split(order, [cut]), strict=True):
        job.progress(len(mixtures) / 2, f"build {len(mixtures) + 1} of 2")
        mixture = Text(Node(None, lambda steps, part=part: pool.take(part, steps.job)))
        mixtures.append(Space(executor.run(lay_out(recipe, mixture, executor).node).value))
    return mixtures


def _recorded_corpus(model: Model) -> dict[str, Any]:
    corpus = model.manifest["corpus"] or {}
    if corpus.get("source") not in ("files", "named", "demo"):
        raise CorpusError(
            f"The model {model.id} was not built from files, which a control reads again."
        )
    return corpus


def _origin(model: Model, executor: Executor) -> tuple[Recipe, Documents]:
    corpus, manifest = _recorded_corpus(model), model.manifest
    source = recorded_source(executor.registry.home, manifest)
    spec = checked_spec(model.spec, manifest["stages"])
    recipe = make_recipe(spec, source.input, Binder(executor.registry), manifest["seed"])
    text = read_text_of(source, executor)
    if text.node.key != corpus["sha256"]:
        raise CorpusError(
            f"The corpus of {model.id} has changed since it was built. Build the model again."
        )
    return recipe, executor.run(text.node).value
