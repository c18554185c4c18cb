"""Tests on text that a model has not seen: its words from their contexts, and the next item."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from embzoo.plugin import (
    DOCUMENT_END,
    LINE_END,
    Corpus,
    CorpusError,
    Floats,
    Ints,
    Job,
    Tokenizer,
    Withholding,
    spans,
    unit,
)
from embzoo.plugin.tasks import (
    UNKNOWN,
    CorpusTask,
    Items,
    Recommender,
    Vocabulary,
    recency,
    sif_weights,
)

_CANDIDATES, _SKIPPED_SHARE, _LEAST_COUNT = 8000, 0.025, 5
_TOKENS_SEARCHED, _TOKENS_SCORED, _REACH = 500_000, 100_000, 5
_USES_PER_WORD, _FEWEST_ITEMS = 2, 5000
_MOST_SEQUENCES, _LONGEST_HISTORY = 50_000, 100
_SCORES_AT_ONCE = 1 << 22
_RARE_REPEATS = 0.01
_TOP = 10


def _evenly(size: int, most: int) -> Ints:
    return np.linspace(0, size - 1, min(size, most)).astype(int)


def _batches(size: int, width: int) -> list[tuple[int, int]]:
    return spans(size, 1 + _SCORES_AT_ONCE // max(width, 1))


class _Use(NamedTuple):
    block: int
    word: str
    context: list[str]


def _withheld_lines(
    corpus: Corpus, stage: Withholding, most: int
) -> Iterator[tuple[int, list[str]]]:
    """About `most` runs between whitespace, line by line, each with the number of its block."""
    starts, stops = stage.withheld(corpus)
    enough = 1 + most * len(starts) // int((stops - starts).sum())
    for block in _evenly(len(starts), enough).tolist():
        tokens = corpus.tokens[starts[block] : stops[block]]
        for line in np.split(tokens, np.flatnonzero(tokens <= LINE_END)):
            if chunks := [corpus.words[token] for token in line.tolist() if token >= 0]:
                yield block, chunks


def _uses(corpus: Corpus, stage: Withholding, tokenizer: Tokenizer, asked: set[str]) -> list[_Use]:
    cut, uses = cache(tokenizer.tokenize), []
    for block, chunks in _withheld_lines(corpus, stage, _TOKENS_SEARCHED):
        words = [word for chunk in chunks for word in cut(chunk)]
        uses += [
            _Use(block, word, words[max(at - _REACH, 0) : at] + words[at + 1 : at + 1 + _REACH])
            for at, word in enumerate(words)
            if word in asked and len(words) > 1
        ]
    return uses


class Heldout(CorpusTask):
    """Minus the mean log rank of a withheld word among common ones, by cosine with its context.

    A model's rank among the candidates that it knows is scaled to all of them, and a word that it
    lacks gets the middle rank, so knowing fewer words gains nothing.
    """

    name = "heldout"
    layout = "the text that holdout withheld"
    stage = "holdout"

    def takes(self, stage: Withholding) -> bool:
        return not getattr(stage, "last", False)

    def items(self, corpus: Corpus, stage: Withholding, tokenizer: Tokenizer, job: Job) -> Items:
        seen = stage.apply(corpus, job).map_words(tokenizer.tokenize)
        size = min(int((seen.counts >= _LEAST_COUNT).sum()), _CANDIDATES)
        asked = set(seen.words[int(_SKIPPED_SHARE * size) : size])
        uses = _uses(corpus, stage, tokenizer, asked)
        if not uses:
            raise CorpusError(
                "The withheld text has no common words. Use more text, or holdout0.2."
            )
        # Few uses of each word: otherwise vectors would gain by merely telling frequencies.
        taken: Counter[str] = Counter()
        found = []
        for at in np.random.default_rng(0).permutation(len(uses)).tolist():
            taken[uses[at].word] += 1
            if taken[uses[at].word] <= max(_USES_PER_WORD, _FEWEST_ITEMS // len(asked)):
                found.append(uses[at])
        questions = [(use.word, *use.context) for use in found]
        return Items(questions, groups=[use.block for use in found], shared=seen.words[:size])

    def answer(self, items: Items, vocabulary: Vocabulary, job: Job) -> dict[str, Floats]:
        from scipy.sparse import csr_array

        size, counts = len(items.shared), vocabulary.embedding.estimated_counts
        candidates = np.setdiff1d(vocabulary.rows(items.shared), [UNKNOWN])
        rows = vocabulary.rows(word for item in items.words for word in item)
        offsets = np.cumsum([0, *map(len, items.words)])
        targets = rows[offsets[:-1]]
        if len(candidates) < 2:
            return {"logrank": np.full(len(targets), np.nan, np.float32)}
        weights = sif_weights(counts)[rows] * (rows != UNKNOWN)
        weights[rows == targets.repeat(np.diff(offsets))] = 0
        used, columns = np.unique(np.append(rows.clip(0), candidates), return_inverse=True)
        vectors = vocabulary.unit(used)
        if vocabulary.embedding.dense:
            vectors = unit(vectors - vectors[columns[len(rows) :]].mean(0))
        contexts = csr_array((weights, columns[: len(rows)], offsets), (len(targets), len(used)))
        options, places = vectors[columns[len(rows) :]].T, candidates.searchsorted(targets)

        def rank(span: tuple[int, int]) -> Floats:
            scores = _dense(contexts[slice(*span)] @ vectors @ options)
            return _ranks(scores, places[slice(*span)], ties=0.5)

        ranks = np.concatenate(list(job.map(rank, _batches(len(targets), size))))
        ranks = 1 + (ranks - 1) * (size - 1) / (len(candidates) - 1)
        return {"logrank": -np.log(np.where(targets == UNKNOWN, (size + 1) / 2, ranks))}


class Perplexity(Heldout):
    """A language model's mean log probability for each word of the withheld text.

    Unknown words share their part of the text evenly among all the corpus's words that the model
    lacks. So every model spreads its probability over the same words, and can be compared.
    """

    name = "perplexity"

    def items(self, corpus: Corpus, stage: Withholding, tokenizer: Tokenizer, job: Job) -> Items:
        lines = list(_withheld_lines(corpus, stage, _TOKENS_SCORED))
        words = sum(len(tokenizer.tokenize(chunk)) for _, line in lines for chunk in line)
        if not words:
            raise CorpusError("The withheld text has no words. Use more text, or holdout0.2.")
        shared = words / len(lines), corpus.map_words(tokenizer.tokenize).words
        return Items([line for _, line in lines], groups=[n for n, _ in lines], shared=shared)

    def answer(self, items: Items, vocabulary: Vocabulary, job: Job) -> dict[str, Floats]:
        scores = vocabulary.log_probabilities(list(map(" ".join, items.words)))
        words_per_line, all_words = items.shared
        lacking = max(np.count_nonzero(vocabulary.rows(all_words) == UNKNOWN), 1)
        unknown = np.isnan(np.concatenate(scores)).mean()
        with np.errstate(divide="ignore"):
            known, other = np.log(1 - unknown), np.log(unknown / lacking)
        totals = [np.where(np.isnan(line), other, line + known).sum() for line in scores]
        return {"logprob": np.divide(totals, words_per_line)}


def _dense(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def _ranks(scores: Floats, places: Ints, ties: float) -> Floats:
    """Of one place in each row, from 1. An equal score counts so much of a higher one."""
    own = scores[np.arange(len(scores)), places][:, None]
    higher, equal = np.count_nonzero(scores > own, 1), np.count_nonzero(scores == own, 1)
    return 1 + higher + ties * (equal - 1)  # type: ignore[no-any-return]


class _Sequences(NamedTuple):
    excludes_seen: bool
    baselines: dict[str, Any]


class NextItem(CorpusTask):
    """How often a sequence's last item is among the first 10 of `recommend`, and its mean 1 / rank.

    Earlier items of the sequence are no candidates if items hardly ever recur in the corpus.
    """

    name = "next"
    layout = "the items that holdout-last withheld"
    stage = "holdout-last"

    def takes(self, stage: Withholding) -> bool:
        return bool(getattr(stage, "last", False))

    def items(self, corpus: Corpus, stage: Withholding, tokenizer: Tokenizer, job: Job) -> Items:
        from scipy.sparse import coo_array

        tokens, lasts, size = corpus.tokens, stage.withheld(corpus)[0], len(corpus.words)
        if not len(lasts):
            raise CorpusError("No sequence has two items. Group the events with --group-by.")
        seen = np.array(tokens)
        seen[lasts] = LINE_END
        is_pair = (seen[:-1] >= 0) & (seen[1:] >= 0)
        pairs = seen[:-1][is_pair], seen[1:][is_pair]
        transitions = coo_array((np.ones(len(pairs[0]), np.float32), pairs), (size, size)).tocsr()
        popularity = np.bincount(seen[seen >= 0], minlength=size).astype(np.float32)
        histories, asked = [], lasts[_evenly(len(lasts), _MOST_SEQUENCES)]
        for last in asked.tolist():
            before = tokens[max(last - _LONGEST_HISTORY, 0) : last]
            before = before[np.flatnonzero(before == DOCUMENT_END).max(initial=-1) + 1 :]
            histories.append(before[before >= 0])
        repeats = np.mean([history[-1] in history[:-1] for history in histories])
        excluded = histories if repeats < _RARE_REPEATS else None
        tiebreak = popularity / popularity.max() / 1024

        def by_transitions(some: list[Ints]) -> Floats:
            return _dense(recency(some, size) @ transitions) + tiebreak  # type: ignore[no-any-return]

        scorers = {
            "popularity": lambda some: np.tile(popularity, (len(some), 1)),
            "transitions": by_transitions,
        }
        baselines = {
            f"hit10_{name}": _next_ranks(score, histories, excluded, tokens[asked], size, job)
            <= _TOP
            for name, score in scorers.items()
        }
        words = [
            [corpus.words[t] for t in (last, *history.tolist())]
            for last, history in zip(tokens[asked].tolist(), histories, strict=True)
        ]
        return Items(words, shared=_Sequences(excluded is not None, baselines))

    def answer(self, items: Items, vocabulary: Vocabulary, job: Job) -> dict[str, Floats]:
        model, encoder = Recommender(vocabulary.embedding), vocabulary.encoder
        spell = str.lower if encoder.caseless else str  # ids that differ in case are two items

        def places(index: dict[str, int], words: Sequence[str]) -> Ints:
            return np.array([index[key] for key in map(spell, words) if key in index], np.int32)

        columns = dict(zip(model.items, range(len(model.items)), strict=True))
        histories = [places(encoder.index, item[1:]) for item in items.words]
        excluded = (
            [places(columns, item[1:]) for item in items.words]
            if items.shared.excludes_seen
            else None
        )
        targets = np.array([columns.get(spell(item[0]), UNKNOWN) for item in items.words])
        ranks = _next_ranks(model.scores, histories, excluded, targets, len(columns), job)
        ranks[targets == UNKNOWN] = np.inf
        return {"hit10": ranks <= _TOP, "mrr": 1 / ranks} | items.shared.baselines  # type: ignore[no-any-return]


def _next_ranks(
    score: Callable[[list[Ints]], Floats], histories: list[Ints], excluded: list[Ints] | None,
    targets: Ints, size: int, job: Job,
) -> Floats:  # fmt: skip
    """A tie counts against the item."""

    def rank(span: tuple[int, int]) -> Floats:
        scores = score(histories[slice(*span)])
        if excluded is not None:
            some = excluded[slice(*span)]
            scores[
                np.arange(len(some)).repeat(list(map(len, some))), np.concatenate(some)
            ] = -np.inf
        return _ranks(scores, targets[slice(*span)], ties=1.0)

    return np.concatenate(list(job.map(rank, _batches(len(targets), size))))
