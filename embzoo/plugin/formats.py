"""All that a format of vectors needs beside `embzoo.plugin`."""

from embzoo.model.encoder import default_tokenizer
from embzoo.model.formats import VectorFile, VectorFormat, filled
from embzoo.model.importing import labelled_rows, note_duplicates

__all__ = [
    "VectorFile",
    "VectorFormat",
    "default_tokenizer",
    "filled",
    "labelled_rows",
    "note_duplicates",
]
