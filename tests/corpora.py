"""Generated corpora with a known structure."""

import numpy as np


def topic_lines(lines=1500, topics=6, words_per_topic=20, length=12, seed=0):
    """Each line draws from one topic's words, by a Zipf law, with common words mixed in."""
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(2, words_per_topic + 2)
    topic = random.integers(topics, size=lines)
    words = random.choice(words_per_topic, (lines, length), p=shares / shares.sum())
    common = random.random((lines, length)) < 0.2
    return [
        [f"the{w % 3}" if c else f"t{t}w{w}" for w, c in zip(row, flags, strict=True)]
        for t, row, flags in zip(topic, words, common, strict=True)
    ]


def topic_of(word):
    return word.partition("w")[0] if "w" in word else None


def topic_purity(model):
    """The share of topic words whose nearest neighbour has the same topic."""
    words = [word for word in model.words if topic_of(word)]
    return np.mean([topic_of(model.most_similar(w, topn=1)[0][0]) == topic_of(w) for w in words])


def write_lines(path, lines):
    path.write_text("".join(" ".join(line) + "\n" for line in lines), encoding="utf-8")
    return path
