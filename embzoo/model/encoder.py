"""The one place where new text becomes a model's words, as its corpus did."""

import re
import string
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import chain, count, pairwise
from operator import itemgetter
from typing import Any, cast
from unicodedata import category, normalize

import numpy as np

from embzoo.arrays import Ints
from embzoo.artifacts.corpus import Corpus
from embzoo.artifacts.embedding import Embedding
from embzoo.artifacts.marks import DOCUMENT_END, PUNCTUATION
from embzoo.contracts.catalog import installed
from embzoo.contracts.hooks import PROJECT
from embzoo.contracts.roles import CorpusStage, Tokenizer
from embzoo.errors import QueryError, SpecError, warn
from embzoo.runtime.job import Job, Listener, balanced_spans

_REMEMBERED_CHUNKS = 1 << 17
_PARTS = re.compile(r"(?<=\w)(?:-|\.(?!\d))(?=\w)")
_DECORATED = re.compile(r"(?:/?\w+[/:])+([^/:]+)|(.+?)(?:[_/|#%]+[A-Z]+|[-_./|#][a-z]|[#%]\d+)")
_TEXT_END = "\0"
_STRINGS = {str, np.str_}
Lines = list[list[str]]


class Encoder:
    """An embedding's tokenizer, the stages that rewrote its words, its phrases and its case."""

    def __init__(self, embedding: Embedding) -> None:
        self._words, self._stages = embedding.words, embedding.text_stages
        self._passes: dict[int, dict[tuple[str, str], str]] = {}
        for phrase in embedding.phrases:
            self._passes.setdefault(phrase.round, {})[phrase.left, phrase.right] = phrase.word

    @cached_property
    def index(self) -> dict[str, int]:
        """The row of each word."""
        return dict(zip(self._words, range(len(self._words)), strict=True))

    @cached_property
    def tokenizer(self) -> Tokenizer | None:
        """Imported vectors have none."""
        return _installed(self._stages[0]) if self._stages else None

    @cached_property
    def caseless(self) -> bool:
        """Whether the vocabulary has no capitals, as after `fold`."""
        everything = "".join(self._words)
        return everything == everything.lower() != everything.upper()

    def tokenize(self, texts: Iterable[str | Sequence[str]]) -> Lines:
        """The words of each text or list of tokens, known or not."""
        lines: Lines = []
        ends, any_text = [0], False
        for text in texts:
            if isinstance(text, str):
                cut, any_text = self._cut, True
                for line in text.replace("\r", "\n").split("\n"):
                    lines.append([word for chunk in line.split() for word in cut(chunk)])
            elif isinstance(text, Iterable) and set(map(type, tokens := list(text))) <= _STRINGS:
                lines.append(tokens)
            else:
                raise QueryError(f"A text is a string or a list of strings, not {text!r:.40}.")
            ends.append(len(lines))
        lines = self._rewritten(lines, strict=any_text)
        if self._passes:
            lines = [list(filter(None, line)) for line in lines]
        words = [list(chain.from_iterable(lines[a:b])) for a, b in pairwise(ends)]
        return [[word.lower() for word in text] for text in words] if self.caseless else words

    def number(self, texts: Sequence[str | Sequence[str]]) -> tuple[Ints, Ints, list[str]]:
        """What `tokenize` gives: a stream of places in a list of words, each text's bounds in it,
        and that list."""
        if self._steps or not set(map(type, texts)) <= _STRINGS:
            return _numbered(self.tokenize(texts))
        # No word depends on its neighbours, so each distinct chunk is cut once.
        stream, bounds, chunks = _numbered_chunks(cast(Sequence[str], texts))
        pieces, starts, words = _numbered(list(map(self._cut, chunks)))
        sizes = np.diff(starts)[stream]
        ends = np.append(0, sizes.cumsum())
        tokens = pieces[np.arange(ends[-1]) + (starts[stream] - ends[:-1]).repeat(sizes)]
        return tokens, ends[bounds], [word.lower() for word in words] if self.caseless else words

    def encode(self, chunks: Corpus, job: Job, unseen: bool = False) -> Corpus:
        """A whole corpus as `tokenize` would cut it. Unless `unseen`, unknown words leave holes."""
        corpus = chunks.with_job(job).map_words(self._cut.__wrapped__)  # type: ignore[attr-defined]
        corpus = self.rewrite(corpus, job)
        return corpus.keep([unseen or word in self.index for word in corpus.words])

    def rewrite(self, corpus: Corpus, job: Job) -> Corpus:
        """A tokenized corpus after the model's phrases, rewriting stages and case."""
        for step in self._steps:
            is_stage = "repeatable" in step
            corpus = _installed(step).apply(corpus, job) if is_stage else _joined(corpus, step, job)
        if self.caseless and not all(word == word.lower() for word in corpus.words):
            corpus = corpus.map_words(lambda word: [word.lower()])
        return corpus

    def respell(self, word: str) -> str | None:
        """The known word that a typed one becomes, if it loses no symbol: `C++` is not `c`."""
        with suppress(QueryError):  # a plugin may be gone
            (words,) = self.tokenize([word])
            if len(words) == 1 and words[0] in self.index and _symbols(word) == _symbols(words[0]):
                return words[0]
        return None

    def may_hold(self, chunks: list[str], word: str) -> list[int]:
        """The places of all chunks that could give a word, found without tokenizing them."""
        tokenizer, letters = self.tokenizer, word.lower()
        by_pattern = tokenizer and tokenizer.word_regex and len(self._stages) == 1
        if not (tokenizer and by_pattern) or any(map(str.isascii, tokenizer.respellings())):
            return list(range(len(chunks)))
        return [
            place
            for place, chunk in enumerate(chunks)
            if letters in chunk.lower() or "&" in chunk or not chunk.isascii()  # & starts an entity
        ]

    def decorated(self, words: Iterable[str]) -> list[str]:
        """The keys that are one of these words with a prefix or a tag: /c/en/queen, queen_NOUN."""
        wanted = {word.lower() for word in words}
        found = filter(None, map(_DECORATED.fullmatch, self._words))
        return [key[0] for key in found if (key[1] or key[2]).lower() in wanted]

    def spellings(self, words: Sequence[str], loose: bool = True) -> Lines:
        """For each word of a test set or lexicon, the keys to try in turn. Its case is kept.

        If `loose`, ligatures, spaces and the kind of apostrophe may differ too.
        """
        found = [[word] for word in words]
        for word, keys in zip(words, found, strict=True):
            if not (word.isascii() and word.isalnum()):
                joined = normalize("NFKC", word).replace(" ", "_")
                keys.append(normalize("NFC", word))
                keys += [joined.replace("’", "'"), joined.replace("'", "’")] * loose
        if any(stage["package"] != PROJECT for stage in self._stages):  # such as a stemmer
            try:
                for word, keys, cut in zip(words, found, self.tokenize(words), strict=True):
                    keys += cut if len(cut) == 1 and _symbols(word) == _symbols(cut[0]) else ()
            except QueryError as error:
                warn(f"{str(error).partition('. ')[0]}, so words are looked up as they are.")
        return found

    @cached_property
    def _steps(self) -> list[Any]:
        """The passes of phrases and the rewriting stages, in order."""
        stages = [(stage["after_round"] + 0.5, stage) for stage in self._stages[1:]]
        return [step for _, step in sorted([*self._passes.items(), *stages], key=itemgetter(0))]

    def _rewritten(self, lines: Lines, strict: bool) -> Lines:
        """Lines after the phrases and rewriting stages. Tokens may be spelled so already."""
        for step in self._steps:
            if "repeatable" not in step:
                lines = [_join(line, step) for line in lines]
                continue
            with suppress(*[] if strict else [QueryError]):
                lines = rewrite_lines(_installed(step), lines)
        return lines

    @cached_property
    def _cut(self) -> Callable[[str], list[str]]:
        """A chunk's words, with "" for punctuation if phrases are to be joined."""
        tokenizer = self.tokenizer or default_tokenizer()
        tokenize = tokenizer.punctuated if self._passes else tokenizer.tokenize
        is_same = self.tokenizer and self._stages[0].get("revision", 1) == tokenizer.revision

        def by_vocabulary(chunk: str) -> list[str]:
            """For words that other rules have cut: the longest spelling that is known."""
            chunk = normalize("NFC", chunk.lower() if self.caseless else chunk)
            bare = chunk.strip(string.punctuation + "“”„‘’«»…")
            if word := next(
                (w for w in (chunk, bare, bare.replace("’", "'")) if w in self.index), ""
            ):
                ends = (not chunk.startswith(word[0]), not chunk.endswith(word[-1]))
                return [""] * ends[0] + [word] + [""] * ends[1] if self._passes else [word]
            return [
                part
                for word in tokenize(chunk)
                for part in ([word] if word in self.index else _PARTS.split(word))
            ]

        return lru_cache(_REMEMBERED_CHUNKS)(tokenize if is_same else by_vocabulary)


