"""All that a plugin needs. The built-in stages import nothing else from embzoo."""

from embzoo.arrays import Array, Floats, Ints, Mask
from embzoo.artifacts.association import Association, Cells, Start
from embzoo.artifacts.corpus import Corpus, Phrase
from embzoo.artifacts.embedding import Embedding, procrustes, reciprocal, row_norms, unit
from embzoo.artifacts.language import LanguageModel
from embzoo.artifacts.marks import DOCUMENT_END, HOLE, LINE_END, PUNCTUATION
from embzoo.artifacts.matrix import Counts, Matrix
from embzoo.artifacts.subwords import MAX_NGRAM, NGrams, Subwords
from embzoo.artifacts.window import Window, count_offset
from embzoo.contracts.hooks import hookimpl
from embzoo.contracts.roles import (
    Contexts,
    CorpusStage,
    Factorizer,
    Initialization,
    Measure,
    PostProcessor,
    Smoothing,
    Tokenizer,
    Weighting,
    WindowStage,
    Withholding,
    WordFilter,
)
from embzoo.contracts.stage import CorpusSize, Form, Stage, option
from embzoo.errors import BuildError, CorpusError, DataError, QueryError, SpecError, did_you_mean
from embzoo.io.downloads import NamedFile
from embzoo.io.files import read_text
from embzoo.io.tables import find_separator, trimmed_cells
from embzoo.model.encoder import Encoder
from embzoo.model.recommending import FOLLOWS
from embzoo.runtime.job import MIN_MEMORY, Job, balanced_spans, derive_long_seed, derive_seed, spans
from embzoo.runtime.scratch import aligned_zeros, release

__all__ = [
    "DOCUMENT_END",
    "FOLLOWS",
    "HOLE",
    "LINE_END",
    "MAX_NGRAM",
    "MIN_MEMORY",
    "PUNCTUATION",
    "Array",
    "Association",
    "BuildError",
    "Cells",
    "Contexts",
    "Corpus",
    "CorpusError",
    "CorpusSize",
    "CorpusStage",
    "Counts",
    "DataError",
    "Embedding",
    "Encoder",
    "Factorizer",
    "Floats",
    "Form",
    "Initialization",
    "Ints",
    "Job",
    "LanguageModel",
    "Mask",
    "Matrix",
    "Measure",
    "NGrams",
    "NamedFile",
    "Phrase",
    "PostProcessor",
    "QueryError",
    "Smoothing",
    "SpecError",
    "Stage",
    "Start",
    "Subwords",
    "Tokenizer",
    "Weighting",
    "Window",
    "WindowStage",
    "Withholding",
    "WordFilter",
    "aligned_zeros",
    "balanced_spans",
    "count_offset",
    "derive_long_seed",
    "derive_seed",
    "did_you_mean",
    "find_separator",
    "hookimpl",
    "option",
    "procrustes",
    "read_text",
    "reciprocal",
    "release",
    "row_norms",
    "spans",
    "trimmed_cells",
    "unit",
]
