"""Retrofitting to a lexicon (Faruqui et al. 2015): lines of a head word and its neighbours."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from embzoo.plugin import (
    DataError,
    Embedding,
    Encoder,
    Floats,
    Job,
    NamedFile,
    PostProcessor,
    did_you_mean,
    find_separator,
    option,
    read_text,
    spans,
    trimmed_cells,
    unit,
)
from embzoo_builtins.postprocessors.folding import by_frequency, capitals
from embzoo_builtins.references import FARUQUI

_COLUMNS_PER_TASK = 32


class Retrofit(PostProcessor):
    """Draw each word towards its neighbours in a lexicon.

    Vectors are scaled to length 1. Each iteration then sets a word to (alpha · its scaled vector
    + the mean of its neighbours) / (alpha + 1). A word without neighbours stays as scaled.
    """

    name = "retrofit"
    reported_as = "The vectors were retrofitted to a lexicon in {iterations} iterations"
    references = (FARUQUI,)
    seeded = False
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
        vectors = unit(embedding.vectors)
        self._relax(vectors, links, job)
        return replace(embedding, vectors=vectors)

    def _relax(self, vectors: Floats, links: Any, job: Job) -> None:
        """Jacobi sweeps, in place. Columns are independent, so a few at a time stay in cache."""
        degrees = np.diff(links.indptr)
        heads = np.flatnonzero(degrees)
        averaging = links[heads]
        averaging.data = np.repeat(1 / (degrees[heads] * (self.alpha + 1)), degrees[heads])
        averaging = averaging.astype(np.float32)
        among_heads, from_others = averaging[:, heads], averaging[:, degrees == 0]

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


_SOURCE = (
    "https://raw.githubusercontent.com/mfaruqui/retrofitting/"
    "6f4653748e9f5aecf71bb35d69621e0996e68204/lexicons/"
)
_PUBLISHED = {
    "ppdb": ("ppdb-xl.txt", "5f753c4569ea8adf4b5571f0baa9102d459a9c29438a84e01be78fbd6bd80656"),
    "framenet": (
        "framenet.txt",
        "dd91d857855238c1ee152f19da0fc5dda4af129ef4a77f02eb4e1120e91ad286",
    ),
}
_SAMPLE_LINES = 1000
_composed = partial(normalize, "NFC")
_TYPED_MARK = re.compile(r"[,;:](?<=\w.)(?=[ \t])")  # as in `happy: glad, merry`


def find_lexicon(lexicon: str) -> Path:
    """The file of a named lexicon, or else the path given."""
    if lexicon.lower() in _PUBLISHED:
        filename, sha256 = _PUBLISHED[lexicon.lower()]
        return NamedFile(filename, _SOURCE + filename, sha256).fetch()
    path = Path(lexicon).expanduser()
    if not path.is_file():
        raise DataError(
            f"There is no lexicon file {lexicon}.{did_you_mean(lexicon, _PUBLISHED)} "
            f"Give a path, or one of the names {' and '.join(_PUBLISHED)}."
        )
    return path


def read_lexicon(path: Path) -> list[list[str]]:
    """The words of each line, parted by whitespace or, in a spreadsheet's file, by , or ;."""
    lines = [line for line in read_text(path).split("\n") if not line.startswith("# ")]
    sample = lines[:: 1 + len(lines) // _SAMPLE_LINES]
    if separator := find_separator(
        [line for line in sample if re.search(r"[^,;\s][,;\s]+[^,;\s]", line)], 2, ";,"
    ):
        rows = (trimmed_cells(re.sub(r"\t|: ", separator, line), separator) for line in lines)
        entries = [["_".join(cell.split()) for cell in row if cell] for row in rows]
    else:
        entries = [line.split() for line in _TYPED_MARK.sub("", "\n".join(lines)).split("\n")]
    return [entry for entry in entries if entry]


def match_words(listed: Collection[str], embedding: Embedding) -> dict[str, int]:
    """The row for each word of a lexicon that has one.

    A word stands for itself. If the model lacks it, it stands for its variant with the fewest
    capitals, but in a cased model never for one that the lexicon lists in its own right.
    """
    words, encoder = embedding.words, Encoder(embedding)
    variants: dict[str, int] = {}
    for row in by_frequency(embedding):
        if encoder.caseless or words[row] not in listed:
            best = variants.setdefault(key := _composed(words[row].lower()), row)
            if best != row and capitals(words[row]) < capitals(words[best]):
                variants[key] = row
    rows = {}
    for word, keys in zip(listed, encoder.spellings([*listed], loose=False), strict=True):
        folded = (variants.get(_composed(key.lower())) for key in keys)
        found = chain(map(encoder.index.get, keys), folded)
        if (first := next((row for row in found if row is not None), None)) is not None:
            rows[word] = first
    return rows
