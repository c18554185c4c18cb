"""A corpus that has been found, and how one of files is read: as text, or by a plugin's reader."""

import os
import re
import tempfile
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import Any, Literal

from embzoo.contracts.catalog import installed
from embzoo.corpus.batches import BATCH_BYTES, UNITS, Batch, text_batches
from embzoo.corpus.events import table_reading
from embzoo.corpus.finding import Found, is_archive, is_tabular, reader_for, recognising_reader
from embzoo.corpus.metadata import PLACES, places
from embzoo.corpus.tables import Mode, TableReading, metadata_fields
from embzoo.corpus.wrapping import is_wrapped
from embzoo.errors import CorpusError, EncodingError, FileError, QueryError, did_you_mean
from embzoo.hashing import quick_file_hash
from embzoo.io.files import InputFile, OpenFile, check_encoding, listed, suffix_of, unreadable
from embzoo.io.tables import Reader, Table, record_table
from embzoo.runtime.job import Job

READER_REVISION = 4
AUTO = "auto"
_MAX_BYTES_AHEAD = 1 << 28
_MOST_PATHS_RECORDED = 10_000
_FILES_SAMPLED = 64
_EXTRACT = "Extract its text first"
_SIGNATURES = {
    rb"%PDF-\d": "a PDF. Export its text first",
    rb"PK\x03\x04": "a zip archive. Save it under a name that ends in .zip",
    rb"PAR1[\x00-\x1f]": "a Parquet table. Name its text with --text-column",
    rb"(?s:.{257})ustar[\0 ]": "a tar archive. Save it under a name that ends in .tar",
    rb'(\[\s*)?\{\s*"[^"\n]+":(.{200}|.*[},]\s*(\n|$))': "JSON. Name its text with --text-column",
    rb"\s*(<\?xml[^>]*>\s*)?<mediawiki\b": "a MediaWiki dump. Run WikiExtractor on it",
    rb"\s*<(\?xml|!DOCTYPE|!--)": f"XML that is no TEI or HTML. {_EXTRACT}",
    # Language models' corpora have <s> and </s> around their sentences.
    rb"\s*<(?!s>)([A-Za-z][\w:.-]*)( [^<>]*)?>((?s:.*?)</\1>|\s*<\w[^<>]*>[^<>]*</)": (
        f"markup. {_EXTRACT}"
    ),
    rb"\{\\rtf1|(%.*\n|\s)*\\documentclass\b": f"RTF or LaTeX. {_EXTRACT}, as pandoc does",
}
_ANY_SIGNATURE = {re.compile(signature): verdict for signature, verdict in _SIGNATURES.items()}


@dataclass(frozen=True)
class Source:
    """A corpus that has been found but not yet read."""

    input: Literal["text", "tokens"]
    description: dict[str, Any]
    """Where it comes from and how it is read, for the manifest."""
    read: Callable[[Job], Iterator[Batch]]
    """Gives every document, whatever `where` says."""
    fingerprint: Callable[[], object] | None = None
    """Hashes the raw bytes and how they are read. `None` if it can be read only once."""
    notes: tuple[str, ...] = ()
    """What was chosen or left out on the user's behalf."""
    undecodable: Callable[[Job], list[str]] = lambda job: []
    """The files that are no text in the encoding, once reading has met one."""

    @property
    def where(self) -> str | None:
        """The condition that the documents have yet to meet. Events meet it as they are read."""
        where = "" if "group_by" in self.description else self.description.get("where", "")
        return where.strip() or None


def file_source(names: Iterable[str], options: dict[str, Any], mode: Mode) -> Source:
    """Files, folders, patterns and `-`, to be read with the options that were given."""
    found = Found()
    for name in names:
        found.add(name)
    found.drop_repeats()
    reader = _FileReading(found.files, options, mode)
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
        notes.append(_left_out_note(found))
    if column is not None and "text_column" not in options:
        notes.append(f"Reading the column {column!r}; --text-column chooses another.")
    settings = (
        options | {"where": options.get("where") if "group_by" in options else fields} | vars(mode)
    )
    fingerprint = None if once else lambda: [settings, reader.hashes()]
    description |= options | ({} if mode.as_release_1 else {"reader": READER_REVISION})
    return Source(input, description, reader.read, fingerprint, tuple(notes), reader.undecodable)


