"""The parts of manifests that a listing needs. They decode several times as fast."""

import os
from pathlib import Path
from typing import Any

import msgspec

from embzoo.model.folder import MANIFEST, read_manifest, read_plain
from embzoo.model.manifest import FORMAT, Manifest, UtcTime


class _Stage(msgspec.Struct, gc=False):
    name: str
    kind: str
    options: dict[str, bool | int | float | str]


class _Step(msgspec.Struct, gc=False):
    seconds: float


class _Size(msgspec.Struct, gc=False):
    words: int
    dimensions: int


class Summary(msgspec.Struct, gc=False):
    format: int
    id: str
    created: UtcTime
    spec: str
    spec_as_typed: str
    stages: tuple[_Stage, ...]
    corpus: dict[str, Any] | None
    seed: int
    device: str
    backend: str
    threads: int
    steps: tuple[_Step, ...]
    vectors: _Size
    parent: str | None = None
    imported: dict[str, Any] | None = None


_SUMMARY = msgspec.json.Decoder(Summary)


def summarize(manifest: Manifest) -> Summary:
    return msgspec.convert(manifest, Summary)


def read_summary(folder: os.DirEntry[str]) -> Summary:
    try:
        if not folder.is_symlink():
            summary = _SUMMARY.decode(read_plain(f"{folder.path}/{MANIFEST}"))
            if summary.format == FORMAT and summary.id == folder.name:
                return summary
    except (OSError, ValueError, RecursionError):
        pass
    return summarize(read_manifest(Path(folder)))  # which says what is wrong
