"""How a model did on each item of a set: all that statistics need, and none of the set's words."""

import lzma
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from embzoo.arrays import Array, Ints, Mask
from embzoo.registry.scores import read_details

MAX_BYTES = 1 << 28
_FILTERS = [{"id": lzma.FILTER_LZMA2, "dict_size": 1 << 16, "lc": 0, "pb": 0}]
_TYPES = ("|u1", "<u2", "<u4", "<f4")


@dataclass(frozen=True)
class Outcome:
    """Each array has an entry for each item."""

    sha256: str
    known: Mask
    counted: Mask
    """The items that the score is taken over: the known ones, or all."""
    groups: Ints
    ratings: Ints | None
    """The ranks of the ratings. Where there are any, the answers are ranks too."""
    answers: dict[str, Array]


class _Packed(msgspec.Struct, array_like=True):
    sha256: str
    ranked: bool
    metrics: list[str]
    arrays: list[tuple[str, bytes]]


def dense_ranks(values: Array) -> Ints:
    return np.unique(values, return_inverse=True)[1]


def pack(outcome: Outcome) -> bytes:
    flags = outcome.known + 2 * outcome.counted
    ratings = np.zeros(len(flags)) if outcome.ratings is None else outcome.ratings
    # Groups mostly run in order, so the steps between them compress to almost nothing.
    steps = np.diff(outcome.groups, prepend=0).astype(np.int64) % (1 << 32)
    arrays = list(map(_planes, (flags, steps, ratings, *outcome.answers.values())))
    packed = _Packed(outcome.sha256, outcome.ratings is not None, list(outcome.answers), arrays)
    return lzma.compress(msgspec.msgpack.encode(packed), filters=_FILTERS)


def read_outcomes(home: Path, model_id: str) -> dict[str, Outcome]:
    """A model's outcomes by set. A damaged one counts as none; evaluating again restores it."""
    outcomes = {}
    for name, content in read_details(home, model_id).items():
        try:
            outcomes[name] = _unpack(content)
        except (lzma.LZMAError, msgspec.DecodeError, ValueError):
            continue
    return outcomes


def _unpack(content: bytes) -> Outcome:
    plain = lzma.LZMADecompressor(memlimit=MAX_BYTES).decompress(content, MAX_BYTES)
    packed = msgspec.msgpack.decode(plain, type=_Packed)
    flags, steps, ratings, *answers = np.stack([_array(*stored) for stored in packed.arrays])
    if not answers or not len(flags):
        raise ValueError("no answers")
    return Outcome(
        packed.sha256,
        known=flags % 2 == 1,
        counted=flags >= 2,
        groups=dense_ranks(np.cumsum(steps.astype(np.int64)) % (1 << 32)),
        ratings=dense_ranks(ratings) if packed.ranked else None,
        answers={m: a.astype(np.float32) for m, a in zip(packed.metrics, answers, strict=True)},
    )


def _planes(array: Array) -> tuple[str, bytes]:
    """An array in the smallest type that holds it, with bytes of like significance together."""
    whole = array.min() >= 0 and array.max() < 1 << 32 and (array % 1 == 0).all()
    kind = np.min_scalar_type(int(array.max())) if whole else np.dtype(np.float32)
    small = array.astype(kind.newbyteorder("<"))
    return small.dtype.str, small.view(np.uint8).reshape(len(array), -1).T.tobytes()


def _array(kind: str, content: bytes) -> Array:
    if kind not in _TYPES:
        raise ValueError(f"unknown type {kind}")
    planes = np.frombuffer(content, np.uint8).reshape(np.dtype(kind).itemsize, -1)
    return np.frombuffer(planes.T.tobytes(), kind)
