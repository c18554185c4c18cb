"""Each neighbour's interval, beside how often it is among the nearest."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import numpy as np

from embzoo.errors import QueryError
from embzoo.plotting.figures import COLOURS, FAINT, INK, label, new_figure, save

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from embzoo.studies.stability import Stability, WordStability

MOST_ROWS = 200


def check_size(words: int, topn: int) -> None:
    if words * topn > MOST_ROWS:
        raise QueryError(
            f"A picture holds up to {MOST_ROWS} neighbours. Ask for fewer words or neighbours."
        )


def plot_stability(result: Stability, path: str | os.PathLike[str]) -> None:
    """A panel for each word, with the steadiest neighbour at the top."""
    heights = [0.22 * (len(word.neighbours) + 1) for word in result.words]
    with new_figure(7.5, sum(heights) + 0.6 * len(heights) + 0.7) as figure:
        grid = figure.subplots(
            len(heights),
            2,
            sharex="col",
            sharey="row",
            squeeze=False,
            height_ratios=heights,
            width_ratios=[3.5, 1],
        )
        for word, (intervals, shares) in zip(result.words, grid, strict=True):
            _draw(word, intervals, shares)
        runs = "resamples" if result.vary == "documents" else "seeds"
        intervals.set_xlabel("cosine")
        shares.set_xlabel(f"{runs} with it\nin the top {result.topn}")
        figure.legend(
            intervals.get_legend_handles_labels()[0],
            [f"mean of {result.runs} {runs}", "95% interval", "whole corpus"],
            loc="outside lower center",
            ncols=3,
        )
        save(figure, path)


def _draw(word: WordStability, intervals: Axes, shares: Axes) -> None:
    rows = np.arange(len(word.neighbours))
    mean, low, high, whole, in_top = (
        np.array([getattr(near, field) for near in word.neighbours], float)
        for field in ("mean", "low", "high", "cosine", "in_top")
    )
    colour = COLOURS[0]
    intervals.plot(mean, rows, "o", color=colour, ms=5.5, label="mean")
    intervals.hlines(rows, low, high, color=colour, alpha=0.3, lw=5, label="interval")
    intervals.plot(whole, rows, "|", color=INK, ms=9, label="whole")
    intervals.set_yticks(rows, [_counted(n.word, n.count) for n in word.neighbours], color=INK)
    intervals.set_ylim(len(rows), -1)
    intervals.set_title(f"Neighbours of {_counted(word.word, word.count)}")
    intervals.grid(axis="x")
    shares.barh(rows, 1, 0.6, color=FAINT)
    shares.barh(rows, in_top, 0.6, color=colour)
    shares.set_xticks([0, 0.5, 1], ["0", "50%", "100%"])
    for axes in (intervals, shares):
        axes.tick_params(left=False, labelbottom=True)
        axes.spines["left"].set_visible(False)


def _counted(word: str, count: int | None) -> str:
    return label(word, 24) + ("" if count is None else f" ({count:,}×)")
