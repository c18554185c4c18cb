"""Checks what a stage returns, so that a fault is blamed on the stage that made it."""

from dataclasses import replace
from typing import Any

import numpy as np

from embzoo.arrays import Array
from embzoo.contracts.stage import Stage
from embzoo.corpus.stream import Corpus
from embzoo.errors import CorpusError, PluginError
from embzoo.model.embedding import Embedding
from embzoo.pairs.window import Window
from embzoo.spec.grammar import spell


def checked_corpus(stage: Stage, before: Corpus, after: Any) -> Corpus:
    _require(stage, isinstance(after, Corpus), f"a {type(after).__name__}, not a Corpus")
    if not after.words:
        raise CorpusError(
            f"{spell(stage)} leaves no words: the corpus has {len(before.words):,} distinct ones, "
            f"and the commonest occurs {before.counts.max():,} times. "
            'Use more text, or a spec that keeps them, such as "split|min1|explicit".'
        )
    return after  # type: ignore[no-any-return]


def checked_window(stage: Stage, before: Window, after: Any, corpus: Corpus) -> Window:
    _require(stage, isinstance(after, Window), f"a {type(after).__name__}, not a Window")
    weights = np.asarray(after.weights, np.float64)
    sized = weights.ndim == 1 and (not before.size or len(weights) == before.size)
    _require(stage, sized, f"weights of shape {weights.shape} for {before.size} distances")
    usable = np.isfinite(weights).all() and (weights >= 0).all() and weights.any()
    _require(stage, usable, "weights that are NaN, infinite, negative or all zero")
    keep = None if after.keep is None else np.asarray(after.keep, np.float64)
    if keep is not None:
        valid = keep.shape == corpus.counts.shape and ((keep >= 0) & (keep <= 1)).all()
        _require(stage, valid, "something other than one probability for each word")
    return replace(after, weights=weights, keep=keep)  # type: ignore[no-any-return]


def checked_embedding(stage: Stage, result: Any) -> Embedding:
    """The result in float32."""
    _require(stage, isinstance(result, Embedding), f"a {type(result).__name__}, not an Embedding")
    vectors, size = result.vectors, len(result.words)
    shape: tuple[int, ...] = getattr(vectors, "shape", ())
    fits = len(shape) == 2 and shape[0] == size and shape[1] > 0
    _require(stage, fits, f"vectors of shape {shape} for {size:,} words")
    _require(stage, len(set(result.words)) == size, "the same word twice")
    if hasattr(vectors, "tocsr"):
        vectors = vectors.tocsr().astype(np.float32, copy=False)
        _require(stage, np.isfinite(vectors.data).all(), "NaN or infinity in its vectors")
    else:
        vectors = _finite(stage, "vectors", vectors, shape)
    changes = {
        name: _finite(stage, name, getattr(result, name), expected)
        for name, expected in (("contexts", shape), ("singular_values", shape[1:]))
        if getattr(result, name) is not None
    }
    counted = result.counts is None or result.counts.shape == (size,)
    _require(stage, counted, f"counts that do not match its {size:,} words")
    return replace(result, vectors=vectors, **changes)  # type: ignore[no-any-return]


def _finite(stage: Stage, name: str, array: Any, shape: tuple[int, ...]) -> Array:
    with np.errstate(over="ignore"):
        values = np.ascontiguousarray(array, np.float32)
    _require(stage, values.shape == shape, f"{name} of shape {values.shape}, not {shape}")
    finite = not values.size or np.isfinite([values.min(), values.max()]).all()
    _require(stage, finite, f"NaN or infinity in its {name}")
    return values


def _require(stage: Stage, holds: object, fault: str) -> None:
    if not holds:
        raise PluginError(f"The stage {stage.name} returned {fault}.")
