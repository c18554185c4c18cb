"""Estimates with their intervals: of neighbours, over time, and of words on an axis."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from embzoo.arrays import Floats
from embzoo.plotting.figures import COLOURS, FAINT, INK, MUTED, label, new_figure, save

_MOST_PERIODS_NAMED = 10


def _figures(estimates: Sequence[Any]) -> Floats:
    """A row each of values, lows and highs, with NaN for what is missing."""
    return np.array([(e.value, e.low, e.high) for e in estimates], float).T


def plot_series(
    word: str,
    by: str,
    periods: Sequence[tuple[float, float, int, list[str]]],
    series: Mapping[str, Sequence[Any]],
    path: str | os.PathLike[str],
) -> None:
    """`periods` have a start, a stop, the word's count and its neighbours."""
    starts, stops, counts = np.array([period[:3] for period in periods]).T
    middles = (starts + stops) / 2
    with new_figure(8.5, 5.6) as figure:
        lines, bars = figure.subplots(2, sharex=True, height_ratios=[3, 1])
        handles: list[Any] = []
        for colour, estimates in zip(COLOURS, series.values(), strict=False):
            values, low, high = _figures(estimates)
            shift = (len(handles) - (len(series) - 1) / 2) * 0.06 * (stops - starts)
            handles += lines.plot(middles + shift, values, "o-", color=colour, ms=4.5)
            lines.vlines(middles + shift, low, high, color=colour, alpha=0.35, lw=3)
        figure.legend(handles, map(label, series), loc="outside lower center", ncols=len(series))
        lines.set_ylabel("similarity, with 95% interval")
        lines.grid(axis="y")
        figure.suptitle(f"The use of {label(word)} over time", x=0.01, ha="left", weight="bold")
        if len(periods) <= _MOST_PERIODS_NAMED:
            top = lines.secondary_xaxis("top")
            names = ["\n".join(label(near, 12) for near in period[3][:3]) for period in periods]
            top.set_xticks(middles, names, size=7.5, color=INK)
            top.set_xlabel("nearest words")
            top.tick_params(length=0)
            top.spines["top"].set_visible(False)
        bars.bar(middles, counts, 0.9 * (stops - starts), color="#b4bcc6")
        bars.set(xlabel=label(by), ylabel="occurrences")
        save(figure, path)


def plot_axis(
    title: str,
    poles: Sequence[str],
    sets: Sequence[Mapping[str, Any]],
    path: str | os.PathLike[str],
) -> None:
    """Each set's words with their association, the highest at the top."""
    rows = sorted((one.value, word, at) for at, own in enumerate(sets) for word, one in own.items())
    with new_figure(7, 0.22 * len(rows) + 1.7) as figure:
        axes = figure.subplots()
        for at, own in enumerate(sets):
            places = [place for place, row in enumerate(rows) if row[2] == at]
            values, low, high = _figures([own[rows[place][1]] for place in places])
            axes.plot(
                values, places, "os"[at], color=COLOURS[at], ms=5, label=f"targets {'XY'[at]}"
            )
            axes.hlines(places, low, high, color=COLOURS[at], alpha=0.3, lw=4)
        axes.axvline(0, color=MUTED, lw=0.8)
        axes.set_yticks(range(len(rows)), [label(word, 24) for _, word, _ in rows], color=INK)
        axes.set_ylim(-1, len(rows))
        axes.set_title(title)
        first, second = (label(pole, 30) for pole in poles)
        bars = ", with 95% interval" * (not np.isnan(low).all())
        axes.set_xlabel(f"mean cosine with A − mean cosine with B{bars}\nA: {first}    B: {second}")
        axes.grid(axis="x")
        if len(sets) > 1:
            axes.legend(loc="lower right")
        save(figure, path)


def plot_stability(result: Any, path: str | os.PathLike[str]) -> None:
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
        intervals.set_xlabel("cosine similarity")
        shares.set_xlabel(f"{runs} with it\nin the top {result.topn}")
        figure.legend(
            intervals.get_legend_handles_labels()[0],
            ["whole corpus", "95% interval", f"mean of {result.runs} {runs}"],
            loc="outside lower center",
            ncols=3,
        )
        save(figure, path)


def _draw(word: Any, intervals: Any, shares: Any) -> None:
    rows = np.arange(len(word.neighbours))
    mean, low, high, whole, in_top = (
        np.array([getattr(near, field) for near in word.neighbours], float)
        for field in ("mean", "low", "high", "cosine", "in_top")
    )
    colour = COLOURS[0]
    intervals.plot(whole, rows, "o", color=colour, ms=5.5, label="whole")
    intervals.hlines(rows, low, high, color=colour, alpha=0.3, lw=5, label="interval")
    intervals.plot(mean, rows, "|", color=INK, ms=9, label="mean")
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
