"""Cosine queries over vectors, dense or sparse."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, reduce
from numbers import Integral
from operator import mul
from typing import Any, Literal, overload

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.artifacts.embedding import reciprocal, row_norms, unit
from embzoo.errors import QueryError, check_count
from embzoo.model.language import log_probabilities
from embzoo.model.lookup import Candidates, Lookup
from embzoo.model.pooling import Pooling, Weighting
from embzoo.model.ranking import best_scores
from embzoo.model.recommending import Recommender
from embzoo.model.search import Search, highest
from embzoo.model.terms import Term, Weighted, as_list, as_terms, with_weights
from embzoo.runtime.job import spans

Neighbours = list[tuple[str, float]]
Objective = Literal["3cosadd", "3cosmul"]
COSMUL_EPSILON = 1e-3
"""Keeps 3CosMul from dividing by zero: Levy, Goldberg and Dagan's value."""

_FEW_QUERIES = 3
"""For so few, BLAS would spend longer on packing the matrix than on the products."""
_QUESTIONS_PER_BATCH = 1024
_CELLS_PER_BATCH = 1 << 22


class Space(Lookup):
    """Words and their vectors, with the queries that users know from gensim."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Space, (self.embedding,)

    def restricted(self, words: Iterable[str]) -> "Space":
        """A space of only these words."""
        kept = np.zeros(len(self), np.bool_)
        kept[self.rows(words)] = True
        return Space(self.embedding.keep(kept))

    def cosines(self, queries: Floats, rows: Ints | slice | None = None) -> Floats:
        """The cosine of each query of length 1 with every word, or with those of `rows`."""
        vectors = self.vectors if rows is None else self.vectors[rows]
        scores: Floats
        if self._dense is not None and len(queries) <= _FEW_QUERIES:
            scores = np.empty(
                (len(queries), len(vectors)), np.promote_types(queries.dtype, vectors.dtype)
            )
            for start, stop in spans(len(vectors), 1 + _CELLS_PER_BATCH // 2 // vectors.shape[1]):
                for at in range(len(queries)):
                    np.matmul(vectors[start:stop], queries[at], out=scores[at, start:stop])
        else:
            scores = queries @ vectors.T
        scores *= self._inverse_norms if rows is None else self._inverse_norms[rows]
        return scores

    def similarity(self, first: Term, second: Term) -> float:
        """The cosine of two words or vectors."""
        return _cosine(*self._vectors([first, second]))

    def n_similarity(self, first: Iterable[Term], second: Iterable[Term]) -> float:
        """The cosine between the mean vectors of two lists of words."""
        return _cosine(*(self._vectors(self._known(w, "words")).sum(0) for w in (first, second)))

    def doesnt_match(self, words: Iterable[str]) -> str:
        """The word that is farthest from the mean of the words' unit vectors."""
        known = self._known(words, "words")
        units = unit(self._vectors(known))
        return str(known[(units @ units.sum(0)).argmin()])

    @overload
    def most_similar(
        self,
        positive: Weighted | None = None,
        negative: Weighted | None = None,
        topn: int = 10,
        *,
        candidates: Candidates = None,
        objective: Objective = "3cosadd",
    ) -> Neighbours: ...

    @overload
    def most_similar(
        self,
        positive: Weighted | None = None,
        negative: Weighted | None = None,
        *,
        topn: None,
        candidates: Candidates = None,
        objective: Objective = "3cosadd",
    ) -> Floats: ...

    def most_similar(
        self,
        positive: Weighted | None = None,
        negative: Weighted | None = None,
        topn: int | None = 10,
        *,
        candidates: Candidates = None,
        objective: Objective = "3cosadd",
    ) -> Neighbours | Floats:
        """The words nearest to the sum of `positive` less `negative`, with their cosines.

        The words of the query are left out. A pair `(word, weight)` counts with exactly that
        weight, in either list. With `topn=None`, the result is the score of every word in row
        order. `candidates` limits the answers to some words. With "3cosmul", similarities
        multiply and divide.
        """
        weighted = with_weights(positive, 1) + with_weights(negative, -1)
        if not weighted:
            raise QueryError("Give at least one word to compare with.")
        terms, weights = map(list, zip(*weighted, strict=True))
        if topn is not None:
            return self._answer([terms], weights, topn, candidates, objective)[0]
        vectors, pool = self._vectors(terms), self._candidate_rows(candidates)
        return self._all_scores(vectors, weights, objective, pool)

    def neighbours(
        self, words: Term | Iterable[Term], topn: int = 10, *, candidates: Candidates = None
    ) -> list[Neighbours]:
        """`most_similar` for each of many words or vectors, and much faster than a loop."""
        return self._answer([[term] for term in as_terms(words)], [1], topn, candidates, "3cosadd")

    def analogy(
        self,
        a: str,
        a2: str,
        b: str,
        topn: int = 10,
        objective: Objective = "3cosadd",
        *,
        candidates: Candidates = None,
    ) -> Neighbours:
        """`a` is to `a2` as `b` is to what?"""
        return self.analogies([(a, a2, b)], topn, objective, candidates=candidates)[0]

    def analogies(
        self,
        questions: Iterable[Sequence[str]],
        topn: int = 10,
        objective: Objective = "3cosadd",
        *,
        candidates: Candidates = None,
    ) -> list[Neighbours]:
        """`analogy` for each of many questions `(a, a2, b)`."""
        asked: list[list[Term]] = []
        for question in questions:
            if isinstance(question, str) or len(question) != 3:
                raise QueryError(f"A question is three words (a, a2, b), not {question!r:.60}.")
            asked.append([question[1], question[2], question[0]])
        return self._answer(asked, [1, 1, -1], topn, candidates, objective)

    def tokenize(self, text: str | Sequence[str]) -> list[str]:
        """A text as the model's own tokenizer and phrases cut it, unknown words included."""
        return self.encoder.tokenize([text])[0]

    def respell(self, words: Iterable[str], tell: Callable[[str], object]) -> list[str]:
        """Typed words as the model spells them: `Tax` may be `tax`, and `New York` `new_york`.

        Only an unknown word that the tokenizer makes one known word of is changed, and told of.
        One that would lose a symbol is another word: `C++` is not `c`.
        """
        spelled = []
        for word in words:
            if isinstance(word, str) and word not in self and (known := self.encoder.respell(word)):
                tell(f"Using {known!r} for {word!r}, as the model spells it.")
                word = known
            spelled.append(word)
        return spelled

    def embed(
        self, texts: str | Iterable[str | Sequence[str]], weighting: Weighting = "sif"
    ) -> Any:
        """A vector for each text, a string or a list of tokens; zeros if no word of it has one.

        One string gives one vector; several texts give a row each, sparse if the model is.
        Frequent words count less, unless `weighting` is "mean". Unseen words are composed.
        """
        pooling, index = self.pooling(weighting), self.index
        if isinstance(texts, Mapping):
            raise QueryError("Give the texts as a list, not as a mapping: texts.values().")
        listed = [texts] if isinstance(texts, str) else as_list(texts)
        if len(listed) == 1 and self.embedding.dense:
            vector = pooling.one(self.tokenize(listed[0]), index)
            return vector if isinstance(texts, str) else vector[None]
        vectors = pooling.many(*self.encoder.number(listed), index)
        return vectors.toarray()[0] if isinstance(texts, str) else vectors

    def pooling(self, weighting: Weighting = "sif") -> Pooling:
        if weighting not in self._poolings:
            self._poolings[weighting] = Pooling(self.embedding, weighting)
        return self._poolings[weighting]

    @cached_property
    def _poolings(self) -> dict[str, Pooling]:
        return {}

    def log_probabilities(self, texts: str | Iterable[str | Sequence[str]]) -> Any:
        """For a language model: the natural log of each word's probability; NaN if it is unknown.

        One string gives one array, for the words of `tokenize`; several texts give a list.
        """
        lines = self.encoder.tokenize([texts] if isinstance(texts, str) else as_list(texts))
        scores = log_probabilities(self.embedding.language_model, lines)
        return scores[0] if isinstance(texts, str) else scores

    def recommend(
        self, items: str | int | Iterable[str | int], topn: int = 10, *, exclude_given: bool = True
    ) -> Neighbours:
        """What is likely to come after some items, of which the latest is last.

        A model with the stage `following` predicts that; any other gives the nearest by cosine.
        """
        check_count(topn, "item")
        given = [str(item) if isinstance(item, Integral) else item for item in as_terms(items)]
        known: list[Any] = self._known(given, "items")
        scores, names = self.recommender.scores([self.rows(known)]), self.recommender.items
        places = highest(scores[0], min(topn + len(known), len(names)))
        ranked = zip(
            map(names.__getitem__, places.tolist()), scores[0, places].tolist(), strict=True
        )
        return [pair for pair in ranked if not (exclude_given and pair[0] in known)][:topn]

    @cached_property
    def recommender(self) -> Recommender:
        return Recommender(self.embedding)

    @cached_property
    def _inverse_norms(self) -> Floats:
        return reciprocal(row_norms(self.vectors))

    @cached_property
    def _shifts_cosines(self) -> bool:
        return not self.embedding.nonnegative

    @cached_property
    def _search(self) -> Search:
        return Search(self.vectors, self._inverse_norms)

    def _answer(
        self,
        questions: list[list[Term]],
        weights: list[float],
        topn: int,
        candidates: Candidates,
        objective: Objective,
    ) -> list[Neighbours]:
        """Answer questions whose terms have these weights."""
        check_count(topn, "neighbour")
        pool = self._candidate_rows(candidates)
        size, width = len(self if pool is None else pool), self.vectors.shape[1]
        length = len(weights)
        count = min(topn + length, size)
        if len(questions) == 1 and self._dense is not None:
            return [self._answer_one(questions[0], weights, pool, count, objective)[:topn]]
        most = max(1, min(_QUESTIONS_PER_BATCH, _CELLS_PER_BATCH // max(width, count)))
        answers: list[Neighbours] = []
        for start in range(0, len(questions), most):
            batch = questions[start : start + most]
            units = unit(self._vectors([t for terms in zip(*batch, strict=True) for t in terms]))
            units = units.reshape(length, len(batch), width)
            score = self._scorer(units, weights, objective, pool)
            step = _CELLS_PER_BATCH // (length * len(batch))
            places, values = best_scores(score, len(batch), size, count, step)
            rows = places if pool is None else pool[places]
            # A query of zeros, such as a text of unknown words, is near to nothing.
            limits = min(topn, size) * np.any(units, axis=(0, 2))
            for terms, best, scores, limit in zip(
                batch, rows.tolist(), values.tolist(), limits, strict=True
            ):
                answers.append(self._named(best, scores, terms)[:limit])
        return answers

    def _answer_one(
        self, terms: list[Term], weights: list[float], pool: Ints | None, count: int,
        objective: Objective,
    ) -> Neighbours:  # fmt: skip
        """The same for one question of a dense model, with less to set up."""
        vectors = self._vectors(terms)
        if not np.count_nonzero(vectors):
            return []
        if objective == "3cosadd":
            rows, scores = self._search.nearest(_weighted_sum(vectors, weights), pool, count)
        else:
            places = highest(scores := self._all_scores(vectors, weights, objective, pool), count)
            rows, scores = places if pool is None else pool[places], scores[places]
        return self._named(rows.tolist(), scores.tolist(), terms)

    def _all_scores(
        self, vectors: Floats, weights: list[float], objective: Objective, pool: Ints | None
    ) -> Floats:
        if objective == "3cosadd":
            return self.cosines(_weighted_sum(vectors, weights)[None], pool)[0]  # type: ignore[no-any-return]
        score = self._scorer(unit(vectors)[:, None], weights, objective, pool)
        return score(slice(0, len(self)))[0]  # type: ignore[no-any-return]

    def _named(self, rows: list[int], scores: list[float], terms: list[Term]) -> Neighbours:
        own = {term for term in terms if isinstance(term, str)}
        ranked = zip(map(self.words.__getitem__, rows), scores, strict=True)
        return [pair for pair in ranked if pair[0] not in own]

    def _scorer(
        self, units: Floats, weights: list[float], objective: Objective, pool: Ints | None
    ) -> Callable[[slice], Floats]:
        """The scores of a slice of the pool. `units` is indexed by term, question and dimension."""
        if objective not in ("3cosadd", "3cosmul"):
            raise QueryError(f"The objective must be 3cosadd or 3cosmul, not {objective!r}.")
        if objective == "3cosadd":
            sums = unit((np.array(weights, np.float32)[:, None, None] * units).sum(0))

        def score(span: slice) -> Floats:
            whole = span.stop - span.start >= len(self)  # slicing would copy a sparse matrix
            rows = pool[span] if pool is not None else None if whole else span
            if objective == "3cosadd":
                return self.cosines(sums, rows)
            near = self.cosines(units.reshape(-1, units.shape[2]), rows)
            if self._shifts_cosines:
                near += 1
                near *= 0.5
            sides: tuple[list[Any], list[Any]] = [], []
            for term, weight in zip(near.reshape(*units.shape[:2], -1), weights, strict=True):
                sides[weight <= 0].append(term if abs(weight) == 1 else term.clip(0) ** abs(weight))
            above, below = (reduce(mul, side or [np.float32(1)]) for side in sides)
            return above / (below + COSMUL_EPSILON)  # type: ignore[no-any-return]

        return score


def _weighted_sum(vectors: Floats, weights: list[float]) -> Floats:
    """Of the unit vectors, scaled to length 1."""
    lengths = row_norms(vectors).tolist()
    factors = [weight / (length or 1) for weight, length in zip(weights, lengths, strict=True)]
    query: Floats = np.array(factors, np.float32).dot(vectors)
    query /= float(query.dot(query)) ** 0.5 or 1
    return query


def _cosine(one: Floats, other: Floats) -> float:
    return float(one.dot(other)) / ((float(one.dot(one)) * float(other.dot(other))) ** 0.5 or 1)
