"""What counts as a word."""

import html.entities
import re
import string
from functools import cache, cached_property
from typing import Any, ClassVar
from unicodedata import normalize

from embzoo.plugin import Corpus, CorpusError, Tokenizer, option

_INVISIBLE = (
    "\xad\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2066\u2067\u2068\u2069\ufeff"
)
_SAME_SPELLING = (
    {"’": "'", "\u2010": "-", "\u2011": "-"}
    | dict.fromkeys(_INVISIBLE, "")
    | {ligature: normalize("NFKC", ligature) for ligature in "ﬀﬁﬂﬃﬄﬅﬆ"}
)
_ENTITY = re.compile(r"&(?:amp;)*(#\d{1,7};|#[xX][\da-fA-F]{1,6};|[a-zA-Z]{2,30}\d{0,2};)")
_TAG = re.compile(  # or as much of one as whitespace leaves in a chunk
    r"(?i)</?(?:[abipu]|[bht]r|h[1-6]|em|strong|div|span|font|img|li|[ou]l|t[dh]|su[bp]|blockquote)"
    r'(?:/?>|\Z)|\A(?:href|src|rel|class|style|target|alt|title|id)="[^"]*"?'
)
_EDGES = string.punctuation.replace("+", "").replace("#", "")

# Unicode's Word_Break classes (UAX #29). Unlike there, a colon or a full stop parts two words,
# and a run of Han or Thai is not cut into letters.
_LETTERS = r"[\p{L}\p{N}\p{WB=ALetter}][\p{L}\p{N}\p{M}\p{WB=ALetter}་]*"
_JOINT = (
    "['\u200c\u200d]|"
    r"[\p{WB=ExtendNumLet}]+|(?<=\p{L})(?![:：])[\p{WB=MidLetter}](?=\p{L})"
    r'|(?<=[\p{WB=Hebrew_Letter}\p{M}])"(?=[\p{WB=Hebrew_Letter}])'
    r"|(?<=\d)(?![;；，])[\p{WB=MidNum}.](?=\d)"
)
_WORD = f"{_LETTERS}(?:(?:{_JOINT}){_LETTERS})*"
_ELIDED = (  # French, Italian and Catalan
    "(?i:[cdjlmnstv]|(?:jus|lors|puis|quoi)?qu|(?:d[ae]|ne|su|a|co|que)ll|un|nessun|quest|anch|ch"
    r"|com|cos|dov|senz|sant|tutt)(?='(?i:[aeiouyhàâäéèêëíîïóòôöúùûüœæ\d]))"
)
_INITIALS = r"\p{L}(?:\.\p{L}(?![\p{L}\p{N}\p{M}]))+"
_AHEAD = r"(?:[\p{L}\p{N}]-?){0,40}"
_CODE = rf"(?={_AHEAD}\d)(?={_AHEAD}\p{{L}}){_WORD}(?:-{_WORD})+"
_SIGNS = r"(?:(?<=[A-Za-z])(?:\+\+\d*|#)(?![\p{L}\p{N}+#]))?"
_PICTURE = "\\p{Extended_Pictographic}[\ufe0f\\p{Emoji_Modifier}\U000e0020-\U000e007f]*"
_EMOJI = f"\\p{{Regional_Indicator}}{{2}}|(?![©®™‼⁉↔-↪▪-◾]){_PICTURE}(?:\u200d{_PICTURE})*"

# Without these, ASCII needs only a pattern that is several times as fast.
_SPECIAL = re.compile(r"[\d_+#]|'[aeiouyhAEIOUYH]|\.[a-zA-Z](?![a-zA-Z])")
_PLAIN_WORD = re.compile(r"[a-zA-Z]+(?:'[a-zA-Z]+)*")

_UNSPACED = {
    "Chinese or Japanese": r"(?:[\p{Han}\p{Hiragana}]\p{Katakana}*){5}",
    "Thai, Lao, Khmer or Burmese": r"\p{Line_Break=SA}{20}",
    "Tibetan": r"(?:[^་\n]{1,9}་){5}",
}
"""Runs that are longer than nearly all words of these scripts."""
_UNSPACED_SHARE = 0.4


