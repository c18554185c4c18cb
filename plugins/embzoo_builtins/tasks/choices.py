"""Multiple choice: synonyms as in the TOEFL, and Microsoft's sentence completion.

An item is the prompt, the right choice and then the wrong ones.
"""

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from string import ascii_lowercase
from typing import Any

import numpy as np

from embzoo.plugin import Floats, Ints, Job
from embzoo.plugin.tasks import (
    MAX_TITLE_ROWS,
    UNKNOWN,
    Items,
    SetFile,
    Task,
    Vocabulary,
    find_columns,
)
from embzoo_builtins.tasks.columns import PROMPT
from embzoo_builtins.tasks.named import named_sets

_GAP = "___"
_WORD = re.compile(r"\w+(?:['’]\w+)*")
_NUMBER = "id|number|no"
_BLOCK_LINE = re.compile(r"\s*(?:([0-9]{1,9})|([A-Za-z]))[.)]\s+(\S.*)")
_ANSWER_ROW = re.compile(r'\W*([0-9]{1,9})\b.*?\b([A-Za-z])[\s.)",;]{0,40}')


@dataclass
class _Question:
    line: int
    number: str
    prompt: str
    choices: list[str] = field(default_factory=list)
    answer: str = ""


class MultipleChoice(Task):
    """Accuracy over the items whose choices are all known. A tie is wrong."""

    has_gap = False

    @abstractmethod
    def rate(self, prompt: str, choices: Sequence[str], vocabulary: Vocabulary) -> Floats:
        """How well each choice fits; NaN if it or the prompt is unknown."""

    def read(self, file: SetFile) -> Items | None:
        questions = _read_blocks(file) or _read_table(file)
        if not questions or any(_GAP in q.prompt for q in questions) != self.has_gap:
            return None
        key = {} if any(q.answer for q in questions) else _read_key(file.answers())
        items = []
        for question in questions:
            choices, answer = question.choices, question.answer or key.get(question.number, "")
            if not question.prompt or len(choices) < 2 or not all(choices):
                raise file.error(question.line, "a question needs a prompt and all its choices.")
            letters = list(ascii_lowercase[: len(choices)])
            if answer.lower() not in letters and answer not in choices:
                raise file.error(
                    question.line,
                    f"the answer must be a letter from a to {letters[-1]}, "
                    f"but is {repr(answer[:40]) if answer else 'missing'}.",
                )
            is_letter = answer.lower() in letters
            right = letters.index(answer.lower()) if is_letter else choices.index(answer)
            items.append((question.prompt, choices.pop(right), *choices))
        return Items(items)

    def answer(self, items: Items, vocabulary: Vocabulary, job: Job) -> dict[str, Floats]:
        right = np.full(len(items.words), np.nan, np.float32)
        for place, (prompt, *choices) in enumerate(items.words):
            fits = self.rate(prompt, choices, vocabulary)
            right[place] = np.nan if np.isnan(fits).any() else fits[0] > fits[1:].max()
        return {"accuracy": right}


class Synonyms(MultipleChoice):
    """Choose the word with the highest cosine to the prompt."""

    name = "synonyms"
    layout = "blocks of `1. word` and `a. choice` lines, or a table headed word,a,b,c,d,answer"

    def rate(self, prompt: str, choices: Sequence[str], vocabulary: Vocabulary) -> Floats:
        return vocabulary.cosines(
            vocabulary.rows([prompt] * len(choices)), vocabulary.rows(choices)
        )


