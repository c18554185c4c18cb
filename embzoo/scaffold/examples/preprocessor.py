"""A preprocessor for embzoo.

Other roles of this kind: Tokenizer, CorpusStage, Weighting and WindowStage.
"""

import numpy as np

from embzoo.plugin import Corpus, Mask, Stage, WordFilter, hookimpl, option


class Example(WordFilter):
    """Drop the most frequent words."""

    name = "example"

    count: int = option("How many words to drop.", default=3, least=0, bare=True)

    def keep(self, corpus: Corpus) -> Mask:
        return np.arange(len(corpus.words)) >= self.count  # words come by falling count


@hookimpl
def embzoo_preprocessors() -> list[type[Stage]]:
    return [Example]
