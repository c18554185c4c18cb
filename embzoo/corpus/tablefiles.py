"""Opens a file as a table, by its suffix or else by its first bytes."""

import io
import json
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from embzoo.corpus.delimited import delimited_table
from embzoo.corpus.files import suffix_of
from embzoo.corpus.finding import TABLE_SUFFIXES
from embzoo.corpus.frames import parquet_table
from embzoo.corpus.tables import Table, record_table
from embzoo.errors import CorpusError


def open_table(
    name: str, stream: io.BufferedReader, text_column: str | None, encoding: str | None
) -> Table:
    suffix = suffix_of(name)
    if suffix not in TABLE_SUFFIXES:
        start = stream.peek(8)[:8].lstrip(b"\0\xef\xbb\xbf\xfe\xff \r\n")
        suffix = ".parquet" if start[:4] == b"PAR1" else ".json" if start[:1] == b"{" else ".csv"
    if suffix in (".parquet", ".pq"):
        if encoding is not None:
            raise CorpusError(f"--encoding does not apply to {name}: Parquet is always UTF-8.")
        return parquet_table(name, stream)
    lines = _clean(io.TextIOWrapper(stream, encoding or "utf-8", newline=""))
    if suffix in (".csv", ".tsv"):
        return delimited_table(name, lines, text_column)
    return record_table(name, _json_records(name, lines))


def _clean(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        if "\0" in line:
            raise UnicodeError("it holds NUL characters")
        yield line.lstrip("\ufeff") or "\n"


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
