"""A model's words as a test sees them: under a stated policy, and without altering the model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict
from unicodedata import normalize

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.compute.job import spans
from embzoo.errors import QueryError
from embzoo.model.embedding import Embedding, reciprocal, row_norms

UNKNOWN = -1
_ROWS_AT_ONCE = 2048


class PolicyOptions(TypedDict, total=False):
    unknown: str
    case: str
    top: int | None


@dataclass(frozen=True)
class Policy:
    """How the words of a test are matched with those of a model."""

    unknown: str = "drop"
    """`drop` leaves out an item with an unknown word; `keep` counts its answer as 0, or wrong."""
    case: str = "fold"
    """`fold` lower-cases both sides, and the first variant in row order stands for all; `exact`."""
    top: int | None = None
    """Only the first rows, the most frequent words, are known."""

    def __post_init__(self) -> None:
        if self.unknown not in ("drop", "keep"):
            raise QueryError(f"The rule for unknown words is drop or keep, not {self.unknown!r}.")
        if self.case not in ("fold", "exact"):
            raise QueryError(f"The rule for letter case is fold or exact, not {self.case!r}.")
        if self.top is not None and self.top < 1:
            raise QueryError(f"The number of top words must be at least 1, not {self.top}.")

    @property
    def suffix(self) -> str:
        """Ends a set's name, so that scores under different policies are never mixed up."""
        return (
            "_keep" * (self.unknown == "keep")
            + "_exact" * (self.case == "exact")
            + (f"_top{self.top}" if self.top else "")
        )


class Vocabulary:
    """The rows of an embedding that a policy lets a test use."""

    def __init__(self, embedding: Embedding, policy: Policy) -> None:
        self.embedding = embedding
        self._fold = policy.case == "fold"
        keys = list(map(self._key, embedding.words[: policy.top]))
        self._index = dict(zip(reversed(keys), reversed(range(len(keys))), strict=True))
        self.leaders: Ints = np.array([self._index[key] for key in keys], np.int32)
        """For each usable row, the row that stands for its word."""

    def __len__(self) -> int:
        return len(self.leaders)

    def rows(self, words: Iterable[str]) -> Ints:
        """The row of each word, or `UNKNOWN`. `new york` also finds the phrase `new_york`."""
        words = list(words)
        found = {word: self._find(self._key(word)) for word in set(words)}
        return np.array([found[word] for word in words], np.int32)

    def table(self, items: Sequence[Sequence[str]]) -> Ints:
        """`rows` for items that all have the same number of words."""
        return self.rows(word for item in items for word in item).reshape(len(items), -1)

    def unit(self, rows: Ints) -> Any:
        """Some vectors scaled to length 1, sparse if the model's are."""
        vectors = self.embedding.vectors[rows]
        scale = reciprocal(row_norms(vectors))
        if self.embedding.dense:
            return vectors * scale[:, None]
        vectors.data *= np.repeat(scale, np.diff(vectors.indptr))
        return vectors

    def cosines(self, first: Ints, second: Ints) -> Floats:
        """The cosine of each pair of rows; NaN where either is unknown."""
        cosines = np.full(len(first), np.nan, np.float32)
        known = np.flatnonzero((first != UNKNOWN) & (second != UNKNOWN))
        for start, stop in spans(len(known), _ROWS_AT_ONCE):
            pairs = known[start:stop]
            cosines[pairs] = (self.unit(first[pairs]) * self.unit(second[pairs])).sum(axis=1)
        return cosines

    def _find(self, key: str) -> int:
        joined = normalize("NFKC", key).replace(" ", "_")
        spellings = key, joined.replace("’", "'"), joined.replace("'", "’")
        return next((self._index[s] for s in spellings if s in self._index), UNKNOWN)

    def _key(self, word: str) -> str:
        return normalize("NFC", word.lower() if self._fold else word)
