"""A pair of words that a corpus stage joined into one."""

from typing import NamedTuple


class Phrase(NamedTuple):
    """Joins apply pass by pass: greedily from the left, and never across lines."""

    word: str
    left: str
    right: str
    score: float
    occurrences: int
    """How often the two stood side by side when they were scored."""
    round: int
    """The pass that joined them, from 1."""
