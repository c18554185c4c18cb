"""Every word's change against its frequency, beside the neighbours of those that changed most."""

from __future__ import annotations

import os
from collections.abc import Sequence
from textwrap import shorten
from typing import TYPE_CHECKING

from embzoo.arrays import Floats
from embzoo.errors import QueryError
from embzoo.plotting.figures import COLOURS, FAINT, INK, MUTED, label, new_figure, save
from embzoo.plotting.labels import label_points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from embzoo.studies.drift import Drift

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
        cloud.set_ylabel("change beyond like words, in standard deviations")
        cloud.xaxis.set_major_formatter("{x:,.0f}")
        cloud.tick_params(which="minor", labelbottom=False)
        cloud.plot(*points.T, ".", color="#b4bcc6", ms=3, mew=0, rasterized=True)
        cloud.axhline(result.threshold, color=MUTED, lw=0.8, ls="--", label="the reach of chance")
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
    return shorten(listed, _LETTERS_PER_CELL + 1, placeholder="", break_on_hyphens=False).rstrip(
        ","
    )
