"""All that an evaluation task needs, beside `embzoo.plugin`."""

from embzoo.evaluation.setfile import MAX_TITLE_ROWS, Line, Row, SetFile, find_columns
from embzoo.evaluation.task import UNKNOWN, CorpusTask, Items, NamedSet, Task, Vocabulary
from embzoo.model.pooling import sif_weights
from embzoo.model.recommending import Recommender, recency
from embzoo.model.space import COSMUL_EPSILON

__all__ = [
    "COSMUL_EPSILON",
    "MAX_TITLE_ROWS",
    "UNKNOWN",
    "CorpusTask",
    "Items",
    "Line",
    "NamedSet",
    "Recommender",
    "Row",
    "SetFile",
    "Task",
    "Vocabulary",
    "find_columns",
    "recency",
    "sif_weights",
]
