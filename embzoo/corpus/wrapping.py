"""Hard-wrapped text: telling it from lines that stand alone, and rejoining hyphenated words."""

import re
import string
from collections import Counter
from itertools import pairwise
from statistics import median

from embzoo.artifacts.documents import Documents
from embzoo.runtime.job import Job

_FEWEST_LINES = 4
_MOST_LINES = 1000
_WIDTHS = range(28, 161)
_SENTENCE_END = re.compile(r"""[.!?…。؟।]["'”’»)\]]*\Z""")
_INNER_STOP = re.compile(r"[^\W\d][.,;!?،।] +\w")
_ONE_WORD = re.compile(r"\W*(?:[^\W\u0e00-\U0003ffff][\w'’.-]*|\w{0,4})\W*")


def is_wrapped(head: bytes) -> bool | None:
    """Whether the lines that start a file are pieces of running text; `None` if they do not tell.

    Wrapping breaks a line when it is full, and so mostly within a sentence. Verse breaks lines
    whatever their length, and a list of sentences breaks them at their ends.
    """
    lines = [line.rstrip() for line in head.decode(errors="replace").splitlines()[:_MOST_LINES]]
    filled = [line for line in lines if line]
    if len(filled) < _FEWEST_LINES:
        return False if max(map(len, filled), default=0) > 2 * _WIDTHS.stop else None
    if median(map(len, filled)) < _WIDTHS.start:
        alone = sum(bool(_ONE_WORD.fullmatch(line.strip()[:100])) for line in filled)
        if len(filled) >= 3 * _FEWEST_LINES and alone >= 0.9 * len(filled):
            return True
    breaks = [(line, after.split(None, 1)[0]) for line, after in pairwise(lines) if line and after]
    width = sorted(map(len, filled))[int(0.95 * len(filled))]
    if width > _WIDTHS.stop:
        return False
    if len(breaks) < max(_FEWEST_LINES - 1, 0.2 * len(filled)):
        return None
    if sum(bool(_SENTENCE_END.search(line[-8:])) for line, _ in breaks) > 0.7 * len(breaks):
        return False
    within = [(line, word) for line, word in breaks if not word[0].isupper()]
    is_prose = 20 * sum(bool(_INNER_STOP.search(line)) for line in filled) >= len(filled)
    # A book of verse or a play has wrapped prose too, as a preface; a poem alone has none.
    has_prose = is_prose and sum(len(line) >= 55 for line, _ in within) >= 20
    otherwise = None if has_prose or len(breaks) < 2 * _FEWEST_LINES else False
    if len(within) < 0.4 * len(breaks) or width not in _WIDTHS:
        return otherwise
    forced = sum(len(line) + len(word) >= width for line, word in within) / len(within)
    long = sum(len(line) + len(word) >= 0.8 * width for line, word in within) / len(within)
    if not is_prose:  # sessions of equally many ids fill their lines too
        lengths = Counter(len(line.split()) for line, _ in within)
        is_even = max(lengths.values()) > 0.8 * len(within)
        return forced >= 0.9 and not is_even and len(within) >= 3 * _FEWEST_LINES
    return True if forced >= 0.8 or (long >= 0.7 and width >= 55) else otherwise


HYPHEN_MARK = "\ufdd0\ufdd1"  # noncharacters, which Unicode keeps for such internal use
_NEXT_LINE = rb"[ \t]*(?:\r\n?|\n)[ \t]*(?=[0-9A-Za-z\xc3-\xe1])"
_HYPHENS = {
    b"-": HYPHEN_MARK.encode(),
    "\u2010".encode(): HYPHEN_MARK.encode(),
    b"\xc2\xad": b"",
    b"\xc2\xac": b"",
}
HYPHENS = tuple(_HYPHENS)
_BROKEN = {
    hyphen: re.compile(hyphen + rb"(?<=[0-9A-Za-z\x80-\xbf]" + hyphen + b")" + _NEXT_LINE)
    for hyphen in HYPHENS
}
_EDGES = string.punctuation + "“”„‘’«»…—"
_HALVES = re.compile(rf"(?<!\w)(\w*){HYPHEN_MARK}(?=(\w*))")


def mark_line_end_hyphens(text: bytes) -> bytes:
    """Wrapped UTF-8 with the halves of hyphenated words together.

    Whether the hyphen belongs to the word is settled once the whole corpus has been read.
    """
    for hyphen in HYPHENS[:1] if text.isascii() else HYPHENS:
        text = _BROKEN[hyphen].sub(_HYPHENS[hyphen], text)
    return text


def rejoined(documents: Documents, job: Job) -> Documents:
    """`govern-` and `ment` become one word; `well-` and `known` keep their hyphen.

    The commoner spelling in the corpus wins. If it has neither, two known words keep the hyphen.
    """
    chunks = documents.corpus.words
    counts: dict[str, int] = {}
    for chunk, count in zip(chunks, documents.corpus.counts.tolist(), strict=True):
        word = chunk.strip(_EDGES).lower()
        counts[word] = counts.get(word, 0) + count

    def settle(found: re.Match[str]) -> str:
        left, right = found[1].lower(), found[2].lower()
        closed, hyphenated = (counts.get(left + gap + right, 0) for gap in ("", "-"))
        if closed or hyphenated:
            return found[1] + "-" * (hyphenated > closed)
        is_name = found[2][:1].isupper() and not found[1].isupper()
        is_compound = is_name or not (left + right).isalpha() or {left, right} <= counts.keys()
        return found[1] + "-" * is_compound

    return documents.respelled(
        [_HALVES.sub(settle, c) if HYPHEN_MARK in c else c for c in chunks], job
    )
