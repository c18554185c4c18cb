"""What counts as a word."""

import string
import unicodedata
from functools import cache
from typing import Any, ClassVar

from embzoo.plugin import Tokenizer, option

# The typographic apostrophe becomes the plain one; soft hyphens and stray BOMs are invisible.
_SAME_SPELLING = {0x2019: "'", 0xAD: None, 0xFEFF: None}
_LETTERS = r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*"
_JOINT = "(?:[\u200c\u200d']|_+|(?<=\\d)[.,](?=\\d))"


@cache
def _word_pattern() -> Any:
    import regex  # the standard library's \w breaks words at combining marks

    return regex.compile(Words.word_regex)


class Words(Tokenizer):
    """Take Unicode words, composed (NFC) and lower-cased, and drop punctuation.

    Apostrophes and underscores inside a word, and points and commas inside a number, stay.
    Scripts that are written without spaces must be segmented beforehand.
    """

    name = "words"
    default_for = {"text": "words"}
    word_regex: ClassVar[str] = f"{_LETTERS}(?:{_JOINT}{_LETTERS})*"

    cased: bool = option("Keep the letter case.", default=False)

    def tokenize(self, chunk: str) -> list[str]:
        if not self.cased:
            chunk = chunk.lower()
        if not chunk.isascii():
            chunk = unicodedata.normalize("NFC", chunk.translate(_SAME_SPELLING))
        if (bare := chunk.strip(string.punctuation)).isalnum():  # most are, and need no pattern
            return [bare]
        return _word_pattern().findall(chunk)  # type: ignore[no-any-return]


class Split(Tokenizer):
    """Take the tokens between whitespace exactly as written.

    This is the default for lists of tokens, which are never cut further.
    """

    name = "split"
    default_for = {"tokens": "split"}

    def tokenize(self, chunk: str) -> list[str]:
        return [chunk]
