"""Carries a task's progress from its worker to the listener that is waiting for it."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from embzoo.compute.progress import Listener

_SECONDS_BETWEEN_ADVANCES = 0.5


class Sender(Listener):
    """On the worker. Steps of tasks that run side by side do not nest, so those send only notes."""

    def __init__(self, send: Callable[[list[Any]], None], steps: bool) -> None:
        self._send, self._steps = send, steps
        self._advanced = 0.0
        self._step("began")

    def started(self, step: str) -> None:
        self._step("started", step)

    def advanced(self, fraction: float, detail: str) -> None:
        if time.monotonic() - self._advanced > _SECONDS_BETWEEN_ADVANCES:
            self._advanced = time.monotonic()
            self._step("advanced", float(fraction), detail)

    def finished(self, step: str, seconds: float, reused: bool) -> None:
        self._step("finished", step, seconds, reused)

    def noted(self, message: str) -> None:
        self._send(["noted", message])

    def status(self, message: str) -> None:
        self._send(["status", message])

    def _step(self, *event: object) -> None:
        if self._steps:
            self._send(list(event))


class Receiver:
    """Repeats events to a listener, whose steps stay paired when a task starts over."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._open: list[tuple[str, float]] = []
        self._began = False

    def receive(self, event: Sequence[Any]) -> None:
        kind, *arguments = event
        if kind == "began":
            self._begin()
            return
        if kind == "started":
            self._open.append((arguments[0], time.monotonic()))
        elif kind == "finished":
            if not self._open:  # from a worker that was given up for lost
                return
            self._open.pop()
        getattr(self._listener, kind)(*arguments)

    def _begin(self) -> None:
        while self._open:
            step, began = self._open.pop()
            self._listener.finished(step, time.monotonic() - began, False)
        if self._began:
            self._listener.status("A worker was lost. Another goes on from the last cached stage.")
        self._began = True
