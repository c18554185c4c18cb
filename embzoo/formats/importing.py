"""Stores vectors that were made elsewhere, with a record of their file."""

import hashlib
import os
from pathlib import Path

from embzoo.compute.progress import Listener
from embzoo.formats.reading import VectorFile
from embzoo.hashing import key_of
from embzoo.model.manifest import ID_LENGTH
from embzoo.model.model import Model
from embzoo.pipeline.applying import open_steps
from embzoo.pipeline.provenance import record
from embzoo.registry.labels import check_name
from embzoo.registry.registry import Registry, RegistryLike

IMPORTED = "imported"
"""What stands for the spec of vectors that embzoo did not build."""


def import_vectors(
    path: str | os.PathLike[str],
    *,
    name: str | None = None,
    format: str | None = None,
    encoding: str = "utf-8",
    unicode_errors: str = "strict",
    threads: int | None = None,
    registry: RegistryLike = None,
    listener: Listener | None = None,
) -> Model:
    """Store a word2vec (text or binary), GloVe or fastText .vec file as a model.

    The content tells the format, unless `format` is "word2vec", "word2vec-binary" or "glove".
    The id follows the keys and values alone. The manifest's `imported` holds the `path`, `format`,
    `encoding` and `unicode_errors` that import it again, and the `sha256` of the unpacked file.
    """
    if name is not None:
        check_name(name)
    source = VectorFile(Path(path).expanduser().absolute(), format, encoding, unicode_errors)
    store = Registry(registry)
    with open_steps(store, 0, threads, listener) as steps:
        with steps.run("import") as job:
            embedding, facts = source.read(job)
            values = hashlib.sha256(embedding.vectors.data).hexdigest()
            model_id = key_of(IMPORTED, embedding.words, values)[:ID_LENGTH]
        if facts["duplicates"]:
            job.listener.noted(
                f"Rows dropped because an earlier one has the same key: {facts['duplicates']:,}, "
                f"such as {', '.join(map(repr, facts['duplicate_keys']))}."
            )
        readable_path = os.fsencode(source.path).decode(errors="replace")
        model = store.stored(model_id) or record(
            store,
            embedding,
            steps,
            id=model_id,
            spec=IMPORTED,
            spec_as_typed="",
            stages=[],
            corpus=None,
            imported=vars(source) | facts | {"path": readable_path},
            device=job.device,
            backend=job.backend,
        )
    return store.announce(model, name)
