"""A model's evaluation scores, kept beside its folder in `scores/<id>.json`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from embzoo.registry.home import write_atomically

Score = dict[str, Any]
"""At least `set`, `metric`, `score` (`None` if no item was covered) and `coverage`."""


def read_scores(home: Path, model_id: str) -> list[Score]:
    """The stored scores. A damaged file counts as none, since evaluating again restores it."""
    try:
        content = (home / "scores" / f"{model_id}.json").read_bytes()
        return msgspec.json.decode(content, type=list[Score])
    except (OSError, msgspec.DecodeError):
        return []


def add_scores(home: Path, model_id: str, scores: Iterable[Score]) -> None:
    """Store scores, each in place of an earlier one for the same set and metric."""
    from filelock import FileLock

    with FileLock(home / "tmp" / "scores.lock"):
        merged = {(s["set"], s["metric"]): s for s in (*read_scores(home, model_id), *scores)}
        content = msgspec.json.encode(list(merged.values()))
        write_atomically(home, home / "scores" / f"{model_id}.json", content)
