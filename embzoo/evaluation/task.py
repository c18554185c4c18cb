"""The contract of an evaluation task, and the vocabulary that it is given."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, count
from typing import TYPE_CHECKING, Any, ClassVar, TypedDict
from unicodedata import normalize

import numpy as np

from embzoo.arrays import Floats, Ints
from embzoo.artifacts.embedding import Embedding, reciprocal, row_norms
from embzoo.errors import QueryError
from embzoo.model.encoder import Encoder
from embzoo.model.space import Space
from embzoo.runtime.job import spans

if TYPE_CHECKING:
    from collections.abc import Hashable, Mapping

    from embzoo.artifacts.corpus import Corpus
    from embzoo.contracts.roles import Tokenizer, Withholding
    from embzoo.evaluation.setfile import SetFile
    from embzoo.io.downloads import NamedFile
    from embzoo.runtime.job import Job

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
    """`drop` leaves out an item with an unknown word; `keep` composes it, or counts 0 or wrong."""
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

    def __init__(self, embedding: Embedding, policy: Policy, asked: Iterable[str] = ()) -> None:
        self.embedding, self.encoder = embedding, Encoder(embedding)
        self._fold = policy.case == "fold"
        keys = list(map(self._key, embedding.words[: policy.top]))
        self._index = dict(zip(reversed(keys), reversed(range(len(keys))), strict=True))
        self.representatives: Ints = np.array([self._index[key] for key in keys], np.int32)
        """For each usable row, the row that stands for its word."""
        if policy.unknown == "keep" and policy.top is None and embedding.subwords:
            # Composed words come after the others, and so are never an analogy's answer.
            words = list(dict.fromkeys(word for word in asked if " " not in word))
            unseen = compress(words, self.rows(words) == UNKNOWN)
            self.embedding = embedding.with_unseen(list(dict.fromkeys(map(self._key, unseen))))
            self._index |= zip(self.embedding.words[len(keys) :], count(len(keys)))

    def __len__(self) -> int:
        return len(self.representatives)

    def rows(self, words: Iterable[str]) -> Ints:
        """The row of each word, or `UNKNOWN`. `new york` also finds the phrase `new_york`."""
        words = list(words)
        distinct, index = list(dict.fromkeys(words)), self._index
        found = {
            word: next((index[key] for key in map(self._key, keys) if key in index), UNKNOWN)
            for word, keys in zip(distinct, self.encoder.spellings(distinct), strict=True)
        }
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

    def embed(self, texts: Sequence[str]) -> Any:
        """A vector for each text, as `model.embed` gives it."""
        return self._space.embed(texts)

    def log_probabilities(self, texts: Sequence[str]) -> Any:
        """An array for each text, as `model.log_probabilities` gives it."""
        return self._space.log_probabilities(texts)

    @cached_property
    def _space(self) -> Space:
        return Space(self.embedding)

    def cosines(self, first: Ints, second: Ints) -> Floats:
        """The cosine of each pair of rows; NaN where either is unknown."""
        cosines = np.full(len(first), np.nan, np.float32)
        known = np.flatnonzero((first != UNKNOWN) & (second != UNKNOWN))
        for start, stop in spans(len(known), _ROWS_AT_ONCE):
            pairs = known[start:stop]
            cosines[pairs] = (self.unit(first[pairs]) * self.unit(second[pairs])).sum(axis=1)
        return cosines

    def _key(self, word: str) -> str:
        return normalize("NFC", word.lower() if self._fold else word)


@dataclass(frozen=True)
class Items:
    """The content of a test set. Every field has an entry for each item."""

    words: Sequence[Sequence[str]]
    """Whatever the task needs to know of the item."""
    ratings: Sequence[float] | None = None
    """With ratings, a score is Spearman's ρ of them and the answers; without, the mean answer."""
    sections: Sequence[str] | None = None
    groups: Sequence[Hashable] | None = None
    """Items of one group succeed or fail together, so resampling and folds keep them together."""
    shared: Any = None
    """Whatever the task needs for all the items."""


@dataclass(frozen=True)
class NamedSet:
    """A public test set."""

    name: str
    """Lower-case letters, digits and underscores, so that a query can name it."""
    summary: str
    file: NamedFile
    answers: NamedFile | None = None
    top: int | None = None
    """Only this many of a model's most frequent words take part."""
    suites: tuple[str, ...] = ()
    """Names that stand for several sets and the mean of their scores."""
    sections: str | None = None
    """A pattern for the start of the names of the sections that take part."""


class Task(ABC):
    """A kind of test: how its files are read, and how a model answers its items."""

    name: ClassVar[str]
    layout: ClassVar[str]
    """What its files hold, in a few words, for error messages."""
    revision: ClassVar[int] = 1
    """Raise it when the same model and items give other answers than before."""
    sets: ClassVar[tuple[NamedSet, ...]] = ()

    @abstractmethod
    def read(self, file: SetFile) -> Items | None:
        """The items, or `None` if the file is not of this task. Raise `file.error` for a fault."""

    @abstractmethod
    def answer(self, items: Items, vocabulary: Vocabulary, job: Job) -> Mapping[str, Floats]:
        """For each metric, the main one first, a number for each item; NaN where it is unknown."""

    def rules(self, vocabulary: Vocabulary) -> Mapping[str, str]:
        """For each metric that is not computed alike for all models, how it is for this one."""
        return {}


class CorpusTask(Task):
    """A task whose items are text that a stage withheld. Its name is that of its one set."""

    stage: ClassVar[str]
    """The spec of that stage, which a sweep adds."""

    def read(self, file: SetFile) -> None:
        return None

    @abstractmethod
    def takes(self, stage: Withholding) -> bool:
        """Whether it can judge a model that has this stage."""

    @abstractmethod
    def items(self, corpus: Corpus, stage: Withholding, tokenizer: Tokenizer, job: Job) -> Items:
        """From the whole corpus before any tokenizer; `tokenizer` is the default for its kind."""
