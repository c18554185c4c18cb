"""Filters and sorts rows by SQL expressions. sqlglot parses them, and SQLite evaluates them.

SQLite answers many slips without complaint: to it any text is greater than any number, and
`1 < x < 9` is always true. So the syntax tree is checked first, and each column is typed once.
"""

import json
import re
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import cache
from typing import Any, NoReturn

import sqlglot
from sqlglot import exp

from embzoo.errors import CorpusError, QueryError, did_you_mean

MAX_LENGTH = 10_000
# None of these makes a value grow, so the work is bounded by the rows and the expression's length.
_OF_TEXT = "instr, length, lower, ltrim, rtrim, substr, substring, trim, upper"
_FUNCTIONS = (
    "abs, cast, coalesce, date, datetime, glob, ifnull, iif, julianday, like, max, min, nullif, "
    f"round, strftime, {_OF_TEXT}"
)
_RESERVED = re.compile("and|between|false|glob|in|is|like|not|null|or|true", re.IGNORECASE)
_NUMERAL = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)
_MISSING = {"na", "n/a", "nan", "none", "null"}
_SLIPS = {
    r"[&|~]|!(?!=)": "Join conditions with and, or and not.",
    r"--|/\*|;": "Give one expression, without comments.",
    r"\b[0-9]{4}-[0-9]{2}\b": "Put a date in single quotes: '2030-01-31'.",
    r"(?:=|<>)\s*(?:null|none)\b": "Write `is null` or `is not null`.",
    r"\b(?:select|with)\s+\w": "Give a condition, not a query.",
}
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_LOCAL_FORMS = re.compile(
    r"[-+]?\d[\d.]{0,20}([,'\u00a0\u202f ]\d[\d.]{0,20}){1,5}|"
    r"[$€£] ?\d[\d.,]{0,20}|[-+]?\d[\d.,]{0,20} ?[%€]|"
    r"(\d{1,4}/\d\d?/\d{1,4}|\d\d?[-.]\d\d?[-.]\d{4}|\d{4}\.\d\d?\.\d\d?|\d\d\.\d\d\.\d\d|"
    rf"\d\d?[-. ]{{1,2}}{_MONTH}[-, ]{{1,2}}\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})( .{{1,20}})?",
    re.IGNORECASE,
)
_ORDERINGS = (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Between)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.In, exp.Is, exp.Like, exp.Glob, *_ORDERINGS)
_TEXT_EDITS = (exp.Lower, exp.Upper, exp.Trim, exp.Substring)
_TEXT_USES = (exp.Like, exp.Glob, exp.StrPosition, exp.Length, *_TEXT_EDITS)
_CONSTANTS = (exp.Literal, exp.Boolean)


class UnknownFieldError(QueryError):
    """An expression names a field that the rows do not have."""


class UnorderedValueError(QueryError, CorpusError):
    """A column holds numbers or dates in a form that does not compare."""


def select(
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    where: str | None = None,
    sort: str | None = None,
    ignored: Callable[[str, set[str]], object] = lambda *_: None,
) -> list[int]:
    """The numbers of the rows that match `where`, ordered by `sort` and then as given.

    A cell that is a list matches if any of its items does. `ignored` hears of the words in a
    field that is compared as a number. With no rows this only checks the expressions.
    """
    table = _Table(columns, list(rows), ignored)
    try:
        condition, keys = _parse(where, sort, columns)
        order = [f"{table.translate(key)} {way} nulls last, " for key, way in keys]
        query = f"select n from t where {table.translate(condition)} order by {''.join(order)}n"
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(f"create table t ({', '.join(table.cells)})")
            insert = f"insert into t values ({', '.join('?' * len(table.cells))})"
            database.executemany(insert, zip(*table.cells.values(), strict=True))
            return [number for (number,) in database.execute(query)]
    except (sqlite3.Error, RecursionError) as error:
        _unreadable(
            " / ".join(filter(None, [where, sort])), re.sub(r"\bc[0-9]+\b", "field", str(error))
        )


