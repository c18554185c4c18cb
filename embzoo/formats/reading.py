"""Reads a vector file in one pass, into a memory-mapped embedding."""

import codecs
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from embzoo.compute.job import Job
from embzoo.data import unpacked_blocks
from embzoo.errors import DataError
from embzoo.formats.layout import BINARY, FORMATS, MAX_DIMENSIONS, Layout, find_layout
from embzoo.formats.rows import (
    Fault,
    Rows,
    binary_rows,
    longest_line,
    shown,
    text_rows,
    whole_lines,
)
from embzoo.model.embedding import Embedding

_UNICODE_ERRORS = ("strict", "replace", "ignore")
_EXAMPLES = 5


@dataclass(frozen=True)
class VectorFile:
    """A file, and how to read it."""

    path: Path
    format: str | None = None
    encoding: str = "utf-8"
    unicode_errors: str = "strict"

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise DataError(f"The format must be one of {', '.join(FORMATS)}, not {self.format!r}.")
        if self.unicode_errors not in _UNICODE_ERRORS:
            raise DataError(f"--unicode-errors must be one of {', '.join(_UNICODE_ERRORS)}.")
        try:
            " ".encode(self.encoding)
        except (LookupError, ValueError) as error:
            raise DataError(f"There is no encoding {self.encoding!r}. Try cp1252.") from error

    @property
    def _recoded(self) -> bool:
        """Whether spaces and digits differ from ASCII, so that more than keys needs decoding."""
        return " ".encode(self.encoding) != b" "

    def read(self, job: Job) -> tuple[Embedding, dict[str, Any]]:
        """The vectors, and what was learnt of the file. Of equal keys, the first stays."""
        digest, unit = hashlib.sha256(), "line"
        try:
            blocks = _hashed(unpacked_blocks(self.path), digest)
            if self._recoded:
                text = codecs.iterdecode(blocks, self.encoding, self.unicode_errors)
                blocks = map(str.encode, text)
            head = _head(blocks)
            layout = find_layout(head, self.format, ".bin" in self.path.suffixes)
            unit = "row" if layout.format == BINARY else "line"
            batches = _batches(chain([head[layout.start :]], blocks), layout, job)
            embedding, facts = self._gather(batches, layout, job)
        except Fault as fault:
            raise DataError(
                f"Cannot import {self.path}: {unit} {fault.place} {fault.what}."
            ) from None
        except UnicodeError as error:
            raise DataError(f"{self.path} is not {self.encoding}. Change --encoding.") from error
        return embedding, {"sha256": digest.hexdigest(), "format": layout.format} | facts

    def _gather(
        self, batches: Iterable[Rows], layout: Layout, job: Job
    ) -> tuple[Embedding, dict[str, Any]]:
        words: dict[str, None] = {}
        repeated: dict[str, None] = {}
        spool, seen = job.spool("f4"), 0
        last = 0 if layout.format == BINARY else layout.first_line - 1
        for rows in batches:
            if layout.rows is not None and seen + len(rows.keys) > layout.rows:
                what = f"is past the {layout.rows:,} rows that the header promises; correct that"
                raise Fault(rows.places[layout.rows - seen], what)
            fresh = []
            for place, key in zip(rows.places, rows.keys, strict=True):
                word, last = self._decode(place, key), place
                fresh.append(word not in words)
                (words if fresh[-1] else repeated)[word] = None
            spool.append(rows.vectors if all(fresh) else rows.vectors[fresh])
            seen += len(fresh)
            job.progress(seen / layout.rows if layout.rows else 0, f"{seen:,} rows")
        vectors = spool.finish().reshape(len(words), layout.width)
        if layout.rows is not None and seen < layout.rows:
            raise Fault(
                last,
                f"ends the file, but the header promises {layout.rows:,} rows and there are "
                f"{seen:,}. Get the whole file, or correct the header",
            )
        facts = {"rows": seen, "duplicates": seen - len(words)}
        return Embedding(list(words), vectors), facts | {"duplicate_keys": [*repeated][:_EXAMPLES]}

    def _decode(self, place: int, key: bytes) -> str:
        encoding = "utf-8" if self._recoded else self.encoding
        try:
            return key.decode(encoding, self.unicode_errors)
        except UnicodeError:
            raise Fault(
                place,
                f"has the key {shown(key)}, which is not {encoding}. Name the encoding with "
                "--encoding, or load it anyway with --unicode-errors replace",
            ) from None


def _hashed(blocks: Iterable[bytes], digest: Any) -> Iterator[bytes]:
    for block in blocks:
        digest.update(block)
        yield block


def _head(blocks: Iterator[bytes]) -> bytes:
    """Enough of a file to hold its header and first row."""
    head = b""
    for block in blocks:
        head += block
        if head.lstrip().count(b"\n") > 1 or len(head) > longest_line(MAX_DIMENSIONS):
            break
    return head


def _batches(blocks: Iterable[bytes], layout: Layout, job: Job) -> Iterator[Rows]:
    if layout.format == BINARY:
        return binary_rows(blocks, layout.width)
    if layout.returns_only:
        blocks = (block.replace(b"\r", b"\n") for block in blocks)
    lines = whole_lines(blocks, layout.first_line, layout.width)
    return job.map(lambda batch: text_rows(*batch, layout.width), lines)
