"""One measure of quality for embzoo and its peers, independent of embzoo's own evaluation.

It is the mean of Spearman's rho on WS353, MEN, SimLex and Rare Words, and of 3CosAdd accuracy on
the Google analogies among the 30,000 most frequent words; lower-cased, unknown items dropped.
"""

import numpy as np
from scipy.stats import spearmanr

SIMILARITY_SETS = {"ws353.txt": 2, "bruni_men.txt": 2, "SimLex-999.txt": 3, "luong_rare.txt": 2}
ANALOGY_WORDS = 30_000


def unit(vectors):
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)


def scores(data, words, vectors):
    """The five scores. `words` come by falling count."""
    index, vectors = {word: row for row, word in enumerate(words)}, unit(np.asarray(vectors))
    found = []
    for name, column in SIMILARITY_SETS.items():
        rows = [r for r in _rows(data, name) if r[0] in index and r[1] in index]
        cosines = [vectors[index[r[0]]] @ vectors[index[r[1]]] for r in rows]
        found.append(spearmanr(cosines, [float(r[column]) for r in rows]).statistic)
    rows = [r for r in _rows(data, "questions-words.txt") if len(r) == 4]
    questions = np.array([[index.get(word, ANALOGY_WORDS) for word in r] for r in rows])
    questions = questions[(questions < ANALOGY_WORDS).all(1)]
    asked, local = np.unique(questions[:, :3], return_inverse=True)
    near = vectors[asked] @ vectors[:ANALOGY_WORDS].T
    right = 0
    for question, (a, a2, b) in zip(questions, local.reshape(-1, 3), strict=True):
        candidates = near[a2] - near[a] + near[b]
        candidates[question[:3]] = -np.inf
        right += candidates.argmax() == question[3]
    return [*found, right / len(questions)]


def quality(data, words, vectors):
    return float(np.mean(scores(data, words, vectors)))


def _rows(data, name):
    return [line.split() for line in (data / "evalsets" / name).read_text().lower().splitlines()]
