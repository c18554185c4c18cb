"""All that a reader of corpus files needs beside `embzoo.plugin`."""

from embzoo.corpus.wrapping import mark_line_end_hyphens
from embzoo.io.files import MAX_CHARACTERS, Member, OpenFile
from embzoo.io.tables import SAMPLE_ROWS, ArchiveReader, Reader, Table, arrow_rows, delimited_table

__all__ = [
    "MAX_CHARACTERS",
    "SAMPLE_ROWS",
    "ArchiveReader",
    "Member",
    "OpenFile",
    "Reader",
    "Table",
    "arrow_rows",
    "delimited_table",
    "mark_line_end_hyphens",
]
