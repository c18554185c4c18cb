"""All that a reader of corpus files needs beside `embzoo.plugin`."""

from embzoo.io.files import OpenFile
from embzoo.io.tables import SAMPLE_ROWS, Reader, Table, arrow_rows, delimited_table

__all__ = ["SAMPLE_ROWS", "OpenFile", "Reader", "Table", "arrow_rows", "delimited_table"]
