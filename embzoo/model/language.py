"""Scores text with a language model."""

from collections.abc import Sequence

import numpy as np

from embzoo.arrays import Floats
from embzoo.artifacts.language import LanguageModel
from embzoo.artifacts.marks import DOCUMENT_END, HOLE
from embzoo.contracts.catalog import installed
from embzoo.contracts.roles import Factorizer
from embzoo.errors import QueryError, SpecError


def log_probabilities(model: LanguageModel | None, lines: Sequence[list[str]]) -> list[Floats]:
    """For each word of each line, log p after the words before it; NaN if it is unknown."""
    if model is None:
        raise QueryError("This is no language model. Build one with embzoo-lm, such as ngram4.")
    record, index = model.header.stage, model.index
    try:
        stage = installed().instance(record)
    except (SpecError, TypeError) as error:
        raise QueryError(
            f"Scoring text needs the stage {record['name']}. Install {record['package']}."
        ) from error
    assert isinstance(stage, Factorizer)
    ids = ([*(index.get(word, HOLE) for word in line), DOCUMENT_END] for line in lines)
    tokens = np.array([token for line in ids for token in line], np.int32)
    scores, is_read = np.zeros(len(tokens)), (tokens != HOLE) | model.header.has_holes
    if lines:
        scores[is_read] = stage.log_probabilities(model.arrays, tokens[is_read])
    scores[tokens == HOLE] = np.nan
    return [part[:-1] for part in np.split(scores, np.flatnonzero(tokens == DOCUMENT_END) + 1)[:-1]]
