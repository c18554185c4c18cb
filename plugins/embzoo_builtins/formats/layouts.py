"""Tells from its start how a file of vectors is laid out."""

import codecs
import re
from dataclasses import dataclass
from itertools import product

from embzoo_builtins.formats.rows import (
    DECIMAL,
    NUMBER,
    ParseError,
    TableStyle,
    count_values,
    shown,
)

TEXT, BINARY, GLOVE, CSV = "word2vec", "word2vec-binary", "glove", "csv"
MAX_ROWS = 100_000_000
MAX_DIMENSIONS = 65_536

_HEADER = re.compile(rb"(\d{1,30})[ \t]+(\d{1,30})")
_KEY_LABEL = re.compile(rb"(?i)(word|token|term|key|item|id|index|name|label|vocab)?s?")
_FIRST_LINE = re.compile(rb"([ \t\r\n]*)([^\r\n]*)(?:\r?\n|\r|\Z)")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f\x7f]")
_OTHER_FORMATS = {
    rb"(?i)<(!doctype|html|head|\?xml)": "is a web page, not vectors; download the file again",
    rb"version https://git-lfs": "is a Git LFS pointer; fetch the file with git lfs pull",
    rb"\xba\x16\x4f\x2f": "starts fastText's own model format; import its .vec file",
    rb"\x80[\x02-\x05]": "starts a pickle, which is never loaded; save it in word2vec format",
    rb"\xff\xfe|\xfe\xff": "is UTF-16; give --encoding utf-16",
    rb"PK\x03\x04": "starts a zip archive; give the file the suffix .zip, or unpack it",
    rb"[^\s,;]*([,;][^\s,;]*)+\Z|.*[,;]\S*[,;]": (
        "has commas or semicolons, but no word and then numbers between them"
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
    table: TableStyle | None = None


def find_layout(head: bytes, format: str | None, binary_name: bool) -> FileLayout:
    """The layout of a file that starts with `head`, in `format` if that is given."""
    start = len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)
    returns_only = b"\n" not in head and b"\r" in head
    blank, line, end = _next_line(head, start)
    place = 1 + blank.count(b"\r" if returns_only else b"\n")
    if not line:
        raise ParseError(1, "is empty, and no vectors follow")
    header = None if format == GLOVE else _HEADER.fullmatch(line)
    may_be_table = format == CSV or (format is None and not (header and int(header[1])))
    if may_be_table and (table := _table_layout(head, start, place, returns_only, format == CSV)):
        layout = table
    elif header is None:
        if format in (TEXT, BINARY):
            raise ParseError(place, f"is {shown(line)}, not a header; leave out --format")
        layout = FileLayout(GLOVE, count_values(line), None, start, 1, returns_only)
        if not layout.width or re.match(rb"<!|\xff\xfe|\xfe\xff", line):
            unknown = f"is {shown(line)}, neither a header (rows, dimensions) nor a key and numbers"
            known = (what for mark, what in _OTHER_FORMATS.items() if re.match(mark, line[:2000]))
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


def _table_layout(
    head: bytes, start: int, place: int, returns_only: bool, is_named: bool
) -> FileLayout | None:
    """A table has a header of names, quoted keys, or commas or semicolons between its cells."""
    _, first, end = _next_line(head, start)
    _, second, after = _next_line(head, end)
    for separator, numbered in product((b"\t", b" ", b";", b","), (False, True)):
        style, row = TableStyle(separator, numbered), second or first
        key, values = style.key_and_values(row)
        cells = values.split(b" ")
        if not all(map(NUMBER.fullmatch, cells)) or (separator == b" " and b"," in row[-9:-1]):
            continue
        is_counted = re.match(rb'"?[01]"?' + separator, row)
        names = [name.strip(b'" ') for name in first.split(separator)]
        has_header = bool(second) and _is_header(names, cells, numbered)
        rows = [second, _next_line(head, after)[1]] if has_header else [first, second]
        is_quoted = all(re.match(rb'".+"' + separator, one) for one in rows if one)
        is_plain = separator in b" \t" and not (has_header or is_quoted or is_named)
        if is_plain or (numbered and not (has_header and is_counted)):
            continue
        if not (has_header or is_quoted) and (DECIMAL.fullmatch(key) or b" " in key):
            continue
        begin, line = (end, place + 1) if has_header else (start, 1)
        return FileLayout(CSV, len(cells), None, begin, line, returns_only, style)
    return None


def _is_header(names: list[bytes], values: list[bytes], numbered: bool) -> bool:
    """Names such as V1, or pandas' 0, 1, 2, with or without one for the keys."""
    if not 0 <= len(names) - len(values) <= 1 + numbered:
        return False
    labels, names = names[: -len(values)], names[-len(values) :]
    if not any(map(NUMBER.fullmatch, names)):
        return all(len(name) <= 100 for name in names)
    is_label = not labels or _KEY_LABEL.fullmatch(labels[-1])
    counting = [b"%d" % number for number in range(len(names) + 1)]
    is_unlike = len(names) > 2 and not any(map(bytes.isdigit, values))
    return names in (counting[:-1], counting[1:]) and bool(is_label or is_unlike)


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
