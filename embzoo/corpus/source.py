"""What every kind of corpus looks like to the encoder."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypedDict

if TYPE_CHECKING:
    from embzoo.arrays import Ints

CONTINUES = 0
"""In `Lines.ends`: the line goes on in the next batch."""


class Reading(TypedDict, total=False):
    """How to read a corpus. `None` leaves a choice at its default."""

    text_column: str | None
    encoding: str | None
    unit: str | None
    where: str | None


@dataclass(frozen=True)
class Lines:
    """A batch of lines."""

    content: Any
    """A pyarrow array: a string for each line, or a list of tokens for each."""
    ends: Ints
    """What follows each line: `LINE_END`, `DOCUMENT_END` or `CONTINUES`."""
    progress: float = 0.0
    """The share of the source that has been read, where that is known."""


@dataclass(frozen=True)
class Source:
    """A corpus that has been found but not yet read."""

    input: Literal["text", "tokens"]
    description: dict[str, Any]
    """Where it comes from and how it is read, for the manifest."""
    read: Callable[[], Iterator[Lines]]
    fingerprint: Callable[[], object] | None = None
    """Hashes the raw bytes and the reading options. `None` if it can be read only once."""
