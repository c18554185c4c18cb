"""The contract of an evaluation task."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from collections.abc import Hashable, Mapping, Sequence

    from embzoo.arrays import Floats
    from embzoo.compute.job import Job
    from embzoo.data import NamedFile
    from embzoo.evaluation.setfile import SetFile
    from embzoo.evaluation.vocabulary import Vocabulary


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


class Task(ABC):
    """A kind of test: how its files are read, and how a model answers its items."""

    name: ClassVar[str]
    layout: ClassVar[str]
    """What its files hold, in a few words, for error messages."""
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
