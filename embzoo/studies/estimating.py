"""What a sweep would cost."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from embzoo.artifacts.corpus import Corpus
from embzoo.artifacts.window import Window
from embzoo.contracts.catalog import installed
from embzoo.contracts.roles import Factorizer
from embzoo.errors import EmbzooError
from embzoo.pipeline.executor import Executor
from embzoo.pipeline.graph import Build

_BYTES_PER_CELL = 8
_BYTES_PER_RECORD = 40_000
_USUAL_DIMENSIONS = 300


@dataclass(frozen=True)
class Work:
    """The steps that are not stored yet, and an estimate of the disk that they will take."""

    factorizations: dict[str, int]
    models: int
    registry_bytes: int
    cache_bytes: int
    """Before the cache's cap applies."""
    free_bytes: int


def estimate(executor: Executor, builds: Sequence[Build], keep_vectors: bool) -> Work:
    """This tokenises and filters the corpus, to learn the size of each vocabulary."""
    cached: dict[str | None, int] = {}
    factorizations: dict[str | None, str] = {}
    models, quiet = [], executor.quiet()
    value_of = lru_cache(2)(lambda key: quiet.run(nodes[key]).value)
    nodes = {node.key: node for build in builds for node in build.shared[-1].inputs}
    for build in (build for build in builds if executor.registry.stored(build.id) is None):
        _, *counts, factors = build.shared
        try:
            corpus, window = (value_of(node.key) for node in factors.inputs[:2])
        except EmbzooError as error:
            executor.job.listener.noted(f"{build.origin['spec_as_typed']} will fail: {error}")
            continue
        record = next(stage for stage in build.origin["stages"] if stage["kind"] == Factorizer.kind)
        provides = getattr(installed().stage(record["name"]), "provides", ())
        size = matrix = (_expected_cells(corpus, window) or len(corpus.tokens)) * _BYTES_PER_CELL
        if "dense" in provides:
            tables = 1 + ("contexts" in provides)
            size = 4 * tables * len(corpus.words) * record["options"].get("d", _USUAL_DIMENSIONS)
        models.append(size)
        if executor.cache.trace(factors.key) is None:
            factorizations[factors.key], cached[factors.key] = record["name"], size
            cached |= {node.key: matrix for node in counts if not executor.cache.trace(node.key)}
    return Work(
        factorizations=dict(Counter(factorizations.values())),
        models=len(models),
        registry_bytes=(sum(models) if keep_vectors else 0) + _BYTES_PER_RECORD * len(builds),
        cache_bytes=sum(cached.values()),
        free_bytes=shutil.disk_usage(executor.registry.home).free,
    )


def _expected_cells(corpus: Corpus, window: Window) -> int:
    """The distinct pairs if words fell together by chance. Real text repeats itself more."""
    counts = corpus.counts.astype(float)
    seen = counts if window.keep is None else counts * window.keep * window.draws
    seen = seen[seen > 0]
    if not len(seen):
        return 0
    levels = np.unique(np.round(4 * np.log(seen)), return_inverse=True)[1]
    words = np.bincount(levels)
    typical = np.bincount(levels, seen) / words
    meetings = np.outer(typical, typical) * 2 * window.size / seen.sum()
    return int(words @ -np.expm1(-meetings) @ words)
