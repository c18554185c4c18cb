"""Analogies: a is to a2 as b is to what?"""

import numpy as np

from embzoo.plugin import Floats, Job
from embzoo.plugin.tasks import (
    MAX_TITLE_ROWS,
    UNKNOWN,
    Items,
    SetFile,
    Task,
    Vocabulary,
    find_columns,
)
from embzoo_builtins.tasks import named
from embzoo_builtins.tasks.columns import Columns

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
    sets = named.ANALOGY

    def read(self, file: SetFile) -> Items | None:
        names, rows = file.header(_word_columns)
        columns, words = Columns.of(rows), _word_columns(names)
        if find_columns(names, ["question|sentence|stem"]) or _is_choice_header(names):
            return None
        if words:
            labels = find_columns(names, [_SECTION]) or []
        elif len(columns.variety) == 4 and (len(columns.words) > 2 or rows[-1].section):
            words, labels = [0, 1, 2, 3], []
            if columns.numbers and not rows[-1].section:
                return None
        elif len(columns.words) in (4, 5) and not columns.numbers:
            words = columns.most_varied(4)
            labels = [column for column in columns.words if column not in words]
            if labels and 2 * columns.variety[labels[0]] > len(rows):
                return None
        else:
            return None
        width = len(names) or len(columns.variety)
        if not names:
            top = rows[:MAX_TITLE_ROWS]
            least = width if file.delimiter is None else 2
            rows = rows[
                next((at for at, r in enumerate(top) if least <= len(r.cells) <= width), 0) :
            ]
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
        return {"3cosmul": "unshifted cosines" if vocabulary.nonnegative else "shifted cosines"}


def _word_columns(names: list[str]) -> list[int] | None:
    return next(filter(None, (find_columns(names, header) for header in _HEADERS)), None)


def _is_choice_header(names: list[str]) -> bool:
    return bool(find_columns(names, ["word", "a", "b"]))
