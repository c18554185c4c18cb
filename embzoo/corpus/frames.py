"""Tables of typed columns: pandas and Arrow data in memory, and Parquet files."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

from embzoo.corpus.source import BATCH_BYTES
from embzoo.corpus.tables import SAMPLE_ROWS, Row, Table
from embzoo.errors import CorpusError

_ROWS_AT_ONCE = 1 << 10
_NAME = "the table"


def is_frame(corpus: object) -> bool:
    return hasattr(corpus, "iloc") or hasattr(corpus, "__arrow_c_stream__")


def frame_table(frame: Any) -> Table:
    """A pandas DataFrame or Series, or any table that exports itself to Arrow, as Polars does."""
    if hasattr(frame, "iloc"):
        return _pandas_table(frame.to_frame() if frame.ndim == 1 else frame)
    import pyarrow as pa

    data = pa.chunked_array(frame)
    is_table = pa.types.is_struct(data.type)
    table = pa.Table.from_struct_array(data).flatten() if is_table else pa.table({"text": data})

    def rows(places: list[int]) -> Iterator[Row]:
        return _arrow_rows(table.to_batches(_ROWS_AT_ONCE), places)

    return Table(_NAME, table.column_names, _sample(rows(list(range(table.num_columns)))), rows)


def parquet_table(name: str, stream: IO[bytes]) -> Table:
    import pyarrow as pa
    from pyarrow import parquet

    if not stream.seekable():
        raise CorpusError(f"Parquet cannot be read from a pipe, as {name} is. Save it to a file.")
    try:
        file = parquet.ParquetFile(stream, buffer_size=BATCH_BYTES, pre_buffer=False)
        columns = file.schema_arrow.empty_table().flatten().column_names
    except pa.ArrowException as error:
        raise OSError(error) from error

    def rows(places: list[int], at_once: int = _ROWS_AT_ONCE) -> Iterator[Row]:
        wanted = [columns[place] for place in places]
        try:
            batches = file.iter_batches(at_once, columns=list(dict.fromkeys(wanted)))
            yield from _arrow_rows((pa.table(batch).flatten() for batch in batches), wanted)
        except (pa.ArrowException, OverflowError, KeyError) as error:
            raise OSError(error) from error

    return Table(name, columns, _sample(rows(list(range(len(columns))), SAMPLE_ROWS)), rows)


def _pandas_table(frame: Any) -> Table:
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()

    def rows(places: list[int]) -> Iterator[Row]:
        step = 16 * _ROWS_AT_ONCE
        for start in range(0, len(frame), step):
            cells = (frame.iloc[start : start + step, place] for place in places)
            yield from zip(*(c.to_numpy(object, na_value=None) for c in cells), strict=True)

    head = frame.head(SAMPLE_ROWS).to_numpy(object, na_value=None).tolist()
    return Table(_NAME, list(map(str, frame.columns)), head, rows)


def _arrow_rows(batches: Iterable[Any], columns: list[int] | list[str]) -> Iterator[Row]:
    return chain.from_iterable(
        zip(*(batch.column(column).to_pylist() for column in columns), strict=True)
        for batch in batches
    )


def _sample(rows: Iterator[Row]) -> list[Row]:
    return list(islice(rows, SAMPLE_ROWS))
