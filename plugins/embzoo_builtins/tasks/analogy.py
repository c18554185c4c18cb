"""Analogies: a is to a2 as b is to what?"""

import re

import numpy as np

from embzoo.plugin import Floats, Job
from embzoo.plugin.tasks import (
    MAX_TITLE_ROWS,
    UNKNOWN,
    Items,
    Row,
    SetFile,
    Task,
    Vocabulary,
    find_columns,
)
from embzoo_builtins.tasks.columns import PROMPT, Columns
from embzoo_builtins.tasks.named import named_sets

_WORD = "(word|term|item|w)"
_ANSWER = "target|answer|expected"
_HEADERS = (
    (f"{_WORD}1", f"{_WORD}2", f"{_WORD}3", f"{_WORD}4|{_ANSWER}"),
    ("a", "a([*'2]|star|prime)", "b", f"b([*'2]|star|prime)|{_ANSWER}"),
    (f"{_WORD}?a", f"{_WORD}?b", f"{_WORD}?c", f"{_WORD}?d|{_ANSWER}"),
)
_SECTION = "type|section|category|relation"


class Analogy(Task):
    """The share of questions whose answer is the best word by 3CosAdd, and by 3CosMul."""

    name = "analogy"
    layout = "four words on each line"
    sets = named_sets(name)

    def read(self, file: SetFile) -> Items | None:
        names, rows = file.header(lambda names: _word_columns(names) or _is_other_header(names))
        columns = Columns.of(rows)
        width = max(len(names), len(columns.variety))
        if names:
            words = None if find_columns(names, [f"{PROMPT}|e"]) else _word_columns(names)
            labels = find_columns(names, [_SECTION]) or []
        else:
            words = _likely_words(columns, rows)
            labels = [column for column in columns.words if column not in (words or ())]
            least = width if file.delimiter is None else 2
            top = enumerate(rows[:MAX_TITLE_ROWS])
            start = next((at for at, row in top if least <= len(row.cells) <= width), 0)
            rows = file.below_title(rows, start) if words else rows
        if words is None:
            return None
        questions = [tuple(map(row.cell, words)) for row in rows]
        for row, question in zip(rows, questions, strict=True):
            if not all(question) or len(row.cells) > width:
                raise file.error(
                    row.line, f"this is not a question. Write {self.layout}, with _ in a phrase."
                )
        sections = [row.cell(labels[0]) if labels else row.section for row in rows]
        # Sets combine a few pairs in every way, and a model that misses a pair misses it each time.
        groups = [frozenset(question[2:]) for question in questions]
        return Items(questions, sections=sections if any(sections) else None, groups=groups)

    def answer(self, items: Items, vocabulary: Vocabulary, job: Job) -> dict[str, Floats]:
        questions = vocabulary.table(items.words)
        known = (questions != UNKNOWN).all(axis=1)
        right = np.full((2, len(questions)), np.nan, np.float32)
        if known.any():
            from embzoo_builtins.tasks.search import best_words

            right[:, known] = (
                best_words(questions[known, :3], vocabulary, job) == questions[known, 3]
            )
        return {"3cosadd": right[0], "3cosmul": right[1]}

    def rules(self, vocabulary: Vocabulary) -> dict[str, str]:
        return {"3cosmul": "un" * bool(vocabulary.embedding.nonnegative) + "shifted cosines"}


def _word_columns(names: list[str]) -> list[int] | None:
    return next(filter(None, (find_columns(names, header) for header in _HEADERS)), None)


def _is_other_header(names: list[str]) -> bool:
    """The header of another task, or one that lacks a column."""
    numbered = [name for name in names if re.fullmatch("word[1-4]", name)]
    return len(numbered) > 1 or bool(find_columns(names, [PROMPT, "a", "b"]))


def _likely_words(columns: Columns, rows: list[Row]) -> list[int] | None:
    """Without a header: the four columns there are, or four beside an index or a label."""
    if len(columns.variety) == 4 and (rows[-1].section or len(columns.words) == 4):
        return [0, 1, 2, 3]
    if len(columns.words) not in (4, 5) or columns.numbers:
        return None
    words = columns.most_varied(4)
    labels = [column for column in columns.words if column not in words]
    return None if labels and 2 * columns.variety[labels[0]] > len(rows) else words
