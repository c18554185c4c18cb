"""Interpolated Kneser-Ney, counted order by order in passes of bounded size.

An n-gram's key is (the number of its first n − 1 symbols) · symbols + its last symbol, and its
number is its key's place among the sorted keys. The symbols are the words, a line's start, and a
hole. The last two are contexts, and are never predicted.

    p(w | h) = max(a(hw) − D, 0) / a(h·) + backoff(h) · p(w | h less its first symbol)

a is the count at the highest order and after a line's start, and elsewhere the number of distinct
symbols that come before. An order's discount D is n₁ / (n₁ + 2·n₂), from its a of 1 and of 2.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from string import ascii_lowercase
from typing import Any

import numpy as np

from embzoo.plugin import (
    HOLE,
    LINE_END,
    Array,
    Corpus,
    Floats,
    Ints,
    Job,
    Matrix,
    balanced_spans,
    release,
    spans,
)

_CHUNK = 1 << 18
_MOST_PER_PASS, _FEWEST_PER_PASS, _BYTES_PER_KEY = 1 << 23, 1 << 16, 512
_KEYS_SAMPLED = 1 << 16
_TABLES = "keys", "masses", "backoffs"


def _name(table: str, order: int) -> str:
    return f"{table}_{ascii_lowercase[order - 2]}"


def _symbols(tokens: Ints, words: int) -> Ints:
    return np.where(tokens <= LINE_END, words, np.where(tokens == HOLE, words + 1, tokens))


def _keys(contexts: Ints, tokens: Ints, words: int) -> Ints:
    """Negative where the n-gram would reach across a line's end."""
    keys = contexts.astype(np.int64) * (words + 2) + _symbols(tokens, words)
    return np.where(tokens <= LINE_END, -1, keys)


def estimate(corpus: Corpus, order: int, job: Job) -> dict[str, Array]:
    """The unigram probabilities, and each higher order's keys, masses and contexts' backoffs."""
    tokens, words = corpus.tokens, len(corpus.words)
    # numbers[i + 1] is that of the n-gram which ends at position i, or −1.
    numbers = job.zeros((len(tokens) + 1,), np.int32 if len(tokens) < 2**31 else np.int64)
    numbers[0] = words
    for start, stop in spans(len(tokens), _CHUNK):
        numbers[start + 1 : stop + 1] = _symbols(tokens[start:stop], words)
    keys, counts = [np.arange(words + 2)], [np.append(corpus.counts, [0, 0])]
    for n in range(2, order + 1):
        longer = job.zeros(numbers.shape, numbers.dtype)
        longer[:] = -1
        before = job.zeros(counts[-1].shape, np.int32)
        key_spool, count_spool = job.spool(np.int64), job.spool(numbers.dtype)
        for places, found in _passes(numbers, tokens, words, job):
            distinct, inverse, sizes = np.unique(found, return_inverse=True, return_counts=True)
            longer[places + 1] = key_spool.size + inverse
            suffixes = np.empty(len(distinct), numbers.dtype)
            suffixes[inverse] = numbers[places + 1]
            np.add.at(before, suffixes, np.int32(1))
            key_spool.append(distinct)
            count_spool.append(sizes)
            release(numbers, longer, before, tokens)
        for start, stop in spans(len(before), _CHUNK):
            np.copyto(counts[-1][start:stop], before[start:stop], where=before[start:stop] > 0)
        keys.append(key_spool.finish())
        counts.append(count_spool.finish(writable=True))
        numbers = longer
        job.progress((n - 1) / order)
    arrays = {"unigrams": (counts[0][:words] / counts[0][:words].sum()).astype(np.float32)}
    for n in range(2, order + 1):
        tables = keys[n - 1], *_discounted(keys[n - 1], counts[n - 1], len(keys[n - 2]), words, job)
        arrays |= zip((_name(t, n) for t in _TABLES), tables, strict=True)
    job.facts["ngrams"] = [words, *map(len, keys[1:])]
    return arrays


