"""Which words are used differently between groups of documents."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from embzoo.errors import QueryError, check_count
from embzoo.model.model import Model
from embzoo.model.space import Space
from embzoo.pipeline.executor import Steps
from embzoo.plotting.differences import WORDS_SHOWN, Difference, plot_differences
from embzoo.plotting.figures import check_picture, check_rows
from embzoo.runtime.job import Job, Listener
from embzoo.studies.groups import clusters_of, groups_by
from embzoo.studies.text import Session, open_study, text_of
from embzoo.studies.usage import FDR, FEWEST_CLUSTERS, Usage, WordTest, ranked

NEIGHBOURS_SHOWN = 10


@dataclass(frozen=True)
class Group:
    name: str
    clusters: int
    tokens: int


@dataclass(frozen=True)
class WordContrast:
    """The figures are `None` for a word with too few occurrences or clusters."""

    word: str
    effect: float | None
    """The squared distance between the groups' mean contexts, less what chance gives."""
    p: float | None
    q: float | None
    changed: bool
    """Whether q is within the false discovery rate."""
    counts: dict[str, int]
    neighbours: dict[str, list[str]]


@dataclass(frozen=True)
class Contrast:
    model: str
    by: str
    groups: list[Group]
    clustered_by: str
    tested: int
    fdr: float
    changed: int
    words: list[WordContrast]


def contrast(
    model: Model | str,
    by: str,
    *,
    words: str | Sequence[str] = (),
    cluster: str | None = None,
    where: str | None = None,
    min_count: int = 10,
    topn: int | None = None,
    plot: str | os.PathLike[str] | None = None,
    seed: int = 0,
    **session: Unpack[Session],
) -> Contrast:
    """Test every word, or only `words`, for a difference in use between groups of documents.

    `by` is a column or a condition. Documents with the same value in the column `cluster`, such as
    an author, count as one observation. A group needs `min_count` occurrences of a word.
    """
    check_count(1 if topn is None else topn, "word")
    check_count(min_count, "occurrence")
    with open_study(model, **session) as (loaded, executor):
        listener = executor.job.listener
        asked = spelled(loaded, words, listener)
        if plot is not None:
            check_picture(plot)
            check_rows(len(asked) or topn or WORDS_SHOWN, 60, "words")
        text = text_of(loaded, executor, **session)
        groups = groups_by(text, by, where, listener)
        clusters = clusters_of(text, groups.of_documents, cluster)
        with Steps(executor.job).run("permute") as job:
            usage = Usage(loaded, text, groups, clusters, job)
            tests = ranked(run_tests(usage, asked, min_count, seed, job))
            shown = _described(usage, tests[:topn])
    design = usage.design
    sizes = (
        np.bincount(design.groups).tolist(),
        np.bincount(design.groups, design.tokens).astype(int).tolist(),
    )
    if plot is not None:
        rows = [
            Difference(w.word, w.q, list(w.neighbours.values()))
            for w in shown[: topn or len(asked) or WORDS_SHOWN]
        ]
        plot_differences(f"Differences in use by {by}", design.names, points_of(tests), rows, plot)
    return Contrast(
        model=loaded.id,
        by=by,
        groups=[Group(*group) for group in zip(design.names, *sizes, strict=True)],
        clustered_by=design.clustered_by,
        tested=sum(test.p is not None for test in tests),
        fdr=FDR,
        changed=sum(test.changed for test in tests),
        words=shown,
    )


def spelled(model: Space, words: str | Sequence[str], listener: Listener) -> list[str]:
    """Typed words as the model spells them, each once. An unknown one is an error."""
    found = model.respell([words] if isinstance(words, str) else words, listener.noted)
    model.rows(found)
    return list(dict.fromkeys(found))


def points_of(tests: list[WordTest]) -> dict[str, tuple[float, float, bool]]:
    return {
        t.word: (int(t.counts.sum()), t.effect, t.changed) for t in tests if t.effect is not None
    }


def run_tests(
    usage: Usage, asked: list[str], min_count: int, seed: int, job: Job
) -> list[WordTest]:
    """The tests, with a note or an error wherever there is too little to tell."""
    design, tell = usage.design, job.listener.noted
    sizes = np.bincount(design.groups)
    listed = ", ".join(
        f"{name} has {size:,}" for name, size in zip(design.names[:8], sizes, strict=False)
    )
    if np.count_nonzero(sizes >= FEWEST_CLUSTERS) < 2:
        raise QueryError(
            f"There are too few clusters ({design.clustered_by}) to tell: two groups need "
            f"{FEWEST_CLUSTERS} each, and {listed}. Use wider groups, or smaller clusters."
        )
    if small := [
        str(name) for name, size in zip(design.names, sizes, strict=True) if size < FEWEST_CLUSTERS
    ]:
        tell(
            f"Left out of the test, with under {FEWEST_CLUSTERS} clusters: {', '.join(small[:20])}."
        )
    if len(usable := sizes[sizes >= FEWEST_CLUSTERS].tolist()) == 2 and sum(usable) < 100:
        least = (1 + (usable[0] == usable[1])) / math.comb(sum(usable), min(usable))
        # One word among thousands must pass a far lower threshold than a named one.
        if least > (1e-3 if asked else 1e-5):
            tell(
                f"There may be too few clusters ({design.clustered_by}) to tell: {listed}, "
                f"so p cannot fall much below {least:.2g}."
            )
    tests = usage.test(asked or None, min_count, seed)
    need = f"two groups need {min_count:,} each, in {FEWEST_CLUSTERS} clusters or more"
    if not tests:
        raise QueryError(f"Every word has too few occurrences to tell: {need}. Lower --min-count.")
    if rare := [repr(test.word) for test in tests if test.p is None]:
        tell(f"There are too few occurrences of {', '.join(rare[:20])} to tell: {need}.")
    return tests


def _described(usage: Usage, tests: list[WordTest]) -> list[WordContrast]:
    names, tested = usage.design.names, [test for test in tests if test.means is not None]
    means = [test.means for test in tested if test.means is not None]
    words = [test.word for test in tested for _ in names]
    near = iter(usage.neighbours(words, np.vstack(means), NEIGHBOURS_SHOWN) if means else ())
    return [
        WordContrast(
            test.word,
            test.effect,
            test.p,
            test.q,
            test.changed,
            dict(zip(names, test.counts.tolist(), strict=True)),
            {name: [] if test.means is None else next(near) for name in names},
        )
        for test in tests
    ]
