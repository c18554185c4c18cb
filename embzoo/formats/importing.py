"""Stores vectors that were made elsewhere, with a record of their file."""

import hashlib
import os
from pathlib import Path

from embzoo.compute.progress import Listener
from embzoo.errors import DataError
from embzoo.formats.reading import VectorFile
from embzoo.hashing import key_of
from embzoo.model.manifest import ID_LENGTH
from embzoo.model.model import Model
from embzoo.pipeline.applying import open_steps
from embzoo.pipeline.provenance import record
from embzoo.pipeline.runner import WITHOUT_VECTOR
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
    source = VectorFile(Path(path).expanduser().absolute(), format, encoding, unicode_errors)
    store = Registry(registry)
    store.check_name(name)
    with open_steps(store, 0, threads, listener) as steps:
        with steps.run("import") as job:
            embedding, facts = source.read(job)
            values = hashlib.sha256(embedding.vectors.data).hexdigest()
            model_id = key_of(IMPORTED, embedding.words, values)[:ID_LENGTH]
            present = embedding.vectors.any(axis=1)
            if not present.any():
                raise DataError(f"Every vector in {source.path} is zero. Get the file again.")
            embedding = embedding.keep(present)
            facts["zero_rows"] = job.facts[WITHOUT_VECTOR] = int((~present).sum())
            if facts["zero_rows"]:
                job.listener.noted(
                    f"Rows of zeros are no vectors, so {facts['zero_rows']:,} of "
                    f"{len(present):,} words are left out as unknown."
                )
            if facts["duplicates"]:
                job.listener.noted(
                    "Rows dropped because an earlier one has the same key: "
                    f"{facts['duplicates']:,}, such as "
                    f"{', '.join(map(repr, facts['duplicate_keys']))}."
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