def _numbered(lines: Lines) -> tuple[Ints, Ints, list[str]]:
    index: defaultdict[str, int] = defaultdict(count().__next__)
    ids = np.fromiter(map(index.__getitem__, chain.from_iterable(lines)), np.int32)
    return ids, np.cumsum([0, *map(len, lines)]), list(index)


def _numbered_chunks(texts: Sequence[str]) -> tuple[Ints, Ints, list[str]]:
    """The same for the texts' runs between whitespace, without a list for each text."""
    index: defaultdict[str, int] = defaultdict(count().__next__, {_TEXT_END: -1})
    parts = [np.full(1, -1, np.int32)]
    for start, stop in balanced_spans(np.cumsum([0, *(len(text) + 1 for text in texts)]), 1 << 16):
        some = (text.replace(_TEXT_END, " ") for text in texts[start:stop])
        chunks = f" {_TEXT_END} ".join([*some, ""]).split()
        parts.append(np.fromiter(map(index.__getitem__, chunks), np.int32, len(chunks)))
    ids = np.concatenate(parts)
    ends = np.flatnonzero(ids < 0)
    return ids[ids >= 0], ends - np.arange(len(ends)), list(index)[1:]


def rewrite_lines(stage: CorpusStage, lines: Lines) -> Lines:
    """What a corpus stage makes of some lines, each as a document. "" is punctuation."""
    from embzoo.runtime.resources import temporary_job

    index: defaultdict[str, int] = defaultdict(count().__next__)
    index[""] = PUNCTUATION
    filled = [line for line in lines if any(line)]
    tokens = np.array(
        [t for line in filled for t in (*map(index.__getitem__, line), DOCUMENT_END)], np.int32
    )
    if not filled:
        return lines
    del index[""]
    with temporary_job(1, Listener()) as job:
        counts = np.bincount(tokens[tokens >= 0])
        result = stage.apply(
            Corpus([], counts, tokens, job).with_tokens([*index], counts, tokens), job
        ).punctuated()
        documents = np.split(result.tokens, np.flatnonzero(result.tokens == DOCUMENT_END) + 1)[:-1]
        if len(documents) != len(filled):
            raise QueryError(f"The stage {stage.name} does not keep texts apart.")
        words = (
            [result.words[t] if t >= 0 else "" for t in part.tolist() if t >= 0 or t == PUNCTUATION]
            for part in documents
        )
        return [next(words) if any(line) else line for line in lines]


