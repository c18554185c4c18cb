"""A text and recipes, in the form in which other machines build on them."""

from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from embzoo.compute.job import Job
from embzoo.compute.progress import Listener
from embzoo.corpus.source import Source
from embzoo.corpus.stream import Corpus
from embzoo.errors import ClusterError, EmbzooError
from embzoo.pipeline.cache import Entry
from embzoo.pipeline.entries import corpus_entry, entry_corpus
from embzoo.pipeline.recipe import Recipe, make_recipe
from embzoo.pipeline.steps import Steps
from embzoo.pipeline.text import Text


class SentText(Text):
    """Holds ids, not a way to read, so workers need no access to the corpus's own files."""

    def __init__(self, text: Text, job: Job) -> None:
        entry, steps = corpus_entry(text.chunks), Steps(replace(job, listener=Listener()))
        text.report(steps)
        source = Source(text.source.input, text.source.description, _never_read)
        super().__init__(source, steps.records[0], fresh=False)
        self._arrays = entry.arrays
        self._chunks: Corpus | None = None
        # As an array the words are mapped, and decoded only where a stage needs them.
        self._words = np.frombuffer(msgspec.json.encode(entry.data), np.uint8)

    def arrive(self, job: Job, first: bool) -> None:
        """Join a worker's job. Only the first build on a text pays for the reading."""
        self._job, self._fresh = job, first and not self._record["cached"]

    @property
    def chunks(self) -> Corpus:
        if self._chunks is None:
            entry = Entry(self._arrays, msgspec.json.decode(self._words.data))
            self._chunks = entry_corpus(entry, self._job)
        return self._chunks


class SentRecipe(NamedTuple):
    """A recipe for a worker, which plans it with its own plugins and must reach the same id."""

    spec: str
    typed: str
    seed: int
    device: str
    backend: str
    id: str
    has_files: bool

    @classmethod
    def of(cls, recipe: Recipe, text_hash: str) -> "SentRecipe":
        planned, model_id = recipe.plan, recipe.keys(text_hash).model
        settings = recipe.seed, recipe.device, recipe.backend
        has_files = any(stage["files"] for stage in recipe.records)
        return cls(planned.spec, planned.typed, *settings, model_id, has_files)

    def recipe(self, text: Text) -> Recipe:
        from embzoo.cluster.tasks import worker_name

        refusal = f"The worker {worker_name()} cannot build {self.typed}."
        remedy = "A file in a spec must be the same on every worker: name it by its full path."
        try:
            recipe = make_recipe(
                self.spec,
                text.source.input,
                seed=self.seed,
                device=self.device,
                backend=self.backend,
            )
        except EmbzooError as error:
            advice = f" {remedy}" if self.has_files else ""
            raise ClusterError(f"{refusal} {error}{advice}") from error
        if recipe.keys(text.facts["sha256"]).model != self.id:
            raise ClusterError(f"{refusal} It finds other content in a file. {remedy}")
        return replace(recipe, plan=replace(recipe.plan, typed=self.typed))


def _never_read(job: Job) -> Any:
    raise AssertionError("a sent text has been read")
