"""Names the points of a scatter plot so that no name hides another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from embzoo.arrays import Floats
from embzoo.plotting.figures import MUTED, label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GAPS = (5, 10, 16, 25, 36, 50, 70)
"""Distances to try between a point and its name, in points."""
_ANGLES = np.radians([0, 180, 90, 270, 45, 135, 315, 225, 20, 160, 340, 200, 70, 110, 290, 250])
_DOT_RADIUS = 3.5


def label_points(
    axes: Axes, points: Floats, words: Sequence[str], styles: Sequence[dict[str, Any]]
) -> None:
    """Give each word, in order, the nearest free place. Call it last: it fixes the layout."""
    figure = axes.figure
    figure.canvas.figure.draw_without_rendering()
    figure.canvas.figure.set_layout_engine("none")
    scale = 72 / figure.dpi
    spots = axes.transData.transform(points) * scale
    frame = np.multiply(axes.get_window_extent().extents, scale)
    taken = np.hstack([spots - _DOT_RADIUS, spots + _DOT_RADIUS])
    directions = np.tile(np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]), (len(_GAPS), 1))
    gaps = np.repeat(_GAPS, len(_ANGLES))

    for point, spot, word, style in zip(points, spots, words, styles, strict=True):
        text = axes.text(point[0], point[1], label(word), ha="center", va="center", **style)
        half = np.multiply(text.get_window_extent().size, scale / 2) + 0.5
        # The side or corner of the name that faces the point lies at the end of the gap.
        anchors = spot + directions * gaps[:, None]
        centres = anchors + np.clip(directions * 3, -1, 1) * half
        boxes = np.hstack([centres - half, centres + half])
        outside = 4 * half.prod() - _overlaps(boxes, frame[None])
        # A line to a distant name is a row of specks, which must keep clear of other names too.
        specks = spot + (anchors - spot)[:, None] * np.linspace(0.2, 1, 9)[:, None]
        lines = np.concatenate([specks - 1, specks + 1], axis=2)
        crossed = _overlaps(lines.reshape(-1, 4), taken[len(spots) :]).reshape(len(gaps), -1)
        best = np.argmin(10 * (_overlaps(boxes, taken) + outside + crossed.sum(1)) + gaps)
        centre, anchor = axes.transData.inverted().transform(
            np.array([centres[best], anchors[best]]) / scale
        )
        text.set_position(centre)
        taken = np.vstack([taken, boxes[best]])
        if gaps[best] > _GAPS[0]:
            taken = np.vstack([taken, lines[best]])
            line = np.transpose([point, anchor])
            axes.plot(*line, color=MUTED, lw=0.4, zorder=1, scalex=False, scaley=False)


def _overlaps(boxes: Floats, others: Floats) -> Floats:
    """The area that each box shares with the others. A box is (left, bottom, right, top)."""
    low = np.maximum(boxes[:, None, :2], others[:, :2])
    high = np.minimum(boxes[:, None, 2:], others[:, 2:])
    return np.clip(high - low, 0, None).prod(2).sum(1)  # type: ignore[no-any-return]
