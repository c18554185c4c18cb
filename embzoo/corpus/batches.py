"""Cuts running text, however long its lines are, and lists of ready tokens into batches."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

from embzoo.artifacts.marks import DOCUMENT_END, LINE_END
from embzoo.corpus.wrapping import HYPHENS, mark_line_end_hyphens
from embzoo.errors import CorpusError

BATCH_BYTES = 1 << 20
MAX_TOKEN_BYTES = 1 << 20
TEXTS_REMEDY = (
    'From Python, give texts as rows, which the tokenizer then cuts: [{"text": t} for t in texts].'
)
CONTINUES = 0
"""In place of a mark: the line goes on."""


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
class Batch:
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
    fields: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """Metadata: a cell for each piece that ends a document, from this batch's first one on."""


_NEAR_END = 256


def text_batches(
    stream: IO[bytes], origin: str, breaks: Breaks, encoding: str | None, rejoin: bool
) -> Iterator[Batch]:
    """A stream's text, cut where tokens end."""
    is_utf8 = encoding is None or codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
    text = None if is_utf8 else io.TextIOWrapper(stream, encoding, newline="")
    rest, total = b"", 0
    while True:
        block = text.read(BATCH_BYTES).encode() if text else stream.read(BATCH_BYTES)
        data, total = rest + block, total + len(block)
        position = None if text else total - len(data)
        is_last = len(block) < BATCH_BYTES
        stop = len(data) if is_last else _last_token_end(data)
        while rejoin and not is_last and data.endswith(HYPHENS, 0, stop) and len(data) - stop < 200:
            stop = _last_token_end(data[:stop])
        piece = mark_line_end_hyphens(data[:stop]) if rejoin else data[:stop]
        position = position if len(piece) == stop else None
        end = DOCUMENT_END if is_last else CONTINUES
        yield Batch([piece], breaks, origin, end, position=position)
        if is_last:
            return
        rest = _shortened(data[stop:], origin)


def long_token_error(origin: str) -> CorpusError:
    return CorpusError(
        f"{origin} has a token of more than {MAX_TOKEN_BYTES:,} bytes. "
        "Put spaces between its words, or leave it out if it is no text."
    )


def _last_token_end(data: bytes) -> int:
    """Where the last token ends that whitespace follows, or 0."""
    for start in (max(len(data) - _NEAR_END, 0), 0):
        *before, _ = (_loosely_decoded(data[start:]) + "x").rsplit(None, 1)
        # The first two may be what the slice has left of a blank of three bytes.
        if before and len(before[0]) > (2 if start else 0):
            return start + len(before[0].encode(errors="surrogateescape"))
    return 0


def _shortened(rest: bytes, origin: str) -> bytes:
    """Whitespace and the start of a token, with no more whitespace than decides their meaning."""
    if len(rest) <= _NEAR_END:
        return rest
    text = _loosely_decoded(rest)
    token = text.lstrip()
    gap = re.sub(r"[^\r\n]+", " ", text[: len(text) - len(token)])[-8:]
    if len(token) > MAX_TOKEN_BYTES + 2:
        raise long_token_error(origin)
    return (gap + token).encode(errors="surrogateescape")


def _loosely_decoded(data: bytes) -> str:
    """Text that encodes to as many bytes, with a blank in place of each byte order mark."""
    return data.decode(errors="surrogateescape").replace("\ufeff", "\u3000")


_TOKENS_PER_PIECE = 1 << 17


def read_token_lists(lists: Iterable[Any], origin: str) -> Iterator[Batch]:
    """Each list is a document. It is copied at once, as a generator may reuse it."""
    pieces: list[bytes] = []
    size = 0
    for tokens in lists:
        if tokens.__class__ is not list:
            tokens = _as_list(tokens, origin)
        if len(tokens) > _TOKENS_PER_PIECE:
            yield Batch(pieces, None, origin)
            for start in range(0, len(tokens), _TOKENS_PER_PIECE):
                piece = _joined(tokens[start : start + _TOKENS_PER_PIECE], origin)
                yield Batch([piece], None, origin, CONTINUES)
            pieces, tokens = [], []
        piece = _joined(tokens, origin)
        pieces.append(piece)
        size += len(piece) + 1
        if size >= BATCH_BYTES:
            yield Batch(pieces, None, origin)
            pieces, size = [], 0
    yield Batch(pieces, None, origin)


def _as_list(tokens: Any, origin: str) -> list[Any]:
    if hasattr(tokens, "columns"):  # which would iterate over its columns' names
        raise CorpusError(f"{origin} holds several tables. Join them, or give their files' paths.")
    if isinstance(tokens, str | bytes | Mapping | Set) or not isinstance(tokens, Iterable):
        raise CorpusError(
            f"{origin} holds {tokens!r:.60} where a list of tokens belongs. {TEXTS_REMEDY}"
        )
    return list(tokens)


def _joined(tokens: list[Any], origin: str) -> bytes:
    try:
        piece = "\0".join(tokens).encode()
        if not tokens or piece.count(0) == len(tokens) - 1:
            return piece
    except TypeError:
        odd = next(token for token in tokens if not isinstance(token, str))
        raise CorpusError(
            f"{origin} holds {odd!r:.60} among its tokens. Every token must be a string: "
            "drop missing values, and convert others with str()."
        ) from None
    except UnicodeError:
        pass
    raise CorpusError(
        f"{origin} holds a token with a NUL or half a surrogate pair, among {tokens!r:.100}. "
        "Decode the text with its real encoding."
    )
