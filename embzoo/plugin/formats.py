"""All that a format of vectors needs beside `embzoo.plugin`."""

from embzoo.errors import warn
from embzoo.model.encoder import default_tokenizer
from embzoo.model.formats import VectorFile, VectorFormat, filled
from embzoo.model.importing import labelled_rows, note_duplicates
from embzoo.model.pooling import Pooling

__all__ = [
    "Pooling",
    "VectorFile",
    "VectorFormat",
    "default_tokenizer",
    "filled",
    "labelled_rows",
    "note_duplicates",
    "warn",
]
