"""Contexts other than the words of a window."""

from collections.abc import Iterator

import numpy as np

from embzoo.plugin import (
    DOCUMENT_END,
    FOLLOWS,
    LINE_END,
    Contexts,
    Corpus,
    CorpusStage,
    Counts,
    Floats,
    Ints,
    Job,
    Stage,
    count_offset,
    option,
    spans,
)
from embzoo_builtins.preprocessors.filters import Del
from embzoo_builtins.preprocessors.tokenizers import Words
from embzoo_builtins.references import DEERWESTER, LEVY_DEPENDENCIES

_TOKENS_PER_BATCH = 1 << 20


class Adjacent(Contexts):
    """Add contexts that keep side and distance: the words 1 and 2 places to the left and right.

    Each offset is a block of columns beside the window's, counted without subsampling and scored
    with margins of its own. The blocks at distance 2 have two thirds of the weight.
    """

    name = "adjacent"
    reported_as = (
        "The words up to two places away were further contexts by position, at weight {weight}"
    )
    slot = "use of word order"
    seeded = False
    replaces_window = False
    finding = (
        "Words of one part of speech and inflection come closer. That helps analogies, "
        "and with much weight it parts German nouns by gender."
    )

    weight: float = option(
        "Of the blocks at distance 1.", default=0.75, above=0, most=100, bare=True
    )
    top: int = option("Only this many common words are contexts.", default=3000, least=1)

    def count(self, corpus: Corpus, job: Job) -> list[Counts]:
        return [
            Counts.labelled(
                count_offset(corpus, offset, self.top, job),
                [f"{word}@{offset:+}" for word in corpus.words[: self.top]],
                self.weight * 2 / (1 + abs(offset)),
            )
            for offset in (-2, -1, 1, 2)
        ]


class Following(Contexts):
    """Take the items that come next as the contexts, each over its distance.

    Earlier items count too, at less weight. The columns are labelled as in >item, which tells
    `recommend` to predict them.
    """

    name = "following"
    reported_as = "Contexts were the {size} following items, and the preceding at weight {back}"
    slot = "source of contexts"
    seeded = False
    takes_tokens = True
    finding = "For sessions, the order says much about what comes next."

    size: int = option("How far to look.", default=5, least=1, most=100, bare=True)
    back: float = option("The weight of earlier items.", default=0.5, least=0, most=100)

    def count(self, corpus: Corpus, job: Job) -> Counts:
        def pairs(start: int, stop: int) -> Iterator[tuple[Ints, Ints, Floats]]:
            tokens = corpus.tokens[start:stop]
            lines = np.cumsum(tokens <= LINE_END)
            for distance in range(1, self.size + 1):
                at = np.flatnonzero(lines[:-distance] == lines[distance:])
                earlier, later = tokens[at], tokens[at + distance]
                yield earlier, later, np.full(len(at), 1 / distance)
                yield later, earlier, np.full(len(at), self.back / distance)

        def batch(span: tuple[int, int]) -> tuple[Ints, ...]:
            return tuple(map(np.concatenate, zip(*pairs(*span), strict=True)))

        labels = [FOLLOWS + word for word in corpus.words]
        return Counts.from_pairs(corpus, labels, map(batch, corpus.line_spans), job)


class Docs(Contexts):
    """Take the document as the context, as latent semantic analysis does.

    The columns are labelled with the documents' numbers, from 1.
    """

    name = "docs"
    reported_as = "Each document was a context"
    references = (DEERWESTER,)
    slot = "source of contexts"
    seeded = False
    finding = "Words of one topic come close, whatever their function."

    def count(self, corpus: Corpus, job: Job) -> Counts:
        parts = [corpus.tokens[a:b] for a, b in spans(len(corpus.tokens), _TOKENS_PER_BATCH)]
        firsts = np.cumsum([0, *(np.count_nonzero(part == DOCUMENT_END) for part in parts)])
        pairs = (
            (p, first + np.cumsum(p == DOCUMENT_END))
            for p, first in zip(parts, firsts, strict=False)
        )
        return Counts.from_pairs(corpus, [f"#{n + 1}" for n in range(firsts[-1])], pairs, job)


class Pairs(Contexts):
    """Take each line as a word and then its contexts: dependencies, edges, or a user's items.

    Tokens stay as written, and the minimum count holds for words and contexts alike.
    """

    name = "pairs"
    reported_as = "Contexts were given as pairs"
    references = (LEVY_DEPENDENCIES,)
    slot = "source of contexts"
    seeded = False
    takes_tokens = True
    finding = "Levy and Goldberg found that dependency contexts favour words of like function."

    def count(self, corpus: Corpus, job: Job) -> Counts:
        def pairs(span: tuple[int, int]) -> tuple[Ints, Ints]:
            tokens = corpus.tokens[span[0] : span[1]]
            is_first = np.append(True, tokens[:-1] <= LINE_END)
            return tokens[is_first][np.cumsum(is_first) - 1][~is_first], tokens[~is_first]

        return Counts.from_pairs(corpus, corpus.words, job.map(pairs, corpus.line_spans), job)

    def admits(self, other: Stage) -> bool:
        """Nothing may move another token to the start of a line, or take neighbours for text."""
        moves_tokens = isinstance(other, Del | Contexts | Words) or (
            isinstance(other, CorpusStage) and other.coins_words
        )
        return super().admits(other) and not moves_tokens