def _installed(stage: Any) -> Any:
    remedy = "give lists of tokens as the model spells them"
    if not stage["repeatable"]:
        raise QueryError(
            f"The model's words were made by the stage {stage['name']}, which needs the whole "
            f"corpus. Instead of text, {remedy}."
        )
    try:
        return installed().instance(stage)
    except (SpecError, TypeError) as error:
        raise QueryError(
            f"The model's words were made by the stage {stage['name']}, which is not installed. "
            f"Install or register it (from {stage['package']}), or {remedy}."
        ) from error


def default_tokenizer() -> Tokenizer:
    """The tokenizer that a spec implies for text."""
    from embzoo.spec.plan import plan

    return next(stage for stage in plan("@default").stages if isinstance(stage, Tokenizer))


def _join(tokens: list[str], joins: Mapping[tuple[str, str], str]) -> list[str]:
    """One pass, greedy from the left. A token just joined starts no other join."""
    joined: list[str] = []
    free = False
    for token in tokens:
        if free and (phrase := joins.get((joined[-1], token))) is not None:
            joined[-1], free = phrase, False
        else:
            joined.append(token)
            free = True
    return joined


def _joined(corpus: Corpus, joins: Mapping[tuple[str, str], str], job: Job) -> Corpus:
    """`_join` on a whole stream."""
    corpus, size = corpus.punctuated(), len(corpus.words)
    index = dict(zip(corpus.words, count()))
    known = {index[a] * size + index[b]: w for (a, b), w in joins.items() if {a, b} <= index.keys()}
    keys = np.array([*sorted(known), size * size])
    ids = np.array(
        [index.setdefault(known[key], len(index)) for key in keys[:-1].tolist()], np.int32
    )
    spool, counts = job.spool(np.int32), np.zeros(len(index), np.int64)
    for start, stop in corpus.line_spans:
        part = corpus.tokens[start:stop].astype(np.int64)
        pairs = np.where((part[:-1] >= 0) & (part[1:] >= 0), part[:-1] * size + part[1:], -1)
        places = keys.searchsorted(pairs)
        at = np.flatnonzero(keys[places] == pairs)
        run_starts = np.maximum.accumulate(np.where(np.diff(at, prepend=-2) > 1, at, 0))
        at = at[(at - run_starts) % 2 == 0]
        part[at] = ids[places[at]]
        spool.append(part := np.delete(part, at + 1).astype(np.int32))
        counts += np.bincount(part[part >= 0], minlength=len(index))
    return corpus.with_tokens(list(index), counts, spool.finish())


def _symbols(word: str) -> list[str]:
    """What is neither a letter, a mark, a digit, invisible nor the gap between a phrase's words."""
    return [c for c in word.rstrip(",;.").replace("’", "'") if category(c)[0] in "PS" and c != "_"]
