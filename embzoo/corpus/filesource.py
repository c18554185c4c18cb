"""A corpus that has been found, and how one of files is read: as text, or by a plugin's reader."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import Any, Literal

from embzoo.contracts.catalog import installed
from embzoo.corpus.batches import BATCH_BYTES, UNITS, Batch, text_batches
from embzoo.corpus.finding import Found, listed, reader_for
from embzoo.corpus.tables import Metadata, TableReading
from embzoo.errors import CorpusError, did_you_mean
from embzoo.hashing import quick_file_hash
from embzoo.io.files import InputFile, OpenFile, check_encoding, unreadable
from embzoo.io.tables import Table, record_table
from embzoo.runtime.job import Job

_MAX_BYTES_AHEAD = 1 << 28
_MOST_PATHS_RECORDED = 10_000
_SIGNATURES = {
    re.compile(rb"%PDF-\d"): "a PDF. Export its text first",
    re.compile(rb"PK\x03\x04"): "a zip archive. Save it under a name that ends in .zip",
    re.compile(rb"PAR1[\x00-\x1f]"): "a Parquet table. Name its text with --text-column",
    re.compile(
        rb'(\xef\xbb\xbf)?\{ ?"[^"\n]+":(.{200}|.*\}\s*(\n|$))'
    ): "JSON. Name its text with --text-column",
}


@dataclass(frozen=True)
class Source:
    """A corpus that has been found but not yet read."""

    input: Literal["text", "tokens"]
    description: dict[str, Any]
    """Where it comes from and how it is read, for the manifest."""
    read: Callable[[Job, Metadata], Iterator[Batch]]
    """Gives every document, whatever `where` says."""
    fingerprint: Callable[[], object] | None = None
    """Hashes the raw bytes and how they are read. `None` if it can be read only once."""
    notes: tuple[str, ...] = ()
    """What was chosen or left out on the user's behalf."""

    @property
    def where(self) -> str | None:
        return self.description.get("where", "").strip() or None


def file_source(names: Iterable[str], options: dict[str, Any]) -> Source:
    """Files, folders, patterns and `-`, to be read with the options that were given."""
    found = Found()
    for name in names:
        found.add(name)
    found.drop_repeats()
    reader = _FileReading(found.files, options)
    input, column, fields = reader.look()
    once = any(file.size is None for file in found.files)
    description: dict[str, Any] = {
        "source": "stdin" if once else "files",
        "paths": _storable(found.paths),
    }
    if len(found.paths) > _MOST_PATHS_RECORDED:  # a manifest must stay quick to read
        description = {"source": description["source"], "files": len(found.files)}
    notes = []
    if found.repeated:
        notes.append(f"Read once, though given again: {listed(_storable(found.repeated))}.")
    if found.left_out:
        description["left_out"] = _storable(found.left_out[:100])
        notes.append(
            f"Read {len(found.files):,} files, and left out {len(found.left_out):,} "
            f"as no part of the corpus: {listed(_storable(found.left_out))}."
        )
    if column is not None and "text_column" not in options:
        notes.append(f"Reading the column {column!r}; --text-column chooses another.")
    fingerprint = None if once else lambda: [options | {"where": fields}, reader.hashes()]
    return Source(input, description | options, reader.read, fingerprint, tuple(notes))


