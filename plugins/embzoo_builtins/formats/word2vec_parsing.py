"""Parses word2vec and GloVe files, text or binary: their layout, and then their rows in batches."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np

from embzoo.plugin import Floats

MAX_KEY_BYTES = 1 << 16
_MAX_NUMBER_BYTES = 64
_NUMBER = re.compile(rb"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf|infinity)", re.I)
DECIMAL = re.compile(rb"[-+]?\d*\.\d+(?:e[-+]?\d+)?", re.I)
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
    words = (count for count, field in enumerate(reversed(fields)) if not _NUMBER.fullmatch(field))
    return next(words, len(fields))


def longest_line(width: int) -> int:
    return MAX_KEY_BYTES + _MAX_NUMBER_BYTES * width


def whole_lines(
    blocks: Iterable[bytes], first: int, width: int
) -> Iterator[tuple[int, list[bytes]]]:
    """Batches of lines, each with the number of its first."""
    rest = b""
    for block in blocks:
        lines = block.split(b"\n")
        lines[0] = rest + lines[0]
        rest = lines.pop()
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
            if bad := [field for field in values[row].split(b" ") if not _NUMBER.fullmatch(field)]:
                hint = " (decimals need a point)" * (b"," in bad[0])
                raise ParseError(
                    place, f"has {shown(bad[0])} where a number belongs{hint}"
                ) from None
        vectors = _parse(values, width)
    return ParsedRows(keys, vectors, places)


def _split_unusual(place: int, line: bytes, width: int) -> tuple[bytes, bytes]:
    """Key and values of a line with tabs, runs of spaces, or spaces in its key."""
    line = line.lstrip(b" \t")
    fields = list(filter(None, line.replace(b"\t", b" ").split(b" ")))
    extra, values = fields[1:-width], fields[-width:]
    # A key may end in a whole number, as `route 66` does, only where no value looks like one.
    surplus = any(map(DECIMAL.fullmatch, extra)) or (
        extra and _NUMBER.fullmatch(extra[-1]) and not all(map(DECIMAL.fullmatch, values))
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


def binary_rows(blocks: Iterable[bytes], width: int) -> Iterator[ParsedRows]:
    """Each row is a key, a space and little-endian floats; a newline may follow it."""
    rest, row, size = b"", 1, 4 * width
    for block in blocks:
        data, at = rest + block, 0
        keys, values = [], []
        while 0 <= (space := data.find(b" ", at)) < len(data) - size:
            keys.append(data[at:space].lstrip(b"\n"))
            at = space + 1 + size
            values.append(data[space + 1 : at])
        vectors = np.frombuffer(b"".join(values), "<f4").reshape(len(keys), width)
        yield ParsedRows(keys, vectors, list(range(row, row + len(keys))))
        rest, row = data[at:], row + len(keys)
        if len(rest) > MAX_KEY_BYTES + size + 1:
            raise ParseError(row, f"has a key of over {MAX_KEY_BYTES:,} bytes")
    if rest.strip():
        raise ParseError(row, f"is cut short of its {width:,} values")


TEXT, BINARY, GLOVE = "word2vec", "word2vec-binary", "glove"
MAX_ROWS = 100_000_000
MAX_DIMENSIONS = 65_536

_HEADER = re.compile(rb"(\d{1,30})[ \t]+(\d{1,30})")
_FIRST_LINE = re.compile(rb"([ \t\r\n]*)([^\r\n]*)(?:\r?\n|\r|\Z)")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f\x7f]")
_STRANGERS = {
    rb"(?i)<(!doctype|html|head|\?xml)": "is a web page, not vectors; download the file again",
    rb"version https://git-lfs": "is a Git LFS pointer; fetch the file with git lfs pull",
    rb"\xba\x16\x4f\x2f": "starts fastText's own model format; import its .vec file",
    rb"\x80[\x02-\x05]": "starts a pickle, which is never loaded; save it in word2vec format",
    rb"\xff\xfe|\xfe\xff": "is UTF-16; give --encoding utf-16",
    rb"PK\x03\x04": "starts a zip archive; give the file the suffix .zip, or unpack it",
    rb"[^\s,;]*([,;][^\s,;]*)+\Z|.*[,;]\S*[,;]": (
        "has commas or semicolons; part the fields with spaces, and write decimals with a point"
    ),
}


@dataclass(frozen=True)
class FileLayout:
    format: str
    width: int
    rows: int | None
    """What the header promises, if there is one."""
    start: int
    """The byte at which the rows begin."""
    first_line: int
    returns_only: bool
    """Whether lines end in a carriage return alone."""


def find_layout(head: bytes, format: str | None, binary_name: bool) -> FileLayout:
    """The layout of a file that starts with `head`, in `format` if that is given."""
    start = len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)
    returns_only = b"\n" not in head and b"\r" in head
    blank, line, end = _next_line(head, start)
    place = 1 + blank.count(b"\r" if returns_only else b"\n")
    if not line:
        raise ParseError(1, "is empty, and no vectors follow")
    header = None if format == GLOVE else _HEADER.fullmatch(line)
    if header is None:
        if format in (TEXT, BINARY):
            raise ParseError(place, f"is {shown(line)}, not a header; leave out --format")
        layout = FileLayout(GLOVE, count_values(line), None, start, 1, returns_only)
        if not layout.width or re.match(rb"<!|\xff\xfe|\xfe\xff", line):
            unknown = f"is {shown(line)}, neither a header (rows, dimensions) nor a key and numbers"
            known = (what for mark, what in _STRANGERS.items() if re.match(mark, line[:2000]))
            raise ParseError(place, next(known, unknown))
        if format is None and DECIMAL.fullmatch(line.split()[0]):
            remedy = "put each word before its values, or give --format glove if that is the word"
            raise ParseError(place, f"starts with a value, not a word; {remedy}")
    else:
        rows, width = map(int, header.groups())
        if not 1 <= rows <= MAX_ROWS:
            raise ParseError(place, f"promises {rows:,} rows; the limits are 1 and {MAX_ROWS:,}")
        if format is None:
            format = BINARY if _is_binary(head, end, width, binary_name) else TEXT
        layout = FileLayout(format, width, rows, end, place + 1, returns_only and format == TEXT)
    if not 1 <= layout.width <= MAX_DIMENSIONS:
        limits = f"the limits are 1 and {MAX_DIMENSIONS:,}"
        raise ParseError(place, f"gives {layout.width:,} dimensions; {limits}")
    return layout


def _next_line(head: bytes, start: int) -> tuple[bytes, bytes, int]:
    """The blank space before the next line, that line, and where it ends."""
    found = _FIRST_LINE.match(head, start)
    assert found is not None
    return found[1], found[2].rstrip(b" \t"), found.end()


def _is_binary(head: bytes, start: int, width: int, binary_name: bool) -> bool:
    _, line, _ = _next_line(head, start)
    if count_values(line) >= width:
        return False
    values = head[start:].partition(b" ")[2][: 4 * width]
    return binary_name or bool(_CONTROL.search(values)) or not _is_text(values)


def _is_text(values: bytes) -> bool:
    """Whether the bytes that follow a key are digits and the like, at least to the line's end."""
    line = values.partition(b"\n")[0].replace("−".encode(), b"-")
    return line.isascii() and bool(line)
