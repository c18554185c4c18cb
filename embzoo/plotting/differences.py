"""Words by their frequency and by how much their use differs, beside their neighbours."""

import os
from collections.abc import Mapping, Sequence
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np

from embzoo.display import PValue, cell
from embzoo.plotting.figures import COLOURS, FAINT, INK, label, label_points, new_figure, save

WORDS_SHOWN = 10
"""More names would crowd the points; the table has all that were asked for."""
_MOST_GROUPS = 3
_LETTERS = 74


class Difference(NamedTuple):
    word: str
    q: float | None
    neighbours: list[list[str]]
    """In each group."""


def plot_differences(
    title: str,
    groups: Sequence[str],
    points: Mapping[str, tuple[float, float, bool]],
    rows: Sequence[Difference],
    path: str | os.PathLike[str],
    measure: str = "effect (excess squared distance)",
) -> None:
    """`points` has each word's count, its effect, and whether that is significant."""
    with new_figure(12, max(4.4, 0.25 * len(rows) + 1)) as figure:
        cloud, table = figure.subplots(1, 2, width_ratios=[1, 1.5])
        _draw_table(table, groups, rows)
        cloud.set_title(label(title, 46))
        cloud.set(xscale="log", xlabel="occurrences", ylabel=measure)
        cloud.xaxis.set_major_formatter("{x:,.0f}")
        cloud.tick_params(which="minor", labelbottom=False)
        x, y, passes = np.array(list(points.values()), float).reshape(-1, 3).T
        for side, colour, name in ((0, "#b4bcc6", "q > 0.05"), (1, COLOURS[2], "q ≤ 0.05")):
            chosen = passes == side
            cloud.plot(
                x[chosen], y[chosen], ".", color=colour, ms=4, mew=0, rasterized=True, label=name
            )
        if any(row.q is not None for row in rows):
            figure.legend(
                *cloud.get_legend_handles_labels(),
                loc="outside lower left",
                ncols=2,
                markerscale=2.5,
            )
        named = [row.word for row in rows[:WORDS_SHOWN] if row.word in points]
        spots = np.array([points[word][:2] for word in named]).reshape(-1, 2)
        colours = [COLOURS[2] if points[word][2] else "#b4bcc6" for word in named]
        cloud.scatter(*spots.T, s=18, c=colours, edgecolors=INK, linewidths=0.7, zorder=3)
        cloud.margins(0.1)
        label_points(cloud, spots, named, [{}] * len(named))
        save(figure, path)


def _draw_table(axes: Any, groups: Sequence[str], rows: Sequence[Difference]) -> None:
    """Of many groups, those in which most of the words have neighbours."""
    filled = [-sum(bool(row.neighbours[group]) for row in rows) for group in range(len(groups))]
    shown = sorted(np.argsort(filled, kind="stable")[:_MOST_GROUPS].tolist())
    letters, has_q = _LETTERS // len(shown), any(row.q is not None for row in rows)
    lefts = [0, 0.16, *np.linspace(0.17 + 0.08 * has_q, 1, len(shown) + 1)[:-1]]
    axes.set(xlim=(0, 1), ylim=(max(len(rows), 10) + 0.5, -0.5))
    axes.set_axis_off()
    axes.set_title("Nearest words")
    lines = [["", "q" * has_q, *(label(groups[group], letters - 6) for group in shown)]]
    for row in rows:
        near = (_listed(row.neighbours[group], letters - 4) for group in shown)
        lines.append([label(row.word, 13), "" if row.q is None else cell(PValue(row.q)), *near])
    for line, cells in enumerate(lines):
        axes.axhline(line + 0.5, color=FAINT, lw=0.6)
        for left, text, colour in zip(lefts, cells, (INK, INK, *COLOURS), strict=False):
            style = {"weight": "normal" if line and left else "bold", "size": 9, "color": colour}
            axes.text(left, line, text, va="center", in_layout=False, **style)


def _listed(words: list[str], letters: int) -> str:
    listed = ", ".join(label(word, letters - 2) for word in words)
    return shorten(listed, letters + 1, placeholder="", break_on_hyphens=False).rstrip(",")
