"""Small models and test sets, made for the evaluation tests."""

import numpy as np

import embzoo


def model_of(folder, vectors, name=None):
    """Store a mapping from words to vectors as a model."""
    path = folder / "vectors.txt"
    rows = (f"{word} {' '.join(map(str, row))}\n" for word, row in vectors.items())
    path.write_text("".join(rows), encoding="utf-8")
    return embzoo.import_vectors(path, name=name, format="glove")


def write(path, text):
    path.write_bytes(text.encode())
    return path


def topic_pairs(path, count=150, seed=0):
    """Pairs for `corpus_file`, rated higher where they share a topic. A few are unknown."""
    random = np.random.default_rng(seed)
    lines = []
    for _ in range(count):
        (t, u), (v, w) = random.integers(3, size=2), random.choice(21, 2, replace=False)
        lines.append(f"t{t}w{v}\tt{u}w{w}\t{5 * (t == u) + random.integers(4)}\n")
    return write(path, "".join(lines))


def topic_analogies(path, count=300, seed=0):
    """Questions for `corpus_file`, in two sections."""
    random = np.random.default_rng(seed)
    lines = []
    for place in range(count):
        if place in (0, count // 2):
            lines.append(f": part-{1 + bool(place)}\n")
        (t, u), (v, w) = random.choice(6, 2, replace=False), random.choice(8, 2, replace=False)
        lines.append(f"t{t}w{v} t{u}w{v} t{t}w{w} t{u}w{w}\n")
    return write(path, "".join(lines))
