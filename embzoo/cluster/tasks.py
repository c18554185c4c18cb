"""Submits tasks and runs them. Placing them, and repeating those of a lost worker, is Dask's."""

import math
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from distributed import Client, Future, KilledWorker, get_worker, worker_client

from embzoo.cluster.needs import Needs
from embzoo.cluster.parcels import Parcel, read_parts, write_parts
from embzoo.cluster.relay import Receiver, Sender
from embzoo.compute.job import Job, Part
from embzoo.compute.memory import available_memory
from embzoo.compute.resources import DEFAULT_MEMORY_SHARE, open_job
from embzoo.contracts.hooks import PROJECT
from embzoo.errors import ClusterError
from embzoo.registry.home import scratch_folder

T = TypeVar("T")
R = TypeVar("R")

_SECONDS_BETWEEN_LOOKS = 2
_SHARES_PER_WORKER = 2


@dataclass(frozen=True)
class Terms:
    """What a task needs, and may use. `None` stands for its share of the worker."""

    needs: Needs
    threads: int | None
    memory: int | str | None


@dataclass(frozen=True)
class _Order:
    """What the tasks of one call have in common."""

    terms: Terms
    function: Parcel
    topic: str
    tasks: int
    workers: int
    spreads: bool


@dataclass(frozen=True)
class Cluster:
    """The workers of one scheduler."""

    client: Client
    terms: Terms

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
            verdicts = self.client.run(_check_worker, self.terms.needs, on_error="return")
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
        parcel, topic = Parcel.pack(function, job.scratch), f"{PROJECT}-{uuid.uuid4().hex}"
        spreads = spreads and len(items) <= workers
        task = partial(_run_task, _Order(self.terms, parcel, topic, len(items), workers, spreads))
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
                    news = happened.get(timeout=_SECONDS_BETWEEN_LOOKS)
                except Empty:
                    self._wait_for_worker(job)
                    continue
                if isinstance(news, Future):
                    yield running.pop(news), self._outcome(news)
                    news.release()
                else:
                    receiver.receive(news)
        finally:
            with suppress(Exception):  # the scheduler may be what failed
                for future in running:
                    future.release()
                self.client.unsubscribe_topic(topic)

    def spread(
        self, job: Job, function: Callable[[Job, T], Iterable[Part]], items: Sequence[T]
    ) -> Iterator[Part]:
        ready, turn = {}, 0
        for index, file in self.run(job, partial(_spool, function, job.scratch), items):
            if isinstance(file, ClusterError):
                raise file
            ready[index] = file
            while turn in ready:
                yield from read_parts(ready.pop(turn))
                turn += 1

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


def _spool(function: Callable[[Job, T], Iterable[Part]], folder: Path, job: Job, item: T) -> Path:
    return write_parts(function(job, item), folder)


def _check_worker(needs: Needs, dask_worker: Any) -> None:
    needs.check(_name(dask_worker))


def _name(worker: Any) -> str:
    return str(worker.address) + (f" ({worker.name})" if worker.name != worker.address else "")


def worker_name() -> str:
    """The worker that runs this task, for messages."""
    return _name(get_worker())


def _run_task(order: _Order, item: bytes) -> Any:
    worker, terms = get_worker(), order.terms
    terms.needs.check(_name(worker))
    side_by_side = min(worker.state.nthreads, math.ceil(order.tasks / order.workers))
    room = min(filter(None, [worker.memory_manager.memory_limit, available_memory()]), default=0)
    with (
        scratch_folder(terms.needs.home) as scratch,
        open_job(
            scratch,
            threads=terms.threads or worker.state.nthreads // side_by_side,
            memory=terms.memory or int(room * DEFAULT_MEMORY_SHARE / side_by_side),
            listener=Sender(partial(worker.log_event, order.topic), order.tasks == 1),
        ) as job,
        ExitStack() as stack,
    ):
        if order.spreads:  # this gives up the worker's slot, so waiting for tasks blocks none
            job = replace(job, workers=Cluster(stack.enter_context(worker_client()), terms))
        return order.function.unpack()(job, pickle.loads(item))
