"""The functions that make models. Each lays out a graph, has it run, and stores the result."""

import os
import platform
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Unpack

from embzoo.artifacts.embedding import Embedding
from embzoo.contracts.catalog import installed
from embzoo.contracts.stage import Stage
from embzoo.corpus.sources import CorpusLike, Reading, find_source
from embzoo.errors import ClusterError, DataError
from embzoo.model.formats import VectorFile
from embzoo.model.importing import words_and_rows
from embzoo.model.manifest import FORMAT, FileRecord, Manifest
from embzoo.model.model import Model
from embzoo.pipeline.executor import Executor, open_executor, repeat_notes
from embzoo.pipeline.graph import Build, lay_out, lay_out_child, lay_out_import, read_text_of
from embzoo.pipeline.operations import WITHOUT_VECTOR
from embzoo.pipeline.recipe import Binder, ChangedFileError, make_recipe
from embzoo.pipeline.validation import blamed
from embzoo.registry.home import refuse_change
from embzoo.registry.registry import Registry, RegistryLike, load
from embzoo.runtime.job import Listener
from embzoo.runtime.resources import check_budget
from embzoo.spec.plan import resolve

DEFAULT_SPEC = "@default"


@contextmanager
def open_session(
    registry: Registry, threads: int | None, memory: int | str | None, cache: bool,
    listener: Listener | None, scheduler: str | None = None, stages: Iterable[Stage] = (),
    tasks: Iterable[str] = (),
) -> Iterator[Executor]:  # fmt: skip
    """An executor: here, or on a scheduler whose workers must have these stages and tasks."""
    check_budget(memory)
    with open_executor(registry, threads, memory, cache, listener) as local:
        if scheduler is None:
            yield local
            return
        try:
            import distributed  # noqa: F401
        except ImportError as error:
            raise ClusterError(
                "--scheduler needs Dask. Install embzoo's extra: embzoo[dask]"
            ) from error
        from embzoo.cluster.executor import on_cluster

        with on_cluster(local, scheduler, stages, tasks, threads, memory) as executor:
            yield executor


def build(
    spec: str = DEFAULT_SPEC,
    corpus: CorpusLike = None,
    *,
    name: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str = "auto",
    backend: str | None = None,
    memory: int | str | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    registry: RegistryLike = None,
    listener: Listener | None = None,
    **reading: Unpack[Reading],
) -> Model:
    """Build the model that `spec` describes, store it and return it.

    `corpus` is a path, several paths, a table or an iterable of token lists; without one, the demo
    corpus is used. With `cache=False` every stage is computed anew. `scheduler` is the address of a
    Dask scheduler, whose workers then do the work. Neither it nor `threads` or `memory` changes the
    result.
    """
    home = Registry(registry)
    home.check_name(name)
    refuse_change(home.home)
    source = find_source(corpus, **reading)
    plan = partial(make_recipe, spec, source.input, seed=seed, device=device, backend=backend)
    recipe = plan(Binder(home))
    stages = recipe.plan.stages
    with open_session(home, threads, memory, cache, listener, scheduler, stages) as executor:
        text = read_text_of(source, executor)
        try:
            return _finish(executor, lay_out(recipe, text, executor), name)
        except ChangedFileError as error:
            executor.job.listener.noted(f"{error} The model is built with what it holds now.")
            return _finish(executor, lay_out(plan(Binder(home)), text, executor), name)


def apply(
    model: Model | str,
    spec: str,
    *,
    name: str | None = None,
    threads: int | None = None,
    cache: bool = True,
    scheduler: str | None = None,
    registry: RegistryLike = None,
    listener: Listener | None = None,
) -> Model:
    """Apply the post-processors of `spec` to a stored model, and store the result as its child.

    A `Model` has its child in its own registry, unless another is given. The child has the id that
    a build of its whole spec would have.
    """
    parent = load(model, registry=registry)
    home = Registry(registry or parent.home)
    home.check_name(name)
    with blamed():
        child = lay_out_child(parent, spec, Binder(home))
    stages = resolve(spec, installed())
    with open_session(home, threads, None, cache, listener, scheduler, stages) as executor:
        return _finish(executor, child, name)


