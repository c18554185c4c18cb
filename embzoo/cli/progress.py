"""Shows a build's progress on stderr: bars in a terminal, plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from embzoo.cli.output import console, fill, note
from embzoo.display import visible
from embzoo.runtime.job import Listener

_SECONDS_BETWEEN_LINES = 10


class ProgressLines(Listener):
    """A line for each finished step, and one now and then during a long step."""

    _least_seconds = 0.0

    def __init__(self) -> None:
        self.reused: list[str] = []
        self._open: list[str] = []
        self._has_compiled = False
        self._last_line = time.monotonic()

    def started(self, step: str) -> None:
        self._open.append(step)

    def advanced(self, fraction: float, detail: str) -> None:
        if self._open and time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
            self.noted(f"  {self._open[-1]:<10}{fraction:>7.0%}  {detail}".rstrip())

    def compiling(self, kernel: str) -> None:
        if not self._has_compiled:
            self._has_compiled = True
            self.noted("Compiling for this processor. Only a method's first use does that.")
        self.advanced(0, f"compiling {kernel.strip('_')}")

    def finished(self, step: str, seconds: float, reused: bool) -> None:
        self._open.pop()
        if reused:
            self.reused.append(step)
        elif seconds >= self._least_seconds:
            self.noted(f"  {step:<10}{seconds:>7.1f} s")

    def failed(self, step: str) -> None:
        self._open.pop()

    def noted(self, message: str) -> None:
        self._last_line = time.monotonic()
        note(message)


class ProgressBars(ProgressLines):
    """A bar for each running step. One that took no time leaves no line."""

    _least_seconds = 0.05

    def __init__(self, progress: Any) -> None:
        super().__init__()
        self._progress = progress
        self._tasks: list[Any] = []

    def started(self, step: str) -> None:
        super().started(step)
        self._tasks.append(self._progress.add_task(visible(step), total=None, detail=""))

    def advanced(self, fraction: float, detail: str) -> None:
        if self._tasks:
            total = 1 if fraction else None
            self._progress.update(
                self._tasks[-1], total=total, completed=fraction, detail=visible(detail)
            )

    def finished(self, step: str, seconds: float, reused: bool) -> None:
        self._progress.remove_task(self._tasks.pop())
        super().finished(step, seconds, reused)

    def failed(self, step: str) -> None:
        self._progress.remove_task(self._tasks.pop())
        super().failed(step)

    def noted(self, message: str) -> None:
        screen = self._progress.console
        screen.print(fill(message, screen.width))


@contextmanager
def show_progress() -> Iterator[ProgressLines]:
    if not sys.stderr.isatty():
        yield ProgressLines()
        return
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    with Progress(
        TextColumn("  {task.description:<10}", markup=False),
        BarColumn(16),
        TimeRemainingColumn(compact=True),
        TextColumn("{task.fields[detail]}", markup=False),
        console=console(stderr=True),
        transient=True,
        refresh_per_second=5,
        redirect_stdout=False,
    ) as progress:
        yield ProgressBars(progress)