def fields_in(columns: Sequence[str], where: str | None, sort: str | None = None) -> list[str]:
    """The columns that the expressions use, which are all that `select` needs."""
    condition, keys = _parse(where, sort, columns)
    trees = [condition, *(key for key, _ in keys)]
    return list(dict.fromkeys(c.name for t in trees for c in t.find_all(exp.Column, bfs=False)))


def _refuse(expression: str, remedy: str) -> NoReturn:
    raise QueryError(f"Cannot use the expression {expression[:200]!r}. {remedy}")


def _unreadable(expression: str, problem: str) -> NoReturn:
    _refuse(expression, f"It is no valid SQL ({problem}). Write: year >= 1950 and party = 'Whig'.")


def _parse(
    where: str | None, sort: str | None, columns: Sequence[str]
) -> tuple[Any, list[tuple[Any, str]]]:
    """The condition, and each sort key with its direction. `-key` is short for `key desc`."""
    condition, keys = exp.Where(this=exp.true()), []
    if where and where.strip():
        condition = exp.Where(this=_tree(where, columns, exp.Condition))
        _check_condition(where, condition)
    for ordered in _tree(sort, columns, exp.Order).expressions if sort and sort.strip() else ():
        negated = isinstance(ordered.this, exp.Neg) and isinstance(ordered.this.this, exp.Column)
        if not ordered.find(exp.Column):
            _refuse(str(sort), "Sort by fields, without single quotes: year desc, title.")
        key = exp.Ordered(this=ordered.this.this if negated else ordered.this)
        keys.append((key, "desc" if negated or ordered.args.get("desc") else "asc"))
    return condition, keys


def _tree(expression: str, columns: Sequence[str], kind: Any) -> Any:
    if len(expression) > MAX_LENGTH:
        _refuse(expression, f"It may have at most {MAX_LENGTH:,} characters.")
    if re.search("[\0\ud800-\udfff]", expression):
        _refuse(expression, "It holds bytes that are not text.")
    known = {name.lower(): name for name in columns} | {name: name for name in columns}
    # A field such as w+c, svd.d or date needs no quotes, so it is given them here.
    names = [n for n in columns if n[:1].isalpha() and n.lower() in expression.lower()]
    alternatives = "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"
    pattern = (
        rf"""'(?:[^']|'')*'|"[^"]*"|`[^`]*`|(?P<slip>{"|".join(_SLIPS)})"""
        rf"|(?<![\w.])(?:(?P<call>\w+)(?=\s*\()|(?P<name>{alternatives})(?![\w.]))"
    )

    def prepare(found: re.Match[str]) -> str:
        text = found[0]
        if found["slip"]:
            _refuse(expression, next(r for s, r in _SLIPS.items() if re.match(s, text, re.I)))
        allowed = f"when, then, else, {_FUNCTIONS}".split(", ")
        if found["call"] and not (_RESERVED.fullmatch(text) or text.lower() in allowed):
            _refuse(expression, f"The functions are {_FUNCTIONS}.")
        return f'"{text}"' if found["name"] and not _RESERVED.fullmatch(text) else text

    prepared = "order by " * (kind is exp.Order) + re.sub(pattern, prepare, expression, flags=re.I)
    try:
        tree = sqlglot.parse_one(prepared, "sqlite", into=kind)
    except Exception as error:  # on nonsense, the parser's errors are not always its own
        problems = getattr(error, "errors", None)
        place = f"at {problems[0]['highlight']!r}" if problems else "see its quotes and brackets"
        _unreadable(expression, place)
    for column in list(tree.find_all(exp.Column)):
        name = ".".join(part.name for part in column.parts)
        if (field := known.get(name, known.get(name.lower()))) is None:
            whole = [repr(c) for c in columns if name.lower() in c.lower().split(".")[1:]]
            hint = (
                f" Did you mean {' or '.join(whole[:3])}?" if whole else did_you_mean(name, columns)
            )
            hint = hint or f" If it is text, write '{name}'."
            raise UnknownFieldError(
                f"There is no field {name!r}.{hint} The fields are: {', '.join(columns) or 'none'}."
            )
        column.set("this", exp.to_identifier(field))
    return tree


