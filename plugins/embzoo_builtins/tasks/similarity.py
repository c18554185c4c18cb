"""Word similarity: how well cosines rank pairs as people did."""

import re

import numpy as np

from embzoo.plugin import Floats, Job, row_norms
from embzoo.plugin.tasks import MAX_TITLE_ROWS, Items, Row, SetFile, Task, Vocabulary, find_columns
from embzoo_builtins.tasks.columns import Columns, to_number
from embzoo_builtins.tasks.named import named_sets

_SIDE = "(word|term|item|w|sentence|sent|text|s)"
_SENTENCE_WORDS = 3
_WORDS = (f"{_SIDE}[1a]|first(word)?", f"{_SIDE}[2b]|second(word)?")
_RATINGS = (
    "(human|gold|mean|average|similarity|sim)?(score|rating)|similarity|simlex[0-9]*|humanmean",
    "sim|relatedness|human|gold|mean|average|avg|value|label",
)
_NOT_RATINGS = ("", "id", "index", "no", "nr", "row", "unnamed0")
_MISSING = re.compile(
    r"|\W+|n/?a|nan|none|null|[-+]?(inf(inity)?|[#\d].*)|.* [\d.,]+|.*\d\W\d+", re.IGNORECASE
)
_PART_OF_SPEECH = re.compile(r"(.+)-[nvjar]")


class Similarity(Task):
    """Spearman's ρ between the cosines of word pairs and people's ratings."""

    name = "similarity"
    layout = "two words and a rating on each line"
    sets = named_sets(name)
    of_sentences = False

    def read(self, file: SetFile) -> Items | None:
        names, rows = file.header(_is_header)
        columns = Columns.of(rows)
        words = find_columns(names, _WORDS)
        leading = [c for c in columns.words if c < min(columns.numbers, default=0)]
        if find_columns(names, ["(word|term|item|w)[3c]"]) or (len(leading) > 3 and not names):
            return None
        if not names and not columns.words and len(columns.variety) == 3:
            words, columns = [0, 1], Columns([], [2], {})  # the keys are numbers themselves
        if not names and find_columns(_loose_header(file, columns.numbers), _WORDS[:1]):
            return None  # a header with word1 but no word2
        words = words or columns.most_varied(2)
        rating = _rating_column(file, names, columns, words) if len(words) == 2 else None
        lengths = [len(row.cell(column).split()) for row in rows[:200] for column in words]
        if rating is None or (sum(lengths) > _SENTENCE_WORDS * len(lengths)) != self.of_sentences:
            return None
        rows = rows if names else _below_header(file, rows, words, rating)
        pairs = [(row.cell(words[0]), row.cell(words[1])) for row in rows]
        for row, pair in zip(rows, pairs, strict=True):
            if not all(pair):
                raise file.error(row.line, f"a word is missing. Write {self.layout}.")
            if names and len(row.cells) > len(names) and file.delimiter in (",", None):
                raise file.error(
                    row.line,
                    "more cells than the header has. Part the cells with tabs, "
                    "if a word holds a space or a rating holds a comma.",
                )
        tagged = [_PART_OF_SPEECH.fullmatch(word) for pair in pairs for word in pair]
        if all(tagged):
            pairs = [(first[:-2], second[:-2]) for first, second in pairs]
        return Items(pairs, _ratings(file, rows, rating))

    def answer(self, items: Items, vocabulary: Vocabulary, job: Job) -> dict[str, Floats]:
        return {"spearman": vocabulary.cosines(*vocabulary.table(items.words).T)}


class Sentences(Similarity):
    """Spearman's ρ between the cosines of the vectors of pairs of texts and people's ratings."""

    name = "sentences"
    layout = "two sentences and a rating on each line"
    sets = named_sets(name)
    of_sentences = True

    def answer(self, items: Items, vocabulary: Vocabulary, job: Job) -> dict[str, Floats]:
        one, other = (vocabulary.embed(side) for side in zip(*items.words, strict=True))
        lengths = row_norms(one) * row_norms(other)
        return {"spearman": (one * other).sum(axis=1) / np.where(lengths, lengths, np.nan)}


def _is_header(names: list[str]) -> bool:
    if len(names) < 3 or any(name.isdigit() for name in names[:4]):
        return False
    return bool(find_columns(names, _WORDS))


def _rating_column(
    file: SetFile, names: list[str], columns: Columns, words: list[int]
) -> int | None:
    numbers = [column for column in columns.numbers if column not in words]
    if not names:
        names = _loose_header(file, numbers)
    for pattern in _RATINGS:
        if found := find_columns(names, [pattern]):
            return found[0]
    numbers = [c for c in numbers if c >= len(names) or names[c] not in _NOT_RATINGS]
    if names and len(numbers) > 1:
        raise file.error(
            file.rows[0].line, "several columns hold numbers. Name the one to use `score`."
        )
    return next((c for c in numbers if c > words[1]), numbers[-1] if numbers else None)


def _loose_header(file: SetFile, numbers: list[int]) -> list[str]:
    """The names in a header that does not call its words word1 and word2."""
    if not numbers:
        return []
    top = file.rows[:MAX_TITLE_ROWS]
    above = top[: next((at for at, r in enumerate(top) if to_number(r.cell(numbers[0]))), 0)]
    above = [row for row in above if to_number(row.cell(numbers[0])) is None]
    if not above or len(above[-1].cells) <= numbers[-1] or to_number(above[-1].cell(numbers[-1])):
        return []
    return [re.sub(r"[\W_]", "", cell.lower()) for cell in above[-1].cells]


def _below_header(file: SetFile, rows: list[Row], words: list[int], rating: int) -> list[Row]:
    """The rows from the first pair on. A pair that lacks its rating is no header."""
    for place, row in enumerate(rows[:MAX_TITLE_ROWS]):
        cell = row.cell(rating)
        is_pair = all(map(row.cell, words)) and (bool(cell) or file.delimiter is not None)
        if is_pair and (to_number(cell) is not None or _MISSING.fullmatch(cell)):
            return file.below_title(rows, place)
    return rows


def _ratings(file: SetFile, rows: list[Row], column: int) -> list[float]:
    cells = [row.cell(column) for row in rows]
    points = any("." in cell for cell in cells)
    split = file.delimiter == "," and all(map(str.isdigit, cells))
    split = split and {len(row.cells) - column for row in rows} == {1, 2}
    ratings = []
    for row, cell in zip(rows, cells, strict=True):
        rating = to_number(cell)
        if rating is None:
            raise file.error(row.line, f"the rating {cell[:40]!r} is no number. Mend or delete it.")
        if (points and "," in cell) or (split and row.cell(column + 1).isdigit()):
            raise file.error(
                row.line, "the comma in the rating is ambiguous. Write decimal points throughout."
            )
        ratings.append(rating)
    return ratings
