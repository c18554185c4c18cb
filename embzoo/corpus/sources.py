"""Finds the corpus that the user means."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias, Unpack

import numpy as np

from embzoo.corpus.demo import demo_source
from embzoo.corpus.marks import DOCUMENT_END
from embzoo.corpus.source import Lines, Reading, Source
from embzoo.errors import CorpusError
from embzoo.hashing import quick_file_hash

PathLike: TypeAlias = str | os.PathLike[str]
CorpusLike: TypeAlias = PathLike | Iterable[PathLike] | Iterable[Sequence[str]] | Source | None
_LISTS_PER_BATCH = 10_000


def find_source(corpus: CorpusLike, **reading: Unpack[Reading]) -> Source:
    """The source for paths, for token lists, or for `None`, the demo corpus."""
    if isinstance(corpus, Source):
        return corpus
    if corpus is None:
        return demo_source(reading.get("where"))
    if isinstance(corpus, str | os.PathLike):
        return _files([corpus])
    items: Iterator[Any] = iter(corpus)
    first = list(islice(items, 1))
    if first and isinstance(first[0], str | os.PathLike):
        return _files([*first, *items])
    return Source("tokens", {"source": "python"}, lambda: _token_lists(chain(first, items)))


def _files(names: Sequence[PathLike]) -> Source:
    paths = [path for name in names for path in _files_at(name)]

    def read() -> Iterator[Lines]:
        from embzoo.corpus.textfiles import read_lines

        for done, path in enumerate(paths):
            for lines in read_lines(path):
                yield replace(lines, progress=done / len(paths))

    description = {"source": "files", "paths": [str(Path(name).absolute()) for name in names]}
    return Source("text", description, read, lambda: list(map(quick_file_hash, paths)))


def _files_at(name: PathLike) -> list[Path]:
    path = Path(name)
    if os.path.isdir(path):  # noqa: PTH112
        visible = [
            file
            for file in sorted(path.rglob("*"))
            if file.is_file() and not any(p.startswith(".") for p in file.relative_to(path).parts)
        ]
        if not visible:
            raise CorpusError(f"The folder {path} holds no files.")
        return visible
    if not os.path.exists(path):  # noqa: PTH110
        hint = " To train on sentences, pass token lists: [s.split() for s in sentences]."
        raise CorpusError(
            f"There is no file or folder {str(name)[:200]!r}.{hint if ' ' in str(name) else ''}"
        )
    return [path]


def _token_lists(lists: Iterator[Any]) -> Iterator[Lines]:
    import pyarrow as pa

    while batch := list(islice(lists, _LISTS_PER_BATCH)):
        try:
            if any(isinstance(tokens, str) for tokens in batch):
                raise TypeError("one is a string")
            content = pa.array(batch, pa.list_(pa.string()))
        except (TypeError, ValueError) as error:
            raise CorpusError(
                f"Each item of the corpus must be a list of strings, as from str.split: {error}."
            ) from error
        yield Lines(content, np.full(len(batch), DOCUMENT_END, np.int32))
