"""Reads running text in blocks, however long its lines are."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import IO

from embzoo.corpus.source import BATCH_BYTES, CONTINUES, MAX_TOKEN_BYTES, Breaks, Lines
from embzoo.errors import CorpusError

ENCODING_REMEDY = (
    "Name its encoding with --encoding, such as cp1252, utf-16 or utf-16-le; "
    "or take out what is no text."
)
BATCH_CHARACTERS = BATCH_BYTES
"""Read at once. UTF-8 is not decoded, so there it counts bytes."""
_NEAR_END = 256


def read_text(
    stream: IO[bytes], origin: str, breaks: Breaks, encoding: str | None
) -> Iterator[Lines]:
    """A stream's text, cut where tokens end."""
    is_utf8 = encoding is None or codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
    text = None if is_utf8 else io.TextIOWrapper(stream, encoding, newline="")
    rest, total = b"", 0
    while True:
        block = text.read(BATCH_CHARACTERS).encode() if text else stream.read(BATCH_CHARACTERS)
        data, total = rest + block, total + len(block)
        position = None if text else total - len(data)
        if len(block) < BATCH_CHARACTERS:
            yield Lines([data], breaks, origin, position=position)
            return
        stop = _last_token_end(data)
        yield Lines([data[:stop]], breaks, origin, CONTINUES, position=position)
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
