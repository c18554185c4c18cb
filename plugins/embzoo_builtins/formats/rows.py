"""Parses the rows of vector files, text or binary, in batches."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from embzoo.plugin import Floats

MAX_KEY_BYTES = 1 << 16
_MAX_NUMBER_BYTES = 64
NUMBER = re.compile(rb"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf|infinity)", re.I)
DECIMAL = re.compile(rb"[-+]?\d*\.\d+(?:e[-+]?\d+)?", re.I)
_QUOTED = {  # as in CSV, and as R's write.table has it
    re.compile(rb'"((?:""|[^"])*)"'): b'""',
    re.compile(rb'"((?:\\"|[^"])*)"'): b'\\"',
}
_SEPARATORS = re.compile(rb"[ \t]+")


class ParseError(Exception):
    """What is wrong at a line of a text file, or a row of a binary one."""

    def __init__(self, place: int, what: str) -> None:
        self.place = place
        self.what = what


@dataclass(frozen=True)
class ParsedRows:
    keys: list[bytes]
    vectors: Floats
    places: list[int]
    """The line or row of each key, from 1."""

    def __post_init__(self) -> None:
        for place, key in zip(self.places, self.keys, strict=True):
            if len(key) > MAX_KEY_BYTES:
                raise ParseError(place, f"has a key of over {MAX_KEY_BYTES:,} bytes")
        finite = np.isfinite(self.vectors).all(1)
        if not finite.all():
            what = "holds NaN, infinity or a number too large for float32"
            raise ParseError(self.places[finite.argmin()], what)


def shown(text: bytes) -> str:
    return repr(text[:40].decode(errors="replace") + "..." * (len(text) > 40))


def count_values(line: bytes) -> int:
    """How many numbers end a line, after its key."""
    fields = _SEPARATORS.split(line.strip())[1:]
    words = (count for count, field in enumerate(reversed(fields)) if not NUMBER.fullmatch(field))
    return next(words, len(fields))


def longest_line(width: int) -> int:
    return MAX_KEY_BYTES + _MAX_NUMBER_BYTES * width


def whole_lines(
    blocks: Iterable[bytes], first: int, width: int, limit: int | None = None
) -> Iterator[tuple[int, list[bytes]]]:
    """Batches of lines, each with the number of its first, up to `limit` filled lines."""
    rest = b""
    for block in blocks:
        lines = block.split(b"\n")
        lines[0] = rest + lines[0]
        rest = lines.pop()
        if limit is not None:
            ends = [end for end, line in enumerate(lines, 1) if line.strip()]
            if len(ends) >= limit:
                yield first, lines[: ends[limit - 1]]
                return
            limit -= len(ends)
        yield first, lines
        first += len(lines)
        if len(rest) > longest_line(width):
            raise ParseError(first, f"is too long for a key and {width:,} values")
    yield first, [rest]


def text_rows(first: int, lines: list[bytes], width: int) -> ParsedRows:
    """Parse lines, skipping blank ones. The last `width` fields of each are its vector."""
    places = [place for place, line in enumerate(lines, first) if line and not line.isspace()]
    lines = [lines[place - first].rstrip(b" \t\r") for place in places]
    # Nearly every line is a plain key and values, each after one space.
    keys, values = [], []
    for place, line in zip(places, lines, strict=True):
        key, _, rest = line.partition(b" ")
        if not key or b"\t" in key or rest.count(b" ") != width - 1:
            key, rest = _split_unusual(place, line, width)
        keys.append(key)
        values.append(rest)
    try:
        vectors = _parse(values, width)
    except ValueError:
        for row, (place, line) in enumerate(zip(places, lines, strict=True)):
            keys[row], values[row] = _split_unusual(place, line, width)
            if bad := [field for field in values[row].split(b" ") if not NUMBER.fullmatch(field)]:
                hint = " (decimals need a point)" * (b"," in bad[0])
                raise ParseError(
                    place, f"has {shown(bad[0])} where a number belongs{hint}"
                ) from None
        vectors = _parse(values, width)
    return ParsedRows(keys, vectors, places)


class TableStyle(NamedTuple):
    """How R or pandas wrote a table."""

    separator: bytes
    numbered: bool = False
    """Whether a row's number comes before its key."""

    def key_and_values(self, line: bytes) -> tuple[bytes, bytes]:
        """A row's key without its quotes, and its values parted by spaces."""
        line, separator = line.rstrip(b" \r"), self.separator
        line = line.partition(separator)[2] if self.numbered else line
        key, _, values = line.partition(separator)
        for quoted, escaped in _QUOTED.items() if line.startswith(b'"') else ():
            if (found := quoted.match(line)) and line.startswith(separator, found.end()):
                key, values = found[1].replace(escaped, b'"'), line[found.end() + 1 :]
                break
        if separator != b" ":
            values = values.replace(b" ", b"").replace(separator, b" ")
        return key, values.replace(b",", b".")