def _check_condition(expression: str, condition: Any) -> None:
    """Refuse what SQL would read otherwise than its writer, and rewrite two usual idioms."""
    for node in list(condition.walk()):
        operands = node.args.get("this"), node.args.get("expression")
        if isinstance(node, _COMPARISONS) and any(isinstance(o, _COMPARISONS) for o in operands):
            _refuse(expression, "Comparisons do not chain. Write: x > 1 and x < 9.")
        if isinstance(node, exp.Literal) and _is_condition(node):
            _refuse(expression, f"{node.sql()} is no condition. Write: x in (1, 2).")
        if isinstance(node, exp.In) and (field := node.args.get("field")):  # 'best' in tags
            field.meta["list"] = True
            node.replace(exp.EQ(this=field, expression=node.this))
        if isinstance(node, exp.EQ | exp.NEQ) and node.expression == exp.Literal.string(""):
            is_null = exp.Is(this=node.this, expression=exp.null())  # as an empty cell is
            node.replace(is_null if isinstance(node, exp.EQ) else exp.Not(this=is_null))


def _user(node: Any) -> Any:
    """The operator or function that takes a node's value."""
    return _user(node.parent) if isinstance(node.parent, exp.Paren | exp.Collate) else node.parent


def _is_condition(node: Any) -> bool:
    return isinstance(_user(node), exp.Where | exp.And | exp.Or | exp.Not)


class _Field:
    """A column, typed once from all its cells."""

    def __init__(self, name: str, cells: list[object]) -> None:
        self.name, self.cells = name, cells
        self.is_list = any(isinstance(cell, list | tuple) for cell in cells)
        self.texts = list(map(_text, cells))
        numbers = {text: _number(text) for text in self.texts if text is not None}
        self.numbers = list(map(numbers.get, self.texts))  # type: ignore[arg-type]
        self.words = {t for t, n in numbers.items() if n is None and t.lower() not in _MISSING}
        self.numerals = sum(number is not None for number in numbers.values())
        self.is_numeric = self.numerals > 0 and self.numerals >= len(self.words)


