"""Measures the steps of a build, for the manifest and for the listener."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import psutil

from embzoo.compute.job import Job, derive_seed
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
        job = replace(self.job, seed=derive_seed(self.job.seed, name), facts={}, **settings)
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
        self._add(
            StepRecord(
                name=name, seconds=seconds, peak_memory=peak[0], cached=False, facts=job.facts
            )
        )

    def replay(self, records: Iterable[StepRecord]) -> None:
        """Record steps whose result came from the cache."""
        for record in records:
            self.job.listener.started(record["name"])
            self._add({**record, "seconds": 0.0, "peak_memory": 0, "cached": True})

    def _add(self, record: StepRecord) -> None:
        self.records.append(record)
        self.job.listener.finished(record["name"], record["seconds"], record["cached"])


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
