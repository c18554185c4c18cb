"""A trained network's probabilities, by the whole softmax."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from embzoo.plugin import LINE_END, Array, Floats, Ints
from embzoo_lm.networks import Network, with_ones

_BLOCK = 128


def log_probabilities(network: Network, arrays: Mapping[str, Array], tokens: Ints) -> Floats:
    """A line's first word, which the network never learnt to predict, has its unigram's."""
    history = network.history
    stream = np.pad(tokens, (history, -len(tokens) % _BLOCK), constant_values=LINE_END)
    outputs, hidden = jax.device_put((arrays["outputs"], arrays["hidden"]))
    last, parts = jnp.zeros((1, hidden.shape[1]), hidden.dtype), []
    for start in range(0, len(tokens), _BLOCK):
        block = stream[start : start + history + _BLOCK]
        inputs = arrays["inputs"][block[:-1].clip(0)] * (block[:-1, None] >= 0)
        scores, last = _score(network, outputs, hidden, inputs, block, last)
        parts.append(scores)
    is_first = stream[history - 1 :][: len(tokens)] <= LINE_END
    unigrams = np.log(arrays["unigrams"][tokens.clip(0)])
    return np.where(is_first, unigrams, np.concatenate(parts)[: len(tokens)])


@partial(jax.jit, static_argnums=0)
def _score(network: Network, outputs: Any, hidden: Any, inputs: Any, block: Any, last: Any) -> Any:
    states = network.states(hidden, inputs[:, None], block[:-1, None] <= LINE_END, last)
    logits, targets = with_ones(states[:, 0]) @ outputs.T, block[network.history :].clip(0)
    return logits[jnp.arange(len(targets)), targets] - jax.nn.logsumexp(logits, 1), states[-1]
