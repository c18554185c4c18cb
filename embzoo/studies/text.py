"""Finds the text of a model, for the studies that need it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

from embzoo.artifacts.documents import Column, Documents
from embzoo.building import open_session
from embzoo.corpus.finding import reader_for
from embzoo.corpus.sources import CorpusLike, find_source
from embzoo.corpus.tables import Mode
from embzoo.errors import CorpusError, QueryError, did_you_mean
from embzoo.io.files import suffix_of
from embzoo.io.tables import folded
from embzoo.model.model import Model
from embzoo.pipeline.executor import Executor
from embzoo.pipeline.graph import read_text_of
from embzoo.registry.inputs import recorded_source, remember_location
from embzoo.registry.registry import Registry, RegistryLike, load
from embzoo.runtime.job import Listener

_REMEDY = "Say where it is with --corpus (in Python, corpus=)."


class Session(TypedDict, total=False):
    """What every study of a model's text takes."""

    corpus: CorpusLike
    """Where the text is now. For imported vectors, any text."""
    text_column: str | None
    encoding: str | None
    unit: str | None
    threads: int | None
    memory: int | str | None
    registry: RegistryLike
    listener: Listener | None


@dataclass(frozen=True)
class ModelText:
    """Documents, and whether they are mere lines or paragraphs of plain text files."""

    documents: Documents
    are_pieces: bool
    from_cache: bool = False
    """If so, it may lack columns that its files had."""

    def find_column(self, name: str) -> Column | None:
        columns = self.documents.columns
        alike = (column for known, column in columns.items() if folded(known) == folded(name))
        return columns.get(name) or next(alike, None)

    def column(self, name: str) -> Column:
        if (column := self.find_column(name)) is None:
            known = list(self.documents.columns)
            raise self.explained(
                f"The corpus has no column {name!r}.{did_you_mean(name, known)} "
                f"Its columns are: {', '.join(known) or 'none'}."
            )
        return column

    def matching(self, condition: str, listener: Listener) -> Any:
        try:
            return self.documents.matching(condition, listener.noted)
        except QueryError as error:
            raise self.explained(str(error)) from error

    def explained(self, problem: str) -> QueryError:
        cause = f" The cache has no more of it, and its files are gone. {_REMEDY}"
        return QueryError(problem + cause * self.from_cache)


@contextmanager
def open_study(model: Model | str, **session: Unpack[Session]) -> Iterator[tuple[Model, Executor]]:
    if unknown := session.keys() - Session.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    loaded = load(model, registry=session.get("registry"))
    home = Registry(session.get("registry") or loaded.home)
    resources = session.get("threads"), session.get("memory"), True, session.get("listener")
    with open_session(home, *resources) as executor:
        yield loaded, executor


def text_of(
    model: Model, executor: Executor, metadata: bool = True, /, **session: Unpack[Session]
) -> ModelText:
    """A model's corpus, with its columns if asked: as given, as recorded, or from the cache."""
    given, recorded = session.get("corpus"), model.manifest["corpus"]
    options: Any = {key: session.get(key) for key in ("text_column", "encoding", "unit")}
    if recorded is None:
        if given is None:
            raise CorpusError(
                f"The model {model.id} was imported, and has no text. "
                "Give one with --corpus (in Python, corpus=)."
            )
        text = read_text_of(find_source(given, Mode(all_metadata=True), **options), executor)
        return ModelText(executor.run(text.node).value, are_pieces(text.description or {}))
    home, sha256 = model.home or executor.registry.home, recorded.get("sha256")
    if given is None and not metadata and (cached := _cached(recorded, executor)):
        return cached
    manifest = model.manifest | {"corpus": recorded | {k: v for k, v in options.items() if v}}
    try:
        source = recorded_source(home, manifest, given, metadata)
        text = read_text_of(source, executor.quiet())
        if text.node.key != sha256:
            raise CorpusError(
                f"The corpus has changed since {model.id} was built: its hash differs."
            )
    except CorpusError as error:
        if given is None and (cached := _cached(recorded, executor)):
            return cached
        raise CorpusError(f"{str(error).partition(' Say where')[0]} {_REMEDY}") from error
    if given is not None and source.description["source"] == "files" and model.home:
        remember_location(home, str(sha256), source.description.get("paths", []))
    return ModelText(executor.run(text.node).value, are_pieces(recorded))


def _cached(recorded: dict[str, Any], executor: Executor) -> ModelText | None:
    key = str(recorded.get("cache_key"))
    found = key.isalnum() and executor.cache.load(key, Documents, executor.job)
    if not found or found[0].describe(executor.job)["sha256"] != recorded.get("sha256"):
        return None
    return ModelText(found[0], are_pieces(recorded), from_cache=recorded["source"] != "python")


def are_pieces(corpus: dict[str, Any]) -> bool:
    """Release 0.1 recorded no unit unless one was given."""
    is_old = "reader" not in corpus and corpus.get("source") in ("files", "stdin", "named")
    is_text = not ("text_column" in corpus or any(map(_is_table, corpus.get("paths", ()))))
    return str(corpus.get("unit", "line" if is_old and is_text else "file")).lower() != "file"


def _is_table(path: object) -> bool:
    return reader_for(suffix_of(str(path))) is not None
