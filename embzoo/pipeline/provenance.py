"""Writes down how a model was made, and stores it."""

import platform
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from embzoo.model.embedding import Embedding
from embzoo.model.manifest import FORMAT, FileRecord, Manifest
from embzoo.model.model import Model
from embzoo.pipeline.runner import WITHOUT_VECTOR
from embzoo.pipeline.steps import Steps
from embzoo.registry.registry import Registry

_LIBRARIES = ("embzoo", "numpy", "scipy", "numba", "jax", "pyarrow", "regex")


def record(registry: Registry, embedding: Embedding, steps: Steps, **origin: Any) -> Model:
    """Publish an embedding. `origin` holds the manifest's fields that say what was asked for."""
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

    return registry.publish(embedding, describe)