def import_vectors(
    path: str | os.PathLike[str] | Any,
    vectors: Any = None,
    *,
    name: str | None = None,
    format: str | None = None,
    encoding: str = "utf-8",
    unicode_errors: str = "strict",
    limit: int | None = None,
    member: str | None = None,
    threads: int | None = None,
    registry: RegistryLike = None,
    listener: Listener | None = None,
) -> Model:
    """Store vectors that were made elsewhere as a model.

    `path` is a file or a model2vec folder; or gensim's `KeyedVectors`; or words, with their rows
    in `vectors`. The suffix or the content tells a file's format, unless `format` names one.
    `limit` keeps the first rows alone, and `member` chooses a file of a zip archive.
    """
    is_path = isinstance(path, str | os.PathLike)
    if is_path and vectors is not None:
        raise DataError("With an array of vectors, give a list of their words, not a path.")
    place = Path(path if is_path else "").expanduser().absolute()
    file = VectorFile(place, format, encoding, unicode_errors, limit, member)
    source = file if is_path else words_and_rows(path, vectors)
    home = Registry(registry)
    home.check_name(name)
    with open_executor(home, threads, listener=listener) as executor:
        return _finish(executor, lay_out_import(source, limit, executor), name)


def _finish(executor: Executor, build: Build, name: str | None) -> Model:
    model = reusable(executor, build)
    if model is None and build.coordinates:  # on a worker, its loss would cost all rounds so far
        model = executor.coordinate(store, build)
    elif model is None:
        [(_, outcome)] = executor.each(_store, [build])
        if isinstance(outcome, ClusterError):
            raise outcome
        model = executor.registry.load(outcome)
    executor.cache.trim()
    return executor.registry.announce(model, name)


def _store(executor: Executor, build: Build) -> str:
    return store(executor, build).id


_LIBRARIES = ("embzoo", "numpy", "scipy", "numba", "jax", "pyarrow", "regex")


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES if find_spec(name)}


def store(executor: Executor, build: Build, keep_vectors: bool = True) -> Model:
    """The build's model: the stored one if the registry has it and the cache is in use.

    Without `keep_vectors` only the manifest is stored, and the model holds its vectors in memory.
    """
    if (model := reusable(executor, build)) is not None:
        return model
    embedding, describe = compute(executor, build)
    return executor.registry.publish(embedding, describe, keep_vectors)


def reusable(executor: Executor, build: Build) -> Model | None:
    model = executor.registry.stored(build.id)
    if model is None or not executor.cache.enabled:
        return None
    executor.job.listener.status(f"Reused the stored model {model.id}; nothing was computed.")
    for step in model.manifest["steps"]:
        repeat_notes(step, executor.job.listener)
    return model


def compute(
    executor: Executor, build: Build
) -> tuple[Embedding, Callable[[dict[str, FileRecord]], Manifest]]:
    """A build's embedding, and its manifest as a function of its files' checksums."""
    embedding, trace = executor.run(build.node)
    steps = executor.charge(build.reading | trace)
    manifest: Any = {
        "format": FORMAT,
        "id": build.id,
        **build.origin,
        "encoder": list(embedding.text_stages),
        "created": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "threads": executor.job.threads,
        "steps": steps,
        "versions": {"python": platform.python_version()} | _versions(),
        "vectors": {
            "words": len(embedding.words),
            "dimensions": embedding.vectors.shape[1],
            "parts": sorted(embedding.parts),
            "words_without_vector": sum(step["facts"].get(WITHOUT_VECTOR, 0) for step in steps),
        },
    }
    return embedding, lambda files: manifest | {"files": files}
