"""Lexicons: a line for each head word, which its neighbours follow."""

import csv
import re
from collections.abc import Collection
from functools import partial
from pathlib import Path
from unicodedata import normalize

from embzoo.plugin import DataError, Embedding, NamedFile, did_you_mean
from embzoo_builtins.postprocessors.folding import by_frequency, capitals

_SOURCE = (
    "https://raw.githubusercontent.com/mfaruqui/retrofitting/"
    "6f4653748e9f5aecf71bb35d69621e0996e68204/lexicons/"
)
_PUBLISHED = {
    "ppdb": ("ppdb-xl.txt", "5f753c4569ea8adf4b5571f0baa9102d459a9c29438a84e01be78fbd6bd80656"),
    "framenet": (
        "framenet.txt",
        "dd91d857855238c1ee152f19da0fc5dda4af129ef4a77f02eb4e1120e91ad286",
    ),
}
_SAMPLE_LINES = 1000
_composed = partial(normalize, "NFC")
_TYPED_MARK = re.compile(r"[,;:](?<=\w.)(?=[ \t])")  # as in `happy: glad, merry`


def find_lexicon(lexicon: str) -> Path:
    """The file of a named lexicon, or else the path given."""
    if lexicon.lower() in _PUBLISHED:
        filename, sha256 = _PUBLISHED[lexicon.lower()]
        return NamedFile(filename, _SOURCE + filename, sha256).fetch()
    path = Path(lexicon).expanduser()
    if not path.is_file():
        raise DataError(
            f"There is no lexicon file {lexicon}.{did_you_mean(lexicon, _PUBLISHED)} "
            f"Give a path, or one of the names {' and '.join(_PUBLISHED)}."
        )
    return path


def read_lexicon(path: Path) -> list[list[str]]:
    """The words of each line, parted by whitespace or, in a spreadsheet's file, by , or ;."""
    from xopen import xopen

    try:
        with xopen(path, "rt", encoding="utf-8-sig", threads=0) as file:
            lines = [line for line in file if not line.startswith("# ")]
        if delimiter := _delimiter(lines):
            lines = [re.sub(r"\t|: ", delimiter, line) for line in lines]
            cells = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
            entries = [["_".join(cell.split()) for cell in row if cell.strip()] for row in cells]
        else:
            entries = [line.split() for line in _TYPED_MARK.sub("", "".join(lines)).split("\n")]
    except UnicodeError as error:
        raise DataError(f"The lexicon {path} is not UTF-8 text. Save it as UTF-8.") from error
    except csv.Error as error:
        raise DataError(f"The lexicon {path} is a broken table: {error}. Mend it.") from error
    return [entry for entry in entries if entry]


def _delimiter(lines: list[str]) -> str | None:
    """The mark that most lines of several words have, if they have one."""
    sample = lines[:: 1 + len(lines) // _SAMPLE_LINES]
    for mark in ";,":
        marked = sum(mark in line for line in sample)
        if marked > sum(mark not in line and len(line.split()) > 1 for line in sample):
            return mark
    return None


def match_words(listed: Collection[str], embedding: Embedding) -> dict[str, int]:
    """The row for each word of a lexicon that has one.

    A word stands for itself. If the model lacks it, it stands for its variant with the fewest
    capitals, but in a cased model never for one that the lexicon lists in its own right.
    """
    words = embedding.words
    exact = {word: row for row, word in enumerate(words)}
    cased = any(word != word.lower() for word in words)
    variants: dict[str, int] = {}
    for row in by_frequency(embedding):
        if not (cased and words[row] in listed):
            best = variants.setdefault(key := _composed(words[row].lower()), row)
            if best != row and capitals(words[row]) < capitals(words[best]):
                variants[key] = row
    rows = {}
    for word in listed:
        found = exact.get(word, exact.get(_composed(word)))
        if found is not None or (found := variants.get(_composed(word.lower()))) is not None:
            rows[word] = found
    return rows
