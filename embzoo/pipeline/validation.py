"""Checks what a stage does and returns, so that a fault is blamed on the stage that made it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from traceback import walk_tb
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from embzoo.arrays import Array, Floats
from embzoo.artifacts.corpus import Corpus
from embzoo.artifacts.embedding import Embedding, Part
from embzoo.artifacts.matrix import Counts
from embzoo.artifacts.window import Window
from embzoo.contracts.catalog import installed
from embzoo.contracts.roles import Factorizer, PostProcessor, Smoothing, Tokenizer
from embzoo.contracts.stage import Stage
from embzoo.errors import CorpusError, EmbzooError
from embzoo.spec.grammar import spell


@contextmanager
def blamed() -> Iterator[None]:
    """Turn an exception from inside a third-party stage into an error that names it and the line.

    Stages call one another, as a factorizer does a measure, so the traceback tells whose it is.
    """
    try:
        yield
    except (EmbzooError, MemoryError):
        raise
    except Exception as error:
        culprit, place = None, ""
        for frame, line in walk_tb(error.__traceback__):
            owner = frame.f_locals.get("self")
            if isinstance(owner, Stage) and not built_in(owner):
                culprit = owner
            if culprit is owner or frame.f_globals.get("__name__") == type(culprit).__module__:
                place = f"{frame.f_code.co_filename}, line {line}"
        if culprit is None:
            raise
        said = str(error).strip().rstrip(".")
        raise culprit.fault(f"raised {type(error).__name__}: {said} ({place})") from error


def checked_tokenizer(stage: Tokenizer, punctuated: bool) -> Callable[[str], list[str]]:
    """The stage's `tokenize`. A string, for one, would otherwise be taken as a list of letters."""

    def tokenize(chunk: str) -> list[str]:
        words = stage.tokenize(chunk)
        if not (isinstance(words, list | tuple) and all(w and isinstance(w, str) for w in words)):
            raise stage.fault(
                f"returned {words!r:.80} for {chunk!r:.80}, not a list of non-empty strings"
            )
        return stage.punctuated(chunk) if punctuated else words

    if built_in(stage):  # the check takes about as long as a quick tokenizer itself
        return stage.punctuated if punctuated else stage.tokenize
    return tokenize


def checked_smoothing(stage: Smoothing) -> Callable[[Floats], Floats]:
    """The stage's `smooth`. A fault in it would otherwise be laid to the measure."""

    def smooth(shares: Floats) -> Floats:
        with np.errstate(all="ignore"):
            weights = _finite(stage, "weights", stage.smooth(shares), shares.shape, np.float64)
        _require(stage, (weights > 0).all(), "a weight of 0 or less for a context that occurs")
        return weights

    return smooth


def checked_corpus(stage: Stage, before: Corpus, after: Any) -> Corpus:
    _require(stage, isinstance(after, Corpus), f"a {type(after).__name__}, not a Corpus")
    if not after.words:
        raise CorpusError(
            f"{spell(stage)} leaves no words: the corpus has {len(before.words):,} distinct ones, "
            f"and the commonest occurs {before.counts.max():,} times. "
            'Use more text, or a spec that keeps them, such as "split|min1|explicit".'
        )
    if not built_in(stage):
        _check_words(stage, after.words, after.counts)
    return after  # type: ignore[no-any-return]


def checked_window(stage: Stage, before: Window, after: Any, corpus: Corpus) -> Window:
    _require(stage, isinstance(after, Window), f"a {type(after).__name__}, not a Window")
    weights = _numbers(stage, "weights", after.weights, np.float64)
    sized = weights.ndim == 1 and (not before.size or len(weights) == before.size)
    _require(stage, sized, f"weights of shape {weights.shape} for {before.size} distances")
    usable = np.isfinite(weights).all() and (weights >= 0).all() and weights.any()
    _require(stage, usable, "weights that are NaN, infinite, negative or all zero")
    keep = None if after.keep is None else _numbers(stage, "chances", after.keep, np.float64)
    if keep is not None:
        valid = keep.shape == corpus.counts.shape and ((keep >= 0) & (keep <= 1)).all()
        _require(stage, valid, "something other than one probability for each word")
    _require(stage, isinstance(after.draws, int) and after.draws > 0, f"{after.draws!r} draws")
    return replace(after, weights=weights, keep=keep)  # type: ignore[no-any-return]


