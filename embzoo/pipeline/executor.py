"""Runs any graph: each node from the cache, or else from its inputs, with its steps measured."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import psutil

from embzoo.errors import ClusterError
from embzoo.model.manifest import StepRecord
from embzoo.pipeline.cache import Cache, Trace
from embzoo.pipeline.validation import blamed
from embzoo.registry.home import remove_stale_files, scratch_folder
from embzoo.registry.registry import Registry
from embzoo.runtime.job import Job, Listener, NoteRecorder, derive_long_seed
from embzoo.runtime.resources import open_job

T = TypeVar("T")
R = TypeVar("R")
_SAMPLE_SECONDS = 0.02


@dataclass(frozen=True, eq=False)
class Node:
    """A result that can be computed from other results."""

    key: str | None
    """`None` if the result has no identity beyond this run, as with a pipe or a resample."""
    compute: Callable[..., Any]
    """Takes the node's `Steps`, then the value of each input."""
    inputs: tuple["Node", ...] = ()
    artifact: type | None = None
    """The type of the value, if it is worth caching."""
    local: bool = False
    """Whether it reads the user's corpus, which only the machine that runs the command can."""


class Result(NamedTuple):
    value: Any
    trace: Trace


class Steps:
    """The steps of one node."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.records: list[StepRecord] = []

    @contextmanager
    def run(self, name: str, seed: int = 0, **settings: Any) -> Iterator[Job]:
        """Time a step, and give it a job with a seed of its own."""
        listener = NoteRecorder(self.job.listener)
        seed = derive_long_seed(seed, name)
        job = replace(self.job, long_seed=seed, facts={}, listener=listener, **settings)
        listener.started(name)
        began = time.perf_counter()
        try:
            with _peak_memory() as peak:
                yield job
        except BaseException:
            listener.failed(name)
            raise
        seconds = round(time.perf_counter() - began, 3)
        record = StepRecord(
            name=name, seconds=seconds, peak_memory=peak[0], cached=False, facts=job.facts
        )
        self.records.append(record | {"notes": listener.notes} if listener.notes else record)
        listener.finished(name, seconds, False)


class Executor:
    """Runs graphs on this machine. Another kind of executor replaces `each` and `coordinate`."""

    concurrent = False
    """Whether the items of `each` run at the same time."""

    def __init__(self, registry: Registry, job: Job, cache: bool = True) -> None:
        self.registry, self.cache = registry, Cache(registry.home, cache)
        self.job = replace(job, listener=NoteRecorder(job.listener))
        self._held: dict[object, Result] = {}
        self._announced: set[str] = set()
        self._charged: set[str] = set()

    def each(
        self, function: Callable[["Executor", T], R], items: Sequence[T]
    ) -> Iterator[tuple[int, R | ClusterError]]:
        """Each item's index and result, as they come; an error if it killed its workers."""
        return enumerate(function(self, item) for item in items)

    def coordinate(self, function: Callable[["Executor", T], R], item: T) -> R:
        """Work on this machine, with only what its stages spread going to any others."""
        return function(self, item)

    def run(self, target: Node) -> Result:
        """A node's value. Nothing is computed that only a stored result would have needed."""
        results: dict[Node, Result] = {}
        pending, looked_up = [target], set()
        while pending:
            node = pending[-1]
            if node not in looked_up and (stored := self._stored(node)):
                results[node] = stored
            looked_up.add(node)
            missing = [source for source in node.inputs if source not in results]
            if node not in results and missing:
                pending.append(missing[0])
                continue
            result = results.get(node) or self._compute(node, [results[i] for i in node.inputs])
            pending.pop()
            needed = {source for waiting in pending for source in waiting.inputs}
            results = {n: r for n, r in results.items() if n in needed} | {node: result}
        return results[target]

    def describe(self, node: Node) -> Trace:
        """The steps that make a node, with their facts. If they must run, the value is kept."""
        if (node.key or node) not in self._held:
            if trace := self.cache.trace(node.key):
                return self._reused(trace)
            self._held[node.key or node] = self.run(node)
        return self._held[node.key or node].trace

    def hold(self, documents: Any) -> Node:
        """A node without a key for documents that are at hand, as `read_text_of` has them."""
        source = Node(None, lambda steps: documents, (), type(documents), local=True)
        self._held[source] = Result(documents, {})
        return Node(None, identity, (source,))

    def charge(self, trace: Trace) -> list[StepRecord]:
        """The steps for a manifest. Of several models that share a step, the first pays for it."""
        steps = [_as_cached(s) if tag in self._charged else s for tag in trace for s in trace[tag]]
        self._charged.update(trace)
        return steps

    def quiet(self) -> "Executor":
        """The same executor, but telling the listener nothing."""
        silent = copy(self)
        silent.job = replace(self.job, listener=Listener())
        return silent

    def _stored(self, node: Node) -> Result | None:
        if held := self._held.get(node.key or node):
            return held
        loaded = node.artifact and self.cache.load(node.key, node.artifact, self.job)
        return Result(loaded[0], self._reused(loaded[1])) if loaded else None

    @blamed()
    def _compute(self, node: Node, inputs: list[Result]) -> Result:
        key = node.key if node.artifact else None
        with self.cache.locked(key, self.job.listener):
            if key and (stored := self._stored(node)):  # another build was computing it
                return stored
            steps = Steps(replace(self.job, checkpoints=self.cache.checkpoints(key)))
            value = node.compute(steps, *(result.value for result in inputs))
            # What follows the text depends on its content alone, so not on how it was read.
            pairs = zip(node.inputs, inputs, strict=True)
            trace = {k: v for i, r in pairs if i.local == node.local for k, v in r.trace.items()}
            tag = node.key or str(id(node))
            trace |= {tag: steps.records} if steps.records else {}
            self._announced.add(tag)
            if node.artifact:
                value = self.cache.store(key, node.artifact, value, trace, self.job)
            return Result(value, trace)

    def _reused(self, trace: Trace) -> Trace:
        for step in (step for tag in trace if tag not in self._announced for step in trace[tag]):
            self.job.listener.started(step["name"])
            self.job.listener.finished(step["name"], 0.0, True)
            repeat_notes(step, self.job.listener)
        self._announced.update(trace)
        return {tag: list(map(_as_cached, steps)) for tag, steps in trace.items()}


@contextmanager
def open_executor(
    registry: Registry,
    threads: int | None = None,
    memory: int | str | None = None,
    cache: bool = True,
    listener: Listener | None = None,
) -> Iterator[Executor]:
    with scratch_folder(registry.home) as path, open_job(path, threads, memory, listener) as job:
        remove_stale_files(registry.home)
        yield Executor(registry, job, cache)


def identity(steps: Steps, value: Any) -> Any:
    return value


def repeat_notes(step: StepRecord, listener: Listener) -> None:
    for note in step.get("notes", ()):
        listener.noted(note)


def last_facts(trace: Trace) -> dict[str, Any]:
    return [*trace.values()][-1][-1]["facts"]


def _as_cached(step: StepRecord) -> StepRecord:
    return step | {"seconds": 0.0, "peak_memory": 0, "cached": True}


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
