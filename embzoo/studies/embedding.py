"""Writes a vector for each document of a corpus, or its nearness to some words."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from embzoo.arrays import Floats
from embzoo.artifacts.corpus import Corpus
from embzoo.artifacts.documents import Column, document_bounds
from embzoo.artifacts.embedding import reciprocal, row_norms, unit
from embzoo.building import open_session
from embzoo.corpus.sources import CorpusLike, Reading, find_source
from embzoo.corpus.tables import Mode
from embzoo.display import inert
from embzoo.errors import DataError, QueryError
from embzoo.model.formats import writing_whole
from embzoo.model.model import Model
from embzoo.model.pooling import Weighting
from embzoo.pipeline.executor import Steps
from embzoo.pipeline.graph import read_text_of
from embzoo.registry.registry import Registry, RegistryLike, load
from embzoo.runtime.job import Job, Listener, balanced_spans
from embzoo.studies.bias import WordList, read_words

_SUFFIXES = (".parquet", ".csv", ".npy")
_TOKENS_AT_ONCE, _TOKENS_PER_ROW = 1 << 21, 64


@dataclass(frozen=True)
class Embedded:
    paths: list[str]
    documents: int
    without_vector: int
    """Those in which no word has a vector. They get zeros, or no nearness."""


def embed(
    model: Model | str,
    corpus: CorpusLike,
    out: str | os.PathLike[str],
    *,
    toward: WordList | Sequence[WordList] = (),
    weighting: Weighting = "sif",
    overwrite: bool = False,
    threads: int | None = None,
    memory: int | str | None = None,
    registry: RegistryLike = None,
    listener: Listener | None = None,
    **reading: Unpack[Reading],
) -> Embedded:
    """Write each document's vector and metadata to a .parquet, .csv or .npy file.

    With `toward`, each list of words gives a column of cosines instead.
    """
    loaded, path = load(model, registry=registry), Path(out)
    if (suffix := path.suffix.lower()) not in _SUFFIXES:
        raise DataError(f"Cannot tell the format from {path}. Use {', '.join(_SUFFIXES)}.")
    lists = list(map(read_words, [toward] if isinstance(toward, str | os.PathLike) else toward))
    poles = {",".join(words): loaded.embed(" ; ".join(words), weighting) for words in lists}
    if unknown := [name for name, vector in poles.items() if not vector.any()]:
        raise QueryError(f"The model knows none of {unknown[0]!r}. Give other words to --toward.")
    if not (poles or loaded.embedding.dense):
        raise QueryError("The model is sparse. Give --toward, or build it with svd.")
    source = find_source(corpus, Mode(all_metadata=True, keep_empty=True), **reading)
    home, lacking = Registry(registry or loaded.home), [0]
    with (
        writing_whole(path, overwrite) as (draft, paths),
        open_session(home, threads, memory, False, listener) as executor,
    ):
        documents = executor.run(read_text_of(source, executor).node).value
        with Steps(executor.job).run("embed") as job:
            words = loaded.encoder.encode(documents.corpus, job, unseen=True)

            def parts() -> Iterator[Floats]:
                for part in _vectors(loaded, words, weighting, job):
                    lengths = row_norms(part)
                    lacking[0] += int(np.count_nonzero(lengths == 0))
                    scales = np.where(lengths, reciprocal(lengths), np.float32("nan"))[:, None]
                    yield part @ unit(np.array(list(poles.values()))).T * scales if poles else part

            width = len(poles) or loaded.vectors.shape[1]
            _write(
                draft,
                suffix,
                dict(documents.columns),
                list(poles),
                (len(documents), width),
                parts(),
            )
        if lacking[0]:
            executor.job.listener.noted(
                f"In {lacking[0]:,} of {len(documents):,} documents, no word has a vector."
            )
    return Embedded(list(map(str, paths)), len(documents), lacking[0])


def _vectors(model: Model, corpus: Corpus, weighting: Weighting, job: Job) -> Iterator[Any]:

    bounds, pooling = document_bounds(corpus.tokens), model.pooling(weighting)

    def pool(span: tuple[int, int]) -> Any:
        ends = bounds[span[0] : span[1] + 1]
        tokens = corpus.tokens[ends[0] : ends[-1]]
        is_word = tokens >= 0
        used = np.bincount(tokens[is_word], minlength=len(corpus.words)) > 0
        columns = (used.cumsum() - 1)[tokens[is_word]]
        offsets = np.append(0, is_word.cumsum())[ends - ends[0]]
        words = [corpus.words[word] for word in np.flatnonzero(used).tolist()]
        return pooling.many(columns, offsets, words, model.index)

    spans = balanced_spans(bounds + _TOKENS_PER_ROW * np.arange(len(bounds)), _TOKENS_AT_ONCE)
    for done, part in enumerate(map(pool, spans), 1):
        yield part
        job.progress(done / len(spans))


def _write(
    path: Path, suffix: str, columns: dict[str, Column], poles: list[str], shape: tuple[int, int],
    parts: Iterable[Floats],
) -> None:  # fmt: skip
    """An .npy file has the metadata beside it, as CSV."""
    import pyarrow as pa
    from pyarrow import csv, parquet

    is_parquet = suffix == ".parquet"
    values = {
        name: _typed(column.values, for_sheet=not is_parquet) for name, column in columns.items()
    }

    def table(start: int, part: Floats) -> Any:
        stop = start + len(part)
        own = [("document", pa.array(np.arange(start, stop) + 1))]
        if poles or suffix == ".csv":
            names = poles or [f"v{n + 1}" for n in range(shape[1])]
            arrays = (pa.array(column, from_pandas=True) for column in np.ascontiguousarray(part.T))
            own += zip(names, arrays, strict=True)
        elif is_parquet:
            own.append(("vector", pa.FixedSizeListArray.from_arrays(part.ravel(), shape[1])))
        # A column of the user's keeps its name.
        own = [(name + "_" * (name in columns), array) for name, array in own]
        own[1:1] = (
            (name, values[name].take(np.ascontiguousarray(c.codes[start:stop])))
            for name, c in columns.items()
        )
        names = [name if is_parquet else str(inert(name)) for name, _ in own]
        return pa.table([array for _, array in own], names)

    schema, start = table(0, np.zeros((0, shape[1]), np.float32)).schema, 0
    with ExitStack() as files:
        if suffix == ".npy":
            matrix = files.enter_context(path.open("wb"))
            header = {"descr": "<f4", "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(matrix, header)
            path = path.with_suffix(".metadata.csv")
        writer = (
            parquet.ParquetWriter(path, schema, use_dictionary=list(columns))
            if is_parquet
            else csv.CSVWriter(path, schema)
        )
        files.enter_context(writer)
        for part in parts:
            writer.write_table(table(start, part))
            start += len(part)
            if suffix == ".npy":
                matrix.write(np.ascontiguousarray(part, "<f4").data)


def _typed(values: list[Any], for_sheet: bool) -> Any:
    """Numbers, if all the values are written as numbers are; else text."""
    import pyarrow as pa

    filled = [None if value in (None, "") else value for value in values]
    texts = [value if value is None else str(value) for value in filled]
    if all(isinstance(value, bool | None) for value in filled):
        return pa.array(filled, pa.bool_())
    for pattern, kind in (
        (r"-?(0|[1-9]\d{0,17})", int),
        (r"-?(0|[1-9]\d{0,14})(\.\d+)?(e[-+]\d+)?", float),
    ):
        if all(text is None or re.fullmatch(pattern, text, re.ASCII) for text in texts):
            return pa.array([text and kind(text) for text in texts])
    return pa.array([inert(text) if for_sheet else text for text in texts], pa.string())
