"""All that a plugin needs. The built-in stages import nothing else from embzoo."""

from embzoo.arrays import Array, Floats, Ints, Mask
from embzoo.compute.job import MIN_MEMORY, Job, balanced_spans, derive_seed, spans
from embzoo.compute.scratch import aligned_zeros, release
from embzoo.contracts.hooks import hookimpl
from embzoo.contracts.options import CorpusSize, option
from embzoo.contracts.roles import (
    CorpusStage,
    Factorizer,
    Measure,
    PostProcessor,
    Smoothing,
    Tokenizer,
    Weighting,
    WindowStage,
    WordFilter,
)
from embzoo.contracts.stage import Form, Stage
from embzoo.corpus.marks import DOCUMENT_END, HOLE, LINE_END
from embzoo.corpus.phrase import Phrase
from embzoo.corpus.stream import Corpus
from embzoo.data import NamedFile
from embzoo.errors import BuildError, CorpusError, DataError, SpecError, did_you_mean
from embzoo.model.embedding import Embedding, reciprocal, row_norms
from embzoo.pairs.association import Association, Cells
from embzoo.pairs.counting import Counts
from embzoo.pairs.matrix import Matrix
from embzoo.pairs.window import Window

__all__ = [
    "DOCUMENT_END",
    "HOLE",
    "LINE_END",
    "MIN_MEMORY",
    "Array",
    "Association",
    "BuildError",
    "Cells",
    "Corpus",
    "CorpusError",
    "CorpusSize",
    "CorpusStage",
    "Counts",
    "DataError",
    "Embedding",
    "Factorizer",
    "Floats",
    "Form",
    "Ints",
    "Job",
    "Mask",
    "Matrix",
    "Measure",
    "NamedFile",
    "Phrase",
    "PostProcessor",
    "Smoothing",
    "SpecError",
    "Stage",
    "Tokenizer",
    "Weighting",
    "Window",
    "WindowStage",
    "WordFilter",
    "aligned_zeros",
    "balanced_spans",
    "derive_seed",
    "did_you_mean",
    "hookimpl",
    "option",
    "reciprocal",
    "release",
    "row_norms",
    "spans",
]
