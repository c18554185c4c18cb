"""The executor on Dask. Placing tasks, and repeating those of a lost worker, is Dask's."""

import math
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from distributed import Client, Future, KilledWorker, get_worker, worker_client

from embzoo.cluster.needs import Needs
from embzoo.cluster.transport import Receiver, Sender, SharedPickle, read_parts, write_parts
from embzoo.contracts.hooks import PROJECT
from embzoo.contracts.stage import Stage
from embzoo.errors import ClusterError
from embzoo.pipeline.cache import packed, unpacked
from embzoo.pipeline.executor import Executor, Node, Steps
from embzoo.pipeline.recipe import ChangedFileError
from embzoo.registry.home import remove_stale_files, scratch_folder
from embzoo.registry.registry import Registry
from embzoo.runtime.job import Arrays, Job
from embzoo.runtime.resources import DEFAULT_MEMORY_SHARE, available_memory, open_job

T = TypeVar("T")
R = TypeVar("R")

_SECONDS_BETWEEN_LOOKS = 2
_SHARES_PER_WORKER = 2
_SECONDS_TO_CONNECT = 3
_EXAMPLE = "Give the address that `dask scheduler` prints, as in tcp://HOST:8786."


@dataclass(frozen=True)
class TaskLimits:
    """What a task needs, and may use. `None` stands for its share of the worker."""

    needs: Needs
    threads: int | None
    memory: int | str | None


@dataclass(frozen=True)
class _Submission:
    """What the tasks of one call have in common."""

    limits: TaskLimits
    function: SharedPickle
    topic: str
    tasks: int
    workers: int
    spreads: bool


@dataclass(frozen=True)
class Cluster:
    """The workers of one scheduler."""

    client: Client
    limits: TaskLimits

    @property
    def shares(self) -> int:
        return _SHARES_PER_WORKER * max(self._count_workers(), 1)

    def check(self) -> None:
        """Refuse at once a worker that would refuse its first task."""
        with self._connected():
            found = self.client.run(version, PROJECT, on_error="return")
            for worker, release in found.items():
                if isinstance(release, PackageNotFoundError):
                    raise ClusterError(
                        f"The worker {worker} lacks {PROJECT}. Install it there, and restart it."
                    )
            # Any other error is from a worker that is dying, and will be given no task.
            verdicts = self.client.run(_check_worker, self.limits.needs, on_error="return")
            for verdict in verdicts.values():
                if isinstance(verdict, ClusterError):
                    raise verdict

    def run(
        self, job: Job, function: Callable[[Job, T], R], items: Sequence[T], spreads: bool = False
    ) -> Iterator[tuple[int, R | ClusterError]]:
        """Each item's index and result as it ends, or an error if it killed its workers.

        With `spreads`, tasks too few to fill the cluster may hand out tasks of their own.
        """
        happened: SimpleQueue[Any] = SimpleQueue()
        workers = self._wait_for_worker(job)
        pickled, topic = SharedPickle.pack(function, job.scratch), f"{PROJECT}-{uuid.uuid4().hex}"
        spreads = spreads and len(items) <= workers
        task = partial(
            _run_task, _Submission(self.limits, pickled, topic, len(items), workers, spreads)
        )
        receiver, running = Receiver(job.listener), {}
        try:
            with self._connected():
                self.client.subscribe_topic(topic, lambda event: happened.put(event[1]))
                for index, item in enumerate(items):
                    key, packed = f"{topic}-{index}", pickle.dumps(item)
                    future = self.client.submit(task, packed, key=key, priority=-index)
                    running[future] = index
                    future.add_done_callback(happened.put)
            while running:
                try:
                    event_or_result = happened.get(timeout=_SECONDS_BETWEEN_LOOKS)
                except Empty:
                    self._wait_for_worker(job)
                    continue
                if isinstance(event_or_result, Future):
                    yield running.pop(event_or_result), self._outcome(event_or_result)
                    event_or_result.release()
                else:
                    receiver.receive(event_or_result)
        finally:
            with suppress(Exception):  # the scheduler may be what failed
                for future in running:
                    future.release()
                self.client.unsubscribe_topic(topic)

    def spread(
        self, job: Job, function: Callable[[Job, T], Iterable[Arrays]], items: Sequence[T]
    ) -> Iterator[Arrays]:
        ready, next_index = {}, 0
        for index, file in self.run(job, partial(_spool, function, job.scratch), items):
            if isinstance(file, ClusterError):
                raise file
            ready[index] = file
            while next_index in ready:
                yield from read_parts(ready.pop(next_index))
                next_index += 1

    def _outcome(self, future: Future[Any]) -> Any:
        with self._connected():
            error = future.exception()
            if error is None:
                return future.result()
        if isinstance(error, KilledWorker):
            return ClusterError(
                f"Every worker that ran this task died, the last one {error.last_worker.address}. "
                "See its log. If it ran out of memory, lower --memory or give the workers more."
            )
        raise error

    def _count_workers(self) -> int:
        with self._connected():
            return len(self.client.nthreads())

    def _wait_for_worker(self, job: Job) -> int:
        if not self._count_workers():
            job.listener.status("Waiting for a worker to join the scheduler.")
            with self._connected():
                self.client.wait_for_workers(1)
        return max(self._count_workers(), 1)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        lost = ClusterError(
            "The connection to the scheduler was lost. Start it, and run this again: "
            "what was finished is kept."
        )
        if self.client.status != "running":
            raise lost
        try:
            yield
        except (OSError, CancelledError) as error:
            raise lost from error


