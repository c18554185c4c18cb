"""What changed between two models: align them, and rank the words by how far they moved."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import get_args

import numpy as np

from embzoo.arrays import Floats, Mask
from embzoo.compute.progress import Listener, WarningListener
from embzoo.errors import EmbzooError, QueryError, UnknownWordError, check_count
from embzoo.model.embedding import Embedding
from embzoo.model.model import Model
from embzoo.model.space import Space
from embzoo.pipeline.applying import open_steps, store_child
from embzoo.pipeline.steps import Steps
from embzoo.plotting.figures import check_picture
from embzoo.registry.registry import Registry, RegistryLike, load
from embzoo.studies.drift.measures import (
    FEWEST_WORDS,
    Agreement,
    Measure,
    change_scores,
    compare,
    word_counts,
)
from embzoo.studies.drift.picture import check_size, plot_drift

CHANCE_SCORE = 6.0
"""A score that words of two random halves of one corpus seldom reach."""
NEIGHBOURS_SHOWN = 10
_ALIGNMENT_REVISION = 1


@dataclass(frozen=True)
class Change:
    """One word. Each pair has the first model's value, then the second's."""

    word: str
    score: float | None
    """Standard deviations by which it moved more than like words; `None` if it is too rare."""
    changed: bool
    """Whether the score is above the threshold."""
    cosine: float
    overlap: float
    counts: tuple[int | None, ...]
    neighbours: tuple[list[str], ...]


@dataclass(frozen=True)
class Typical:
    """The medians over the judged words."""

    cosine: float
    overlap: float


@dataclass(frozen=True)
class Drift:
    models: tuple[str, str]
    shared: int
    """The words that both models have; all of them serve to align."""
    judged: int
    """Those of them that are frequent enough in both to be ranked."""
    overlap_neighbours: int
    typical: Typical
    control: Typical | None
    """The same between two random mixtures of the corpora."""
    threshold: float
    changed: int
    """How many judged words score above the threshold."""
    words: list[Change]
    aligned: str | None
    """The id of the second model turned into the first's space, if it was stored."""


