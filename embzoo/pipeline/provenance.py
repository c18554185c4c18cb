"""Writes down how a model was made, and stores it."""

import platform
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from embzoo.compute.progress import Listener
from embzoo.model.embedding import Embedding
from embzoo.model.manifest import FORMAT, FileRecord, Manifest
from embzoo.model.model import Model
from embzoo.pipeline.runner import WITHOUT_VECTOR
from embzoo.pipeline.steps import Steps, repeat_notes
from embzoo.registry.registry import Registry

_LIBRARIES = ("embzoo", "numpy", "scipy", "numba", "jax", "pyarrow", "regex")


def reuse(model: Model, listener: Listener) -> Model:
    """Hand out a stored model, with the notes of the build that made it."""
    listener.status(f"Reused the stored model {model.id}; nothing was computed.")
    repeat_notes(model.manifest["steps"], listener)
    return model


def record(
    registry: Registry,
    embedding: Embedding,
    steps: Steps,
    keep_vectors: bool = True,
    /,
    **origin: Any,
) -> Model:
    """Publish an embedding. `origin` holds the manifest's fields that say what was asked for.

    Without `keep_vectors` only the manifest is stored, and the model holds its vectors in memory.
    """
    lost = sum(step["facts"].get(WITHOUT_VECTOR, 0) for step in steps.records)

    def describe(files: dict[str, FileRecord]) -> Manifest:
        manifest: Any = {
            "format": FORMAT,
            **origin,
            "created": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "seed": steps.job.seed,
            "threads": steps.job.threads,
            "steps": steps.records,
            "versions": {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
            "vectors": {
                "words": len(embedding.words),
                "dimensions": embedding.vectors.shape[1],
                "parts": sorted(embedding.parts),
                "words_without_vector": lost,
            },
            "files": files,
        }
        return manifest  # type: ignore[no-any-return]

    return registry.publish(embedding, describe, keep_vectors)
