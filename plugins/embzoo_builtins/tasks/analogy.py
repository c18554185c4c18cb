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
_MOST_PARTNERS = 49
"""A section of BATS has 50 pairs. In a longer one, the questions grow no faster than the pairs."""
_SECTION = "type|section|category|relation"


class Analogy(Task):
    """The share of questions whose answer is the best word by 3CosAdd, and by 3CosMul."""

    name = "analogy"
    layout = "four words on each line, or pairs of words"
    sets = named_sets(name)

    def read(self, file: SetFile) -> Items | None:
        names, rows = file.header(lambda names: _word_columns(names) or _is_other_header(names))
        columns = Columns.of(rows)
        if _holds_pairs(names, columns, rows):
            return _from_pairs(file, rows, columns.words)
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
        rows = vocabulary.rows(word for item in items.words for word in item)
        sizes = np.array(list(map(len, items.words)))
        starts = sizes.cumsum() - sizes
        questions = rows[starts[:, None] + np.arange(3)]
        is_answer = (np.arange(len(rows)) - starts.repeat(sizes) > 2) & (rows != UNKNOWN)
        known = (questions != UNKNOWN).all(axis=1) & np.logical_or.reduceat(is_answer, starts)
        right = np.full((2, len(questions)), np.nan, np.float32)
        if known.any():
            from embzoo_builtins.tasks.search import best_words

            best = np.full(right.shape, UNKNOWN)
            best[:, known] = best_words(questions[known], vocabulary, job)
            hits = (best.repeat(sizes, axis=1) == rows) & is_answer
            right[:, known] = np.logical_or.reduceat(hits, starts, axis=1)[:, known]
        return {"3cosadd": right[0], "3cosmul": right[1]}

    def rules(self, vocabulary: Vocabulary) -> dict[str, str]:
        return {"3cosmul": "un" * bool(vocabulary.embedding.nonnegative) + "shifted cosines"}


def _holds_pairs(names: list[str], columns: Columns, rows: list[Row]) -> bool:
    """Two columns of words and nothing after them; not the lettered choices of another task."""
    if len(columns.words) != 2 or columns.numbers:
        return False
    width = columns.words[1] + 1
    is_wider = len(columns.variety) > width or any(names[width:])
    return not is_wider and 2 * sum(row.cell(0).endswith((".", ")")) for row in rows) < len(rows)


def _from_pairs(file: SetFile, rows: list[Row], columns: list[int]) -> Items:
    """As in BATS: each pair of a section asks for the others', and any of `woman/lady` is right."""
    sections: dict[str, list[list[str]]] = {}
    for row in rows:
        word, answers = map(row.cell, columns)
        if not (word and answers.strip("/")) or len(row.cells) > columns[1] + 1:
            raise file.error(row.line, "this is not a pair of words. Mend or delete it.")
        sections.setdefault(row.section, []).append([word, *filter(None, answers.split("/"))])
    asked = [
        (name, (*pairs[at - back][:2], *pair))
        for name, pairs in sections.items()
        for at, pair in enumerate(pairs)
        for back in range(1, min(len(pairs), _MOST_PARTNERS + 1))
    ]
    names, questions = [name for name, _ in asked], [question for _, question in asked]
    groups = [question[2:] for question in questions]
    return Items(questions, sections=names if any(names) else None, groups=groups)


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
