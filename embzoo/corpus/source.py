"""What every kind of corpus looks like to the encoder."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict

from embzoo.corpus.marks import DOCUMENT_END, LINE_END

if TYPE_CHECKING:
    from embzoo.compute.job import Job

BATCH_BYTES = 1 << 20
MAX_TOKEN_BYTES = 1 << 20
TEXTS_REMEDY = (
    'From Python, give texts as rows, which the tokenizer then cuts: [{"text": t} for t in texts].'
)
CONTINUES = 0
"""In place of a mark: the line goes on."""


class Reading(TypedDict, total=False):
    """How to read a corpus. `None` leaves a choice at its default."""

    text_column: str | None
    encoding: str | None
    unit: str | None
    where: str | None


class Breaks(NamedTuple):
    """The marks that one line break and an empty line leave between two tokens."""

    line: int
    paragraph: int


UNITS = {
    "line": Breaks(DOCUMENT_END, DOCUMENT_END),
    "paragraph": Breaks(CONTINUES, DOCUMENT_END),
    "file": Breaks(LINE_END, LINE_END),
}


@dataclass(slots=True)
class Lines:
    """A batch of a corpus, as bytes that should be UTF-8. The encoder checks that they are."""

    pieces: list[bytes]
    breaks: Breaks | None
    """What line breaks mean in running text. `None` for ready tokens, parted by NUL bytes."""
    origin: str
    """The file that it comes from, for messages."""
    end: int = DOCUMENT_END
    """What follows each piece. Running text that `CONTINUES` must stop at the end of a token."""
    progress: float = 0.0
    """The share of the source that has been read, where that is known."""
    position: int | None = None
    """The bytes of the file that come before it, where that is known."""


@dataclass(frozen=True)
class Source:
    """A corpus that has been found but not yet read."""

    input: Literal["text", "tokens"]
    description: dict[str, Any]
    """Where it comes from and how it is read, for the manifest."""
    read: Callable[[Job], Iterator[Lines]]
    fingerprint: Callable[[], object] | None = None
    """Hashes the raw bytes and the reading options. `None` if it can be read only once."""
    notes: tuple[str, ...] = ()
    """What was chosen or left out on the user's behalf."""
