"""Feeds a corpus to a language model, a bounded piece at a time."""

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import jax
import numpy as np

from embzoo.plugin import (
    LINE_END,
    Array,
    Corpus,
    CorpusError,
    Floats,
    Ints,
    Job,
    Mask,
    derive_long_seed,
    release,
    spans,
)
from embzoo.plugin.training import Piece
from embzoo_lm.networks import Batches, State, run_steps

if TYPE_CHECKING:
    from embzoo_lm import NeuralModel

_STEPS_PER_PIECE = 256
_TOKENS_PER_SCAN = 1 << 22
_NOISE_EXPONENT = 0.75
_INITIAL_SCALE = 0.01


class LanguageModelTrainer:
    """Holds a model's state on the job's device, for `embzoo.plugin.training.train`."""

    unit = "tokens"
    _state: State

    def __init__(self, stage: "NeuralModel", corpus: Corpus, job: Job) -> None:
        self._stage, self._network, self._seed = stage, stage.network(), job.long_seed
        self._read, self._predicted = _neighboured(corpus, self._network.reach)
        if not self._read.any():
            raise CorpusError(
                f"No word of the corpus follows another on a line, so {stage.name} has nothing to "
                f"learn from. Put several words on each line, or keep rare ones: min1|{stage.name}"
            )
        self.units_per_epoch = len(corpus.tokens)
        self._streams = Streams(corpus.tokens, self._network.history, self._network.length)
        noise = corpus.counts**_NOISE_EXPONENT
        self._noise_ends = np.cumsum(noise)
        self._device = jax.devices(job.device)[0]
        self._log_noise = self._placed(np.log(noise / noise.sum()))
        self.untrained_loss = math.log(len(corpus.words) + 1)
        self.restore(self._initial(corpus.counts))
        self.state_bytes = sum(array.nbytes for array in self._state)

    def epoch(self, number: int) -> Iterator[Piece]:
        random = np.random.default_rng(derive_long_seed(self._seed, "epoch", number))
        stage, streams = self._stage, self._streams
        shift = int(random.integers(self.units_per_epoch))  # so that blocks are cut elsewhere
        last = self._placed(np.zeros((streams.count, stage.d)))
        for start, stop in spans(streams.steps, _STEPS_PER_PIECE):
            steps = start + np.arange(_STEPS_PER_PIECE)
            draws = random.random((len(steps), stage.samples)) * self._noise_ends[-1]
            batches = Batches(
                self._placed(streams.blocks(steps, shift)),
                self._placed(self._noise_ends[:-1].searchsorted(draws)),
                self._placed(stage.lr * (1 - (number + steps / streams.steps) / stage.epochs)),
            )
            self._state, last, sums = run_steps(
                self._network, self._state, last, batches, stop - start, self._log_noise
            )
            loss, examples = sums.tolist()
            yield Piece(loss, examples, stop / streams.steps)

    def state(self) -> Mapping[str, Array]:
        return {name: np.asarray(array) for name, array in self._state._asdict().items()}

    def restore(self, state: Mapping[str, Array]) -> None:
        self._state = State(**{name: self._placed(array) for name, array in state.items()})

    def vectors(self) -> tuple[Floats, Floats]:
        """Input and output vectors; zero for a word that nothing could be learnt of."""
        state = self.state()
        inputs, outputs = state["inputs"], state["outputs"][:, :-1]
        return inputs * self._read[:, None], outputs * self._predicted[:, None]

    def _initial(self, counts: Ints) -> dict[str, Array]:
        random, d = np.random.default_rng(derive_long_seed(self._seed, "start")), self._stage.d
        outputs = np.zeros((len(counts), d + 1), np.float32)
        outputs[:, -1] = np.log(counts / counts.sum())  # it starts as the unigram model
        rows = self._network.fan_in(d)
        hidden = np.vstack([random.normal(0, 0.5 / rows**0.5, (rows, d)), np.zeros(d)])
        return {
            "inputs": _INITIAL_SCALE * random.standard_normal((len(counts), d), np.float32),
            "outputs": outputs,
            "hidden": hidden,
            "input_squares": np.zeros(len(counts)),
            "output_squares": np.zeros(len(counts)),
            "hidden_mean": np.zeros_like(hidden),
            "hidden_squares": np.zeros_like(hidden),
        }

    def _placed(self, array: Array) -> jax.Array:
        narrow = array.astype(np.float32 if array.dtype.kind == "f" else np.int32)
        return jax.device_put(narrow, self._device)  # type: ignore[no-any-return]


def _neighboured(corpus: Corpus, reach: int) -> tuple[Mask, Mask]:
    """Which words ever have another within `reach` after them on their line, and before them."""
    before, after = np.zeros((2, len(corpus.words)), bool)
    for start, stop in spans(len(corpus.tokens), _TOKENS_PER_SCAN):
        tokens = corpus.tokens[start : stop + reach]
        places = np.flatnonzero(tokens >= 0)
        lines = np.cumsum(tokens <= LINE_END)[places]
        near = (np.diff(places) <= reach) & (np.diff(lines) == 0)
        before[tokens[places[:-1][near]]] = after[tokens[places[1:][near]]] = True
        release(corpus.tokens)
    return before, after


_TOKENS_PER_STEP = 512
_FEWEST_STEPS = 200
"""A small corpus takes smaller steps, so that an epoch has about this many."""


class Streams:
    """The corpus in parallel streams. A step takes `length` tokens of each, with `history`."""

    def __init__(self, tokens: Ints, history: int, length: int) -> None:
        self._tokens, self._history, self._length = tokens, history, length
        self.count = max(min(_TOKENS_PER_STEP, len(tokens) // _FEWEST_STEPS) // length, 1)
        self.steps = math.ceil(len(tokens) / (self.count * length))

    def blocks(self, steps: Ints, shift: int) -> Ints:
        """Tokens by step, time and stream, from the corpus rotated by `shift`."""
        size = len(self._tokens)
        starts = (steps[:, None, None] + self.steps * np.arange(self.count)) * self._length
        places = starts + np.arange(-self._history, self._length)[:, None]
        blocks = np.where(places < size, self._tokens[(places + shift) % size], LINE_END)
        release(self._tokens)
        return blocks
