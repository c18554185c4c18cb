"""Withholding text, so that a model can be judged on its own corpus."""

import numpy as np

from embzoo.plugin import DOCUMENT_END, Corpus, Ints, Withholding, option, spans

_LONGEST_BLOCK, _FEWEST_BLOCKS = 1000, 20


class Holdout(Withholding):
    """Withhold a share of the documents for the set heldout, or each one's last token for next.

    Short documents go in runs, and very long ones in parts. The choice follows from the corpus
    alone, so every model of it is judged on the same text.
    """

    name = "holdout"
    reported_as = "Some text was withheld for evaluation"

    share: float = option("Of the tokens.", default=0.05, above=0, most=0.5, bare=True)
    last: bool = option("Withhold each sequence's last item instead.", default=False)

    def withheld(self, corpus: Corpus) -> tuple[Ints, Ints]:
        tokens = corpus.tokens
        parts = spans(len(tokens), 1 << 22)
        ends = np.concatenate([np.flatnonzero(tokens[a:b] == DOCUMENT_END) + a for a, b in parts])
        if self.last:
            ends = ends[np.diff(ends, prepend=-1) > 2]
            return ends - 1, ends
        size = int(np.clip(self.share * len(tokens) // _FEWEST_BLOCKS, 2, _LONGEST_BLOCK))
        cuts = np.arange(size, len(tokens), size)
        # A cut moves on to its document's end, unless that would withhold too much in one piece.
        moved = ends[ends.searchsorted(cuts)] + 1
        is_short = (
            np.diff(ends, prepend=-1)[ends.searchsorted(cuts)] <= self.share * len(tokens) / 5
        )
        cuts = np.unique([0, *np.where(is_short, moved, cuts), len(tokens)])
        order = np.random.default_rng(0).permutation(len(cuts) - 1)
        enough = np.diff(cuts)[order].cumsum().searchsorted(self.share * len(tokens)) + 1
        chosen = np.sort(order[:enough])
        return cuts[chosen], cuts[chosen + 1]

    def simplified(self) -> str | None:
        return "holdout-last" if self.last and self.share != self.options["share"].default else None
