"""Errors that a user can mend, and warnings. Each message names the cause and a remedy."""

import sys
import warnings
from collections.abc import Callable, Iterable
from difflib import get_close_matches


class EmbzooError(Exception):
    """The base of every error that embzoo raises on purpose."""


class SpecError(EmbzooError):
    """A spec is malformed or has no meaning."""


class CorpusError(EmbzooError):
    """A corpus cannot be read, or holds too little for the spec."""


class DataError(EmbzooError):
    """A vector file, lexicon or test set cannot be read, written or fetched."""


class FileError(CorpusError, DataError):
    """A file cannot be opened, unpacked or decoded, whatever it is meant to hold."""


class EncodingError(FileError):
    """A file's bytes are no text in the encoding that was named, or in UTF-8."""


class BuildError(EmbzooError):
    """A stage could not produce vectors."""


class ClusterError(BuildError):
    """A scheduler cannot be reached, or a worker cannot do its work."""


class PluginError(EmbzooError):
    """A plugin broke its contract."""


class RegistryError(EmbzooError):
    """A model is missing, ambiguous or damaged."""


class QueryError(EmbzooError):
    """A question to a model has no answer."""


class UnknownWordError(QueryError, KeyError):
    """A model has no vector for a word."""

    hint: tuple[Callable[[str], str], str] | None = None
    """A function and its word. Suggestions take long, and most such errors are never read."""

    def __str__(self) -> str:  # KeyError would print the message as a quoted key
        if self.hint is not None:
            self.args, self.hint = (self.args[0] + self.hint[0](self.hint[1]),), None
        return Exception.__str__(self)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (str(self),)


class EmbzooWarning(UserWarning):
    """Something to know about a result. The command line prints these as notes."""


def warn(message: str) -> None:
    """Issue an `EmbzooWarning` at the line that called embzoo."""
    frame, level = sys._getframe(), 1
    while frame.f_back and _is_library(frame.f_globals.get("__name__", "")):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, EmbzooWarning, stacklevel=level)


def _is_library(module: str) -> bool:
    return module.startswith("embzoo") or module.partition(".")[0] in sys.stdlib_module_names


def check_count(count: int, noun: str) -> None:
    if count < 1:
        raise QueryError(f"Ask for at least one {noun}, not {count}.")


def did_you_mean(typed: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names nearest to `typed`, or nothing."""
    folded = {name.casefold(): name for name in reversed(list(known))}
    near = [repr(folded[name]) for name in get_close_matches(typed.casefold(), folded, cutoff=0.7)]
    return f" Did you mean {' or '.join(near)}?" if near else ""
