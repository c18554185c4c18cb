"""Tells a vector file's format and size from its first bytes."""

import codecs
import re
from dataclasses import dataclass

from embzoo.formats.rows import DECIMAL, Fault, count_values, shown

TEXT, BINARY, GLOVE = FORMATS = "word2vec", "word2vec-binary", "glove"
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
class Layout:
    format: str
    width: int
    rows: int | None
    """What the header promises, if there is one."""
    start: int
    """The byte at which the rows begin."""
    first_line: int
    returns_only: bool
    """Whether lines end in a carriage return alone."""


def find_layout(head: bytes, format: str | None, binary_name: bool) -> Layout:
    """The layout of a file that starts with `head`, in `format` if that is given."""
    start = len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)
    returns_only = b"\n" not in head and b"\r" in head
    blank, line, end = _next_line(head, start)
    place = 1 + blank.count(b"\r" if returns_only else b"\n")
    if not line:
        raise Fault(1, "is empty, and no vectors follow")
    header = None if format == GLOVE else _HEADER.fullmatch(line)
    if header is None:
        if format in (TEXT, BINARY):
            raise Fault(place, f"is {shown(line)}, not a header; leave out --format")
        layout = Layout(GLOVE, count_values(line), None, start, 1, returns_only)
        if not layout.width or re.match(rb"<!|\xff\xfe|\xfe\xff", line):
            unknown = f"is {shown(line)}, neither a header (rows, dimensions) nor a key and numbers"
            known = (what for mark, what in _STRANGERS.items() if re.match(mark, line[:2000]))
            raise Fault(place, next(known, unknown))
        if format is None and DECIMAL.fullmatch(line.split()[0]):
            remedy = "put each word before its values, or give --format glove if that is the word"
            raise Fault(place, f"starts with a value, not a word; {remedy}")
    else:
        rows, width = map(int, header.groups())
        if not 1 <= rows <= MAX_ROWS:
            raise Fault(place, f"promises {rows:,} rows; the limits are 1 and {MAX_ROWS:,}")
        if format is None:
            format = BINARY if _is_binary(head, end, width, binary_name) else TEXT
        layout = Layout(format, width, rows, end, place + 1, returns_only and format == TEXT)
    if not 1 <= layout.width <= MAX_DIMENSIONS:
        limits = f"the limits are 1 and {MAX_DIMENSIONS:,}"
        raise Fault(place, f"gives {layout.width:,} dimensions; {limits}")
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
