"""Hashes: SHA-256 for provenance, XXH3 where only accidents need catching."""

import hashlib
from pathlib import Path
from typing import Any, cast

import msgspec
import xxhash


def key_of(*parts: object) -> str:
    """The hash of JSON values."""
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def quick_file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return str(hashlib.file_digest(file, cast(Any, xxhash.xxh3_128)).hexdigest())
