"""The roles that a stage can take. Each has one method to write."""

from abc import ABC, ABCMeta, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar
from unicodedata import category

import numpy as np

from embzoo.arrays import Array, Floats, Ints, Mask
from embzoo.artifacts.association import Association, Cells
from embzoo.artifacts.corpus import Corpus
from embzoo.artifacts.embedding import Embedding, Part
from embzoo.artifacts.marks import DOCUMENT_END, LINE_END
from embzoo.artifacts.matrix import Counts
from embzoo.artifacts.window import Window
from embzoo.contracts.stage import Form, Kind, Stage, option
from embzoo.runtime.job import Job, spans


class Tokenizer(Stage, ABC):
    """Cuts text into words."""

    kind = "preprocessor"
    rank = 0
    slot = "tokenizer"
    seeded = False
    word_regex: ClassVar[str | None] = None
    """A regular expression that finds its words, for tools that models are exported to."""

    @abstractmethod
    def tokenize(self, chunk: str) -> list[str]:
        """The words in a run of text without whitespace. Called once per distinct run."""

    def punctuated(self, chunk: str) -> list[str]:
        """The same words, with "" where punctuation stood. This one looks at the run's two ends."""
        before, after = (
            [""] * (category(end)[0] == "P" and end not in "_#@%&/")
            for end in (chunk[0], chunk[-1])
        )
        return [*before, *self.tokenize(chunk), *after]

    def respellings(self) -> Mapping[str, str]:
        """What it replaces in composed text before it lower-cases and cuts, for exports."""
        return {}

    def check_words(self, corpus: Corpus) -> None:
        """Raise a `CorpusError` if the words that it has cut show that it is the wrong one."""


class CorpusStage(Stage, ABC):
    """Rewrites the corpus. These stages apply in written order."""

    kind = "preprocessor"
    rank = 1
    coins_words: ClassVar[bool] = False
    """Whether it adds words. Implied filters come after such a stage."""
    commutes: ClassVar[bool] = False
    """Whether its order does not matter among neighbours that say the same."""
    reads_punctuation: ClassVar[bool] = False
    """Whether it uses `corpus.punctuated()`."""

    @abstractmethod
    def apply(self, corpus: Corpus, job: Job) -> Corpus: ...


class Withholding(CorpusStage):
    """Keeps some of the text from the model, for a task to test it on. It runs first of all."""

    rank = -1
    slot = "text to withhold"
    seeded = False

    @abstractmethod
    def withheld(self, corpus: Corpus) -> tuple[Ints, Ints]:
        """The starts and stops of rising ranges of the tokens, which no tokenizer has cut yet."""

    def apply(self, corpus: Corpus, job: Job) -> Corpus:
        """A range leaves its documents' ends, and else a line end, so no window reaches across."""
        (starts, stops), spool = self.withheld(corpus), job.spool(np.int32)
        counts, edges = np.zeros_like(corpus.counts), np.column_stack([starts, stops]).ravel()
        for start, stop in spans(len(corpus.tokens), 1 << 20):
            part, places = corpus.tokens[start:stop], np.arange(start, stop)
            passed = edges.searchsorted(places, "right")
            is_out = (passed % 2 == 1) & (part != DOCUMENT_END)
            is_first = np.append(edges, -1)[passed - 1] == places
            spool.append(part := np.where(is_out, LINE_END, part)[~is_out | is_first])
            counts += np.bincount(part[part >= 0], minlength=len(counts))
        return corpus.with_tokens(corpus.words, counts, spool.finish())


class WordFilter(CorpusStage):
    """Takes words out of the vocabulary. Each leaves a hole in the text."""

    by_frequency: ClassVar[bool] = False
    """Whether it drops words as too rare to learn. It then spares those of a parent model."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "seeded" not in vars(cls) and cls.apply is WordFilter.apply:  # `keep` is given no seed
            cls.seeded = False

    @abstractmethod
    def keep(self, corpus: Corpus) -> Mask | list[bool]:
        """For each of `corpus.words`, whether it stays."""

    def apply(self, corpus: Corpus, job: Job) -> Corpus:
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
    seeded = False

    @abstractmethod
    def weights(self, distances: Floats) -> Floats:
        """A weight of 0 or more for each of the distances 1, 2, ... up to the window's size."""

    def apply(self, window: Window, corpus: Corpus) -> Window:
        return replace(window, weights=self.weights(window.distances))


