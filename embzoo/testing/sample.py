"""The corpus that stages are checked on: small, but with all that makes real text awkward."""

from itertools import product

import numpy as np

_TOPICS, _WORDS_PER_TOPIC, _LINES = 10, 32, 700
_COMMON = [
    "the",
    "of",
    "and",
    "The",
    "1999",
    "café",
    "नमस्ते",
    "don't",
    "well-known,",
    "new york",
    "—",
]


def sample_lines() -> list[str]:
    """About 8,000 tokens: over 300 made-up words in topics, among a few common and rare ones.

    It has capitals, digits, punctuation, other scripts, a phrase, and a word that stands alone.
    """
    random = np.random.default_rng(0)
    syllables = ["".join(pair) for pair in product("bdgklmprst", "aeiou")]
    made_up = random.permutation(["".join(pair) for pair in product(syllables, repeat=2)])
    topics, rare = np.split(made_up, [_TOPICS * _WORDS_PER_TOPIC])
    lines = ["alone"] * 6
    for topic in topics.reshape(_TOPICS, -1)[np.arange(_LINES) % _TOPICS]:
        length = random.integers(2, 21)
        pools = [(topic, _COMMON, rare)[i] for i in random.choice(3, length, p=[0.75, 0.22, 0.03])]
        lines.append(" ".join(pool[random.integers(len(pool))] for pool in pools))
    return lines
