"""Retrofitting to a lexicon (Faruqui et al. 2015)."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from embzoo.plugin import (
    DataError,
    Embedding,
    Floats,
    Job,
    PostProcessor,
    option,
    reciprocal,
    row_norms,
    spans,
)
from embzoo_builtins.postprocessors.lexicons import find_lexicon, match_words, read_lexicon

_COLUMNS_PER_TASK = 32


class Retrofit(PostProcessor):
    """Draw each word towards its neighbours in a lexicon.

    Vectors are scaled to length 1. Each iteration then sets a word to (alpha · its scaled vector
    + the mean of its neighbours) / (alpha + 1). A word without neighbours stays as scaled.
    """

    name = "retrofit"
    spends = frozenset({"spectrum", "contexts"})
    finding = (
        "Faruqui et al. found that paraphrases (PPDB) help most on similarity, "
        "and that FrameNet can do harm."
    )

    lexicon: str = option(
        "A file with a word and its neighbours a line; or ppdb or framenet.", file=True
    )
    alpha: float = option("The weight of a word's own vector.", default=1, above=0, most=1e6)
    iterations: int = option("Sweeps over the lexicon.", default=10, least=1, most=1000)

    def locate(self, option: str) -> Path:
        return find_lexicon(self.lexicon)

    def apply(self, embedding: Embedding, job: Job) -> Embedding:
        entries = read_lexicon(self.locate("lexicon"))
        listed = dict.fromkeys(chain.from_iterable(entries))
        rows = match_words(listed, embedding)
        links = _links(entries, rows, len(embedding.words))
        moved = int(np.count_nonzero(np.diff(links.indptr) - links.diagonal()))
        if not moved:
            raise DataError(
                f"The lexicon {self.lexicon} links no two words of the model: {len(rows):,} of its "
                f"{len(listed):,} words have vectors. Use one in the model's language, with "
                "a word and then its neighbours on each line, parted by spaces."
            )
        coverage = moved / len(embedding.words)
        job.facts.update(
            lexicon_words=len(listed),
            lexicon_words_known=len(rows),
            links=links.nnz,
            words_moved=moved,
            coverage=round(coverage, 6),
        )
        job.listener.noted(
            f"The lexicon moves {moved:,} words, {coverage:.1%} of the model; "
            f"{len(rows) / len(listed):.1%} of its own words have vectors."
        )
        vectors = embedding.vectors * reciprocal(row_norms(embedding.vectors))[:, None]
        self._relax(vectors, links, job)
        return replace(embedding, vectors=vectors)

    def _relax(self, vectors: Floats, links: Any, job: Job) -> None:
        """Jacobi sweeps, in place. Columns are independent, so a few at a time stay in cache."""
        degrees = np.diff(links.indptr)
        heads = np.flatnonzero(degrees)
        pull = links[heads]
        pull.data = np.repeat(1 / (degrees[heads] * (self.alpha + 1)), degrees[heads])
        pull = pull.astype(np.float32)
        among_heads, from_others = pull[:, heads], pull[:, degrees == 0]

        def sweep(span: tuple[int, int]) -> None:
            columns = vectors[:, slice(*span)]
            current = columns[heads]
            fixed = current * (self.alpha / (self.alpha + 1)) + from_others @ columns[degrees == 0]
            for _ in range(self.iterations):
                current = among_heads @ current
                current += fixed
            columns[heads] = current

        job.each(sweep, spans(vectors.shape[1], _COLUMNS_PER_TASK))


def _links(entries: list[list[str]], rows: dict[str, int], size: int) -> Any:
    """A sparse matrix that is true from each head to its neighbours. Repeated heads merge."""
    from scipy.sparse import csr_array

    heads: list[int] = []
    neighbours: list[int] = []
    for head, *others in entries:
        if head in rows:
            known = [rows[word] for word in others if word in rows]
            neighbours += known
            heads += [rows[head]] * len(known)
    cells = np.array(heads, np.int32), np.array(neighbours, np.int32)
    return csr_array((np.ones(len(heads), np.bool_), cells), shape=(size, size))
