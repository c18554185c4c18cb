"""A stop-word filter, and the lists that it reads."""

import re
import unicodedata
from pathlib import Path

from embzoo.plugin import Corpus, DataError, Job, WordFilter, option, read_text

_COMMENT = re.compile(r"(^|\s)(#\s|#$|\|).*")
_SEPARATOR = re.compile(r"[,;\t]")


class Stop(WordFilter):
    """Remove stop words, in any letter case. Each leaves a hole, unless the spec has del.

    A list is UTF-8 text with a word on each line, or with commas, semicolons or tabs between
    words. A # and a space, or a |, begins a comment.
    """

    name = "stop"
    seeded = False

    words: str = option("A file of stop words; or english.", default="english", file=True)

    def locate(self, option: str) -> Path:
        built_in = self.words.lower() == "english"
        return Path(__file__).with_name("english.txt") if built_in else super().locate(option)

    def keep(self, corpus: Corpus) -> list[bool]:
        path = self.locate("words")
        listed, known = read_list(path), list(map(_folded, corpus.words))
        spaced = {entry for entry in listed if " " in entry}.difference(known)
        if entry := min(spaced, key=listed.__getitem__, default=None):
            raise DataError(
                f"Line {listed[entry]} of {path} has several words, {entry!r:.60}. Put each on a "
                "line of its own, or commas between them; begin a title with a # and a space."
            )
        # A full stop that no word of the corpus has is the end of a sentence: "the, of, and."
        stops = {entry.rstrip(".") for entry in listed.keys() - known}.union(listed)
        return [word not in stops for word in known]

    def apply(self, corpus: Corpus, job: Job) -> Corpus:
        result = super().apply(corpus, job)
        job.facts["stop_words"] = removed = len(corpus.words) - len(result.words)
        if not removed:
            job.listener.noted(f"None of the stop words ({self.words}) occurs in the corpus.")
        return result


def read_list(path: Path) -> dict[str, int]:
    """The entries of a list, folded, each with the number of its first line."""
    entries: dict[str, int] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        for field in _SEPARATOR.split(_COMMENT.sub("", line)):
            if entry := _folded(_unquoted(field.strip())):
                entries.setdefault(entry, number)
    if not entries:
        raise DataError(f"The stop list {path} holds no words. Put one on each line.")
    return entries


def _unquoted(field: str) -> str:
    quoted = len(field) > 1 and field[0] == field[-1] and field[0] in "'\""
    return field[1:-1].strip() if quoted else field


def _folded(word: str) -> str:
    return unicodedata.normalize("NFKC", word).lower().replace("’", "'")
