"""Finding the rows and vectors of words."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.artifacts.embedding import Embedding, unit
from embzoo.errors import QueryError, UnknownWordError, did_you_mean, warn
from embzoo.model.encoder import Encoder
from embzoo.model.terms import Term, as_list, as_terms

Candidates: TypeAlias = Iterable[str] | None


class Lookup:
    """Words and their vectors."""

    _last_candidates: tuple[list[Term], Ints, list[Term]] | None = None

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

    @property
    def counts(self) -> Ints | None:
        """How often each of `words` occurs in the corpus; `None` for imported vectors."""
        return self.embedding.counts

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.embedding)

    @cached_property
    def index(self) -> dict[str, int]:
        """The row of each word."""
        return self.encoder.index

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and word in self.index

    def __getitem__(self, key: str | Iterable[str]) -> Floats:
        """A word's vector, or a row for each of several words."""
        if isinstance(key, str):
            if (row := self.index.get(key)) is None:
                raise self._unknown(key)
            if (vectors := self._dense) is not None:
                return vectors[row].copy()  # type: ignore[no-any-return]
        elif isinstance(key, Iterable):
            return self._dense_rows(self.rows(key))
        return self._dense_rows(self.rows([key]))[0]  # type: ignore[no-any-return]

    def vector(self, word: str) -> Floats:
        """A word's stored vector, as the model spells it, or else one composed of its subwords."""
        if (
            isinstance(word, str)
            and (word := word if word in self else self.encoder.respell(word) or word) not in self
        ):
            (composed,) = self.embedding.compose([word])
            if composed.any():
                return composed  # type: ignore[no-any-return]
        return self._dense_rows(self.rows([word]))[0]  # type: ignore[no-any-return]

    def rows(self, words: Iterable[str]) -> Ints:
        """The row of each word. An unknown word is an error that suggests known ones."""
        words = as_list(words)
        try:
            return np.fromiter(map(self.index.__getitem__, words), np.int64, len(words))
        except (KeyError, TypeError):
            word = next(word for word in words if word not in self)
        if not isinstance(word, str):
            raise UnknownWordError(f"A key is a string, never a row number: {word!r}.")
        raise self._unknown(word)

    def _unknown(self, word: str) -> UnknownWordError:
        error = UnknownWordError(f"The model has no vector for {word!r}.")
        error.hint = self._suggestions, word
        return error

    def _suggestions(self, word: str) -> str:
        alike = (known for known in self.words if abs(len(known) - len(word)) <= 2)
        keys = " or ".join(map(repr, self.encoder.decorated([word])[:3]))
        hint = f" Did you mean {keys}?" if keys else did_you_mean(word, alike)
        if self.embedding.compose([word]).any():
            hint += " `similar` and model.vector compose one from its spelling."
        return hint

    def count(self, word: str) -> int | None:
        """A word's occurrences in the corpus; `None` for imported vectors."""
        return None if self.counts is None else int(self.counts[self.rows([word])[0]])

    def frequent(self, min_count: int) -> list[str]:
        """The words that occur at least so often, as for `candidates=`."""
        if self.counts is None or self.counts.max() < min_count:
            cause = (
                "Imported vectors have no counts"
                if self.counts is None
                else "No word is so frequent"
            )
            raise QueryError(f"{cause}. Leave out --min-count {min_count}.")
        return [self.words[row] for row in np.flatnonzero(self.counts >= min_count).tolist()]

    def unit_rows(self, rows: Ints) -> Floats:
        """Some rows, dense and scaled to length 1."""
        return unit(self._dense_rows(rows))

    def _known(self, words: Iterable[Term], what: str) -> list[Term]:
        """The terms that have vectors. As in gensim, the others are left out."""
        terms, index = as_terms(words), self.index
        unknown = [term for term in terms if isinstance(term, str) and term not in index]
        _note_unknown(unknown, terms, what)
        return [t for t in terms if not isinstance(t, str) or t in index] if unknown else terms

    @cached_property
    def _dense(self) -> Floats | None:
        return self.vectors if self.embedding.dense else None

    def _dense_rows(self, rows: Ints) -> Floats:
        return self.vectors[rows].toarray() if self._dense is None else self._dense.take(rows, 0)

    def _vectors(self, terms: list[Term]) -> Floats:
        given = [place for place, term in enumerate(terms) if isinstance(term, np.ndarray)]
        words: list[Any] = terms
        if given:
            words = [self.words[0] if isinstance(term, np.ndarray) else term for term in terms]
        vectors = self._dense_rows(self.rows(words))
        for place in given:
            vector = np.asarray(terms[place], np.float32)
            if vector.shape != vectors.shape[1:] or not np.isfinite(vector).all():
                raise QueryError(f"A vector must be {vectors.shape[1]:,} finite numbers.")
            vectors[place] = vector
        return vectors

    def _candidate_rows(self, candidates: Candidates) -> Ints | None:
        """Sorted and distinct. A service gives the same list again and again, so one is kept."""
        if candidates is None:
            return None
        terms, last = as_terms(candidates), self._last_candidates
        with suppress(ValueError):  # arrays cannot be compared so
            if last is not None and terms == last[0]:
                _note_unknown(last[2], terms, "candidates")
                return last[1]
        if not all(map(isinstance, terms, repeat(str))):
            raise UnknownWordError("Candidates are strings, never row numbers or vectors.")
        rows = np.fromiter(map(self.index.get, terms, repeat(-1)), np.int64, len(terms))  # type: ignore[arg-type]
        unknown = [terms[at] for at in np.flatnonzero(rows < 0).tolist()]
        _note_unknown(unknown, terms, "candidates")
        self._last_candidates = last = (
            terms.copy(),
            np.flatnonzero(np.bincount(rows + 1)[1:]),
            unknown,
        )
        return last[1]


def _note_unknown(unknown: Sequence[Term], terms: Sequence[Term], what: str) -> None:
    if not terms:
        raise QueryError(f"There are no {what}. Give at least one.")
    if len(unknown) == len(terms):
        raise UnknownWordError(f"The model knows none of the {what}. Give some of its words.")
    if unknown:
        warn(f"Left out {len(unknown):,} {what} without a vector, such as {unknown[0]!r:.40}.")
