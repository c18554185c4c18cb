"""Small vector files and models, made by hand."""

import struct

import numpy as np

import embzoo
from embzoo.artifacts.embedding import Embedding
from support import store_child


def text_file(rows, header=True):
    """The word2vec text of a mapping from keys to values."""
    lines = [" ".join([key, *map(str, values)]) for key, values in rows.items()]
    size = f"{len(rows)} {len(next(iter(rows.values())))}"
    return "".join(f"{line}\n" for line in [size] * header + lines).encode()


def binary_file(rows, newline=b"\n"):
    width = len(next(iter(rows.values())))
    packed = (key.encode() + b" " + struct.pack(f"<{width}f", *v) for key, v in rows.items())
    return b"%d %d\n" % (len(rows), width) + b"".join(row + newline for row in packed)


def imported(folder, content, filename="vectors.txt", **options):
    (folder / filename).write_bytes(content)
    return embzoo.import_vectors(folder / filename, **options)


def model_of(folder, rows, **parts):
    """A stored model with any keys. `parts` are further fields of its embedding."""
    embedding = Embedding(list(rows), np.array(list(rows.values()), np.float32), **parts)
    parent = imported(folder, b"a 1\n", "parent.txt")
    return store_child(parent, embedding, key=ascii((rows, parts)))


def as_rows(model):
    return dict(zip(model.words, model.vectors.tolist(), strict=True))


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
