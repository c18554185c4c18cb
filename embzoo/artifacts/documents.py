"""A corpus as it was read: its documents, with their metadata in one table."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, groupby, pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np

from embzoo.arrays import Ints, Mask
from embzoo.artifacts.corpus import Corpus
from embzoo.artifacts.marks import DOCUMENT_END, MARKS
from embzoo.errors import CorpusError
from embzoo.runtime.job import Job, spans
from embzoo.runtime.scratch import release

_SPAN = 1 << 20
_HASHED_WORDS = 1 << 16


class Column(NamedTuple):
    """A field of the metadata: its distinct JSON values, and each document's place among them."""

    values: list[Any]
    codes: Ints


@dataclass(frozen=True, eq=False)
class Documents:
    """No document is empty, and no tokenizer has run."""

    corpus: Corpus
    """The distinct runs of text between whitespace, in order of appearance."""
    columns: Mapping[str, Column] = field(default_factory=dict)

    @cached_property
    def bounds(self) -> Ints:
        """Where each document starts in the stream, and where the last one ends."""
        return document_bounds(self.corpus.tokens)

    @property
    def lengths(self) -> Ints:
        return np.diff(self.bounds)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def describe(self, job: Job) -> dict[str, Any]:
        """The size, and a hash of the content alone: not of the path, format or whitespace."""
        words, tokens = self.corpus.words, self.corpus.tokens
        digest, documents = hashlib.sha256(), 0

        def digest_span(span: tuple[int, int]) -> tuple[bytes, int]:
            part = tokens[span[0] : span[1]]
            return hashlib.sha256(part.data).digest(), int((part == DOCUMENT_END).sum())

        for part, ends in job.map(digest_span, spans(len(tokens), _SPAN)):
            digest.update(part)
            documents += ends
            release(tokens)
        for start, stop in spans(len(words), _HASHED_WORDS):
            digest.update(msgspec.json.encode(words[start:stop]))
        size = int(self.corpus.counts.sum())
        return {"sha256": digest.hexdigest(), "tokens": size, "documents": documents}

    def matching(self, where: str, note: Callable[[str], object]) -> Mask:
        return matching(self.columns, len(self), where, note)

    def sliced(self, where: str, job: Job) -> "Documents":
        """The documents that match a condition."""
        chosen = np.flatnonzero(self.matching(where, job.listener.noted))
        if not len(chosen):
            from embzoo.io.sql import fields_in

            examples = ""
            for name in fields_in(list(self.columns), where):
                texts = sorted(str(v) for v in self.columns[name].values if v not in (None, ""))
                if all(map(str.isdigit, texts)):
                    texts.sort(key=len)
                if texts:
                    examples += f" {name} runs from {texts[0][:40]!r} to {texts[-1][:40]!r}."
            raise CorpusError(
                f"None of the {len(self):,} documents matches --where {where!r}.{examples} "
                "Text compares exactly, letter case included."
            )
        return self.take(chosen, job)

    def take(self, chosen: Ints, job: Job) -> "Documents":
        """The chosen documents, in that order and as often as they are chosen."""
        offsets = np.concatenate([[0], np.cumsum(self.lengths[chosen])])
        shifts, tokens = self.bounds[chosen] - offsets[:-1], self.corpus.tokens

        def parts() -> Iterator[Ints]:
            for start, stop in spans(offsets[-1], _SPAN):
                first, last = np.searchsorted(offsets, [start + 1, stop])
                sizes = np.diff(offsets[first - 1 : last + 1].clip(start, stop))
                yield tokens[np.arange(start, stop) + shifts[first - 1 : last].repeat(sizes)]
                release(tokens)

        columns = {name: Column(c.values, c.codes[chosen]) for name, c in self.columns.items()}
        return Documents(_renumbered(self.corpus.words, parts(), job), columns)

    def texts(self) -> Iterator[list[list[str]]]:
        """Each document's lines of chunks."""
        words = self.corpus.words
        for start, stop in pairwise(self.bounds.tolist()):
            runs = groupby(self.corpus.tokens[start:stop].tolist(), lambda token: token >= 0)
            yield [[words[token] for token in run] for is_line, run in runs if is_line]

    def metadata(self, document: int) -> dict[str, Any]:
        return {name: values[codes[document]] for name, (values, codes) in self.columns.items()}

    def respelled(self, chunks: list[str], job: Job) -> "Documents":
        """The documents with these in place of their chunks. Equal ones become one."""
        return Documents(_merged([chunks], [self.corpus.tokens], job), self.columns)

    def joined(self, other: "Documents", job: Job) -> "Documents":
        """These documents and then the other's, without metadata."""
        both = self.corpus, other.corpus
        return Documents(_merged([c.words for c in both], [c.tokens for c in both], job))


def matching(
    columns: Mapping[str, Column], size: int, where: str, note: Callable[[str], object]
) -> Mask:
    """Which rows meet an SQL condition. It is tested once for each distinct row."""
    from embzoo.io.sql import fields_in, select

    names = fields_in(list(columns), where)
    groups = np.zeros(size, np.int64)
    first = groups[:1]
    for values, codes in (used := [columns[name] for name in names]):
        _, first, groups = np.unique(
            groups * len(values) + codes, return_index=True, return_inverse=True
        )
    cells = [[v[c] for c in codes[first].tolist()] for v, codes in used]

    def ignored(name: str, words: set[str]) -> None:
        values, codes = columns[name]
        lost = np.array([str(value).strip() in words for value in values])[codes].sum()
        note(
            f"{lost:,} of {size:,} documents have text in {name!r} where a number is "
            "compared, and count as having no value."
        )

    rows = zip(*cells, strict=True) if names else [()]
    return np.isin(groups, select(names, rows, where, ignored=ignored))


def document_bounds(tokens: Ints) -> Ints:
    parts = spans(len(tokens), _SPAN)
    return np.concatenate(
        [[0], *(np.flatnonzero(tokens[a:b] == DOCUMENT_END) + a + 1 for a, b in parts)]
    )


def _merged(vocabularies: list[list[str]], streams: list[Ints], job: Job) -> Corpus:
    """Streams end to end. The ids of each are in order of appearance, and so are the result's."""
    index: defaultdict[str, int] = defaultdict(count().__next__)
    tables = [
        np.array([*map(index.__getitem__, words), *MARKS], np.int32) for words in vocabularies
    ]
    spool, counts = job.spool(np.int32), np.zeros(len(index) + 3, np.int64)
    for ids, tokens in zip(tables, streams, strict=True):
        for start, stop in spans(len(tokens), 4 * _SPAN):
            spool.append(part := ids[tokens[start:stop]])
            counts += np.bincount(part + 3, minlength=len(counts))
            release(tokens)
    return Corpus(list(index), counts[3:], spool.finish(), job)


def _renumbered(words: list[str], parts: Iterable[Ints], job: Job) -> Corpus:
    """A stream with ids in order of appearance, just as if its text had been read by itself."""
    unseen = len(words)
    ids = np.array([*[unseen] * len(words), *MARKS], np.int32)
    spool, counts, seen = job.spool(np.int32), np.zeros(len(words), np.int64), list[str]()
    for part in parts:
        fresh, first = np.unique(part[ids[part] == unseen], return_index=True)
        fresh = fresh[first.argsort()]
        ids[fresh] = len(seen) + np.arange(len(fresh))
        seen += map(words.__getitem__, fresh.tolist())
        spool.append(part := ids[part])
        counts += np.bincount(part[part >= 0], minlength=len(words))
    return Corpus(seen, counts[: len(seen)], spool.finish(), job)
