"""GloVe's updates as a Numba kernel, one cell after another."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from embzoo.plugin import Array, Floats, Ints, Job, spans
from embzoo.plugin.dense import LINE, padded
from embzoo.plugin.kernels import lean_kernel, prefetch
from embzoo.plugin.simd import fma, full, load, store, total
from embzoo_builtins.factorizers.glove.trainer import PLACE_BITS, Grid, Settings

BIAS, VECTOR_SQUARES, BIAS_SQUARES = range(3)
"""The columns of a word's scalars. The squares are AdaGrad's accumulators."""
_AHEAD = 2


class Backend:
    def __init__(
        self, grid: Grid, settings: Settings, initial: Floats, squares: Floats, job: Job
    ) -> None:
        self._grid, self._settings, self._job = grid, settings, job
        self._vectors = job.zeros((*initial.shape[:3], padded(settings.dimensions)))
        self._vectors[..., : settings.dimensions] = initial[..., :-1]
        self._scalars = np.ones((*initial.shape[:3], 4), np.float32)
        self._scalars[..., BIAS] = initial[..., -1]
        self._scalars[..., VECTOR_SQUARES] = squares

    def state(self) -> Mapping[str, Array]:
        return {"vectors": self._vectors, "scalars": self._scalars}

    def restore(self, state: Mapping[str, Array]) -> None:
        self._vectors[:], self._scalars[:] = state["vectors"], state["scalars"]

    def vectors(self) -> Floats:
        return self._vectors[..., : self._settings.dimensions]

    def train_diagonal(self, shift: int) -> float:
        parts = self._grid.parts
        shares = spans(parts, -(-parts // (2 * self._job.threads)))
        losses = self._job.map(partial(self._train_tiles, shift), shares)
        return sum(loss for share in losses for loss in share)

    def _train_tiles(self, shift: int, word_parts: tuple[int, int]) -> list[float]:
        grid, losses, (dimensions, *_, rate) = self._grid, [], self._settings
        for word_part in range(*word_parts):
            context_part = (word_part + shift) % grid.parts
            tile = grid.tile(word_part, context_part)
            words = self._vectors[0, word_part], self._scalars[0, word_part]
            contexts = self._vectors[1, context_part], self._scalars[1, context_part]
            cells = grid.places[tile], grid.logs[tile], self._settings.weights(grid.logs[tile])
            losses.append(train_cells(*cells, *words, *contexts, rate, dimensions))
        return losses


@lean_kernel
def train_cells(
    places: Ints, logs: Floats, weights: Floats, words: Floats, word_scalars: Floats,
    contexts: Floats, context_scalars: Floats, rate: float, dimensions: int,
) -> float:  # fmt: skip
    """Take one AdaGrad step for each cell, and give the sum of their losses."""
    stride, loss = words.shape[1], 0.0
    step, per_dimension = np.float32(rate), np.float32(1 / dimensions)
    for cell in range(len(places)):
        word, context = np.uint64(places[cell] >> PLACE_BITS), np.uint64(places[cell] & 0xFFFF)
        w_at, c_at = np.int64(word) * stride, np.int64(context) * stride
        ahead = np.int64(places[np.uint64(min(cell + _AHEAD, len(places) - 1))])
        w_next, c_next = (ahead >> PLACE_BITS) * stride, (ahead & 0xFFFF) * stride
        products = w_squares = c_squares = full(0, LINE)
        for at in range(0, stride, LINE):
            w, c = load(words, w_at + at, LINE), load(contexts, c_at + at, LINE)
            prefetch(words, w_next + at)
            prefetch(contexts, c_next + at)
            products = fma(w, c, products)
            w_squares, c_squares = fma(w, w, w_squares), fma(c, c, c_squares)
        biases = word_scalars[word, BIAS] + context_scalars[context, BIAS]
        error = total(products) + (biases - logs[cell])
        gradient = weights[cell] * error
        loss += gradient * error
        w_step = -step / np.sqrt(word_scalars[word, VECTOR_SQUARES]) * gradient
        c_step = -step / np.sqrt(context_scalars[context, VECTOR_SQUARES]) * gradient
        for at in range(0, stride, LINE):
            w, c = load(words, w_at + at, LINE), load(contexts, c_at + at, LINE)
            store(words, w_at + at, fma(w_step, c, w))
            store(contexts, c_at + at, fma(c_step, w, c))
        squared = gradient * gradient
        growth = step * step * per_dimension * squared
        word_scalars[word, VECTOR_SQUARES] += growth * total(c_squares)
        context_scalars[context, VECTOR_SQUARES] += growth * total(w_squares)
        word_scalars[word, BIAS] -= gradient / np.sqrt(word_scalars[word, BIAS_SQUARES])
        context_scalars[context, BIAS] -= gradient / np.sqrt(context_scalars[context, BIAS_SQUARES])
        word_scalars[word, BIAS_SQUARES] += squared
        context_scalars[context, BIAS_SQUARES] += squared
    return loss / 2
