"""Cosine queries over vectors, dense or sparse."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.errors import QueryError, UnknownWordError, did_you_mean
from embzoo.model.embedding import Embedding, reciprocal, row_norms

Neighbours = list[tuple[str, float]]
Objective = Literal["3cosadd", "3cosmul"]
COSMUL_EPSILON = 1e-3


class Space:
    """Words and their vectors, with the queries that users know from gensim."""

    def __init__(self, embedding: Embedding) -> None:
        self._embedding = embedding

    @property
    def embedding(self) -> Embedding:
        return self._embedding

    @property
    def words(self) -> list[str]:
        return self.embedding.words

    @property
    def vectors(self) -> Any:
        """float32, a row for each word; a `scipy.sparse.csr_array` if the model is explicit."""
        return self.embedding.vectors

    @cached_property
    def index(self) -> dict[str, int]:
        """The row of each word."""
        return dict(zip(self.words, range(len(self.words)), strict=True))

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and word in self.index

    def __getitem__(self, word: str) -> Floats:
        return self._dense_rows(self.rows([word]))[0]  # type: ignore[no-any-return]

    def rows(self, words: Iterable[str]) -> Ints:
        """The row of each word. An unknown word is an error that suggests known ones."""
        words = list(words)
        for word in words:
            if not isinstance(word, str):
                raise UnknownWordError(f"A key is a string, never a row number: {word!r}.")
            if word not in self.index:
                alike = (known for known in self.words if abs(len(known) - len(word)) <= 2)
                raise UnknownWordError(
                    f"The model has no vector for {word!r}.{did_you_mean(word, alike)}"
                )
        return np.array([self.index[word] for word in words], np.int64)

    def unit_rows(self, rows: Ints) -> Floats:
        """Some rows, dense and scaled to length 1."""
        vectors = self._dense_rows(rows)
        return vectors * reciprocal(row_norms(vectors))[:, None]

    def cosines(self, queries: Floats) -> Floats:
        """The cosine of each query of length 1 with every word."""
        scores: Floats = queries @ self.vectors.T
        scores *= self._inverse_norms
        return scores

    def similarity(self, first: str, second: str) -> float:
        """The cosine of two words."""
        one, other = self.unit_rows(self.rows([first, second]))
        return float(one @ other)

    def most_similar(
        self,
        positive: str | Sequence[str] = (),
        negative: str | Sequence[str] = (),
        topn: int = 10,
    ) -> Neighbours:
        """The words nearest to the sum of `positive` less `negative`, with their cosines."""
        added, taken = (self.rows([w] if isinstance(w, str) else w) for w in (positive, negative))
        if not len(added) + len(taken):
            raise QueryError("Give at least one word to compare with.")
        query = (self.unit_rows(added).sum(0) - self.unit_rows(taken).sum(0))[None]
        scores = self.cosines(query * reciprocal(row_norms(query)))[0]
        return self._best(scores, np.concatenate([added, taken]), topn)

    def analogy(
        self, a: str, a2: str, b: str, topn: int = 10, objective: Objective = "3cosadd"
    ) -> Neighbours:
        """`a` is to `a2` as `b` is to what?"""
        if objective == "3cosadd":
            return self.most_similar([a2, b], [a], topn)
        if objective != "3cosmul":
            raise QueryError(f"The objective must be 3cosadd or 3cosmul, not {objective!r}.")
        rows = self.rows([a, a2, b])
        near_a, near_a2, near_b = (self.cosines(self.unit_rows(rows)) + 1) / 2
        return self._best(near_a2 * near_b / (near_a + COSMUL_EPSILON), rows, topn)

    @cached_property
    def _inverse_norms(self) -> Floats:
        return reciprocal(row_norms(self.vectors))

    def _dense_rows(self, rows: Ints) -> Floats:
        picked = self.vectors[rows]
        return picked if self.embedding.dense else picked.toarray()  # type: ignore[no-any-return]

    def _best(self, scores: Floats, excluded: Ints, topn: int) -> Neighbours:
        if topn < 1:
            raise QueryError(f"Ask for at least one neighbour, not {topn}.")
        scores[excluded] = -np.inf
        cut = max(len(scores) - topn, 0)
        rows = np.flatnonzero(scores >= np.partition(scores, cut)[cut])
        ranked = rows[np.argsort(-scores[rows], kind="stable")][:topn]
        return [(self.words[row], float(scores[row])) for row in ranked if scores[row] > -np.inf]