def table_rows(first: int, lines: list[bytes], width: int, style: TableStyle) -> ParsedRows:
    places = [place for place, line in enumerate(lines, first) if line.strip(b" \t\r,;")]
    rows = [style.key_and_values(lines[place - first]) for place in places]
    with suppress(ValueError):
        if all(values.count(b" ") == width - 1 for _, values in rows):
            return ParsedRows([key for key, _ in rows], _parse([v for _, v in rows], width), places)
    for place, (_, values) in zip(places, rows, strict=True):
        if bad := [field for field in values.split(b" ") if not NUMBER.fullmatch(field)]:
            raise ParseError(place, f"has {shown(bad[0])} where a number belongs")
        if values.count(b" ") != width - 1:
            break
    raise ParseError(place, f"does not have {width:,} values, as the first row has")


def _split_unusual(place: int, line: bytes, width: int) -> tuple[bytes, bytes]:
    """Key and values of a line with tabs, runs of spaces, or spaces in its key."""
    line = line.lstrip(b" \t")
    fields = list(filter(None, line.replace(b"\t", b" ").split(b" ")))
    extra, values = fields[1:-width], fields[-width:]
    # A key may end in a whole number, as `route 66` does, only where no value looks like one.
    surplus = any(map(DECIMAL.fullmatch, extra)) or (
        extra and NUMBER.fullmatch(extra[-1]) and not all(map(DECIMAL.fullmatch, values))
    )
    end = 0
    for field in fields[:-width]:
        end = line.index(field, end) + len(field)
    extra_column = b"\t" in line[:end] and b"\t" in line[end:]
    if len(fields) <= width or surplus or extra_column:
        raise ParseError(
            place,
            f"has {len(fields) - 1:,} fields after its key, "
            f"not {width:,} values as the header or first row says",
        )
    return line[:end], b" ".join(values)


def _parse(values: list[bytes], width: int) -> Floats:
    import pyarrow as pa
    import pyarrow.compute as pc

    if not values:
        return np.zeros((0, width), np.float32)
    # Built from buffers because `pa.array` imports pandas, which takes longer than a small file.
    data = b" ".join(values)
    buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int32)), pa.py_buffer(data)]
    fields = pc.split_pattern(pa.Array.from_buffers(pa.binary(), 1, buffers), " ").values
    return cast(Floats, np.from_dlpack(pc.cast(fields, pa.float32()))).reshape(len(values), width)


def binary_rows(blocks: Iterable[bytes], width: int, limit: int | None) -> Iterator[ParsedRows]:
    """Each row is a key, a space and little-endian floats; a newline may follow it."""
    rest, row, size = b"", 1, 4 * width
    for block in blocks:
        data, at = rest + block, 0
        keys, values = list[bytes](), []
        while (
            row + len(keys) - 1 != limit and 0 <= (space := data.find(b" ", at)) < len(data) - size
        ):
            keys.append(data[at:space].lstrip(b"\n"))
            at = space + 1 + size
            values.append(data[space + 1 : at])
        vectors = np.frombuffer(b"".join(values), "<f4").reshape(len(keys), width)
        yield ParsedRows(keys, vectors, list(range(row, row + len(keys))))
        rest, row = data[at:], row + len(keys)
        if row - 1 == limit:
            return
        if len(rest) > MAX_KEY_BYTES + size + 1:
            raise ParseError(row, f"has a key of over {MAX_KEY_BYTES:,} bytes")
    if rest.strip():
        raise ParseError(row, f"is cut short of its {width:,} values")
