"""What counts as a word, which words stay, and what the others leave behind."""

import string
import unicodedata
from functools import cache
from typing import Any, ClassVar

import numpy as np

from embzoo.plugin import Corpus, CorpusStage, Job, Mask, Tokenizer, WordFilter, option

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


class Min(WordFilter):
    """Keep the words that occur at least this often."""

    name = "min"
    commutes = True
    default_for = {"text": "min", "tokens": "min"}
    finding = "word2vec uses 5; Levy, Goldberg and Dagan used 100 on 1.5 billion tokens."

    count: int = option("The fewest occurrences.", default=5, least=1, most=10**12, bare=True)

    def keep(self, corpus: Corpus) -> Mask:
        return corpus.counts >= self.count


class Top(WordFilter):
    """Keep only the most frequent words; ties go to the alphabetically first."""

    name = "top"
    commutes = True

    size: int = option("The most words to keep.", default=100_000, least=1, most=10**9, bare=True)

    def keep(self, corpus: Corpus) -> Mask:
        return np.arange(len(corpus.words)) < self.size


class Del(CorpusStage):
    """Delete removed words before windowing, so that windows reach past them.

    Without it, each removed word leaves a hole that takes up a position.
    """

    name = "del"
    seeded = False
    slot = "treatment of removed words"
    rank = CorpusStage.rank + 1  # after every filter, wherever it is written
    finding = "word2vec and GloVe do this. Levy, Goldberg and Dagan found its effect small."

    def apply(self, corpus: Corpus, job: Job) -> Corpus:
        return corpus.without_holes()
