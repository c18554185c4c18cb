"""Readers of tables: CSV, JSON, Parquet and Excel."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, time
from itertools import chain, islice
from typing import Any

import msgspec

from embzoo.plugin import CorpusError
from embzoo.plugin.readers import SAMPLE_ROWS, OpenFile, Reader, Table, arrow_rows, delimited_table

MAX_WORKBOOK_BYTES = 1 << 30
_WRAPPER = re.compile(rb'\{\s*"[^"]*"\s*:\s*\[\s*\{')
_BLOCK = 1 << 16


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
    """JSON: an object on each line, an array of objects or texts, or objects over several lines."""

    name = "jsonl"
    suffixes = (".jsonl", ".ndjson", ".json")
    tabular = True

    def recognises(self, head: bytes) -> bool:
        return bool(re.match(rb'\s*(\{|\[\s*[{"])', head.lstrip(b"\0\xfe\xff")))

    def read(self, file: OpenFile, text_column: str | None) -> Iterator[dict[str, Any]]:
        first = file.head.lstrip().partition(b"\n")[0].rstrip()
        if first.startswith(b"["):
            return _json_values(file, "item", text_column)
        if first.startswith(b"{") and (first.endswith((b"{", b"[", b",")) or _WRAPPER.match(first)):
            return _json_values(file, "", text_column)
        return json_records(file.name, file.lines())


class Parquet(Reader):
    """Parquet, of which only the columns that are used are decoded."""

    name = "parquet"
    suffixes = (".parquet", ".pq")
    binary = True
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


class Excel(Reader):
    """The rows of a workbook's visible sheets, with the sheet's name as metadata."""

    name = "excel"
    suffixes = (".xlsx", ".xlsm")
    tabular = True
    binary = True

    def read(self, file: OpenFile, text_column: str | None) -> Iterator[dict[str, Any]]:
        from openpyxl import load_workbook

        try:
            if (
                sum(m.file_size for m in zipfile.ZipFile(file.stream).infolist())
                > MAX_WORKBOOK_BYTES
            ):
                raise CorpusError(
                    f"{file.name} unpacks to over {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV."
                )
            with warnings.catch_warnings(action="ignore"):  # about styles and extensions
                book = load_workbook(file.stream, read_only=True, data_only=True, keep_links=False)
            for sheet, table in _sheets(file.name, book, text_column).items():
                for row in table.rows(list(range(len(table.columns)))):
                    yield {"sheet": sheet} | dict(zip(table.columns, row, strict=True))
        except (KeyError, ValueError, TypeError, IndexError, SyntaxError) as error:
            raise OSError(error) from error


def _sheets(name: str, book: Any, text_column: str | None) -> dict[str, Table]:
    """Those that have the text column or, if none is named, all if they have the same columns."""
    tables: dict[str, Table] = {}
    errors = []
    for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
        try:
            table = delimited_table(f"{name} ({sheet.title})", _csv_lines(sheet), text_column)
            tables |= {sheet.title: table} if table.sample else {}
        except CorpusError as error:
            errors.append(error)
    if errors and not tables:
        raise errors[0]
    wanted = (text_column or "text").strip().casefold()
    named = {s: t for s, t in tables.items() if wanted in map(str.casefold, t.columns)}
    if not named and len({tuple(table.columns) for table in tables.values()}) > 1:
        listed = "; ".join(f"{s} has {', '.join(t.columns[:20])}" for s, t in tables.items())
        raise CorpusError(f"Say with --text-column which column of {name} to read: {listed}.")
    return named or tables


def _csv_lines(sheet: Any) -> Iterator[str]:
    """A sheet as CSV, so that titles and headers are found as they are there."""
    sheet.reset_dimensions()  # those that a file declares are often wrong
    rows = (row for row in sheet.iter_rows(values_only=True) if row.count(None) < len(row))
    head = list(islice(rows, SAMPLE_ROWS))
    width = max(map(len, head), default=0)
    for row in chain(head, rows):
        cells = [c.date() if isinstance(c, datetime) and c.time() == time() else c for c in row]
        writer = csv.writer(line := io.StringIO(), quoting=csv.QUOTE_ALL)
        writer.writerow(cells + [None] * (width - len(row)))
        yield line.getvalue()


def _json_values(file: OpenFile, prefix: str, text_column: str | None) -> Iterator[dict[str, Any]]:
    import ijson

    values, count = ijson.sendable_list(), 0
    parser = ijson.items_coro(values, prefix, use_float=True, multiple_values=not prefix)
    with io.TextIOWrapper(file.stream, file.encoding or "utf-8") as text:
        blocks = (block.lstrip("\ufeff").encode() for block in iter(lambda: text.read(_BLOCK), ""))
        for block in chain(blocks, [b""]):
            try:
                parser.send(block) if block else parser.close()
            except ijson.JSONError as error:
                reason = str(error).partition("\n")[0].rstrip(".")
                raise CorpusError(
                    f"{file.name} is not valid JSON after item {count + len(values):,}: {reason}. "
                    "Mend it, or fetch it again."
                ) from error
            for value in values:
                yield from _records(value, text_column or "text", may_wrap=not prefix)
            count += len(values)
            values.clear()


def _records(value: Any, column: str, may_wrap: bool) -> Iterable[dict[str, Any]]:
    """A text is a record of one field, and {"data": [{...}]} stands for the records in it."""
    if not isinstance(value, dict):
        return [{column: value}]
    lists = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if may_wrap and len(lists) == 1 and column.partition(".")[0] not in value:
        return (record for item in lists[0] for record in _records(item, column, False))
    return [value]


def json_records(name: str, lines: Iterable[str]) -> Iterator[dict[str, Any]]:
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
                "Mend or delete the line."
            )
        yield record


def _lenient_json(line: str) -> object:
    """Python's json module writes NaN and lone surrogates, which are not strictly JSON."""
    try:
        return json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return None
