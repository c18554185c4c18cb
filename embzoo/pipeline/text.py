"""A source's text, read at most once, and not at all if its hash is all that is needed."""

from abc import ABC, abstractmethod
from typing import Any

from embzoo.compute.job import Job
from embzoo.corpus.source import Source
from embzoo.corpus.stream import Corpus
from embzoo.errors import CorpusError
from embzoo.hashing import key_of
from embzoo.model.manifest import StepRecord
from embzoo.pipeline.cache import Entry, StageCache
from embzoo.pipeline.entries import corpus_entry, entry_corpus
from embzoo.pipeline.steps import Steps

_READER_REVISION = 2


class Text(ABC):
    """The corpus before any stage, with the hash and size of its content."""

    def __init__(self, source: Source, reading: StepRecord, fresh: bool) -> None:
        self.source = source
        self._record = reading
        self._fresh = fresh

    @property
    def facts(self) -> dict[str, Any]:
        """Its `sha256`, `tokens` and `documents`."""
        return self._record["facts"]

    @property
    @abstractmethod
    def chunks(self) -> Corpus:
        """The distinct runs of text between whitespace, as a corpus."""

    def report(self, steps: Steps) -> None:
        """Add the reading to a build's steps. Only the first build on a text pays for it."""
        if self._fresh:
            steps.records.append(self._record)
        else:
            steps.replay([self._record])
        self._fresh = False


class ReadText(Text):
    """A text that this machine reads, unless the cache has it."""

    def __init__(self, source: Source, cache: StageCache, job: Job) -> None:
        self.source, self._cache, self._job = source, cache, job
        for note in source.notes:
            job.listener.noted(note)
        self._key = self._fingerprint() if cache.enabled else None
        self._chunks: Corpus | None = None
        stored = cache.recorded_steps(self._key)
        super().__init__(source, stored[0] if stored else self._read(), fresh=not stored)

    @property
    def chunks(self) -> Corpus:
        if self._chunks is None and self._read()["facts"] != self.facts:
            raise self._changed()
        assert self._chunks is not None
        return self._chunks

    def _fingerprint(self) -> str | None:
        fingerprint = self.source.fingerprint
        return key_of(_READER_REVISION, fingerprint()) if fingerprint else None

    def _read(self) -> StepRecord:
        steps = Steps(self._job)

        def compute() -> Entry:
            with steps.run("read") as job:
                from embzoo.corpus.encode import encode

                chunks = encode(self.source, job)
                if self._key and self._key != self._fingerprint():
                    raise self._changed()
            return corpus_entry(chunks)

        self._chunks = entry_corpus(self._cache.fetch(self._key, steps, compute), self._job)
        return steps.records[0]

    @staticmethod
    def _changed() -> CorpusError:
        return CorpusError("The corpus changed while it was being read. Build again.")
