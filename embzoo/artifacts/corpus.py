"""A corpus: a vocabulary, and the text as one stream of word ids."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, pairwise
from typing import Any, NamedTuple, NotRequired, TypedDict, cast

import numpy as np

from embzoo.arrays import Ints, Mask
from embzoo.artifacts.marks import DOCUMENT_END, HOLE, MARKS, PUNCTUATION
from embzoo.runtime.job import Job, spans
from embzoo.runtime.scratch import release


class Phrase(NamedTuple):
    """Joins apply pass by pass: greedily from the left, and never across lines."""

    word: str
    left: str
    right: str
    score: float
    occurrences: int
    """How often the two stood side by side when they were scored."""
    round: int
    """The pass that joined them, from 1."""


_SPAN = 1 << 20
_MARKS = np.array([PUNCTUATION, *MARKS], np.int32)


class TextStage(TypedDict):
    """A stage that made the corpus's words, and that new text must therefore pass through."""

    name: str
    options: dict[str, bool | int | float | str]
    package: str
    revision: NotRequired[int]
    after_round: int
    """The last round of phrases that came before it."""
    repeatable: bool
    """False if what it makes of a text depends on the rest of the corpus."""


def text_stage(record: Any, after_round: int, repeatable: bool) -> TextStage:
    """From a stage's record in a manifest."""
    own = {key: record[key] for key in ("name", "options", "package", "revision")}
    return cast(TextStage, own | {"after_round": after_round, "repeatable": repeatable})


@dataclass(frozen=True)
class _Rewrite:
    """A pending change to a stream: id `i` becomes `ids[starts[i + 4]:starts[i + 5]]`.

    Filters change this table alone, so the stream is rewritten once however many there are.
    """

    starts: Ints
    ids: Ints

    @classmethod
    def identity(cls, size: int) -> "_Rewrite":
        return cls(np.arange(size + 5), np.arange(-4, size, dtype=np.int32))

    def renumbered(self, new_ids: Ints) -> "_Rewrite":
        return _Rewrite(
            self.starts, np.concatenate([_MARKS, new_ids], dtype=np.int32)[self.ids + 4]
        )

    def without(self, mark: int) -> "_Rewrite":
        kept = self.ids != mark
        return _Rewrite(np.concatenate([[0], np.cumsum(kept)])[self.starts], self.ids[kept])


