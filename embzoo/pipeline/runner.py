"""Runs a plan's stages in order, through the cache."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from embzoo.arrays import Mask
from embzoo.compute.job import derive_seed
from embzoo.compute.resources import serial_scipy
from embzoo.contracts import roles
from embzoo.contracts.stage import Form
from embzoo.corpus.stream import Corpus
from embzoo.errors import BuildError
from embzoo.model.embedding import Embedding, row_norms
from embzoo.pairs.association import Association
from embzoo.pairs.counting import Counts, count_pairs
from embzoo.pairs.window import Window
from embzoo.pipeline.cache import Entry, StageCache
from embzoo.pipeline.entries import corpus_entry, embedding_entry, entry_corpus, entry_embedding
from embzoo.pipeline.guards import (
    blamed,
    built_in,
    checked_corpus,
    checked_embedding,
    checked_smoothing,
    checked_tokenizer,
    checked_window,
)
from embzoo.pipeline.recipe import Keys, Recipe
from embzoo.pipeline.steps import Steps

WITHOUT_VECTOR = "words_without_vector"
"""The fact under which a step counts the words that it left out."""
_NOTABLE_LOSS = 0.02


class Runner:
    """One recipe on one text. Each method does only what the cache cannot give."""

    def __init__(
        self,
        recipe: Recipe,
        keys: Keys,
        chunks: Callable[[], Corpus],
        cache: StageCache,
        steps: Steps,
    ) -> None:
        self._recipe = recipe
        self._stages = recipe.plan.stages
        self._keys = keys
        self._chunks = chunks
        self._cache = cache
        self._steps = steps

    def embedding(self) -> Embedding:
        posts = [stage for stage in self._stages if isinstance(stage, roles.PostProcessor)]
        return postprocess(self.factors(), posts, self._steps)

    def factors(self) -> Embedding:
        return entry_embedding(self._cache.fetch(self._keys.factors, self._steps, self._fit))

    def corpus(self) -> Corpus:
        entry = self._cache.fetch(self._keys.corpus, self._steps, self._prepare)
        return entry_corpus(entry, self._steps.job)

    @blamed()
    def association(self) -> Association:
        corpus = self.corpus()
        window = Window(np.ones(0), seed=derive_seed(self._steps.job.seed, "window"))
        measure = smooth = None
        for stage in self._stages:
            if isinstance(stage, roles.WindowStage):
                window = checked_window(stage, window, stage.apply(window, corpus), corpus)
            elif isinstance(stage, roles.Measure):
                measure = stage
            elif isinstance(stage, roles.Smoothing):
                smooth = checked_smoothing(stage)
        return Association(
            corpus, window, measure, smooth, lambda: self._counts(corpus, window), self._steps.job
        )

    @blamed()
    def _prepare(self) -> Entry:
        corpus = self._chunks()
        for stage in self._stages:
            if isinstance(stage, roles.Tokenizer | roles.CorpusStage):
                with self._steps.run(stage.name) as job:
                    if isinstance(stage, roles.Tokenizer):
                        result = corpus.map_words(checked_tokenizer(stage))
                    else:
                        result = stage.apply(corpus, job)
                    corpus = checked_corpus(stage, corpus, result)
                    job.facts.update(words=len(corpus.words), tokens=int(corpus.counts.sum()))
        return corpus_entry(corpus)

    def _counts(self, corpus: Corpus, window: Window) -> Counts:
        def compute() -> Entry:
            with self._steps.run("count") as job:
                return Entry(vars(count_pairs(corpus, window, job)))

        return Counts(**self._cache.fetch(self._keys.counts, self._steps, compute).arrays)

    @blamed()
    def _fit(self) -> Entry:
        association, recipe = self.association(), self._recipe
        corpus, factorizer = association.corpus, recipe.plan.factorizer
        with (
            self._steps.run(
                factorizer.name,
                device=recipe.device,
                backend=recipe.backend,
                checkpoints=self._cache.checkpoints(self._keys.factors),
            ) as job,
            serial_scipy(),
        ):
            factors = checked_embedding(factorizer, factorizer.fit(association, job))
            counts = corpus.counts if factors.words == corpus.words else factors.counts
            factors = replace(factors, counts=counts, phrases=corpus.phrases)
            present = row_norms(factors.vectors) > 0
            if factors.contexts is not None:
                present |= row_norms(factors.contexts) > 0
            job.facts[WITHOUT_VECTOR] = int((~present).sum())
            entry = embedding_entry(_only(factors, present))
            if note := _loss_note(present):
                job.listener.noted(f"{note} {self._cause(association, factors.words, present)}")
            return entry

    def _cause(self, association: Association, words: list[str], present: Mask) -> str:
        """Why most of the words without a vector have none."""
        corpus, window = association.corpus, association.window
        if words != corpus.words or not window.size:
            return f"{self._recipe.plan.factorizer.name} learnt nothing of them."
        unthinned = count_pairs(corpus, Window(window.weights), self._steps.job)
        if (unthinned.totals[~present] == 0).mean() >= 0.5:
            return (
                "They never share a window with another word that is kept. "
                "Put several words on each line, or add del or a lower minimum count."
            )
        if self._recipe.plan.factorizer.form is Form.SCORES and (
            (association.counts.totals[~present] > 0).mean() >= 0.5
        ):
            return (
                "Their pairs all score 0, or lie outside the dimensions. "
                "Use a smaller shift, such as sppmi-k1, or more dimensions."
            )
        if window.keep is None:
            return f"{self._recipe.plan.factorizer.name} learnt nothing of them."
        return "Subsampling dropped them or all their contexts. Write sub-t=auto, or leave sub out."


@blamed()
def postprocess(
    embedding: Embedding, stages: Iterable[roles.PostProcessor], steps: Steps
) -> Embedding:
    """Apply post-processors in order, then leave out the words whose vectors are zero."""
    for stage in stages:
        with steps.run(stage.name) as job, nullcontext() if built_in(stage) else serial_scipy():
            for array in embedding.to_arrays().values():
                array.flags.writeable = False
            embedding = checked_embedding(stage, stage.apply(embedding, job))
    present = row_norms(embedding.vectors) > 0
    if lost := int((~present).sum()):
        facts = steps.records[-1]["facts"]
        facts[WITHOUT_VECTOR] = facts.get(WITHOUT_VECTOR, 0) + lost
        if present.any() and (note := _loss_note(present)):
            steps.note(f"{note} Theirs are all zero after {steps.records[-1]['name']}.")
    return _only(embedding, present)


def _loss_note(present: Mask) -> str | None:
    if present.mean() > 1 - _NOTABLE_LOSS:
        return None
    return (
        f"{(~present).sum():,} of {len(present):,} words ({1 - present.mean():.0%}) get no vector."
    )


def _only(embedding: Embedding, present: Mask) -> Embedding:
    if not present.any():
        raise BuildError(
            "Every vector came out as zero. Use more text, less subsampling or a smaller shift."
        )
    return embedding.keep(present)
