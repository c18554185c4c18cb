"""The loop over epochs that all trained methods share: loss, divergence, progress, checkpoints."""

import time
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from embzoo.arrays import Array
from embzoo.errors import BuildError
from embzoo.runtime.job import Job

__all__ = ["Piece", "Trainer", "train"]

_DIVERGED_AT_ONCE = 4.0
_DIVERGED_OVER_EPOCH = 1.25
"""Multiples of the loss of untrained vectors."""
_CHECKPOINT_BYTES_PER_SECOND = 3e7
"""Saving no faster than this keeps checkpoints to a few percent of the time."""


class Piece(NamedTuple):
    """A part of an epoch that has been trained."""

    loss: float
    examples: float
    done: float
    """The share of the epoch that is behind."""


class Trainer(Protocol):
    unit: str
    units_per_epoch: int
    """What an epoch works through, for the speed that is shown."""
    untrained_loss: float
    """The mean loss per example before any training."""
    state_bytes: int

    def epoch(self, number: int) -> Iterator[Piece]:
        """Train an epoch. Its result may depend only on its number and the state."""

    @property
    def state(self) -> Callable[[], Mapping[str, Array]]: ...
    @property
    def restore(self) -> Callable[[Mapping[str, Array]], None]: ...


def train(trainer: Trainer, stage: str, epochs: int, rate: float, job: Job) -> None:
    """Run the epochs that a checkpoint does not already hold, and record each one's loss."""
    checkpoint = job.checkpoints / "state.npz" if job.checkpoints else None
    losses = _resume(trainer, checkpoint)
    first = len(losses)
    if first:
        job.listener.status(f"Resuming {stage} after epoch {first} of {epochs}.")
        job.facts["resumed_after_epoch"] = first
    began = saved = time.monotonic()
    epoch_seconds = []
    for number in range(first, epochs):
        loss = examples = 0.0
        epoch_began = time.monotonic()
        for piece in trainer.epoch(number):
            loss, examples = loss + piece.loss, examples + piece.examples
            if not loss <= _DIVERGED_AT_ONCE * trainer.untrained_loss * examples:
                raise _diverged(stage, number, rate)
            speed = (number - first + piece.done) * trainer.units_per_epoch
            speed /= max(time.monotonic() - began, 1e-9)
            detail = f"{speed / 1e6:.1f}M {trainer.unit}/s, loss {loss / (examples or 1):.3f}"
            job.progress((number + piece.done) / epochs, f"epoch {number + 1}/{epochs}, {detail}")
        if loss > _DIVERGED_OVER_EPOCH * trainer.untrained_loss * examples:
            raise _diverged(stage, number, rate)
        losses.append(loss / (examples or 1))
        epoch_seconds.append(round(time.monotonic() - epoch_began, 3))
        affordable = (time.monotonic() - saved) * _CHECKPOINT_BYTES_PER_SECOND
        if checkpoint and number + 1 < epochs and trainer.state_bytes <= affordable:
            _save(trainer, losses, checkpoint)
            saved = time.monotonic()
    job.facts.update(loss=losses, epoch_seconds=epoch_seconds)


def _diverged(stage: str, epoch: int, rate: float) -> BuildError:
    return BuildError(
        f"{stage} diverged in epoch {epoch + 1}: its loss grew instead of falling. "
        f"Lower the learning rate, for instance to {stage}-lr{min(rate / 4, 0.025):g}."
    )


def _save(trainer: Trainer, losses: list[float], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft.npz")
    np.savez(draft, allow_pickle=False, losses=losses, **trainer.state())
    draft.replace(path)


def _resume(trainer: Trainer, path: Path | None) -> list[float]:
    """The losses of the epochs that were restored. A damaged checkpoint restores none."""
    if path is None:
        return []
    try:
        with path.open("rb") as file, np.load(file) as stored:
            state = dict(stored)
        losses: list[float] = state.pop("losses").tolist()
    except (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile):
        return []
    trainer.restore(state)
    return losses