def drift(
    first: Model | str,
    second: Model | str,
    *,
    words: str | Sequence[str] = (),
    topn: int = 20,
    by: Measure = "both",
    min_count: int = 20,
    control: bool | None = None,
    store: str | None = None,
    plot: str | os.PathLike[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    registry: RegistryLike = None,
    listener: Listener | None = None,
) -> Drift:
    """The `topn` words that changed most between two models, or else the `words` given.

    A word is scored against like words of a control: two builds on the same documents, dealt out
    at random. Unless `control` says otherwise, that is done where the corpora are at hand and not
    large. Without one, words are scored against each other, which hides a change common to most.
    `store` names a child of `second` that is turned into the space of `first`.
    """
    asked = [words] if isinstance(words, str) else list(words)
    if by not in get_args(Measure):
        raise QueryError(f"Rank by cosine, overlap or both, not {by!r}.")
    check_count(topn, "word")
    if plot is not None:
        check_picture(plot)
        check_size(len(asked) or topn)
    titles = [model if isinstance(model, str) else model.id for model in (first, second)]
    a, b = load(first, registry=registry), load(second, registry=registry)
    home, tell = Registry(registry or b.home), (listener or WarningListener()).noted
    home.check_name(store)
    asked = list(dict.fromkeys(b.respell(a.respell(asked, tell), tell)))
    shared = _shared_words([a, b], titles, asked)
    rarest = np.minimum(*(word_counts(side)[side.rows(shared)] for side in (a, b)))
    wanted = (rarest >= min_count) | np.fromiter(map(set(asked).__contains__, shared), bool)

    with open_steps(home, seed, threads, listener) as steps:
        real = compare(a, b, shared, wanted, min_count, steps.job)
        chance = _control([a, b], control, shared, wanted, min_count, home, steps)

    if a.counts is None or b.counts is None:
        tell("A model has no corpus counts, so its words are taken to be in order of frequency.")
    if chance is None:
        tell("Without a control, a change that is common to most words does not show.")
    threshold = CHANCE_SCORE
    if chance:
        threshold = max(threshold, float(np.nanmax(change_scores(chance, chance, by))))
    scores = change_scores(real, chance or real, by)
    judged = int(real.frequent.sum())
    ranked = np.argsort(-scores, kind="stable")[: min(topn, judged)].tolist()
    rows = [real.words.index(word) for word in asked] or ranked
    shown = [real.words[row] for row in rows]
    neighbours = [_neighbours(side, shown, min_count) for side in (a, b)]
    changes = [
        Change(
            word=word,
            score=float(scores[row]) if real.frequent[row] else None,
            changed=bool(scores[row] > threshold),
            cosine=float(real.cosine[row]),
            overlap=float(real.overlap[row]),
            counts=(_count(a, word), _count(b, word)),
            neighbours=tuple(near),
        )
        for row, word, *near in zip(rows, shown, *neighbours, strict=True)
    ]
    aligned = None if store is None else home.announce(_align(b, a, real.rotation, home), store)
    result = Drift(
        models=(a.id, b.id),
        shared=len(shared),
        judged=judged,
        overlap_neighbours=real.neighbours,
        typical=_typical(real),
        control=_typical(chance) if chance else None,
        threshold=threshold,
        changed=int((scores > threshold).sum()),
        words=changes,
        aligned=None if aligned is None else aligned.id,
    )
    if plot is not None:
        plot_drift(result, titles, np.column_stack([real.count, scores]), rows, plot)
    return result


def _shared_words(models: list[Model], titles: list[str], asked: list[str]) -> list[str]:
    for model, title in zip(models, titles, strict=True):
        if not model.embedding.dense:
            raise QueryError(
                f"The model {title} is sparse, and only dense vectors can be aligned. "
                "Build it with svd in place of explicit."
            )
        try:
            model.rows(asked)
        except UnknownWordError as error:
            raise UnknownWordError(f"{title}: {error}") from None
    shared = [word for word in models[0].words if word in models[1].index]
    dimensions = max(model.vectors.shape[1] for model in models)
    # With few words to a dimension, a rotation makes even unrelated vectors look alike.
    if len(shared) < (needed := max(2 * dimensions, FEWEST_WORDS)):
        raise QueryError(
            f"The models share {len(shared):,} words, and aligning {dimensions:,} dimensions "
            f"takes {needed:,}. Use corpora in one language and letter case, more text, "
            "or fewer dimensions."
        )
    return shared


def _control(
    models: list[Model],
    demanded: bool | None,
    shared: list[str],
    wanted: Mask,
    min_count: int,
    registry: Registry,
    steps: Steps,
) -> Agreement | None:
    if demanded is False:
        return None
    from embzoo.studies.drift.control import check_worthwhile, run_control

    try:
        if not demanded:
            check_worthwhile(models)
        with steps.run("control") as job:
            return run_control(models, shared, wanted, min_count, registry, job)
    except EmbzooError as error:
        if demanded:
            raise
        steps.job.listener.noted(f"Going on without a control. {error}")
        return None


def _neighbours(space: Space, words: list[str], min_count: int) -> list[list[str]]:
    """Among the model's own frequent words, so that one the other model lacks can be named."""
    pool = compress(space.words, word_counts(space) >= min_count)
    found = space.neighbours(words, NEIGHBOURS_SHOWN, candidates=pool)
    return [[word for word, _ in near] for near in found]


def _count(space: Space, word: str) -> int | None:
    counts = space.embedding.counts
    return None if counts is None else int(counts[space.index[word]])


def _typical(agreement: Agreement) -> Typical:
    measures = np.array([agreement.cosine, agreement.overlap])[:, agreement.frequent]
    return Typical(*np.median(measures, axis=1).tolist())


def _align(model: Model, onto: Model, rotation: Floats, registry: Registry) -> Model:
    def turn(steps: Steps) -> Embedding:
        with steps.run("align") as job:
            job.facts["onto"] = onto.id
            contexts = None if model.contexts is None else model.contexts @ rotation
            vectors = model.vectors @ rotation
            return replace(
                model.embedding, vectors=vectors, contexts=contexts, singular_values=None
            )

    key, typed = ["align", _ALIGNMENT_REVISION, onto.id], f"aligned to {onto.id}"
    return store_child(model, turn, key=key, registry=registry, spec_as_typed=typed)
