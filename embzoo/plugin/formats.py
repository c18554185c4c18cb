"""All that a format of vectors needs beside `embzoo.plugin`."""

from embzoo.io.files import unpacked_blocks
from embzoo.model.encoder import default_tokenizer
from embzoo.model.formats import VectorFile, VectorFormat, filled

__all__ = ["VectorFile", "VectorFormat", "default_tokenizer", "filled", "unpacked_blocks"]
