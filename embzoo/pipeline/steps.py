"""Measures the steps of a build, for the manifest and for the listener."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import psutil

from embzoo.compute.job import Job, derive_seed
from embzoo.compute.progress import Listener
from embzoo.model.manifest import StepRecord

_SAMPLE_SECONDS = 0.02


class Steps:
    """The steps of one build, in the order in which they finished."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.records: list[StepRecord] = []

    @contextmanager
    def run(self, name: str, **settings: Any) -> Iterator[Job]:
        """Time a step, less the steps inside it, and give it a job with a seed of its own."""
        seed, listener = derive_seed(self.job.seed, name), _NoteRecorder(self.job.listener)
        job = replace(self.job, seed=seed, facts={}, listener=listener, **settings)
        job.listener.started(name)
        began, outer = time.perf_counter(), len(self.records)
        try:
            with _peak_memory() as peak:
                yield job
        except BaseException:
            job.listener.failed(name)
            raise
        inner = sum(record["seconds"] for record in self.records[outer:])
        seconds = round(max(time.perf_counter() - began - inner, 0), 3)
        record = StepRecord(
            name=name, seconds=seconds, peak_memory=peak[0], cached=False, facts=job.facts
        )
        if listener.notes:
            record["notes"] = listener.notes
        self._add(record)

    def replay(self, records: Iterable[StepRecord]) -> None:
        """Record steps whose result came from the cache."""
        for record in records:
            self.job.listener.started(record["name"])
            self._add({**record, "seconds": 0.0, "peak_memory": 0, "cached": True})
            repeat_notes([record], self.job.listener)

    def note(self, message: str) -> None:
        """Tell of the last step's result."""
        self.records[-1]["notes"] = [*self.records[-1].get("notes", ()), message]
        self.job.listener.noted(message)

    def _add(self, record: StepRecord) -> None:
        self.records.append(record)
        self.job.listener.finished(record["name"], record["seconds"], record["cached"])


def repeat_notes(records: Iterable[StepRecord], listener: Listener) -> None:
    for record in records:
        for note in record.get("notes", ()):
            listener.noted(note)


class _NoteRecorder(Listener):
    """Passes everything on, and keeps the notes."""

    def __init__(self, listener: Listener) -> None:
        self.notes: list[str] = []
        self._listener = listener
        for event in ("started", "advanced", "finished", "failed", "status"):
            setattr(self, event, getattr(listener, event))

    def noted(self, message: str) -> None:
        self.notes.append(str(message))
        self._listener.noted(message)


@contextmanager
def _peak_memory() -> Iterator[list[int]]:
    process, done = psutil.Process(), threading.Event()
    peak = [process.memory_info().rss]

    def sample() -> None:
        finished = False
        while not finished:
            finished = done.wait(_SAMPLE_SECONDS)
            peak[0] = max(peak[0], process.memory_info().rss)

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    try:
        yield peak
    finally:
        done.set()
        sampler.join()