@dataclass(frozen=True, eq=False)
class Corpus:
    """Words by falling count, ties in alphabetical order, and the text as their ids."""

    words: list[str]
    counts: Ints
    _source: Ints = field(repr=False)
    _job: Job = field(repr=False)
    phrases: tuple[Phrase, ...] = ()
    """The joins that made some of the words."""
    text_stages: tuple[TextStage, ...] = ()
    """The tokenizer, then the stages that rewrote words. The core fills them in."""
    _rewrite: _Rewrite | None = field(default=None, repr=False)
    _word_maps: list[object] = field(default_factory=list, repr=False)
    """What `map_words` was called with, by which the core tells that a stage rewrites words."""
    _has_punctuation: bool = field(default=False, repr=False)
    _shows_punctuation: bool = field(default=False, repr=False)

    @cached_property
    def tokens(self) -> Ints:
        """The stream: int32 word ids, with `HOLE`, `LINE_END` and `DOCUMENT_END` among them."""
        rewrite = self._rewrite
        if rewrite is None:
            return self._source
        from embzoo.artifacts.kernels import expand

        rewrite = rewrite if self._shows_punctuation else rewrite.without(PUNCTUATION)

        def expand_span(span: tuple[int, int]) -> Ints:
            return expand(self._source[span[0] : span[1]], rewrite.starts, rewrite.ids)

        spool = self._job.spool(np.int32)
        for part in self._job.map(expand_span, spans(len(self._source), _SPAN)):
            spool.append(part)
            release(self._source)
        return spool.finish()

    @cached_property
    def line_spans(self) -> list[tuple[int, int]]:
        """Ranges of `tokens` that hold whole lines, for work that is split across threads."""
        from embzoo.artifacts.kernels import line_starts

        return list(pairwise(line_starts(self.tokens, _SPAN).tolist()))

    def punctuated(self) -> "Corpus":
        """The same corpus, with `PUNCTUATION` among its tokens, if the tokenizer marked any."""
        return replace(self, _shows_punctuation=True) if self._has_punctuation else self

    def keep(self, kept: Mask | Sequence[bool]) -> "Corpus":
        """Only the words marked true. Each of the others leaves a hole."""
        rows = np.flatnonzero(np.asarray(kept, bool).reshape(len(self.words)))
        return self._reordered(rows.tolist(), self._pending)

    def without_holes(self) -> "Corpus":
        """Holes deleted, so that windows reach across them."""
        return replace(self, _rewrite=self._pending.without(HOLE))

    def map_words(self, rewrite: Callable[[str], list[str]]) -> "Corpus":
        """Each word replaced by any number of words. None leaves no hole; "" is punctuation."""
        self._word_maps.append(rewrite)
        index: defaultdict[str, int] = defaultdict(count().__next__)
        index[""] = PUNCTUATION
        pieces: list[str] = []
        ends = [0]
        for word in self.words:  # one flat list: a list for each word would keep the collector busy
            pieces += rewrite(word)
            ends.append(len(pieces))
        ids = np.fromiter(map(index.__getitem__, pieces), np.int32, len(pieces))
        lengths = np.diff(ends)
        del index[""]
        counts = np.bincount(ids + 4, np.repeat(self.counts, lengths), len(index) + 4)
        starts = np.concatenate([np.arange(5), np.add(ends[1:], 4)])
        marked = self._has_punctuation or bool(counts[0])
        source, counts = self.punctuated().tokens, counts[4:].astype(np.int64)
        mapped = Corpus(
            list(index), counts, source, self._job, self.phrases, _has_punctuation=marked
        )
        return mapped._sorted(_Rewrite(starts, np.concatenate([_MARKS, ids])))

    def with_tokens(
        self, words: list[str], counts: Ints, tokens: Ints, phrases: Sequence[Phrase] = ()
    ) -> "Corpus":
        """A corpus of another stream. Its words may come in any order; unused ones are dropped."""
        lowest = 0
        for start, stop in spans(len(tokens), _SPAN):  # kernels index by them unchecked
            lowest = min(lowest, int(tokens[start:stop].min()))
            if lowest < PUNCTUATION or tokens[start:stop].max() >= len(words):
                raise ValueError("a token is neither a mark nor the id of a word")
            release(tokens)
        if not len(tokens) or tokens[-1] != DOCUMENT_END:  # kernels stop at nothing else
            raise ValueError("the stream of tokens does not end with DOCUMENT_END")
        unsorted = Corpus(words, counts, tokens, self._job, (*self.phrases, *phrases))
        return replace(unsorted, _has_punctuation=lowest == PUNCTUATION)._sorted(unsorted._pending)

    def with_job(self, job: Job) -> "Corpus":
        """The same corpus, with any stream that is derived from it kept in that job's scratch."""
        return replace(self, _job=job)

    @property
    def _pending(self) -> _Rewrite:
        return self._rewrite or _Rewrite.identity(len(self.words))

    def _sorted(self, rewrite: _Rewrite) -> "Corpus":
        used = np.flatnonzero(self.counts).tolist()
        alphabetical = np.array(sorted(used, key=self.words.__getitem__), np.int64)
        rows = alphabetical[np.argsort(-self.counts[alphabetical], kind="stable")]
        return self._reordered(rows.tolist(), rewrite)

    def _reordered(self, rows: list[int], rewrite: _Rewrite) -> "Corpus":
        new_ids = np.full(len(self.words), HOLE, np.int32)
        new_ids[rows] = np.arange(len(rows))
        words = [self.words[row] for row in rows]
        return replace(
            self, words=words, counts=self.counts[rows], _rewrite=rewrite.renumbered(new_ids)
        )