def _left_out_note(found: Found) -> str:
    return (
        f"Read {len(found.files):,} files, and left out {len(found.left_out):,} "
        f"as no part of the corpus: {listed(_storable(found.left_out))}."
    )


class _FileReading:
    def __init__(self, files: list[InputFile], options: dict[str, Any], mode: Mode) -> None:
        self._given, self._files, self._options, self._mode = files, files, options, mode
        self._encoding, self._column = options.get("encoding"), options.get("text_column")
        self._where, unit = options.get("where"), options.get("unit")
        self._unit = ("line" if mode.as_release_1 else AUTO) if unit is None else unit.lower()
        if self._unit not in (*UNITS, AUTO):
            raise CorpusError(
                f"--unit must be line, paragraph, file or auto, not {unit!r}."
                f"{did_you_mean(self._unit, UNITS)}"
            )
        if (
            self._unit != AUTO
            and unit
            and not any(is_archive(f) or self._is_plain(f) for f in files)
        ):
            raise CorpusError(
                f"--unit does not apply to {files[0].name}, whose format decides that: "
                "in a table, each row is a document. Leave it out."
            )
        check_encoding(self._encoding)

    def look(self) -> tuple[Literal["text", "tokens"], str | None, object]:
        """What the first table holds and where, and what decides the metadata that is read."""
        reading = self._table_reading()
        for file in self._files:
            if file.size is None or is_archive(file):
                break
            if not (is_tabular(file) or self._column or (self._where and len(self._files) == 1)):
                continue
            with file.open(self._encoding) as opened:
                if not (reader := self._reader(opened)):
                    _check_condition_on_text(file.name, self._where)
                if not reader or not reader.tabular:
                    break
                if (table := _table(reader, opened, reading)).columns:
                    return reading.check(table), reading.column, self._needed(reading, table)
        return "tokens" if "group_by" in self._options else "text", None, self._where

    def _needed(self, reading: TableReading, table: Table) -> object:
        """Conditions on the same columns share a reading, unless other formats have others."""
        return reading.fields(table) if all(map(is_tabular, self._files)) else self._where

    def hashes(self) -> list[object]:
        """All that decides what is read from the files."""
        hashes = {}
        for path in dict.fromkeys(str(file.path) for file in self._given):
            try:
                hashes[path] = quick_file_hash(Path(path))
            except OSError as error:
                raise unreadable(path, error) from error
        readers = list(map(installed().identity, installed().readers.values()))
        files = [hashes[str(file.path)] for file in self._given]
        return [readers, files, places([file.name for file in self._given])]

    def read(self, job: Job) -> Iterator[Batch]:
        self._files = files = self._unpacked(job)
        reading, units = self._table_reading(), list[str]()
        choose = self._unit_chooser()
        sizes = [file.size or 0 for file in files]
        tables = self._column is not None or any(map(is_tabular, files))
        side_by_side = not tables and sum(file.is_packed for file in files) > 1
        threads = 1 if side_by_side else job.threads
        parts = (self._read_file(file, reading, choose, units, threads) for file in files)
        started = _started_ahead(parts, job) if side_by_side else parts
        total = sum(sizes) or 1
        for part, size, done in zip(started, sizes, accumulate(sizes), strict=True):
            is_large = size > BATCH_BYTES and job.threads > 1 and not tables
            for batch in _read_ahead(part) if is_large else part:
                batch.progress = (done - size * (1 - batch.progress)) / total
                yield batch
        yield from reading.finish(job)
        if units and self._unit == AUTO:
            job.facts["unit"] = units[0] if len(set(units)) == 1 else AUTO
            if wrapped := units.count("paragraph"):
                job.facts["wrapped_files"] = wrapped
                job.listener.noted(
                    f"The lines of {wrapped:,} of {len(units):,} files are pieces of running text, "
                    "so they are joined into paragraphs. --unit line keeps them apart."
                )

    def undecodable(self, job: Job) -> list[str]:
        def fails(file: InputFile) -> bool:
            if file.size is None:
                return False
            try:
                with file.open(self._encoding) as opened:
                    if not getattr(self._reader(opened), "binary", False):
                        deque(opened.lines(), 0)
            except FileError as error:
                return isinstance(error, EncodingError)
            return False

        return _storable([file.name for file in self._files if fails(file)])

    def _unpacked(self, job: Job) -> list[InputFile]:
        """The files, with each archive's members in its place."""

        def unpack(archive: InputFile) -> Found:
            reader: Any = reader_for(archive.suffix)
            scratch, found = Path(tempfile.mkdtemp(dir=job.scratch), "archive"), Found()
            with archive.open(threads=job.threads) as opened:
                members = list(reader().members(opened, scratch))
            found.add_members(archive, members)
            return found

        files, unpacked = [], job.map(unpack, [file for file in self._given if is_archive(file)])
        for file in self._given:
            found = next(unpacked) if is_archive(file) else None
            files += found.files if found else [file]
            if found and found.left_out:
                job.listener.noted(_left_out_note(found))
        return files

    def _unit_chooser(self) -> Callable[[OpenFile], str]:
        """A file whose own lines do not tell whether it is wrapped follows most of the others."""
        if self._unit != AUTO:
            return lambda _: self._unit
        plain = [file for file in self._files if self._is_plain(file)]
        votes: Counter[bool | None] = Counter()
        if len(plain) > 1 and all(file.size is not None for file in plain):
            for file in plain[:: -(-len(plain) // _FILES_SAMPLED)]:
                with suppress(FileError), file.open(self._encoding) as opened:
                    votes[None if self._reader(opened) else is_wrapped(opened.head)] += 1
            if not votes[True]:
                return lambda _: "line"
        usual = votes[True] > max(votes[False], votes.total() / 3)

        def choose(file: OpenFile) -> str:
            wrapped = is_wrapped(file.head)
            return "paragraph" if (usual if wrapped is None else wrapped) else "line"

        return choose

    def _is_plain(self, file: InputFile) -> bool:
        return self._column is None and reader_for(file.suffix) is None

    def _reader(self, file: OpenFile) -> type[Reader] | None:
        return reader_for(suffix_of(file.name)) or recognising_reader(file.head, bool(self._column))

    def _table_reading(self) -> TableReading:
        known = self._column is not None or all(map(is_tabular, self._given))
        return table_reading(self._options, self._mode, PLACES if known else None)

    def _read_file(
        self, file: InputFile, reading: TableReading, choose: Callable[[OpenFile], str],
        units: list[str], threads: int,
    ) -> Iterator[Batch]:  # fmt: skip
        with file.open(self._encoding, threads) as opened:
            if reader := self._reader(opened):
                if not reader.tabular:
                    reading = TableReading(self._column or "text", self._where, self._mode, None)
                parts = reading.read(_table(reader, opened, reading))
            else:
                _check_signature(file.name, opened.head)
                units.append(unit := choose(opened))
                rejoin = unit == "paragraph" and not self._mode.as_release_1
                parts = text_batches(opened.stream, file.name, UNITS[unit], self._encoding, rejoin)
            for batch in parts:
                batch.progress = opened.share_read
                yield batch


def _table(reader: type[Reader], file: OpenFile, reading: TableReading) -> Table:
    table = reader().read(file, reading.column)
    return table if isinstance(table, Table) else record_table(file.name, table)


def _check_condition_on_text(name: str, where: str | None) -> None:
    try:
        metadata_fields((), where, PLACES)
    except QueryError as error:
        raise CorpusError(f"{name} is plain text, without columns to test. {error}") from error


def _read_ahead(part: Iterator[Batch]) -> Iterator[Batch]:
    """Fetches each batch while the last is numbered: neither job can be split among threads."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, part, None)
        while batch := coming.result():
            coming = reader.submit(next, part, None)
            yield batch


def _started_ahead(parts: Iterable[Iterator[Batch]], job: Job) -> Iterator[Iterator[Batch]]:
    """Unpacking is slower than encoding, so the threads start on the files that come next."""
    ahead = min(job.memory // 8, _MAX_BYTES_AHEAD) // ((2 * job.threads + 2) * BATCH_BYTES)
    return job.map(lambda part: chain(list(islice(part, ahead)), part), parts)


def _check_signature(name: str, start: bytes) -> None:
    for signature, verdict in _ANY_SIGNATURE.items():
        if signature.match(start):
            raise CorpusError(f"{name} is not plain text but {verdict}.")


def _storable(names: list[str]) -> list[str]:
    """File names are bytes, and the manifest is UTF-8."""
    return [os.fsencode(name).decode(errors="backslashreplace") for name in names]
