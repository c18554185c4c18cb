"""Reads text files, compressed or not, in batches of lines."""

import lzma
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xopen import xopen

from embzoo.corpus.marks import DOCUMENT_END
from embzoo.corpus.source import CONTINUES, Lines
from embzoo.errors import CorpusError

BATCH_CHARACTERS = 1 << 22
MAX_TOKEN_CHARACTERS = 1 << 20


def read_lines(path: Path) -> Iterator[Lines]:
    """Each line is a document. A line longer than a batch is cut between two tokens."""
    rest = ""
    try:
        with xopen(path, "rt", encoding="utf-8-sig", threads=0) as file:
            while text := file.read(BATCH_CHARACTERS):
                text = rest + text
                rest = "" if text[-1].isspace() else text.rsplit(None, 1)[-1]
                if len(rest) > MAX_TOKEN_CHARACTERS:
                    raise CorpusError(
                        f"{path} has over {MAX_TOKEN_CHARACTERS:,} characters without whitespace. "
                        "Put spaces between its words."
                    )
                yield split_lines(text[: len(text) - len(rest)], DOCUMENT_END, CONTINUES)
    except UnicodeError as error:
        raise CorpusError(f"{path} is not UTF-8 text: {error}.") from error
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise CorpusError(f"Cannot read {path}: {error}.") from error
    yield split_lines(rest, DOCUMENT_END, DOCUMENT_END)


def split_lines(text: str, end: int, last_end: int) -> Lines:
    """The lines of a text, each followed by the mark `end` but the last."""
    # Built from buffers because `pa.array` imports pandas, which takes longer than a small build.
    data = text.encode()
    offsets = np.array([0, len(data)], np.int32)
    whole = pa.StringArray.from_buffers(1, pa.py_buffer(offsets), pa.py_buffer(data))
    lines = pc.split_pattern(whole, "\n").values
    ends = np.full(len(lines), end, np.int32)
    ends[-1] = last_end
    return Lines(lines, ends)
