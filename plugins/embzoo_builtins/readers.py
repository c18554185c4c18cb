"""Readers of corpus files."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec

from embzoo.plugin import CorpusError
from embzoo.plugin.readers import SAMPLE_ROWS, OpenFile, Reader, Table, arrow_rows, delimited_table


class Delimited(Reader):
    """CSV and TSV, with any usual separator."""

    name = "csv"
    suffixes = (".csv", ".tsv")
    tabular = True

    def recognises(self, head: bytes) -> bool:
        return True

    def read(self, file: OpenFile, text_column: str | None) -> Table:
        return delimited_table(file.name, file.lines(), text_column)


class JsonLines(Reader):
    """One JSON object on each line."""

    name = "jsonl"
    suffixes = (".jsonl", ".ndjson", ".json")
    tabular = True

    def recognises(self, head: bytes) -> bool:
        return head.lstrip(b"\0\xef\xbb\xbf\xfe\xff \r\n").startswith(b"{")

    def read(self, file: OpenFile, text_column: str | None) -> Iterator[dict[str, Any]]:
        return _json_records(file.name, file.lines())


class Parquet(Reader):
    """Parquet, of which only the columns that are used are decoded."""

    name = "parquet"
    suffixes = (".parquet", ".pq")
    tabular = True

    def recognises(self, head: bytes) -> bool:
        return head.startswith(b"PAR1")

    def read(self, file: OpenFile, text_column: str | None) -> Table:
        import pyarrow as pa
        from pyarrow import parquet

        if file.encoding is not None:
            raise CorpusError(f"--encoding does not apply to {file.name}: Parquet is always UTF-8.")
        if not file.stream.seekable():
            raise CorpusError(
                f"Parquet cannot be read from a pipe, as {file.name} is. Save it to a file."
            )
        try:
            table = parquet.ParquetFile(file.stream, buffer_size=1 << 20, pre_buffer=False)
            columns = table.schema_arrow.empty_table().flatten().column_names
        except pa.ArrowException as error:
            raise OSError(error) from error

        def rows(places: list[int], at_once: int = 1024) -> Iterator[Sequence[Any]]:
            wanted = [columns[place] for place in places]
            try:
                batches = table.iter_batches(at_once, columns=list(dict.fromkeys(wanted)))
                yield from arrow_rows((pa.table(batch).flatten() for batch in batches), wanted)
            except (pa.ArrowException, OverflowError, KeyError) as error:
                raise OSError(error) from error

        sample = islice(rows(list(range(len(columns))), SAMPLE_ROWS), SAMPLE_ROWS)
        return Table(file.name, columns, list(sample), rows)


def _json_records(name: str, lines: Iterable[str]) -> Iterator[dict[str, Any]]:
    decode = msgspec.json.Decoder().decode
    for number, line in enumerate(lines, 1):
        try:
            record = decode(line)
        except (ValueError, RecursionError):
            if line.isspace():
                continue
            record = _lenient_json(line)
        if not isinstance(record, dict):
            raise CorpusError(
                f"Line {number} of {name} is not a whole JSON object: {line.strip()[:80]!r}. "
                "JSON Lines has one object on each line; `jq -c '.[]'` makes that of an array."
            )
        yield record


def _lenient_json(line: str) -> object:
    """Python's json module writes NaN and lone surrogates, which are not strictly JSON."""
    try:
        return json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return None
