"""A word's use over time."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from embzoo.arrays import Floats
from embzoo.errors import QueryError
from embzoo.model.model import Model
from embzoo.pipeline.executor import Steps
from embzoo.plotting.figures import check_picture, check_rows
from embzoo.plotting.intervals import plot_series
from embzoo.studies.contrast import NEIGHBOURS_SHOWN, spelled
from embzoo.studies.groups import clusters_of, periods_of
from embzoo.studies.resampling import Estimate, with_interval
from embzoo.studies.text import Session, open_study, text_of
from embzoo.studies.usage import FEWEST_CLUSTERS, Usage


@dataclass(frozen=True)
class Period:
    """Its figures are `None`, and it has no neighbours, if the word is too rare in it."""

    start: float
    stop: float
    count: int
    clusters: int
    """Those that use the word."""
    similarity: Estimate
    """To the word's own vector, which stands for its use in the whole corpus."""
    toward: dict[str, Estimate]
    neighbours: list[str]


@dataclass(frozen=True)
class Trend:
    model: str
    word: str
    by: str
    clustered_by: str
    effect: float | None
    p: float | None
    """For any difference between the periods."""
    periods: list[Period]


def trend(
    model: Model | str,
    by: str,
    step: float,
    word: str,
    *,
    toward: str | Sequence[str] = (),
    cluster: str | None = None,
    where: str | None = None,
    min_count: int = 10,
    plot: str | os.PathLike[str] | None = None,
    seed: int = 0,
    **session: Unpack[Session],
) -> Trend:
    """A word's neighbours, and its nearness to the words `toward`, in periods of `step`.

    `by` is a column of numbers or dates. Each 95% interval is from a jackknife over the clusters.
    """
    if not 0 < step < math.inf:
        raise QueryError(f"The step must be above 0, not {step}.")
    step = int(step) if step == int(step) else step
    with open_study(model, **session) as (loaded, executor):
        listener = executor.job.listener
        [word], others = spelled(loaded, [word], listener), spelled(loaded, toward, listener)
        if plot is not None:
            check_picture(plot)
            check_rows(len(others), 6, "words to compare with")
        text = text_of(loaded, executor, **session)
        groups = periods_of(text, by, step, where, listener)
        clusters = clusters_of(text, groups.of_documents, cluster)
        with Steps(executor.job).run("permute") as job:
            usage = Usage(loaded, text, groups, clusters, job)
            if absent := [one for one in (word, *others) if one not in usage.index]:
                raise QueryError(f"The text does not have {absent[0]!r}. Choose another word.")
            [test], (sums, counts, owners) = (
                usage.test([word], min_count, seed),
                usage.by_cell(word),
            )
            targets = usage.vectors[[usage.index[one] for one in (word, *others)]]
            # One scale for all periods: their own lengths grow with the noise of a small sample.
            whole = usage.embedded(sums.sum(0) / max(counts.sum(), 1))
            cosines = usage.embedded(sums / counts[:, None]) @ targets.T / np.linalg.norm(whole)
            periods = []
            for group, start in enumerate(groups.names):
                own = owners == group
                enough = own.sum() >= FEWEST_CLUSTERS and counts[own].sum() >= min_count
                figures = [
                    _jackknife(c[own], counts[own]) if enough else Estimate() for c in cosines.T
                ]
                [near] = usage.neighbours(
                    [word],
                    sums[own].sum(0, keepdims=True) * enough / max(counts[own].sum(), 1),
                    NEIGHBOURS_SHOWN,
                )
                nearness = dict(zip(others, figures[1:], strict=True))
                sizes = int(test.counts[group]), int(own.sum())
                periods.append(Period(start, start + step, *sizes, figures[0], nearness, near))
        if rare := sum(period.similarity.value is None for period in periods):
            listener.noted(
                f"In {rare} of {len(periods)} periods, there are too few occurrences of "
                f"{word!r} to "
                f"tell: each needs {min_count:,}, in {FEWEST_CLUSTERS} clusters or more. "
                "Try a longer step."
            )
    if plot is not None:
        series = {one: [period.toward[one] for period in periods] for one in others}
        series = series or {f"{word} (whole corpus)": [period.similarity for period in periods]}
        plot_series(
            word, by, [(p.start, p.stop, p.count, p.neighbours) for p in periods], series, plot
        )
    return Trend(loaded.id, word, by, usage.design.clustered_by, test.effect, test.p, periods)


def _jackknife(values: Floats, weights: Floats) -> Estimate:
    """The weighted mean, with an interval from leaving out one value at a time."""
    total, size = values @ weights, len(values)
    left_out = (total - values * weights) / (weights.sum() - weights)
    return with_interval(total / weights.sum(), np.sqrt((size - 1) * left_out.var()), size - 1)
