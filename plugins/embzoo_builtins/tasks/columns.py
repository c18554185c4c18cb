"""Tells the columns of a test set apart by what they hold."""

import math
import re
from dataclasses import dataclass
from statistics import median_high

from embzoo.plugin.tasks import MAX_TITLE_ROWS, Row

PROMPT = "question|sentence|stem|word"
"""The header of the prompts in a multiple-choice table."""
_SAMPLE_ROWS = 2000
_MAX_COLUMNS = 200


def to_number(cell: str) -> float | None:
    """A number with a decimal point or comma, or `None`."""
    text = cell.replace("−", "-").replace(",", ".").removesuffix("%").rstrip()
    if not re.fullmatch(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?", text):
        return None
    return float(text) if math.isfinite(float(text)) else None


@dataclass(frozen=True)
class Columns:
    """The columns that most rows fill."""

    words: list[int]
    numbers: list[int]
    """Without a leading column that only numbers the rows."""
    variety: dict[int, int]

    @classmethod
    def of(cls, rows: list[Row]) -> "Columns":
        if len(rows) > 3 * MAX_TITLE_ROWS:
            rows = rows[MAX_TITLE_ROWS :: len(rows) // _SAMPLE_ROWS + 1]
        width = min(median_high([len(row.cells) for row in rows] or [0]), _MAX_COLUMNS)
        words: list[int] = []
        numbers: list[int] = []
        variety = {}
        for column in range(width):
            cells = [cell for row in rows if (cell := row.cell(column))]
            numeric = [cell for cell in cells if to_number(cell) is not None]
            variety[column] = len(set(cells))
            if 2 * len(cells) < len(rows):
                continue
            if 2 * len(numeric) < len(cells):
                words.append(column)
            elif words or len(set(filter(str.isdigit, numeric))) < len(numeric):
                numbers.append(column)
        return cls(words, numbers, variety)

    def most_varied(self, count: int) -> list[int]:
        """The columns of words proper, rather than of labels such as the part of speech."""
        return sorted(sorted(self.words, key=lambda column: -self.variety[column])[:count])
