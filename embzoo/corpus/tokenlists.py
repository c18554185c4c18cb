"""Reads lists of ready tokens, which are never cut further."""

from collections.abc import Iterable, Iterator, Mapping, Set, Sized
from typing import Any

from embzoo.corpus.source import BATCH_BYTES, CONTINUES, TEXTS_REMEDY, Lines
from embzoo.errors import CorpusError

_TOKENS_PER_PIECE = 1 << 17


def is_list(cell: object) -> bool:
    """Whether a table's cell holds several values."""
    return isinstance(cell, Sized) and not isinstance(cell, str | bytes | Mapping)


def read_token_lists(lists: Iterable[Any], origin: str) -> Iterator[Lines]:
    """Each list is a document. It is copied at once, as a generator may reuse it."""
    pieces: list[bytes] = []
    size = 0
    for tokens in lists:
        if tokens.__class__ is not list:
            tokens = _as_list(tokens, origin)
        if len(tokens) > _TOKENS_PER_PIECE:
            yield Lines(pieces, None, origin)
            for start in range(0, len(tokens), _TOKENS_PER_PIECE):
                piece = _joined(tokens[start : start + _TOKENS_PER_PIECE], origin)
                yield Lines([piece], None, origin, CONTINUES)
            pieces, tokens = [], []
        piece = _joined(tokens, origin)
        pieces.append(piece)
        size += len(piece) + 1
        if size >= BATCH_BYTES:
            yield Lines(pieces, None, origin)
            pieces, size = [], 0
    yield Lines(pieces, None, origin)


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