def _passes(numbers: Ints, tokens: Ints, words: int, job: Job) -> Iterator[tuple[Ints, Ints]]:
    """The positions and keys of the next order's n-grams, by rising ranges of keys."""
    size = int(np.clip(job.memory // _BYTES_PER_KEY, _FEWEST_PER_PASS, _MOST_PER_PASS))
    at = np.random.default_rng(0).integers(len(tokens), size=min(_KEYS_SAMPLED, len(tokens)))
    sample = np.sort(_keys(numbers[at], tokens[at], words))
    edges = np.unique([0, *sample[:: len(sample) * size // len(tokens) + 1].clip(0), 2**63 - 1])
    for low, high in pairwise(edges.tolist()):

        def within(span: tuple[int, int], low: int = low, high: int = high) -> tuple[Ints, Ints]:
            contexts = numbers[slice(*span)]
            near = (contexts >= low // (words + 2)) & (contexts <= high // (words + 2))
            places = np.flatnonzero(near) + span[0]
            keys = _keys(numbers[places], tokens[places], words)
            inside = (keys >= low) & (keys < high)
            return places[inside], keys[inside]

        parts = zip(*job.map(within, spans(len(tokens), _CHUNK)), strict=True)
        places, keys = map(np.concatenate, parts)
        yield places, keys


def _discounted(
    keys: Ints, counts: Ints, contexts: int, words: int, job: Job
) -> tuple[Floats, Floats]:
    """Each n-gram's own mass, and each context's backoff."""

    def chunks() -> Iterator[tuple[Ints, Ints]]:
        for start, stop in spans(len(keys), _CHUNK):
            context, last = np.divmod(keys[start:stop], words + 2)
            yield context, counts[start:stop] * (last < words)
            release(keys, counts)

    totals, types = (job.zeros((contexts,), counts.dtype) for _ in range(2))
    ones = twos = 0
    for context, count in chunks():
        np.add.at(totals, context, count)
        np.add.at(types, context, count.clip(max=1))
        ones, twos = ones + int((count == 1).sum()), twos + int((count == 2).sum())
    discount = ones / (ones + 2 * twos) if ones and twos else 0.5
    masses, backoffs = job.spool(np.float32), job.spool(np.float32)
    for context, count in chunks():
        masses.append((count - discount).clip(0) / totals[context].clip(1))
    for start, stop in spans(contexts, _CHUNK):
        total = totals[start:stop]
        backoffs.append(np.where(total, discount * types[start:stop] / total.clip(1), 1))
    return masses.finish(), backoffs.finish()


def log_probabilities(arrays: Mapping[str, Array], order: int, tokens: Ints) -> Floats:
    words = len(arrays["unigrams"])
    probabilities = arrays["unigrams"][tokens.clip(0)].astype(np.float64)
    contexts = np.append(words, _symbols(tokens[:-1], words))
    for n in range(2, order + 1):
        keys, masses, backoffs = (arrays[_name(t, n)] for t in _TABLES)
        if not len(keys):
            break
        wanted = _keys(contexts, tokens, words)
        numbers = keys.searchsorted(wanted).clip(max=len(keys) - 1)
        is_found = keys[numbers] == wanted
        probabilities *= np.where(contexts >= 0, backoffs[contexts], 1)
        probabilities += masses[numbers] * is_found
        contexts = np.append(-1, np.where(is_found, numbers, -1)[:-1])
    return np.log(probabilities)  # type: ignore[no-any-return]


def next_word_rows(arrays: Mapping[str, Array], job: Job) -> Any:
    """p(w | v) at the second order, for the pairs of words that occur."""
    unigrams, words = arrays["unigrams"], len(arrays["unigrams"])
    keys, masses, backoffs = (arrays[_name(table, 2)] for table in _TABLES)
    offsets = keys.searchsorted(np.arange(words + 1) * (words + 2))

    def rows(span: tuple[int, int]) -> tuple[Ints, Ints, Floats]:
        cells = slice(offsets[span[0]], offsets[span[1]])
        own, columns = np.divmod(keys[cells], words + 2)
        kept = columns < words
        own, columns = own[kept], columns[kept]
        values = masses[cells][kept] + backoffs[own] * unigrams[columns]
        return np.bincount(own - span[0], minlength=span[1] - span[0]), columns, values

    return Matrix.from_rows(map(rows, balanced_spans(offsets, _CHUNK)), job, words).to_scipy()
