"""What every picture shares: one style, and its way into a file or a page."""

from __future__ import annotations

import io
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from embzoo.arrays import Floats
from embzoo.display import visible
from embzoo.errors import DataError, EmbzooError, QueryError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
INK, MUTED, FAINT = "#222222", "#6b7280", "#dde1e6"

_LONGEST_LABEL = 40
_MARK = "Drawn by embzoo"
# A date in the metadata would make the same picture differ from run to run.
_METADATA: dict[str, dict[str, str | None]] = {
    "png": {},
    "svg": dict.fromkeys(["Date", "Format", "Type"]),
    "pdf": {"CreationDate": None},
}
_FONTS = ("DejaVu Sans", "Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Nirmala UI")
_STYLE: dict[str, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": MUTED,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "figure.constrained_layout.h_pad": 0.1,
    "figure.constrained_layout.w_pad": 0.1,
    "figure.dpi": 130,
    "font.size": 9.5,
    "grid.color": FAINT,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",  # words stay text, which the viewer draws in its own fonts
    "svg.hashsalt": "embzoo",
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}


@contextmanager
def new_figure(width: float, height: float) -> Iterator[Figure]:
    """A figure of this size in inches. Draw on it and save it inside the block."""
    require_matplotlib()
    from matplotlib import style
    from matplotlib.figure import Figure
    from matplotlib.font_manager import get_font_names

    installed = set(get_font_names())
    ours = _STYLE | {
        "axes.prop_cycle": f"cycler(color={COLOURS})",
        "font.family": [*(font for font in _FONTS if font in installed), "sans-serif"],
    }
    with style.context(["default", ours]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing|Matplotlib currently does not")
        yield Figure((width, height), layout="constrained")


def label(word: str, longest: int = _LONGEST_LABEL) -> str:
    """A user's text on one short line, without the characters that SVG cannot hold."""
    text = visible(word[: longest + 1])
    return text if len(text) <= longest else text[: longest - 1] + "…"


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise EmbzooError("Pictures need matplotlib. Install it: pip install 'embzoo[plot]'")


def check_picture(path: str | os.PathLike[str]) -> str:
    """The format that a picture at `path` would have. Call it before any long work."""
    path = Path(path)
    kind = path.suffix.lower().removeprefix(".")
    if kind not in _METADATA:
        raise DataError(f"Cannot tell the kind of picture from {path}. Use .png, .svg or .pdf.")
    check_target(path, _MARK.encode())
    require_matplotlib()
    return kind


def check_rows(count: int, most: int, noun: str) -> None:
    if count > most:
        raise QueryError(f"A picture holds up to {most} {noun}. Ask for fewer.")


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write the picture in the format that its suffix names."""
    write_result(path, _render(figure, check_picture(path), {"Creator": _MARK}), _MARK.encode())


def inline_svg(figure: Figure) -> str:
    """The picture as an `<svg>` element for an HTML page, with its text escaped."""
    document = _render(figure, "svg", {"Creator": None}).decode()
    return document[document.index("<svg") :]


def _render(figure: Figure, kind: str, metadata: dict[str, str | None]) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind, metadata=_METADATA[kind] | metadata)
    return content.getvalue()


_BYTES_SEARCHED = 1 << 25


def check_target(path: str | os.PathLike[str], mark: bytes) -> Path:
    """Call it before any long work. `mark` is what every file of the kind to be written holds."""
    path = Path(path).expanduser()
    if not path.parent.is_dir():
        raise DataError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")
    if path.is_file():
        with path.open("rb") as file:
            content = file.read(_BYTES_SEARCHED)
        if content and mark not in content:
            raise DataError(
                f"{path} exists, and is not an earlier result of this kind. "
                "Give a new name, or delete the file."
            )
    return path


def write_result(path: str | os.PathLike[str], content: bytes, mark: bytes) -> None:
    try:
        check_target(path, mark).write_bytes(content)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error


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
        # A name that is about as near to another point would pass for that point's.
        outside_by = np.maximum(np.abs(centres[:, None] - spots) - half, 0)
        is_unclear = (np.linalg.norm(outside_by, axis=2) < gaps[:, None] + _GAPS[0]).sum(1) > 1
        costs = 10 * (_overlaps(boxes, taken) + outside + crossed.sum(1)) + gaps
        best = np.argmin(costs + is_unclear * np.where(gaps > _GAPS[0], 8, 60))
        centre, anchor = axes.transData.inverted().transform(
            np.array([centres[best], anchors[best]]) / scale
        )
        text.set_position(centre)
        taken = np.vstack([taken, boxes[best]])
        if gaps[best] > _GAPS[0] or is_unclear[best]:
            taken = np.vstack([taken, lines[best]])
            line = np.transpose([point, anchor])
            axes.plot(*line, color=MUTED, lw=0.6, zorder=1, scalex=False, scaley=False)


def _overlaps(boxes: Floats, others: Floats) -> Floats:
    """The area that each box shares with the others. A box is (left, bottom, right, top)."""
    low = np.maximum(boxes[:, None, :2], others[:, :2])
    high = np.minimum(boxes[:, None, 2:], others[:, 2:])
    return np.clip(high - low, 0, None).prod(2).sum(1)  # type: ignore[no-any-return]
