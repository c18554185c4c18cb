"""One pass of finding and joining phrases, on pairs of word ids."""

from collections.abc import Callable

import numpy as np

from embzoo.plugin import Corpus, Floats, Ints, Job, Phrase, balanced_spans, release
from embzoo.plugin.kernels import kernel

Score = Callable[[Ints, Ints, Ints, int], Floats]
"""From the counts of the pairs, their left words and their right words, and of all tokens."""


def join_phrases(corpus: Corpus, score: Score, threshold: float, least: int, job: Job) -> Corpus:
    left, right, together, scores = _find(corpus, score, threshold, least, job)
    # A joined word may be spelled like one that is there already, and is then the same word.
    index = {word: row for row, word in enumerate(corpus.words)}
    words = corpus.words
    pairs = [(words[a], words[b]) for a, b in zip(left.tolist(), right.tolist(), strict=True)]
    joined = np.array([index.setdefault("_".join(pair), len(index)) for pair in pairs], np.int32)
    starts = np.searchsorted(left, np.arange(len(corpus.words) + 1))

    tokens, spool, uses = corpus.tokens, job.spool(np.int32), np.zeros(len(pairs), np.int64)
    for part, used in job.map(
        lambda span: _join(tokens[slice(*span)], starts, right, joined), corpus.line_spans
    ):
        spool.append(part)
        uses += np.bincount(used, minlength=len(pairs))
    release(tokens)
    counts = np.pad(corpus.counts, (0, len(index) - len(corpus.words)))
    for rows, change in ((joined, uses), (left, -uses), (right, -uses)):
        np.add.at(counts, rows, change)

    nth = 1 + max((phrase.round for phrase in corpus.phrases), default=0)
    ranked = [(*pairs[at], at) for at in np.argsort(-scores, kind="stable")]
    phrases = [
        Phrase(f"{a}_{b}", a, b, float(scores[i]), int(together[i]), nth) for a, b, i in ranked
    ]
    return corpus.with_tokens(list(index), counts, spool.finish(), phrases)


def _find(
    corpus: Corpus, score: Score, threshold: float, least: int, job: Job
) -> tuple[Ints, Ints, Ints, Floats]:
    """The pairs to join, in order of their ids: left, right, count and score."""
    tokens, counts, size = corpus.tokens, corpus.counts, int(corpus.counts.sum())
    common = max(int(np.count_nonzero(counts >= least)), 1)
    starts = np.concatenate([[0], np.cumsum(counts[:common])])

    def find_range(span: tuple[int, int]) -> tuple[Ints, Ints, Ints, Floats]:
        keys = np.empty(starts[span[1]] - starts[span[0]] + 1, np.int64)
        keys = keys[: _collect(tokens, *span, common, keys)]
        keys.sort()
        keys, together = _repeated(keys, least)
        left, right = np.divmod(keys, common)
        scores = score(together, counts[left], counts[right], size)
        chosen = scores > threshold
        return left[chosen], right[chosen], together[chosen], scores[chosen]

    per_range = min(size // (2 * job.threads), job.memory // (32 * job.threads)) + 1
    found = zip(*job.map(find_range, balanced_spans(starts, per_range)), strict=True)
    left, right, together, scores = map(np.concatenate, found)
    return left, right, together, scores


@kernel
def _collect(tokens: Ints, first: int, last: int, common: int, keys: Ints) -> int:
    """A key for each pair of common neighbours whose left word lies in a range."""
    size = 0
    for at in range(len(tokens) - 1):
        left, right = tokens[at], tokens[at + 1]
        keys[size] = left * common + right
        size += (first <= left) & (left < last) & (right >= 0) & (right < common)
    return size


@kernel
def _repeated(keys: Ints, least: int) -> tuple[Ints, Ints]:
    """The sorted keys that occur at least `least` times, and how often."""
    found, counts = np.empty(len(keys) // least, np.int64), np.empty(len(keys) // least, np.int64)
    size = start = 0
    for at in range(1, len(keys) + 1):
        if at == len(keys) or keys[at] != keys[start]:
            if at - start >= least:
                found[size], counts[size] = keys[start], at - start
                size += 1
            start = at
    return found[:size], counts[:size]


@kernel
def _join(tokens: Ints, starts: Ints, rights: Ints, joined: Ints) -> tuple[Ints, Ints]:
    """Whole lines with their phrases joined, and the number of the phrase at each join."""
    result, used = np.empty(len(tokens), np.int32), np.empty(len(tokens) // 2, np.int32)
    at = size = joins = 0
    while at < len(tokens):
        token = tokens[at]
        at += 1
        if token >= 0:
            low, high = starts[token], starts[token + 1]
            while high - low > 1:
                middle = (low + high) >> 1
                low, high = (middle, high) if rights[middle] <= tokens[at] else (low, middle)
            if low < high and rights[low] == tokens[at]:
                token, used[joins] = joined[low], low
                at, joins = at + 1, joins + 1
        result[size] = token
        size += 1
    return result[:size], used[:joins]
