"""The roles that a stage can take. Each has one method to write."""

from __future__ import annotations

from abc import ABC, ABCMeta, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, Literal

from embzoo.contracts.stage import Form, Kind, Stage

if TYPE_CHECKING:
    from collections.abc import Mapping

    from embzoo.arrays import Floats, Mask
    from embzoo.compute.job import Job
    from embzoo.corpus.stream import Corpus
    from embzoo.model.embedding import Embedding
    from embzoo.pairs.association import Association, Cells
    from embzoo.pairs.window import Window

Part = Literal["dense", "contexts", "spectrum"]
"""What an embedding may have: dense vectors, context vectors, singular values that still hold."""


class Tokenizer(Stage, ABC):
    """Cuts text into words."""

    kind = "preprocessor"
    rank = 0
    slot = "tokenizer"
    word_regex: ClassVar[str | None] = None
    """A regular expression that finds its words, for tools that models are exported to."""

    @abstractmethod
    def tokenize(self, chunk: str) -> list[str]:
        """The words in a run of text without whitespace. Called once per distinct run."""


class CorpusStage(Stage, ABC):
    """Rewrites the corpus. These stages apply in written order."""

    kind = "preprocessor"
    rank = 1
    coins_words: ClassVar[bool] = False
    """Whether it adds words. Implied filters come after such a stage."""
    commutes: ClassVar[bool] = False
    """Whether its order does not matter among neighbours that say the same."""

    @abstractmethod
    def apply(self, corpus: Corpus, job: Job) -> Corpus: ...


class WordFilter(CorpusStage):
    """Takes words out of the vocabulary. Each leaves a hole in the text."""

    @abstractmethod
    def keep(self, corpus: Corpus) -> Mask | list[bool]:
        """For each of `corpus.words`, whether it stays."""

    def apply(self, corpus: Corpus, job: Job) -> Corpus:
        import numpy as np

        kept = np.asarray(self.keep(corpus))
        if kept.dtype != bool or kept.shape != corpus.counts.shape:
            raise self.fault(
                f"returned {kept.dtype} values of shape {kept.shape}, "
                f"not true or false for each of {len(corpus.words):,} words"
            )
        return corpus.keep(kept)


class WindowStage(Stage, ABC):
    """Decides which tokens pair up, for the counter and the streaming trainers alike."""

    kind = "preprocessor"
    rank = 5  # after the size and the weighting, so that it sees the finished weights

    @abstractmethod
    def apply(self, window: Window, corpus: Corpus) -> Window: ...

    def serves(self, form: Form) -> bool:
        return form is not Form.TOKENS


class Weighting(WindowStage):
    """Weighs a context by its distance."""

    rank = 4
    slot = "window weighting"

    @abstractmethod
    def weights(self, distances: Floats) -> Floats:
        """A weight of 0 or more for each of the distances 1, 2, ... up to the window's size."""

    def apply(self, window: Window, corpus: Corpus) -> Window:
        return replace(window, weights=self.weights(window.distances))


class Measure(Stage, ABC):
    """Scores how strongly a word goes with a context."""

    kind = "association"
    rank = 6
    slot = "measure"

    @abstractmethod
    def score(self, cells: Cells) -> Floats:
        """A score for each cell. Unseen pairs are not asked about and stay 0."""

    def negatives(self) -> float | None:
        """The negative samples per pair that make a trainer learn this measure, if any do."""
        return None

    def serves(self, form: Form) -> bool:
        return form is Form.SCORES or (form is Form.SAMPLES and self.negatives() is not None)


class Smoothing(Stage, ABC):
    """Reshapes the distribution of contexts that any measure or sampler sees."""

    kind = "association"
    rank = 7
    slot = "smoothing"

    @abstractmethod
    def smooth(self, shares: Floats) -> Floats:
        """New weights, on any scale, from each context's positive share of the total."""

    def serves(self, form: Form) -> bool:
        return form in (Form.SCORES, Form.SAMPLES)


class Factorizer(Stage, ABC):
    """Turns an association into vectors."""

    kind: ClassVar[Kind] = "factorizer"
    rank = 8
    slot = "factorizer"
    form: ClassVar[Form] = Form.SCORES
    provides: ClassVar[frozenset[Part]] = frozenset({"dense"})
    implies: ClassVar[tuple[str, ...]] = ()
    """Post-processors that follow unless written. An option of the same name sets each."""
    backends: ClassVar[Mapping[str, tuple[str, ...]]] = {"cpu": ("numpy",)}
    """For each kind of device that it runs on, its back ends, the default first."""

    @abstractmethod
    def fit(self, association: Association, job: Job) -> Embedding:
        """One row for each of `association.corpus.words`. A row of zeros means no vector."""


class PostProcessor(Stage, ABC):
    """Changes finished vectors. These stages apply in written order."""

    kind = "postprocessor"
    rank = 9
    needs: ClassVar[frozenset[Part]] = frozenset({"dense"})
    spends: ClassVar[frozenset[Part]] = frozenset({"spectrum"})
    """The parts that no longer hold afterwards."""

    @abstractmethod
    def apply(self, embedding: Embedding, job: Job) -> Embedding:
        """A new embedding; the arrays of the one given are read-only."""


ROLES = (
    Tokenizer,
    WordFilter,
    CorpusStage,
    Weighting,
    WindowStage,
    Measure,
    Smoothing,
    Factorizer,
    PostProcessor,
)
"""Each role comes before the one that it extends."""


def role_of(stage: type[Stage]) -> ABCMeta:
    return next(role for role in ROLES if issubclass(stage, role))
