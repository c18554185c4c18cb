"""Slow, obvious float64 versions of what the kernels compute."""

from collections import Counter

import numpy as np


def vocabulary(lines, least=1):
    counts = Counter(word for line in lines for word in line)
    return sorted((w for w in counts if counts[w] >= least), key=lambda w: (-counts[w], w))


def weights(kind, size):
    distances = np.arange(1, size + 1)
    return {"": np.ones(size), "dyn": (size - distances + 1) / size, "harm": 1 / distances}[kind]


def count(lines, words, window, delete=False):
    index = {word: row for row, word in enumerate(words)}
    counts = np.zeros((len(words), len(words)))
    for line in lines:
        ids = [index.get(word) for word in line if word in index or not delete]
        for at, word in enumerate(ids):
            for context, weight in zip(ids[at + 1 : at + 1 + len(window)], window, strict=False):
                if word is not None and context is not None:
                    counts[word, context] += weight
                    counts[context, word] += weight
    return counts


def score(counts, measure, alpha=1.0):
    contexts = counts.sum(0) ** alpha
    with np.errstate(all="ignore"):
        pmi = np.log(counts * contexts.sum() / np.outer(counts.sum(1), contexts))
        scores = {
            "pmi": pmi,
            "ppmi": np.maximum(pmi, 0),
            "sppmi-k2": np.maximum(pmi - np.log(2), 0),
            "npmi": pmi / -np.log(counts / counts.sum()),
        }[measure]
    return np.where(counts > 0, scores, 0)


def factorize(matrix, dimensions, eig):
    left, values, right = np.linalg.svd(matrix)
    scale = values[:dimensions] ** eig
    return left[:, :dimensions] * scale, right[:dimensions].T * scale


def normalize(vectors, by):
    for axis in {"row": [1], "col": [0], "both": [0, 1]}[by]:
        lengths = np.linalg.norm(vectors, axis=axis, keepdims=True)
        vectors = np.where(lengths > 1e-9, vectors / np.maximum(lengths, 1e-9), 0)
    return vectors


def gram(vectors):
    """All inner products: the same whatever signs a solver chose."""
    vectors = np.asarray(vectors, np.float64)
    return vectors @ vectors.T
