"""All that an evaluation task needs, beside `embzoo.plugin`."""

from embzoo.evaluation.setfile import MAX_TITLE_ROWS, Line, Row, SetFile, find_columns
from embzoo.evaluation.task import UNKNOWN, Items, NamedSet, Task, Vocabulary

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