class DaskExecutor(Executor):
    """Reads here, and hands everything else to the workers."""

    concurrent = True

    def __init__(self, local: Executor, cluster: Cluster) -> None:
        super().__init__(local.registry, local.job, local.cache.enabled)
        self._cluster, self._stand_in = cluster, cache(self._send)

    def each(
        self, function: Callable[[Executor, T], R], items: Sequence[T]
    ) -> Iterator[tuple[int, R | ClusterError]]:
        pickles = [SharedPickle.pack(item, self.job.scratch, self._stand_in) for item in items]
        task = partial(_on_worker, function, self.registry, self.cache.enabled)
        return self._cluster.run(self.job, task, pickles, spreads=True) if items else iter(())

    def coordinate(self, function: Callable[[Executor, T], R], item: T) -> R:
        local = copy(self)
        local.job = replace(self.job, workers=self._cluster)
        return function(local, item)

    def _send(self, node: Node) -> Node:
        """A node that opens this one's value from the shared folder, if a worker needs it."""
        value = self.run(node).value
        pickled = SharedPickle.pack(packed(value), self.job.scratch)
        return Node(node.key, partial(_receive, type(value), pickled), local=True)


@contextmanager
def on_cluster(
    local: Executor,
    address: str,
    stages: Iterable[Stage],
    tasks: Iterable[str],
    threads: int | None,
    memory: int | str | None,
) -> Iterator[Executor]:
    """The executor on a scheduler whose present workers all have these stages and tasks."""
    if not isinstance(address, str) or not address.strip():
        raise ClusterError(f"{address!r} is not the address of a scheduler. {_EXAMPLE}")
    try:
        client = Client(address.strip(), timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except Exception as error:  # what answers at a wrong port can cause any error
        raise ClusterError(
            f"Cannot reach a Dask scheduler at {address} ({str(error) or repr(error)}). {_EXAMPLE}"
        ) from error
    try:
        needs = Needs.of(local.registry.home, local.job.scratch, (s.name for s in stages), tasks)
        cluster = Cluster(client, TaskLimits(needs, threads, memory))
        cluster.check()
        yield DaskExecutor(local, cluster)
    finally:
        client.close()
    remove_stale_files(local.registry.home)  # of workers that were lost


def _receive(artifact: type, pickled: SharedPickle, steps: Steps) -> Any:
    arrays, data = pickled.unpack()
    return unpacked(artifact, arrays, data, steps.job)


def _on_worker(
    function: Callable[[Executor, T], R],
    registry: Registry,
    cache: bool,
    job: Job,
    item: SharedPickle,
) -> R:
    try:
        return function(Executor(registry, job, cache), item.unpack())
    except ChangedFileError as error:
        raise ClusterError(
            f"The worker {_name(get_worker())} cannot go on. "
            f"{error} Every worker must see it at that path."
        ) from error


def _spool(function: Callable[[Job, T], Iterable[Arrays]], folder: Path, job: Job, item: T) -> Path:
    return write_parts(function(job, item), folder)


def _check_worker(needs: Needs, dask_worker: Any) -> None:
    needs.check(_name(dask_worker))


def _name(worker: Any) -> str:
    return str(worker.address) + (f" ({worker.name})" if worker.name != worker.address else "")


def _run_task(submission: _Submission, item: bytes) -> Any:
    worker, limits = get_worker(), submission.limits
    limits.needs.check(_name(worker))
    side_by_side = min(worker.state.nthreads, math.ceil(submission.tasks / submission.workers))
    room = min(filter(None, [worker.memory_manager.memory_limit, available_memory()]), default=0)
    with (
        scratch_folder(limits.needs.home) as scratch,
        open_job(
            scratch,
            threads=limits.threads or worker.state.nthreads // side_by_side,
            memory=limits.memory or int(room * DEFAULT_MEMORY_SHARE / side_by_side),
            listener=Sender(partial(worker.log_event, submission.topic), submission.tasks == 1),
        ) as job,
        ExitStack() as stack,
    ):
        if submission.spreads:  # this gives up the worker's slot, so waiting for tasks blocks none
            job = replace(job, workers=Cluster(stack.enter_context(worker_client()), limits))
        return submission.function.unpack()(job, pickle.loads(item))
