"""Corpora drawn from the documents of others, and vectors from them that are never stored."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from embzoo.arrays import Ints
from embzoo.compute.job import Job, spans
from embzoo.compute.progress import Listener
from embzoo.contracts.roles import Tokenizer
from embzoo.corpus.marks import DOCUMENT_END
from embzoo.corpus.stream import Corpus
from embzoo.model.space import Space
from embzoo.pipeline.cache import StageCache
from embzoo.pipeline.recipe import Recipe
from embzoo.pipeline.runner import Runner
from embzoo.pipeline.steps import Steps
from embzoo.registry.home import scratch_folder
from embzoo.registry.registry import Registry

_SPAN = 1 << 20


@dataclass(frozen=True)
class Documents:
    """Where each document of a corpus lies in its stream. Empty ones do not count."""

    corpus: Corpus
    starts: Ints
    lengths: Ints

    @classmethod
    def of(cls, corpus: Corpus) -> "Documents":
        tokens = corpus.tokens
        marks = [
            np.flatnonzero(tokens[a:b] == DOCUMENT_END) + a for a, b in spans(len(tokens), _SPAN)
        ]
        stops = np.concatenate([[0], *(part + 1 for part in marks)])
        filled = np.diff(stops) > 1
        return cls(corpus, stops[:-1][filled], np.diff(stops)[filled])

    def __len__(self) -> int:
        return len(self.starts)

    def joined(self, other: "Documents", job: Job) -> "Documents":
        """These documents, then the other's, over one vocabulary."""
        words = list(dict.fromkeys(self.corpus.words + other.corpus.words))
        index = dict(zip(words, range(len(words)), strict=True))
        spool, counts = job.spool(np.int32), np.zeros(len(words), np.int64)
        for corpus in (self.corpus, other.corpus):
            ids = [index[word] for word in corpus.words]
            counts[ids] += corpus.counts
            table = np.array([*ids, *range(DOCUMENT_END, 0)])  # a mark indexes itself from the end
            for start, stop in spans(len(corpus.tokens), _SPAN):
                spool.append(table[corpus.tokens[start:stop]])
        return self.of(self.corpus.with_job(job).with_tokens(words, counts, spool.finish()))

    def take(self, chosen: Ints, job: Job) -> Corpus:
        """A corpus of the chosen documents, in that order and as often as they are chosen."""
        words = self.corpus.words
        offsets = np.concatenate([[0], np.cumsum(self.lengths[chosen])])
        shifts = self.starts[chosen] - offsets[:-1]
        spool, counts = job.spool(np.int32), np.zeros(len(words), np.int64)
        for start, stop in spans(offsets[-1], _SPAN):
            first, last = np.searchsorted(offsets, [start + 1, stop])
            sizes = np.diff(offsets[first - 1 : last + 1].clip(start, stop))
            part = self.corpus.tokens[
                np.arange(start, stop) + shifts[first - 1 : last].repeat(sizes)
            ]
            counts += np.bincount(part[part >= 0], minlength=len(words))
            spool.append(part)
        return self.corpus.with_job(job).with_tokens(words, counts, spool.finish())


def build_unstored(
    recipe: Recipe, text: Callable[[Job], Corpus], registry: Registry, job: Job
) -> Space:
    """The recipe's vectors for a text. Neither the registry nor the cache hears of them."""
    with scratch_folder(registry.home) as scratch:
        job = replace(job, seed=recipe.seed, scratch=scratch, listener=Listener())
        cache = StageCache(registry.home, enabled=False)
        runner = Runner(recipe, recipe.keys(""), lambda: text(job), cache, Steps(job))
        tokenizers = (stage for stage in recipe.plan.stages if isinstance(stage, Tokenizer))
        return Space(runner.embedding(), next(tokenizers, None))