class _Table:
    """The table `t`, with a column for each way in which a field is used."""

    def __init__(
        self,
        columns: Sequence[str],
        rows: list[Sequence[object]],
        ignored: Callable[[str, set[str]], object],
    ) -> None:
        self._columns, self._ignored = list(columns), ignored
        self._field = cache(lambda name: _Field(name, [r[self._columns.index(name)] for r in rows]))
        self._names: dict[tuple[str, str], str] = {}
        self.cells: dict[str, Sequence[object]] = {"n integer primary key": range(len(rows))}

    def translate(self, tree: Any) -> str:
        for column in list(tree.find_all(exp.Column)):
            field, user = self._field(column.name), _user(column)
            if column.meta.get("list") and field.cells and not field.is_list:
                raise QueryError(f"{field.name} is no list. Write: {field.name} like '%text%'.")
            use = self._use(field, column, user)
            stored = exp.column(self._names.get((field.name, use)) or self._add(field, use))
            if use != "items":
                column.replace(stored)
                continue
            column.replace(exp.column("value"))
            test = exp.EQ(**user.args) if isinstance(user, exp.NEQ) else user.copy()
            negated = isinstance(user, exp.NEQ) or bool(test.args.pop("negate", None))
            items = f"exists (select 1 from json_each({stored}) where {test.sql('sqlite')})"
            user.replace(exp.var(f"({'not ' * negated}{items})"))
        return str(tree.this.sql("sqlite"))

    def _use(self, field: _Field, column: Any, user: Any) -> str:
        """Which form of a field its place in the expression calls for."""
        if _is_condition(column):
            return "flag"
        if isinstance(user, exp.Is) and isinstance(user.expression, exp.Null):
            return "presence"
        if field.is_list and isinstance(user, exp.Func) and not isinstance(user, _COMPARISONS):
            raise QueryError(f"{field.name} is a list. Compare it with =, in or like.")
        if field.is_list or isinstance(user, _TEXT_USES):
            return "items" if field.is_list and isinstance(user, _COMPARISONS) else "text"
        operands = (o.this if isinstance(o, exp.Neg) else o for o in user.iter_expressions())
        constants = [operand for operand in operands if isinstance(operand, _CONSTANTS)]
        quoted = [constant.name for constant in constants if constant.is_string]
        equality = isinstance(user, exp.EQ | exp.NEQ | exp.In | exp.Is)
        truth = field.is_numeric and {text.lower() for text in quoted} <= {"true", "false"}
        if equality and quoted and len(quoted) == len(constants) and not truth:
            if any(re.match(r"\d{4}-\d\d", text) for text in quoted):
                self._refuse_local_forms(field)
            return "text"
        if column.find_ancestor(exp.Where):
            self._refuse_local_forms(field)
        if field.is_numeric and any(_number(text) is None for text in quoted):
            if isinstance(user, _ORDERINGS) and not field.words:
                raise QueryError(f"{field.name} holds numbers, and is compared with text.")
            return "text"
        if len(quoted) == len(constants) and not field.is_numeric:
            return "text"
        if field.words and not field.numerals:
            raise QueryError(
                f"{field.name} holds text, such as {min(field.words)[:40]!r}, and is compared "
                "with a number. Put the value in single quotes."
            )
        if any(c.is_number for c in constants) and bool in set(map(type, field.cells)):
            finer = [name for name in self._columns if name.startswith(f"{field.name}.")]
            raise QueryError(
                f"{field.name} is true or false, and is compared with a number. "
                f"Write it alone, or compare {' or '.join(finer) or 'it with true or false'}."
            )
        for constant in constants:
            if constant.is_string and (number := _number(constant.name)) is not None:
                constant.replace(exp.convert(number))
        return "number"

    def _add(self, field: _Field, use: str) -> str:
        name = self._names[field.name, use] = f"c{len(self._names)}"
        pairs = zip(field.texts, field.numbers, strict=True)
        cells: Sequence[object] = field.texts
        if use == "items":
            lists = (cell if isinstance(cell, list | tuple) else [cell] for cell in field.cells)
            cells = [json.dumps([i for i in row if i is not None], default=str) for row in lists]
        elif use == "flag":
            cells = [bool(text if number is None else number) for text, number in pairs]
        elif use == "presence" and field.is_numeric:
            cells = [t if number is not None or t in field.words else None for t, number in pairs]
        elif use == "number":
            cells = field.numbers
            if field.words:
                self._ignored(field.name, field.words)
        self.cells[name] = cells
        return name

    @staticmethod
    def _refuse_local_forms(field: _Field) -> None:
        if odd := min(filter(_LOCAL_FORMS.fullmatch, field.words), default=None):
            raise UnorderedValueError(
                f"The column {field.name!r} holds {odd!r}, which --where cannot compare. "
                "Write numbers as 1200.5 and dates as 1950-01-31, or match text with `like`."
            )


def _text(cell: object) -> str | None:
    """A cell as it would be written in a CSV file. An empty one is null."""
    if isinstance(cell, list | tuple):
        cell = cell[0] if cell else None
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**63:
        cell = int(cell)  # one missing value makes floats of a column of integers
    text = "" if cell is None or cell != cell else str(cell)
    return text.strip().encode(errors="replace").decode() or None


def _number(text: str) -> float | None:
    if not _NUMERAL.fullmatch(text):
        return {"true": 1, "false": 0}.get(text.lower())
    return int(text) if text.lstrip("+-").isdigit() and len(text) < 19 else float(text)