class _FileReading:
    def __init__(self, files: list[InputFile], options: dict[str, Any]) -> None:
        encoding, unit, where = map(options.get, ("encoding", "unit", "where"))
        self._files, self._encoding = files, encoding
        self._column, self._where = options.get("text_column"), where
        self._tables = [file for file in files if self._is_table(file)]
        if unit is not None and self._tables:
            raise CorpusError(
                f"--unit does not apply to the table {self._tables[0].name}, "
                "where each row is a document. Leave it out."
            )
        if where is not None and len(self._tables) < len(files):
            text = next(file for file in files if not self._is_table(file))
            raise CorpusError(
                f"--where needs columns to test, and {text.name} is plain text. "
                "Leave it out, or give a table and its --text-column."
            )
        self._breaks = UNITS.get("line" if unit is None else unit.lower()) or _no_unit(str(unit))
        check_encoding(encoding)

    def look(self) -> tuple[Literal["text", "tokens"], str | None, list[str]]:
        """What the first table holds, and where, so that mistakes show before any work."""
        reading = TableReading(self._column, self._where)
        for file in self._tables:
            if file.size is None:
                break
            with file.open(self._encoding) as opened:
                if (table := self._table(opened, reading)).columns:
                    input, reader = reading.check(table), reader_for(file.name)
                    column = reading.column if reader and reader.tabular else None
                    return input, column, reading.fields(table)
        return "text", None, []

    def hashes(self) -> list[object]:
        """Of each file, all that decides what is read from it."""
        hashes = {}
        for path in dict.fromkeys(str(file.path) for file in self._files):
            try:
                hashes[path] = quick_file_hash(Path(path))
            except OSError as error:
                raise unreadable(path, error) from error
        return [
            (
                hashes[str(file.path)],
                (reader := reader_for(file.name)) and installed().identity(reader),
                file.member and (file.member.header_offset, file.member.CRC),
            )
            for file in self._files
        ]

    def read(self, job: Job, metadata: Metadata) -> Iterator[Batch]:
        reading = TableReading(self._column, self._where)
        sizes = [file.size or 0 for file in self._files]
        side_by_side = not self._tables and sum(file.is_packed for file in self._files) > 1
        threads = 1 if side_by_side else job.threads
        parts = (self._read_file(file, reading, metadata, threads) for file in self._files)
        started = _started_ahead(parts, job) if side_by_side else parts
        total = sum(sizes) or 1
        for part, size, done in zip(started, sizes, accumulate(sizes), strict=True):
            is_large = size > BATCH_BYTES and job.threads > 1 and not self._tables
            for lines in _read_ahead(part) if is_large else part:
                lines.progress = (done - size * (1 - lines.progress)) / total
                yield lines
        reading.finish(job.listener.noted)

    def _is_table(self, file: InputFile) -> bool:
        return self._column is not None or reader_for(file.name) is not None

    @staticmethod
    def _table(file: OpenFile, reading: TableReading) -> Table:
        head, readers = file.stream.peek(512)[:512], installed().readers.values()
        reader = reader_for(file.name) or next(r for r in readers if r().recognises(head))
        if not reader.tabular:
            reading.column = reading.column or "text"
        table = reader().read(file, reading.column)
        return table if isinstance(table, Table) else record_table(file.name, table)

    def _read_file(
        self, file: InputFile, reading: TableReading, metadata: Metadata, threads: int
    ) -> Iterator[Batch]:
        with file.open(self._encoding, threads) as opened:
            if self._is_table(file):
                parts = reading.read(self._table(opened, reading), metadata)
            else:
                _check_signature(file.name, opened.stream.peek(512)[:512])
                parts = text_batches(opened.stream, file.name, self._breaks, self._encoding)
            for lines in parts:
                lines.progress = opened.share_read
                yield lines


def _read_ahead(part: Iterator[Batch]) -> Iterator[Batch]:
    """Fetches each batch while the last is numbered: neither job can be split among threads."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, part, None)
        while lines := coming.result():
            coming = reader.submit(next, part, None)
            yield lines


def _started_ahead(parts: Iterable[Iterator[Batch]], job: Job) -> Iterator[Iterator[Batch]]:
    """Unpacking is slower than encoding, so the threads start on the files that come next."""
    ahead = min(job.memory // 8, _MAX_BYTES_AHEAD) // ((2 * job.threads + 2) * BATCH_BYTES)
    return job.map(lambda part: chain(list(islice(part, ahead)), part), parts)


def _check_signature(name: str, start: bytes) -> None:
    for signature, verdict in _SIGNATURES.items():
        if signature.match(start):
            raise CorpusError(f"{name} is not plain text but {verdict}.")


def _no_unit(unit: str) -> Any:
    raise CorpusError(
        f"--unit must be line, paragraph or file, not {unit!r}.{did_you_mean(unit, UNITS)}"
    )


def _storable(names: list[str]) -> list[str]:
    """File names are bytes, and the manifest is UTF-8."""
    return [os.fsencode(name).decode(errors="backslashreplace") for name in names]
