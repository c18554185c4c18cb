"""A model's scores, in `scores/<id>.json`, and its outcome on each item, in `scores/<id>.items`."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from embzoo.model.folder import read_plain
from embzoo.registry.home import ID, SCORES, TMP, children, locked, write_atomically, writing

Score = dict[str, Any]
"""At least `set`, `metric`, `score` (`None` if no item was covered) and `coverage`."""


class _Required(msgspec.Struct):
    set: str
    metric: str
    score: float | None
    coverage: float
    of: list[str] = []


class BriefScore(msgspec.Struct, gc=False):
    set: str
    metric: str
    score: float | None
    coverage: float | None
    sha256: str = ""


_BRIEF = msgspec.json.Decoder(tuple[BriefScore, ...])


def read_scores(home: Path, model_id: str) -> list[Score]:
    """The stored scores. A damaged file counts as none, since evaluating again restores it."""
    try:
        content = read_plain(home / SCORES / f"{model_id}.json")
        msgspec.json.decode(content, type=list[_Required])
        return msgspec.json.decode(content, type=list[Score])
    except (OSError, ValueError, RecursionError, msgspec.DecodeError):
        return []


def distinct_name(name: str, sha256: str) -> str:
    """The name of a set whose plain name stands for other items."""
    return f"{name}_{sha256[:6]}"


def scored_sets(home: Path) -> set[tuple[str, str]]:
    """The name and hash of every set that a model has scores on."""
    ids = (entry.name.removesuffix(".json") for entry in children(home / SCORES))
    scores = (s for name in ids if ID.fullmatch(name) for s in read_brief_scores(home, name))
    return {(score.set, score.sha256) for score in scores if score.sha256}


def read_brief_scores(home: Path, model_id: str) -> tuple[BriefScore, ...]:
    """What a listing needs, which decodes several times as fast."""
    with suppress(OSError, ValueError, RecursionError):
        return _BRIEF.decode(read_plain(f"{home}/{SCORES}/{model_id}.json"))
    return ()


def read_details(home: Path, model_id: str) -> dict[str, bytes]:
    """For each set, the packed outcomes behind its scores."""
    try:
        content = read_plain(home / SCORES / f"{model_id}.items")
        return msgspec.msgpack.decode(content, type=dict[str, bytes])
    except (OSError, ValueError, msgspec.DecodeError):
        return {}


def add_scores(
    home: Path, model_id: str, scores: list[Score], details: Mapping[str, bytes] | None = None
) -> None:
    """Store scores, each in place of an earlier one for the same items and metric."""
    with writing(home), locked(home / TMP / "scores"):
        # Another process may have given the name to other items since this one chose it.
        held = {s.set: s.sha256 for s in read_brief_scores(home, model_id) if s.sha256}
        renamed = {
            s["set"]: distinct_name(s["set"], s["sha256"])
            for s in scores
            if "sha256" in s and held.get(s["set"], s["sha256"]) != s["sha256"]
        }
        scores = [s | {"set": renamed.get(s["set"], s["set"])} for s in scores]
        details = {renamed.get(name, name): packed for name, packed in (details or {}).items()}
        if details:
            content = msgspec.msgpack.encode(read_details(home, model_id) | dict(details))
            write_atomically(home, home / SCORES / f"{model_id}.items", content)
        earlier = [s for s in read_scores(home, model_id) if s["set"] not in details]
        merged = {(s["set"], s["metric"]): s for s in (*earlier, *scores)}
        lines = b",\n".join(map(msgspec.json.encode, merged.values()))
        write_atomically(home, home / SCORES / f"{model_id}.json", b"[\n" + lines + b"\n]\n")