@cache
def _compiled(pattern: str) -> Any:
    import regex  # the standard library knows no Unicode properties

    return regex.compile(pattern)


def _character(entity: re.Match[str]) -> str:
    known = entity[1][0] == "#" or entity[1] in html.entities.html5
    return html.unescape(f"&{entity[1]}") if known else entity[0]


class Words(Tokenizer):
    """Take Unicode words, composed (NFC) and lower-cased, and drop punctuation.

    These stay whole: don't, 3.14, u.s.a, new_york, covid-19, c++ and emoji. An elided article
    parts from its word, as in l'église. Stray HTML tags and entities are no words.
    Scripts without spaces must be segmented.
    """

    name = "words"
    reported_as = "The text was cut at Unicode word boundaries, without punctuation"
    revision = 2
    default_for = {"text": "words"}
    word_regex: ClassVar[str] = f"{_ELIDED}|{_INITIALS}|{_CODE}|{_WORD}{_SIGNS}|{_EMOJI}"

    cased: bool = option("Keep the letter case.", default=False)
    dotless: bool = option("Lower-case I to ı, as Turkish and Azeri do.", default=False)

    def respellings(self) -> dict[str, str]:
        lowered = {"İ": "i"} | ({"I": "ı"} if self.dotless else {})
        return _SAME_SPELLING | ({} if self.cased else lowered)

    def tokenize(self, chunk: str) -> list[str]:
        chunk = self._normalised(chunk)
        if (bare := chunk.strip(_EDGES)).isalnum():  # most are, and need no pattern
            return [bare]
        if bare.isascii() and not _SPECIAL.search(bare):
            return _PLAIN_WORD.findall(bare)
        return _compiled(self.word_regex).findall(chunk)  # type: ignore[no-any-return]

    def punctuated(self, chunk: str) -> list[str]:
        if (chunk := self._normalised(chunk)).isalnum():
            return [chunk]
        parts = _compiled(f"({self.word_regex})").split(chunk)
        # Gaps and words alternate. A hyphen between two words does not keep them apart.
        return [
            part if at % 2 else ""
            for at, part in enumerate(parts)
            if part and not (part == "-" and 0 < at < len(parts) - 1)
        ]

    def check_words(self, corpus: Corpus) -> None:
        wide = [
            (word, count)
            for word, count in zip(corpus.words, corpus.counts.tolist(), strict=True)
            if len(word) > 4 and word[1] >= "\u0e00"
        ]
        if not wide:
            return
        size = corpus.counts @ list(map(len, corpus.words))
        for script, pattern in _UNSPACED.items():
            runs = [(word, count) for word, count in wide if _compiled(pattern).search(word)]
            if sum(len(word) * count for word, count in runs) > _UNSPACED_SHARE * size:
                raise CorpusError(
                    f"The text seems to be {script} without spaces between its words, as in "
                    f"{runs[0][0][:20]!r}. For Chinese, install embzoo-extras[chinese] and add its "
                    'tokenizer, as in "@default|chinese". Otherwise segment the text first; or '
                    "add split, if these are words."
                )

    @cached_property
    def _table(self) -> dict[int, str]:
        return str.maketrans(self.respellings())

    def _normalised(self, chunk: str) -> str:
        if "&" in chunk or "<" in chunk or "=" in chunk:
            chunk = _TAG.sub(" ", _ENTITY.sub(_character, chunk))
        if chunk.isascii() and not self.dotless:
            return chunk if self.cased else chunk.lower()
        chunk = normalize("NFC", chunk).translate(self._table)
        return normalize("NFC", chunk if self.cased else chunk.lower())


class Split(Tokenizer):
    """Take the tokens between whitespace exactly as written.

    This is the default for lists of tokens, which are never cut further.
    """

    name = "split"
    reported_as = "Tokens were taken as written"
    default_for = {"tokens": "split"}

    def tokenize(self, chunk: str) -> list[str]:
        return [chunk]
