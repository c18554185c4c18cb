"""All that an evaluation task needs, beside `embzoo.plugin`."""

from embzoo.evaluation.setfile import MAX_TITLE_ROWS, Line, Row, SetFile, find_columns
from embzoo.evaluation.task import Items, NamedSet, Task
from embzoo.evaluation.vocabulary import UNKNOWN, Vocabulary

__all__ = [
    "MAX_TITLE_ROWS",
    "UNKNOWN",
    "Items",
    "Line",
    "NamedSet",
    "Row",
    "SetFile",
    "Task",
    "Vocabulary",
    "find_columns",
]
