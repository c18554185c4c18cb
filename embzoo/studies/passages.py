"""A word's uses, with the text around them."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from embzoo.arrays import Ints
from embzoo.artifacts.documents import Documents
from embzoo.errors import check_count
from embzoo.model.model import Model
from embzoo.runtime.job import spans
from embzoo.studies.contrast import spelled
from embzoo.studies.text import Session, open_study, text_of


@dataclass(frozen=True)
class Passage:
    left: str
    word: str
    """As the text has it, with any punctuation that clings to it."""
    right: str
    document: dict[str, Any]
    """Its metadata, and its `number` in the corpus, from 1."""


def passages(
    model: Model | str,
    word: str,
    *,
    near: str | None = None,
    where: str | None = None,
    topn: int | None = None,
    width: int = 10,
    **session: Unpack[Session],
) -> list[Passage]:
    """The uses of a word in a model's text, with `width` tokens on each side.

    With `near`, only those that have that word within this width. With `topn`, so many are taken
    at even steps through the corpus.
    """
    check_count(1 if topn is None else topn, "passage")
    check_count(width, "token on each side")
    with open_study(model, **session) as (loaded, executor):
        listener = executor.job.listener
        words = [w for one in filter(None, (word, near)) for w in spelled(loaded, one, listener)]
        text = text_of(loaded, executor, **session)
        documents = text.documents
        (starts, stops), *others = (_uses(loaded, documents, one) for one in words)
        owners = documents.bounds.searchsorted(starts, "right") - 1
        firsts = np.maximum(starts - width, documents.bounds[owners])
        lasts = np.minimum(stops + width, documents.bounds[owners + 1])
        kept = text.matching(where, listener)[owners] if where else np.ones(len(starts), bool)
        for places, _ in others:
            kept &= places.searchsorted(lasts) - places.searchsorted(firsts) > (
                words[0] == words[1]
            )
        rows = np.flatnonzero(kept)
        if topn is not None and len(rows) > topn:
            listener.status(f"Showing {topn:,} of {len(rows):,} uses, at even steps.")
            rows = rows[np.linspace(0, len(rows) - 1, topn).round().astype(int)]
        elif not len(rows):
            listener.noted(f"No use of {words[0]!r} was found.")
        return [
            Passage(
                _text(documents, firsts[row], starts[row]),
                _text(documents, starts[row], stops[row]),
                _text(documents, stops[row], lasts[row]),
                {"number": int(owners[row]) + 1} | documents.metadata(owners[row]),
            )
            for row in rows
        ]


def _text(documents: Documents, start: int, stop: int) -> str:
    words = documents.corpus.words
    return " ".join(words[t] for t in documents.corpus.tokens[start:stop].tolist() if t >= 0)


def _uses(model: Model, documents: Documents, word: str) -> tuple[Ints, Ints]:
    """Where each use starts and stops."""
    joins, parts = {phrase.word: phrase for phrase in model.phrases}, [word]
    while any(part in joins for part in parts):
        parts = [p for part in parts for p in (joins[part][1:3] if part in joins else [part])]
    tokens, heads = documents.corpus.tokens, {word, parts[0]}
    chunks = documents.corpus.words
    rows, is_head = model.encoder.may_hold(chunks, parts[0]), np.zeros(len(chunks) + 3, bool)
    cut = model.encoder.tokenize(map(chunks.__getitem__, rows))
    is_head[rows] = [not heads.isdisjoint(words) for words in cut]
    found = (np.flatnonzero(is_head[tokens[a:b]]) + a for a, b in spans(len(tokens), 1 << 22))
    starts = np.concatenate(list(found))
    if len(parts) == 1:
        return starts, starts + 1
    stops = np.zeros_like(starts)
    for length in range(len(parts), 0, -1):  # the shortest run of chunks that holds the phrase
        texts = model.encoder.tokenize(_text(documents, start, start + length) for start in starts)
        is_whole = [(tokens[start : start + length] >= 0).all() for start in starts]
        holds = np.array([word in words for words in texts], bool) & np.array(is_whole, bool)
        stops[holds] = starts[holds] + length
    return starts[stops > 0], stops[stops > 0]
