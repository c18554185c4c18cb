"""Vectors for words that were never seen, from the character n-grams of those that were."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from embzoo.arrays import Array, Floats, Ints
from embzoo.errors import RegistryError

MAX_NGRAM = 20
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)
_Spelling = tuple[list[str], tuple[int, int]]
_START, _END = "\x02", "\x03"


class NGrams:
    """Words as rows of length 1, with each n-gram weighted by its inverse document frequency.

    A word is lower-cased, and has a mark at each end. N-grams with a digit are left out: ids that
    were numbered in order would otherwise pass for spelling.
    """

    def __init__(self, words: Sequence[str], lengths: tuple[int, int]) -> None:
        self._lengths = lengths
        rows, hashes = self._hashed(words)
        self._hashes, columns = np.unique(hashes, return_inverse=True)
        present = self._matrix(rows, columns, len(words))
        self.holders = np.bincount(present.indices, minlength=len(self._hashes))
        """How many of the words have each n-gram."""
        self._weights = np.log((len(words) + 1) / self.holders).astype(np.float32)
        self.features = self._weighted(present)
        """A `csr_array` of words by n-grams."""

    def features_of(self, words: Sequence[str]) -> Any:
        """Such rows for other words, from those of their n-grams that are known."""
        rows, hashes = self._hashed(words)
        columns = self._hashes.searchsorted(hashes)
        known = columns < len(self._hashes)
        known[known] = self._hashes[columns[known]] == hashes[known]
        return self._weighted(self._matrix(rows[known], columns[known], len(words)))

    def _hashed(self, words: Sequence[str]) -> tuple[Ints, Ints]:
        """The word and a 64-bit hash of every n-gram."""
        marked = [f"{_START}{word.lower()}{_END}" for word in words]
        codes = np.frombuffer("".join(marked).encode("utf-32-le", "replace"), "<u4")
        owners = np.arange(len(words), dtype=np.int32).repeat(list(map(len, marked)))
        owners[np.char.isdigit(codes.view("<U1"))] = -1
        hashes, whole = np.zeros(len(codes), np.uint64), owners >= 0
        found = []
        for n in range(1, self._lengths[1] + 1):
            starts = slice(max(len(codes) - n + 1, 0))
            hashes = (hashes[starts] + codes[n - 1 :] + np.uint64(1)) * _HASH_FACTOR
            hashes ^= hashes >> np.uint64(29)
            whole = whole[starts] & (owners[n - 1 :] == owners[starts])
            if n >= self._lengths[0]:
                kept = whole if n > 1 else whole & (codes > ord(_END))
                found.append((owners[starts][kept], hashes[kept]))
        rows, all_hashes = map(np.concatenate, zip(*found, strict=True))
        return rows, all_hashes

    def _matrix(self, rows: Ints, columns: Ints, size: int) -> Any:
        from scipy.sparse import csr_array

        cells = np.ones(len(rows), np.float32), (rows, columns.astype(np.int32))
        return csr_array(cells, shape=(size, len(self._hashes)))

    def _weighted(self, present: Any) -> Any:
        weights, sizes = self._weights[present.indices], np.diff(present.indptr)
        rows = np.arange(len(sizes)).repeat(sizes)
        present.data = weights / np.sqrt(np.bincount(rows, weights**2))[rows].astype(np.float32)
        return present


@dataclass(frozen=True, eq=False)
class Subwords:
    """A ridge regression from n-grams to unit vectors, in its dual form.

    With the features F of `words` and the coefficients A, the n-grams' vectors are Fᵀ·A. They are
    never stored, as there are several times as many n-grams as words.
    """

    spelling: Array
    """The words and the least and greatest length of an n-gram, as JSON."""
    table: Floats
    """A, and then a row for the intercept."""

    @classmethod
    def of(cls, words: list[str], lengths: tuple[int, int], table: Floats) -> "Subwords":
        return cls(np.frombuffer(msgspec.json.encode((words, lengths)), np.uint8), table)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Subwords | None":
        return cls(arrays["spelling"], arrays["subwords"]) if "subwords" in arrays else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Subwords, (self.spelling, self.table)

    def _decoded(self) -> _Spelling:
        with suppress(ValueError):
            words, lengths = msgspec.json.decode(self.spelling.data, type=_Spelling)
            if len(words) + 1 == len(self.table) and 1 <= lengths[0] <= lengths[1] <= MAX_NGRAM:
                return words, lengths
        raise RegistryError("The model's subwords are damaged. Repair it with embzoo rebuild.")

    def compose(self, words: Sequence[str]) -> Floats:
        """A row for each word, on no particular scale; zeros if none of its n-grams is known."""
        ngrams, by_ngram = self._index
        features = ngrams.features_of(words)
        used = np.unique(features.indices)
        vectors: Floats = features[:, used] @ (by_ngram[used] @ self.table[:-1])
        vectors[np.diff(features.indptr) > 0] += self.table[-1]
        return vectors

    @cached_property
    def _index(self) -> tuple[NGrams, Any]:
        ngrams = NGrams(*self._decoded())
        return ngrams, ngrams.features.T.tocsr()
