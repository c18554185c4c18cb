"""A text's vector: the mean of its words', weighted and whitened."""

from functools import cached_property
from typing import Any, Literal

import numpy as np

from embzoo.arrays import Floats, Ints, Mask
from embzoo.artifacts.embedding import Embedding, reciprocal, row_norms, unit
from embzoo.errors import QueryError
from embzoo.runtime.job import balanced_spans, spans
from embzoo.runtime.threads import query_threads

Weighting = Literal["sif", "mean"]
_SMOOTHING = 1e-3
_WHITENING = 0.25
"""Half of full whitening, which on a small corpus magnifies the noise."""
_WORDS_FITTED = 20_000
_FEWEST_WORDS_PER_DIMENSION = 2
_TOKENS_AT_ONCE = 1 << 16
_MOST_COMPOSED = 20_000


def sif_weights(counts: Ints) -> Floats:
    """a / (a + p), for each word's share p of the tokens (Arora, Liang and Ma 2017)."""
    smoothing = max(_SMOOTHING, 1 / len(counts))
    weights: Floats = smoothing / (smoothing + counts / max(counts.sum(), 1))
    return weights.astype(np.float32)


class Pooling:
    """A word stands for `weight · (its unit vector − centre) @ map`, or under "mean" for itself.

    The centre and the map whiten the unit vectors under the words' frequencies (Yokoi et al.
    2024). The map is symmetric, so texts stay comparable with words.
    """

    def __init__(self, embedding: Embedding, weighting: str) -> None:
        if weighting not in ("sif", "mean"):
            raise QueryError(f"The weighting is sif or mean, not {weighting!r}.")
        self._embedding, self._is_plain = embedding, weighting == "mean"
        self._composed: dict[str, Floats] = {}
        self._table = embedding.vectors
        self._is_ready = np.full(len(embedding.words), self._is_plain)
        self._weights: Floats = np.ones(len(embedding.words), np.float32)
        self._scales: Floats = self._weights
        if not self._is_plain:
            self._weights = sif_weights(embedding.estimated_counts)
            self._scales = self._weights * reciprocal(row_norms(embedding.vectors))
            if embedding.dense:  # its pages take memory only once their words have been met
                self._table = np.zeros(embedding.vectors.shape, np.float32)
                self._rows(np.arange(min(len(embedding.words), _WORDS_FITTED)))
            else:
                self._table = embedding.vectors.multiply(self._scales[:, None]).tocsr()
                self._is_ready[:] = True

    def table(self) -> Any:
        """What each of the model's words stands for."""
        return self._rows(np.arange(len(self._is_ready)))

    def inverse(self) -> dict[str, Floats]:
        """What `restored` needs to make word vectors of the table again."""
        if self._is_plain or not self._embedding.dense:
            return {}
        centre, mapping = self._whitening
        centre, inverse = centre.astype(np.float32), np.linalg.inv(mapping).astype(np.float32)
        return {"weights": self._weights, "scales": self._scales, "centre": centre, "map": inverse}

    @staticmethod
    def restored(table: Floats, inverse: dict[str, Floats]) -> Floats:
        unmapped = (table + np.outer(inverse["weights"], inverse["centre"])) @ inverse["map"]
        return unmapped / inverse["scales"][:, None]

    def one(self, words: list[str], index: dict[str, int]) -> Floats:
        """The vector of one text of a dense model: that of `many`, bit for bit, but sooner."""
        table, has_vector = self._word_rows(words, [index.get(word, -1) for word in words])
        return np.add.reduce(table) / np.float32(np.count_nonzero(has_vector) or 1)  # type: ignore[no-any-return]

    def many(self, tokens: Ints, bounds: Ints, words: list[str], index: dict[str, int]) -> Any:
        """A row for each text. `tokens` are places in `words`; `bounds` part them into texts."""
        from scipy.sparse import csr_array

        table, has_vector = self._word_rows(words, [index.get(word, -1) for word in words])
        sizes = np.diff(np.append(0, has_vector[tokens].cumsum())[bounds]).clip(1)
        cells = np.ones(len(tokens), np.float32), tokens, bounds
        counts, sizes = (
            csr_array(cells, (len(sizes), len(words))),
            sizes.astype(np.float32)[:, None],
        )
        if not self._embedding.dense:
            return (counts @ table).multiply(1 / sizes).tocsr()
        result = np.empty((len(sizes), table.shape[1]), np.float32)

        def pool(span: tuple[int, int]) -> None:
            part = slice(*span)
            np.divide(counts[part] @ table, sizes[part], out=result[part])

        parts = balanced_spans(bounds + np.arange(len(bounds)), _TOKENS_AT_ONCE)
        list((query_threads()[0].map if len(parts) > 1 else map)(pool, parts))
        return result

    def _word_rows(self, words: list[str], found: list[int]) -> tuple[Any, Mask]:
        """A row for each word, and whether it has a vector."""
        rows = np.array(found, np.intp)
        table, has_vector = self._rows(rows), rows >= 0
        if -1 in found:
            if not self._embedding.dense:
                return table.multiply(has_vector[:, None]).tocsr(), has_vector
            unseen = np.flatnonzero(~has_vector)
            composing = self._embedding.subwords is not None
            table[unseen] = self._compose([words[at] for at in unseen.tolist()]) if composing else 0
            has_vector[unseen] = table[unseen].any(1)
        return table, has_vector

    def _rows(self, rows: Ints) -> Any:
        if len(missing := rows[~self._is_ready[rows]]):
            for start, stop in spans(len(missing), _WORDS_FITTED):
                part = missing[start:stop]
                scaled = self._embedding.vectors[part] * self._scales[part, None]
                self._table[part] = self._mapped(scaled, self._weights[part])
            self._is_ready[missing] = True
        return self._table[rows]

    def _compose(self, words: list[str]) -> Floats:
        known, found = self._composed, dict[str, Floats]()
        if new := [word for word in dict.fromkeys(words) if word not in known]:
            vectors = self._embedding.compose(new)
            if not self._is_plain:
                vectors = self._mapped(unit(vectors), vectors.any(1))
            found = dict(zip(new, vectors, strict=True))
        result = np.array([known[word] if word in known else found[word] for word in words])
        if len(known) + len(found) <= _MOST_COMPOSED:
            known |= found
        return result

    def _mapped(self, vectors: Floats, weights: Any) -> Floats:
        """In float64, so that a row does not depend on those that are mapped with it."""
        centre, mapping = self._whitening
        return (vectors @ mapping - np.outer(weights, centre)).astype(np.float32)

    @cached_property
    def _whitening(self) -> tuple[Floats, Floats]:
        """The mapped centre, and the map. Too few words give neither."""
        vectors = unit(self._embedding.vectors[:_WORDS_FITTED].astype(np.float64))
        size, width = vectors.shape
        if size < _FEWEST_WORDS_PER_DIMENSION * width + 10:
            return np.zeros(width), np.eye(width)
        shares = self._embedding.estimated_counts[:size].clip(1).astype(np.float64)
        shares /= shares.sum()
        centre = shares @ vectors
        vectors -= centre
        vectors *= np.sqrt(shares)[:, None]
        values, axes = np.linalg.eigh(vectors.T @ vectors)
        scales = (values / max(values.mean(), 1e-12)).clip(0.01) ** -_WHITENING
        mapping = (axes * scales) @ axes.T
        return centre @ mapping, mapping
