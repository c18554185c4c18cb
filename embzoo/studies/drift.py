"""What changed between two models: align them, and rank the words by how far they moved."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from textwrap import shorten
from typing import TYPE_CHECKING, get_args

import numpy as np

from embzoo.arrays import Floats
from embzoo.building import apply
from embzoo.errors import EmbzooError, QueryError, UnknownWordError, check_count
from embzoo.model.model import Model
from embzoo.model.space import Space
from embzoo.pipeline.executor import Steps, open_executor
from embzoo.plotting.figures import (
    COLOURS,
    FAINT,
    INK,
    MUTED,
    check_picture,
    label,
    label_points,
    new_figure,
    save,
)
from embzoo.registry.registry import Registry, RegistryLike, load
from embzoo.runtime.job import Listener, WarningListener
from embzoo.studies.agreement import (
    FEWEST_WORDS,
    Agreement,
    Criterion,
    change_scores,
    check_worthwhile,
    compare,
    shuffled_pair,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CHANCE_SCORE = 6.0
"""A score that words of two random halves of one corpus seldom reach."""
NEIGHBOURS_SHOWN = 10


@dataclass(frozen=True)
class Change:
    """One word. Each pair has the first model's value, then the second's."""

    word: str
    score: float | None
    """Standard deviations by which it moved more than similar words; `None` if it is too rare."""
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
    by: Criterion = "both",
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

    A word is scored against similar words of a control: two builds on the same documents, split
    at random. Unless `control` says otherwise, that is done where the corpora are at hand and not
    large. Without one, words are scored against each other, which hides a change common to most.
    `store` names a child of `second` that is turned into the space of `first`.
    """
    asked = [words] if isinstance(words, str) else list(words)
    if by not in get_args(Criterion):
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
    rarest = np.minimum(*(side.embedding.estimated_counts[side.rows(shared)] for side in (a, b)))
    wanted = (rarest >= min_count) | np.fromiter(map(set(asked).__contains__, shared), bool)

    with open_executor(home, threads, cache=False, listener=listener) as executor:
        real, chance = compare(a, b, shared, wanted, min_count, executor.job), None
        try:
            if control is None:
                check_worthwhile([a, b])
            if control is not False:
                with Steps(executor.job).run("control", seed) as job:
                    one, other = shuffled_pair([a, b], executor.quiet(), job)
                    # The words of the real pair, since a rotation and an overlap depend on them.
                    kept = np.array([word in one and word in other for word in shared])
                    both = list(compress(shared, kept))
                    chance = compare(one, other, both, wanted[kept], min_count, job)
        except EmbzooError as error:
            if control:
                raise
            tell(f"Going on without a control. {error}")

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
    aligning = f"align-model=[{a.id if a.id in home else a.folder}]"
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
        aligned=None if store is None else apply(b, aligning, name=store, registry=home).id,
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


def _neighbours(space: Space, words: list[str], min_count: int) -> list[list[str]]:
    """Among the model's own frequent words, so that one the other model lacks can be named."""
    pool = compress(space.words, space.embedding.estimated_counts >= min_count)
    found = space.neighbours(words, NEIGHBOURS_SHOWN, candidates=pool)
    return [[word for word, _ in near] for near in found]


def _count(space: Space, word: str) -> int | None:
    counts = space.embedding.counts
    return None if counts is None else int(counts[space.index[word]])


def _typical(agreement: Agreement) -> Typical:
    measures = np.array([agreement.cosine, agreement.overlap])[:, agreement.frequent]
    return Typical(*np.median(measures, axis=1).tolist())


MOST_WORDS = 60
_WORDS_NAMED = 10
"""More names would crowd the cloud; the table has them all."""
_COLUMNS = (0.0, 0.19, 0.6)
_LETTERS_PER_CELL = 32


def check_size(words: int) -> None:
    if words > MOST_WORDS:
        raise QueryError(f"A picture holds up to {MOST_WORDS} words. Ask for fewer.")


def plot_drift(
    result: Drift,
    titles: Sequence[str],
    points: Floats,
    rows: Sequence[int],
    path: str | os.PathLike[str],
) -> None:
    """`points` has each word's count and score, and `rows` are those of the result's words."""
    height = max(4.2, 0.25 * len(rows) + 1)
    with new_figure(11, height) as figure:
        cloud, table = figure.subplots(1, 2, width_ratios=[1, 1.55])
        _draw_table(table, result, titles, lines=max(len(rows), 10))
        cloud.set_title("Change from {} to {}".format(*(label(title, 16) for title in titles)))
        cloud.set(xscale="log", xlabel="occurrences in each corpus (harmonic mean)")
        cloud.set_ylabel("change (z-score, given frequency)")
        cloud.xaxis.set_major_formatter("{x:,.0f}")
        cloud.tick_params(which="minor", labelbottom=False)
        cloud.plot(*points.T, ".", color="#b4bcc6", ms=3, mew=0, rasterized=True)
        cloud.axhline(result.threshold, color=MUTED, lw=0.8, ls="--", label="threshold")
        cloud.legend(loc="lower right", labelcolor=MUTED, borderaxespad=0)
        listed = zip(rows[:_WORDS_NAMED], result.words, strict=False)
        named = {row: change.word for row, change in listed if change.score is not None}
        cloud.plot(*points[list(named)].T, "o", color=INK, ms=4, mew=0)
        cloud.margins(0.08)
        label_points(cloud, points[list(named)], list(named.values()), [{}] * len(named))
        save(figure, path)


def _draw_table(axes: Axes, result: Drift, titles: Sequence[str], lines: int) -> None:
    axes.set(xlim=(0, 1), ylim=(lines + 0.5, -0.5))
    axes.set_axis_off()
    headers = ["", *(f"neighbours in {label(title, 16)}" for title in titles)]
    body = [[label(change.word, 13), *map(_cell, change.neighbours)] for change in result.words]
    for line, cells in enumerate([headers, *body]):
        axes.axhline(line + 0.5, color=FAINT, lw=0.6)
        for left, cell, colour in zip(_COLUMNS, cells, (INK, *COLOURS), strict=False):
            weight = "normal" if line and left else "bold"
            axes.text(left, line, cell, color=colour, weight=weight, va="center", in_layout=False)


def _cell(words: list[str]) -> str:
    listed = ", ".join(label(word, _LETTERS_PER_CELL - 2) for word in words)
    cut = shorten(listed, _LETTERS_PER_CELL + 1, placeholder="", break_on_hyphens=False)
    return cut.rstrip(",")
