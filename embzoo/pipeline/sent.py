"""A text that one machine has read, in the form in which others build on it."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from embzoo.compute.job import Job
from embzoo.compute.progress import Listener
from embzoo.corpus.source import Source
from embzoo.corpus.stream import Corpus
from embzoo.pipeline.cache import Entry
from embzoo.pipeline.entries import corpus_entry, entry_corpus
from embzoo.pipeline.steps import Steps
from embzoo.pipeline.text import Text


class SentText(Text):
    """Holds ids, not a way to read, so workers need no access to the corpus's own files."""

    def __init__(self, text: Text, job: Job) -> None:
        entry, steps = corpus_entry(text.chunks), Steps(replace(job, listener=Listener()))
        text.report(steps)
        self.source = Source(text.source.input, text.source.description, _never_read)
        self._record = steps.records[0]
        self._arrays = entry.arrays
        # As an array the words are mapped, and decoded only where a stage needs them.
        self._words = np.frombuffer(msgspec.json.encode(entry.data), np.uint8)

    def arrive(self, job: Job, first: bool) -> None:
        """Join a worker's job. Only the first build on a text pays for the reading."""
        self._job, self._fresh = job, first and not self._record["cached"]

    @cached_property
    def chunks(self) -> Corpus:
        return entry_corpus(Entry(self._arrays, msgspec.json.decode(self._words.data)), self._job)


def _never_read(job: Job) -> Any:
    raise AssertionError("a sent text has been read")