def checked_counts(stage: Stage, result: Any, corpus: Corpus) -> list[Counts]:
    blocks = list(result) if isinstance(result, list | tuple) else [result]
    for block in blocks:
        labelled = isinstance(block, Counts) and block.contexts is not None
        _require(stage, labelled, f"a {type(block).__name__}, not Counts with labelled contexts")
        _check_words(stage, block.contexts, None)
        fits = block.shape == (len(corpus.words), len(block.contexts))
        inside = not block.cells or 0 <= block.columns.min() <= block.columns.max() < block.shape[1]
        _require(stage, fits and inside, "counts without a row for each word, or a column's label")
        positive = not block.cells or 0 < block.values.min() <= block.values.max() < np.inf
        _require(stage, positive and block.weight > 0, "counts or a weight that are not above 0")
    return [block for block in blocks if block.cells]


def checked_embedding(stage: Any, result: Any) -> Embedding:
    """The result in float32."""
    _require(stage, isinstance(result, Embedding), f"a {type(result).__name__}, not an Embedding")
    _check_words(stage, result.words, result.counts)
    vectors, size = result.vectors, len(result.words)
    sparse = hasattr(vectors, "tocsr")
    if not sparse:
        vectors = _numbers(stage, "vectors", vectors, np.float32)
    shape = vectors.shape
    fits = len(shape) == 2 and shape[0] == size and shape[1] > 0
    _require(stage, fits, f"vectors of shape {shape} for {size:,} words")
    if sparse:
        from scipy.sparse import csr_array

        vectors = csr_array(vectors).astype(np.float32, copy=False)
    values = vectors.data if sparse else vectors
    _finite(stage, "vectors", values, values.shape, np.float32)
    rows = len(result.context_words or result.words)
    contexts = _part(stage, "contexts", result.contexts, (rows, shape[1]))
    spectrum = _part(stage, "spectrum", result.singular_values, shape[1:])
    embedding = replace(result, vectors=vectors, contexts=contexts, singular_values=spectrum)
    if isinstance(stage, Factorizer) and (
        lacking := stage.provides - replace(embedding, context_words=None).parts
    ):
        raise stage.fault(f"says that it provides {min(lacking)!r}, but its embedding lacks that")
    for name, array in result.language_model.arrays.items() if result.language_model else ():
        storable = (
            re.fullmatch("[a-z_]+", name) and getattr(array, "dtype", np.dtype("O")).kind in "biuf"
        )
        _require(
            stage, storable, f"a language model whose {name!r} is misnamed, or no array of numbers"
        )
    return cast(Embedding, embedding)


def _part(stage: Stage, part: Part, array: Any, shape: tuple[int, ...]) -> Array | None:
    if array is None:
        return None
    if isinstance(stage, PostProcessor) and getattr(array, "shape", shape) != shape:
        if part in stage.spends:  # left over from before a change of shape
            return None
        raise stage.fault(
            f"returned {part} of shape {array.shape}, not {shape}, where it should change them "
            f"as it does the vectors or list {part!r} in `spends`"
        )
    return _finite(stage, part, array, shape, np.float32)


def _check_words(stage: Stage, words: Any, counts: Any) -> None:
    listed = isinstance(words, list) and set(map(type, words)) <= {str}
    _require(stage, listed, "words that are not a list of plain strings")
    _require(stage, len(set(words)) == len(words), "the same word twice")
    counted = counts is None or getattr(counts, "shape", None) == (len(words),)
    _require(stage, counted, f"counts that do not match its {len(words):,} words")


def _numbers(stage: Stage, name: str, array: Any, dtype: DTypeLike) -> Array:
    try:
        with np.errstate(over="ignore"):
            values = np.asarray(array)
            if values.dtype.kind in "biuf":
                return np.asarray(values, dtype, order="C")
    except ValueError:  # rows of different lengths
        pass
    raise stage.fault(f"returned {name} that are no array of real numbers")


def _finite(stage: Stage, name: str, array: Any, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    values = _numbers(stage, name, array, dtype)
    _require(stage, values.shape == shape, f"{name} of shape {values.shape}, not {shape}")
    finite = not values.size or np.isfinite([values.min(), values.max()]).all()
    _require(stage, finite, f"NaN or infinity in its {name}")
    return values


def built_in(stage: Stage) -> bool:
    origin = installed().origins.get(type(stage))
    return origin is not None and origin.built_in


def _require(stage: Stage, holds: object, fault: str) -> None:
    if not holds:
        raise stage.fault(f"returned {fault}")