class Contexts(Stage, ABC):
    """Counts words with contexts that are no words of a window: documents, relations, users."""

    kind = "preprocessor"
    rank = 6
    replaces_window: ClassVar[bool] = True
    """If not, its columns stand beside the window's."""
    takes_tokens: ClassVar[bool] = False
    """Whether text is to be cut as lists of tokens are, unless the spec names a tokenizer."""

    @abstractmethod
    def count(self, corpus: Corpus, job: Job) -> Counts | Sequence[Counts]:
        """One or more blocks of labelled columns. Each is scored with margins of its own."""

    def serves(self, form: Form) -> bool:
        return form in (Form.SCORES, Form.COUNTS)

    def admits(self, other: Stage) -> bool:
        beside = isinstance(other, Contexts) and not other.replaces_window
        return not (self.replaces_window and (beside or isinstance(other, WindowStage)))


class Measure(Stage, ABC):
    """Scores how strongly a word goes with a context."""

    kind = "association"
    rank = 7
    seeded = False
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
    rank = 8
    seeded = False
    slot = "smoothing"

    @abstractmethod
    def smooth(self, shares: Floats) -> Floats:
        """New weights, on any scale, from each context's positive share of the total."""

    def serves(self, form: Form) -> bool:
        return form in (Form.SCORES, Form.SAMPLES)


class Initialization(Stage, ABC):
    """Has a trained method start from a stored model, whose words the result keeps."""

    kind = "preprocessor"
    rank = 9
    slot = "model to start from"
    seeded = False

    model: str = option("The parent: its id, name or folder.", model=True)

    @abstractmethod
    def shares(self, old: Floats, new: Floats) -> Floats:
        """The new text's share in each known word's vector, from its counts in both texts."""

    def admits(self, other: Stage) -> bool:
        """The parent's vectors are finished: adding contexts or spelling again would move them."""
        if isinstance(other, PostProcessor):
            return "contexts" not in other.needs and "subwords" not in other.spends
        return not isinstance(other, Contexts)


class Factorizer(Stage, ABC):
    """Turns an association into vectors."""

    kind: ClassVar[Kind] = "factorizer"
    rank = 10
    slot = "factorizer"
    form: ClassVar[Form] = Form.SCORES
    provides: ClassVar[frozenset[Part]] = frozenset({"dense"})
    rectangular: ClassVar[bool] = False
    """Whether it takes contexts other than the words, and so a matrix that is not square."""
    continues: ClassVar[bool] = False
    """Whether it trains on from `association.start`."""
    coordinates: ClassVar[bool] = False
    """Whether `job.spread` does its heavy work, so that the rest need not be on a worker."""
    implies: ClassVar[tuple[str, ...]] = ()
    """Post-processors that follow unless written. An option of the same name sets each."""
    backends: ClassVar[Mapping[str, tuple[str, ...]]] = {"cpu": ("numpy",)}
    """For each kind of device that it runs on, its back ends, the default first."""

    @abstractmethod
    def fit(self, association: Association, job: Job) -> Embedding:
        """One row for each of `association.corpus.words`. A row of zeros means no vector."""

    def log_probabilities(self, arrays: Mapping[str, Array], tokens: Ints) -> Floats:
        """For one that gives a `LanguageModel`: log p of each word after those before it.

        `tokens` is a stream as in a corpus. What stands at a mark is ignored.
        """
        raise self.fault("gave a language model, but has no log_probabilities")


class PostProcessor(Stage, ABC):
    """Changes finished vectors. These stages apply in written order."""

    kind = "postprocessor"
    rank = 11
    needs: ClassVar[frozenset[Part]] = frozenset({"dense"})
    spends: ClassVar[frozenset[Part]] = frozenset({"spectrum"})
    """The parts that no longer hold afterwards."""

    @abstractmethod
    def apply(self, embedding: Embedding, job: Job) -> Embedding:
        """A new embedding; the arrays of the one given are read-only."""


_PREPROCESSORS = Tokenizer, Withholding, WordFilter, CorpusStage, Weighting, WindowStage, Contexts
ROLES = (*_PREPROCESSORS, Measure, Smoothing, Initialization, Factorizer, PostProcessor)
"""Each role comes before the one that it extends."""


def role_of(stage: type[Stage]) -> ABCMeta:
    return next(role for role in ROLES if issubclass(stage, role))
