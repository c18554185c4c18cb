"""Values as people see them, in a terminal, a page or a spreadsheet. Users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_CONTROL = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_NO_TEXT_TO_A_SPREADSHEET = re.compile(r"\s*[-=+@]|[0-9]+(e[0-9]+)?\Z")


class PValue(float):
    """A probability, which is never shown as 0."""


def p_value(p: float | None) -> PValue | None:
    return None if p is None else PValue(p)


def visible(value: object) -> str:
    """Text with its control characters spelled out, so that they cannot steer what shows it."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(value))


def cell(value: object) -> str:
    """A value as a table shows it."""
    if isinstance(value, list):
        return ", ".join(map(cell, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, PValue) and value < 0.001:
        return "<0.001"
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else visible(value)


def csv_text(headers: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """Text that a spreadsheet would run as a formula, or read as a number, gets an apostrophe."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in (headers, *rows))
    return text.getvalue()


def inert(value: object) -> object:
    if not isinstance(value, (str, list, dict)):
        return value
    text = cell(value)
    return f"'{text}" if _NO_TEXT_TO_A_SPREADSHEET.match(text) else text
