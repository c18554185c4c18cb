"""Merging the case variants of words."""

from collections import defaultdict
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from embzoo.plugin import Embedding, Job, PostProcessor, option


def capitals(word: str) -> int:
    return sum(map(str.isupper, word))


def by_frequency(embedding: Embedding) -> list[int]:
    """The rows, commonest first. Without counts that is their order, as in published files."""
    if embedding.counts is None:
        return list(range(len(embedding.words)))
    return np.argsort(-embedding.counts, kind="stable").tolist()  # type: ignore[no-any-return]


class Fold(PostProcessor):
    """Merge the case variants of each word under its lower-case form.

    The vector is that of the variant with the fewest capitals, the most frequent one or the one
    with the most capitals, or else the average of all. A tie goes to the more frequent variant.
    """

    name = "fold"
    reported_as = "Variants in letter case were merged"
    seeded = False
    needs = frozenset()
    finding = (
        'On the Google News vectors, "Retrofitting Retrofitting" (2015) found fewest capitals '
        "best, the average second and most capitals very poor."
    )

    by: Literal["fewest", "average", "frequent", "most"] = option(
        "The variant to keep: fewest capitals, their average, most frequent or most capitals.",
        default="fewest",
    )

    def apply(self, embedding: Embedding, job: Job) -> Embedding:
        from scipy.sparse import csr_array

        variants: defaultdict[str, list[int]] = defaultdict(list)
        for row in by_frequency(embedding):
            variants[embedding.words[row].lower()].append(row)
        words, counts = list(variants), None
        if embedding.counts is not None:
            each = embedding.counts.tolist()
            totals = {word: sum(each[row] for row in rows) for word, rows in variants.items()}
            words.sort(key=totals.__getitem__, reverse=True)
            counts = np.array([totals[word] for word in words], np.int64)
        job.facts["words_merged"] = len(embedding.words) - len(words)

        chosen = [self._choose(variants[word], embedding.words) for word in words]
        sizes = np.array([len(rows) for rows in chosen])
        shares = np.repeat(1 / sizes, sizes).astype(np.float32)
        columns = np.array([row for rows in chosen for row in rows], np.int32)
        offsets = np.concatenate([[0], sizes.cumsum()]).astype(np.int32)
        merge: Any = csr_array((shares, columns, offsets), shape=(len(words), len(embedding.words)))
        contexts = (
            merge @ embedding.contexts if "contexts" in embedding.parts else embedding.contexts
        )
        labels = embedding.context_words or (None if embedding.dense else embedding.words)
        vectors = merge @ embedding.vectors
        merged = replace(embedding, words=words, vectors=vectors, counts=counts)
        return replace(merged, contexts=contexts, context_words=labels)

    def _choose(self, rows: list[int], words: list[str]) -> list[int]:
        if self.by == "average" or len(rows) == 1:
            return rows
        sign = {"fewest": 1, "frequent": 0, "most": -1}[self.by]
        return [min(rows, key=lambda row: sign * capitals(words[row]))]
