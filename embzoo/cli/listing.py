"""Prints many models at once. Rich would take seconds to lay out thousands of rows."""

import csv
import io
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

from embzoo.cli.output import visible

_NARROWEST_SPEC = 20
_GAP = "  "


def cell(field: str, value: object) -> str:
    """A field's value as a table shows it."""
    if isinstance(value, str):
        return value if value.isprintable() else visible(value)
    if isinstance(value, list):
        return ", ".join(cell(field, item) for item in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}" if field.startswith(("score.", "coverage.")) else f"{value:g}"
    if isinstance(value, int) and field != "seed":
        return f"{value:,}"
    return "" if value is None else visible(value)


def print_columns(fields: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """In a terminal the last column wraps, after a | if it can, or goes below where it is tight."""
    columns = []
    for field, values in zip(fields, zip(*rows, strict=True), strict=True):
        cells = [visible(field), *(cell(field, value) for value in values)]
        widths = list(map(_width, cells))
        right = any(type(value) in (int, float) for value in values)
        widest = max(widths)
        pads = (" " * (widest - width) for width in widths)
        columns.append([p + c if right else c + p for c, p in zip(cells, pads, strict=True)])
    lines = [_GAP.join(row).rstrip() for row in zip(*columns, strict=True)]
    screen = shutil.get_terminal_size().columns
    if sys.stdout.isatty() and len(columns) > 1 and max(map(_width, lines)) > screen:
        heads = [_GAP.join(row) + _GAP for row in zip(*columns[:-1], strict=True)]
        indent = _width(heads[0])
        lines = []
        for head, last in zip(heads, columns[-1], strict=True):
            if screen - indent >= _NARROWEST_SPEC:
                parts = zip_longest([head], wrap(last.strip(), screen - indent), fillvalue="")
                lines += [(left or " " * indent) + part for left, part in parts]
            else:
                lines += [head.rstrip(), *(_GAP + p for p in wrap(last.strip(), screen - 2))]
    print("\n".join(lines))


def wrap(text: str, width: int) -> list[str]:
    """Lines that end after a | or a space where possible."""
    return re.findall(rf".{{1,{width}}}$|.{{1,{width - 1}}}[| ]|.{{{width}}}", text)


def print_csv(fields: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Always UTF-8, like JSON."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_inert, fields))
    writer.writerows(map(_inert, row) for row in rows)
    sys.stdout.buffer.write(text.getvalue().encode())


def _inert(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    if not isinstance(value, (str, list, dict)):
        return value
    text = cell("", value)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
