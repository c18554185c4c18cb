"""A model's scores, in `scores/<id>.json`, and its outcome on each item, in `scores/<id>.items`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from embzoo.model.folder import read_plain
from embzoo.registry.home import SCORES, TMP, locked, write_atomically, writing

Score = dict[str, Any]
"""At least `set`, `metric`, `score` (`None` if no item was covered) and `coverage`."""


class _Required(msgspec.Struct):
    set: str
    metric: str
    score: float | None
    coverage: float
    of: list[str] = []


def read_scores(home: Path, model_id: str) -> list[Score]:
    """The stored scores. A damaged file counts as none, since evaluating again restores it."""
    try:
        content = read_plain(home / SCORES / f"{model_id}.json")
        msgspec.json.decode(content, type=list[_Required])
        return msgspec.json.decode(content, type=list[Score])
    except (OSError, ValueError, RecursionError, msgspec.DecodeError):
        return []


def read_details(home: Path, model_id: str) -> dict[str, bytes]:
    """For each set, the packed outcomes behind its scores."""
    try:
        content = read_plain(home / SCORES / f"{model_id}.items")
        return msgspec.msgpack.decode(content, type=dict[str, bytes])
    except (OSError, ValueError, msgspec.DecodeError):
        return {}


def add_scores(
    home: Path, model_id: str, scores: Iterable[Score], details: Mapping[str, bytes] | None = None
) -> None:
    """Store scores, each in place of an earlier one for the same set and metric."""
    with writing(home), locked(home / TMP / "scores"):
        if details:
            content = msgspec.msgpack.encode(read_details(home, model_id) | dict(details))
            write_atomically(home, home / SCORES / f"{model_id}.items", content)
        earlier = [s for s in read_scores(home, model_id) if s["set"] not in (details or ())]
        merged = {(s["set"], s["metric"]): s for s in (*earlier, *scores)}
        lines = b",\n".join(map(msgspec.json.encode, merged.values()))
        write_atomically(home, home / SCORES / f"{model_id}.json", b"[\n" + lines + b"\n]\n")
