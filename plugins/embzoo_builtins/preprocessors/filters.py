"""Which words stay, and what the others leave behind."""

import numpy as np

from embzoo.plugin import Corpus, CorpusStage, Job, Mask, WordFilter, option


class Min(WordFilter):
    """Keep the words that occur at least this often."""

    name = "min"
    reported_as = "Words with fewer than {count} occurrences were removed"
    commutes = by_frequency = True
    default_for = {"text": "min", "tokens": "min"}
    finding = "word2vec uses 5; Levy, Goldberg and Dagan used 100 on 1.5 billion tokens."

    count: int = option("The fewest occurrences.", default=5, least=1, most=10**12, bare=True)

    def keep(self, corpus: Corpus) -> Mask:
        return corpus.counts >= self.count


class Top(WordFilter):
    """Keep only the most frequent words; ties go to the alphabetically first."""

    name = "top"
    reported_as = "Only the {size} most frequent words were kept"
    commutes = by_frequency = True

    size: int = option("The most words to keep.", default=100_000, least=1, most=10**9, bare=True)

    def keep(self, corpus: Corpus) -> Mask:
        return np.arange(len(corpus.words)) < self.size


class Del(CorpusStage):
    """Delete removed words before windowing, so that windows reach past them.

    Without it, each removed word leaves a hole that takes up a position.
    """

    name = "del"
    reported_as = "Windows reached across the removed words"
    seeded = False
    slot = "treatment of removed words"
    rank = CorpusStage.rank + 1  # after every filter, wherever it is written
    finding = "word2vec and GloVe do this. Levy, Goldberg and Dagan found its effect small."

    def apply(self, corpus: Corpus, job: Job) -> Corpus:
        return corpus.without_holes()