class Completion(MultipleChoice):
    """Choose the word that best predicts the rest of the sentence, or makes it likeliest."""

    name = "completion"
    layout = "a table headed id,question,a,b,c,d,e with _____ for each gap"
    sets = named_sets(name)
    has_gap = True
    revision = 2

    def rate(self, prompt: str, choices: Sequence[str], vocabulary: Vocabulary) -> Floats:
        """An unknown choice such as dog-cart counts as the mean of its parts."""
        embedding, sides = vocabulary.embedding, re.split(f"{_GAP}+", prompt)
        parts = [
            vocabulary.rows(_WORD.findall(choice) or [choice])
            if row == UNKNOWN
            else np.array([row])
            for choice, row in zip(choices, vocabulary.rows(choices), strict=True)
        ]
        rows = vocabulary.rows(_WORD.findall(" ".join(sides)))
        if any(UNKNOWN in one for one in parts) or not len(rows := rows[rows != UNKNOWN]):
            return np.full(len(choices), np.nan)
        if embedding.language_model:
            sentences = [choice.join(sides) for choice in choices]
            return np.array(list(map(np.nansum, vocabulary.log_probabilities(sentences))))

        def fit(choice: Ints) -> Any:
            if "contexts" not in embedding.parts:
                return (vocabulary.unit(choice) @ vocabulary.unit(rows).T).sum()
            assert embedding.contexts is not None
            return -np.logaddexp(0, -embedding.vectors[choice] @ embedding.contexts[rows].T).sum()

        return np.array([fit(one) / len(one) for one in parts])

    def rules(self, vocabulary: Vocabulary) -> dict[str, str]:
        if vocabulary.embedding.language_model:
            return {"accuracy": "probability of the sentence"}
        predicts = "contexts" in vocabulary.embedding.parts
        return {"accuracy": "prediction by context vectors" if predicts else "sum of cosines"}


def _read_blocks(file: SetFile) -> list[_Question]:
    top = [_BLOCK_LINE.fullmatch(text) for _, text in file.lines[: MAX_TITLE_ROWS + 2]]
    letters = [found[2] and found[2].lower() if found else "" for found in top]
    first = next((at for at in range(len(top)) if letters[at : at + 2] == [None, "a"]), None)
    if first is None:
        return []
    questions: list[_Question] = []
    for number, text in file.lines[first:]:
        found = _BLOCK_LINE.fullmatch(text)
        if found and found[1]:
            questions.append(_Question(number, _plain(found[1]), found[3]))
        elif found and ascii_lowercase.find(found[2].lower()) == len(questions[-1].choices):
            questions[-1].choices.append(found[3])
        else:
            raise file.error(
                number, "expected a question (`1. word`) or its next choice (`a. word`)."
            )
    return questions


def _read_table(file: SetFile) -> list[_Question]:
    names, rows = file.header(lambda names: find_columns(names, [PROMPT, "a", "b"]))
    if not names:
        return []
    prompt = next(at for at, name in enumerate(names) if re.fullmatch(PROMPT, name))
    choices = [names.index(letter) for letter in ascii_lowercase if letter in names]
    numbers, answers = find_columns(names, [_NUMBER]), find_columns(names, ["answer"])
    for row in rows:
        if len(row.cells) > len(names):
            raise file.error(row.line, "more cells than the header has. Quote the question.")
    return [
        _Question(
            row.line,
            _plain(row.cell(numbers[0])) if numbers else str(place),
            row.cell(prompt),
            list(map(row.cell, choices)),
            row.cell(answers[0]) if answers else "",
        )
        for place, row in enumerate(rows, 1)
    ]


def _read_key(file: SetFile) -> dict[str, str]:
    """The letter for each number. A question that this misses is reported as unanswered."""
    key: dict[str, str] = {}
    columns = None
    for number, text in file.lines:
        cells = [cell.strip(' "').lower() for cell in re.split(r"[\t,;|]", text)]
        columns = columns or find_columns(cells, [_NUMBER, "answer"])
        if columns and max(columns) < len(cells):
            text = " ".join(cells[column] for column in columns)
        found = _ANSWER_ROW.fullmatch(text)
        if found and key.setdefault(_plain(found[1]), found[2]) != found[2]:
            raise file.error(number, f"a second answer to question {found[1]}. Keep one.")
    return key


def _plain(number: str) -> str:
    return number.removesuffix(".0").lstrip("0")
