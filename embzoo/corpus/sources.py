"""Finds the corpus that the user means."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, Sized
from itertools import chain, islice
from typing import Any, Protocol, TypeAlias, Unpack

from embzoo.compute.job import Job
from embzoo.corpus.demo import demo_source
from embzoo.corpus.filesource import file_source
from embzoo.corpus.frames import frame_table, is_frame
from embzoo.corpus.named import NAMED, named_source
from embzoo.corpus.source import Lines, Reading, Source
from embzoo.corpus.tables import Documents, Table, record_table
from embzoo.corpus.tokenlists import read_token_lists
from embzoo.errors import CorpusError


class Frame(Protocol):
    """A table in memory, such as a pandas or Polars DataFrame."""

    @property
    def columns(self) -> Any: ...


PathLike: TypeAlias = str | os.PathLike[str]
Rows: TypeAlias = Iterable[Sequence[str]] | Iterable[Mapping[str, Any]] | Frame
CorpusLike: TypeAlias = PathLike | Iterable[PathLike] | Rows | Source | None


def find_source(corpus: CorpusLike, **reading: Unpack[Reading]) -> Source:
    """The source for paths, a name, token lists, a table, or for `None`, the demo corpus."""
    options = _given(reading)
    if isinstance(corpus, Source):
        _allow(options, "a corpus that has been found already")
        return corpus
    if corpus is None:
        _allow(options, "the demo corpus", "where")
        return demo_source(options.get("where"))
    if isinstance(corpus, str | os.PathLike):
        return _paths([corpus], options)
    if is_frame(corpus):
        return _table(frame_table(corpus), options)
    if isinstance(corpus, bytes | Mapping) or not isinstance(corpus, Iterable):
        raise CorpusError(
            f"A corpus is a path, a list of paths, token lists or a DataFrame, not {corpus!r:.60}."
        )
    rest: Iterator[Any] = iter(corpus)
    first = list(islice(rest, 1))
    items = chain(first, rest)
    if first and isinstance(first[0], str | os.PathLike):
        return _paths(sorted(items, key=str) if isinstance(corpus, Set) else items, options)
    if first and isinstance(first[0], Mapping):
        return _table(record_table("the corpus", map(_record, items)), options)
    _allow(options, "token lists")
    size = len(corpus) if isinstance(corpus, Sized) else 0
    return Source("tokens", {"source": "python"}, lambda _: _token_lists(items, size))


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


def _paths(items: Iterable[Any], options: dict[str, str]) -> Source:
    rest = iter(items)
    first = list(islice(rest, 2))
    if len(first) == 1 and is_named(first[0]):
        _allow(options, first[0])
        return named_source(first[0])
    return file_source(map(_path_name, chain(first, rest)), options)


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


def _table(table: Table, options: dict[str, str]) -> Source:
    _allow(options, "a table in memory", "text_column", "where")
    documents = Documents(options.get("text_column"), options.get("where"))
    input = documents.check(table) if table.columns else "text"

    def read(job: Job) -> Iterator[Lines]:
        yield from documents.read(table)
        documents.finish(job.listener.noted)

    return Source(input, {"source": "python", **options}, read)


def _token_lists(lists: Iterator[Any], size: int) -> Iterator[Lines]:
    done = 0
    for lines in read_token_lists(lists, "the corpus"):
        done += len(lines.pieces)
        lines.progress = min(done / size, 1) if size else 0
        yield lines
