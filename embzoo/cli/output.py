"""Results go to stdout and notes to stderr. Whatever users wrote is shown as text."""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNWRAPPED_WIDTH = 10_000


def visible(value: object) -> str:
    """Text with its control characters spelled out, so that they cannot steer the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(value))


def console(stderr: bool = False) -> Any:
    from rich.console import Console

    terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if terminal else _UNWRAPPED_WIDTH
    return Console(stderr=stderr, width=width, markup=False, highlight=False, emoji=False)


def say(*lines: str, style: str | None = None, stderr: bool = False) -> None:
    screen = console(stderr)
    for line in lines:
        screen.print(visible(line), style=style, soft_wrap=True)


def note(*lines: str, style: str | None = None) -> None:
    say(*lines, style=style, stderr=True)


def print_json(value: object) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A table without lines. Numbers align right; a table with no header text shows none."""
    from rich.table import Table

    rows = list(rows)
    table = Table(box=None, pad_edge=False, show_header=any(headers))
    for place, header in enumerate(headers):
        cells = [row[place] for row in rows if row[place] is not None]
        numeric = bool(cells) and all(isinstance(cell, int | float) for cell in cells)
        short = all(len(_cell(cell)) <= 16 for cell in cells)
        justify: Any = "right" if numeric else "left"
        table.add_column(visible(header), justify=justify, overflow="fold", no_wrap=short)
    for row in rows:
        table.add_row(*map(_cell, row))
    screen = console()
    with screen.capture() as captured:
        screen.print(table)
    for line in captured.get().splitlines():
        print(line.rstrip())


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else visible("" if value is None else value)
