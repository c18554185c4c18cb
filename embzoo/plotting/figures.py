"""What every picture shares: one style, and its way into a file or a page."""

from __future__ import annotations

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from embzoo.display import visible
from embzoo.errors import DataError, EmbzooError
from embzoo.plotting.files import check_target, write_result

if TYPE_CHECKING:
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
