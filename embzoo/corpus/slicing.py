"""Chooses a table's rows by `where`, and refuses values that would compare wrongly."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, time
from typing import Any

from embzoo.corpus.tokenlists import is_list
from embzoo.errors import CorpusError
from embzoo.sql import fields_in, select

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_LOCAL_FORMS = re.compile(
    r"[-+]?\d[\d.]{0,20}([,'\u00a0\u202f ]\d[\d.]{0,20}){1,5}|"
    r"[$€£] ?\d[\d.,]{0,20}|[-+]?\d[\d.,]{0,20} ?[%€]|"
    r"(\d{1,4}/\d\d?/\d{1,4}|\d\d?[-.]\d\d?[-.]\d{4}|\d{4}\.\d\d?\.\d\d?|\d\d\.\d\d\.\d\d|"
    rf"\d\d?[-. ]{{1,2}}{_MONTH}[-, ]{{1,2}}\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})( .{{1,20}})?",
    re.IGNORECASE,
)
_TEXT_TEST = re.compile(
    r"""(\w[\w.]*|"[^"]*")\s*(not\s+)?(like|glob|==?|!=|<>|in\s*\()\s*'(?!\d{4}-\d\d)[^']*'""",
    re.IGNORECASE,
)


def matching(where: str, columns: Mapping[str, Sequence[Any]], rows: int) -> list[int]:
    """The numbers of the rows that match, given the columns that `where` names."""
    names = list(columns)
    for name in fields_in(names, _TEXT_TEST.sub("1", where)):
        for cell in dict.fromkeys(cell for cell in columns[name] if isinstance(cell, str)):
            if _LOCAL_FORMS.fullmatch(cell.strip()):
                raise CorpusError(
                    f"The column {name!r} holds {cell!r}, which --where cannot compare. "
                    "Write numbers as 1200.5 and dates as 1950-01-31, or match text with `like`."
                )
    values = zip(*map(_uniform, columns.values()), strict=True) if names else [()] * rows
    return select(names, values, where)


def _uniform(cells: Sequence[Any]) -> list[Any]:
    """Text without spaces around it; or lists, if any cell is a list or an array."""
    if any(map(is_list, dict(zip(map(type, cells), cells, strict=True)).values())):
        return [list(cell) if is_list(cell) else [] if cell is None else [cell] for cell in cells]
    return [cell.strip() if isinstance(cell, str) else _plain(cell) for cell in cells]


def _plain(cell: object) -> object:
    """pandas holds a date as its midnight, which as text would come after that date."""
    return cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell
