"""Finds the corpus that the user means."""

import csv
import io
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, Sized
from dataclasses import replace
from importlib.metadata import distribution
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypedDict, Unpack

from embzoo.corpus.batches import UNITS, Batch, read_token_lists
from embzoo.corpus.events import table_reading
from embzoo.corpus.filesource import READER_REVISION, Source, file_source
from embzoo.corpus.tables import Mode, metadata_fields
from embzoo.errors import CorpusError
from embzoo.hashing import quick_file_hash
from embzoo.io.downloads import NamedFile
from embzoo.io.files import read_text
from embzoo.io.tables import Table, frame_table, is_frame, record_table
from embzoo.runtime.job import Job

NAMED = {
    "text8": NamedFile(
        "text8", "https://mattmahoney.net/dc/text8.zip", "md5:3bea1919949baf155f99411df5fada7e"
    )
}
_DEMO_COLUMNS = ("year", "president", "party", "date", "president_full", "sotu_type", "is_sotu")


class Reading(TypedDict, total=False):
    """How to read a corpus. `None` leaves a choice at its default."""

    text_column: str | None
    encoding: str | None
    unit: str | None
    where: str | None
    group_by: str | None
    order_by: str | None


class Frame(Protocol):
    """A table in memory, such as a pandas or Polars DataFrame."""

    @property
    def columns(self) -> Any: ...


PathLike: TypeAlias = str | os.PathLike[str]
Rows: TypeAlias = Iterable[Sequence[str]] | Iterable[Mapping[str, Any]] | Frame
CorpusLike: TypeAlias = PathLike | Iterable[PathLike] | Rows | Source | None


def find_source(
    corpus: CorpusLike, mode: Mode | None = None, /, **reading: Unpack[Reading]
) -> Source:
    """The source for paths, a name, token lists, a table, or for `None`, the demo corpus."""
    options, mode = _given(reading), mode or Mode()
    if isinstance(corpus, Source):
        _allow(options, "a corpus that has been found already")
        return corpus
    if corpus is None:
        _allow(options, "the demo corpus", "where")
        return _demo(options.get("where"))
    if isinstance(corpus, str | os.PathLike):
        return _paths([corpus], options, mode)
    if is_frame(corpus):
        return _table(frame_table(corpus), options, mode)
    if isinstance(corpus, bytes | Mapping) or not isinstance(corpus, Iterable):
        raise CorpusError(
            f"A corpus is a path, a list of paths, token lists or a DataFrame, not {corpus!r:.60}."
        )
    rest: Iterator[Any] = iter(corpus)
    first = list(islice(rest, 1))
    items = chain(first, rest)
    if first and isinstance(first[0], str | os.PathLike):
        return _paths(sorted(items, key=str) if isinstance(corpus, Set) else items, options, mode)
    if first and isinstance(first[0], Mapping):
        return _table(record_table("the corpus", map(_record, items)), options, mode)
    _allow(options, "token lists")
    size = len(corpus) if isinstance(corpus, Sized) else 0
    return Source("tokens", {"source": "python"}, lambda *_: _token_lists(items, size))


def is_named(name: object) -> bool:
    """Whether this stands for a public corpus. A file of that name comes first."""
    return isinstance(name, str) and name in NAMED and not os.path.exists(name)  # noqa: PTH110


def _given(reading: Reading) -> dict[str, str]:
    for name, value in reading.items():
        if name not in Reading.__annotations__:
            raise TypeError(f"unexpected keyword argument {name!r}")
        if value is not None and not isinstance(value, str):
            raise CorpusError(f"{name} must be a string, not {value!r:.60}.")
    return {name: value for name, value in reading.items() if isinstance(value, str)}


def _allow(options: dict[str, str], what: str, *allowed: str) -> None:
    for name in options:
        if name not in allowed:
            raise CorpusError(f"--{name.replace('_', '-')} does not apply to {what}. Leave it out.")


def _paths(items: Iterable[Any], options: dict[str, str], mode: Mode) -> Source:
    rest = iter(items)
    first = list(islice(rest, 2))
    if len(first) == 1 and is_named(first[0]):
        _allow(options, first[0])
        return _named(first[0])
    return file_source(map(_path_name, chain(first, rest)), options, mode)


def _path_name(item: object) -> str:
    if not isinstance(item, str | os.PathLike):
        raise CorpusError(f"The corpus mixes paths with {item!r:.60}. Give one kind or the other.")
    if is_named(item):
        raise CorpusError(f"{item} cannot be joined to other files by name. Give a copy's path.")
    return os.fsdecode(item)


def _record(item: object) -> Mapping[Any, Any]:
    if not isinstance(item, Mapping):
        raise CorpusError(f"The corpus mixes dicts with {item!r:.60}. Give one kind or the other.")
    return item


def _table(table: Table, options: dict[str, str], mode: Mode) -> Source:
    _allow(options, "a table in memory", "text_column", "where", "group_by", "order_by")
    # It cannot be read again, so the studies find its metadata in the cache.
    mode = replace(mode, all_metadata=True)
    reading = table_reading(options, mode)
    input = reading.check(table) if table.columns else "text"

    def read(job: Job) -> Iterator[Batch]:
        yield from reading.read(table)
        yield from reading.finish(job)

    return Source(input, {"source": "python", "reader": READER_REVISION, **options}, read)


def _demo(where: str | None) -> Source:
    """The State of the Union addresses, from sotu's files: importing it imports pandas."""
    folder = Path(str(distribution("sotu").locate_file("sotu/data")))
    rows = csv.DictReader(io.StringIO(read_text(folder / "metadata.csv")))
    speeches = {folder / "speeches" / f"{row['fileid']}.txt": row for row in rows}
    paths = sorted(speeches)
    metadata_fields(_DEMO_COLUMNS, where)

    def read(_: Job) -> Iterator[Batch]:
        for done, path in enumerate(paths):
            fields = {name: [speeches[path][name]] for name in _DEMO_COLUMNS}
            text, progress = [path.read_bytes()], done / len(paths)
            yield Batch(text, UNITS["file"], str(path), progress=progress, fields=fields)

    description = {"source": "demo"} | ({"where": where} if where else {})
    files = [folder / "metadata.csv", *paths]
    return Source("text", description, read, lambda: list(map(quick_file_hash, files)))


def _named(name: str) -> Source:
    """Fetches nothing until it is read, so a wrong spec fails first."""
    file = NAMED[name]

    def read(job: Job) -> Iterator[Batch]:
        return file_source([str(file.fetch(job.listener.status))], {}, Mode()).read(job)

    return Source("text", {"source": "named", "paths": [name]}, read, lambda: [name, file.sha256])


def _token_lists(lists: Iterator[Any], size: int) -> Iterator[Batch]:
    done = 0
    for batch in read_token_lists(lists, "the corpus"):
        done += len(batch.pieces)
        batch.progress = min(done / size, 1) if size else 0
        yield batch
