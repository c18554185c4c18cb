"""Filters and sorts rows by SQL expressions. SQLite evaluates them, in memory and read-only.

SQLite answers many slips without complaint: to it an unknown "name" is text, any text is greater
than any number, and `1 < x < 9` is always true. So the tokens are checked first, and each use of
a field gets a column of the type that the use calls for.
"""

import re
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import cache
from typing import Any, NamedTuple, NoReturn

from embzoo.errors import QueryError, did_you_mean

MAX_LENGTH = 10_000
# None of these makes a value grow, so the work is bounded by the rows and the expression's length.
_FUNCTIONS = re.compile(
    "abs|cast|coalesce|date|datetime|glob|ifnull|iif|instr|julianday|length|like|lower|ltrim|max|"
    "min|nullif|round|rtrim|strftime|substr|substring|trim|upper"
)
_OF_TEXT = re.compile("instr|length|lower|[lr]?trim|substr|substring|upper")
_RESERVED = re.compile("and|between|false|glob|in|is|like|not|null|or|true")
_KEYWORDS = re.compile("as|case|collate|else|end|escape|integer|nocase|real|text|then|when")
_COMPARISON = re.compile("[=!<>]=|<>|[=<>]|between|glob|in|is|like")
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?"
_NUMERAL = re.compile(rf"\s*[-+]?{_NUMBER}\s*", re.IGNORECASE)
_MISSING = {"", "na", "n/a", "nan", "none", "null"}
_SLIPS = {
    r"[&|]+|~|!(?!=)": "Join conditions with and, or and not.",
    r"--|/\*|;": "Give one expression, without comments.",
    r"[0-9]{4}-[0-9]{2}(?:-[0-9]{2})?\b": "Put a date in single quotes: '2030-01-31'.",
    r"(?:[=!]=|<>|=)\s*(?:null|none)\b": "Write `is null` or `is not null`.",
    r"(?:select|with)\s+\w": "Give a condition, not a query.",
}


class UnknownFieldError(QueryError):
    """An expression names a field that the rows do not have."""


class _Token(NamedTuple):
    kind: str
    text: str


def select(
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    where: str | None = None,
    sort: str | None = None,
) -> list[int]:
    """The numbers of the rows that match `where`, ordered by `sort` and then as given.

    Text that holds a number compares as one, so cells may come straight from a CSV file. A cell
    that is a list matches if any of its items does. With no rows this only checks the expressions.
    """
    rows = list(rows)
    with closing(sqlite3.connect(":memory:")) as database:
        table, keys = _Table(database, columns, rows), _keys(sort, columns)
        try:
            tokens = _condition(where, columns) if where and where.strip() else []
            condition = table.translate(tokens) or "1"
            order = [f"({table.translate(key)}) {way} nulls last" for key, way in keys]
            table.fill()
            database.set_authorizer(_authorize)
            query = f"select n from t where ({condition}) order by {', '.join([*order, 'n'])}"
            return [number for (number,) in database.execute(query)]
        except sqlite3.Error as error:
            problem = re.sub(r"\bc[0-9]+\b", "field", str(error))
            _refuse(
                " / ".join(filter(None, [where, sort])),
                f"SQLite says: {problem}. Write it as in SQL: year >= 1950 and party = 'Whig'.",
            )


def fields_in(columns: Sequence[str], where: str | None, sort: str | None = None) -> list[str]:
    """The columns that the expressions use, which are all that `select` needs."""
    tokens = _tokens(where or "", columns) + [t for key, _ in _keys(sort, columns) for t in key]
    return list(dict.fromkeys(token.text for token in tokens if token.kind == "field"))


def _refuse(expression: str, remedy: str) -> NoReturn:
    raise QueryError(f"Cannot use the expression {expression[:200]!r}. {remedy}")


def _tokens(expression: str, columns: Sequence[str], keywords: str = "") -> list[_Token]:
    if len(expression) > MAX_LENGTH:
        _refuse(expression, f"It may have at most {MAX_LENGTH:,} characters.")
    if re.search("[\0\ud800-\udfff]", expression):
        _refuse(expression, "It holds bytes that are not text.")
    known = {name.lower(): name for name in columns} | {name: name for name in columns}
    # Names such as w+c need no quotes: the longest known name wins.
    odd = [name for name in columns if name[:1].isalpha() and name.lower() in expression.lower()]
    names = "".join(rf"{re.escape(n)}(?![\w.])|" for n in sorted(odd, key=len, reverse=True))
    scanner = re.compile(
        rf"""(?P<slip>{"|".join(_SLIPS)})|(?P<text>'(?:[^']|'')*')"""
        rf"""|(?P<quoted>"(?:[^"]|"")*"|`[^`]*`)|(?P<number>{_NUMBER}(?![\w.]))"""
        rf"|(?P<name>{names}\w[\w.]*)(?P<call>(?=\s*\())?|(?P<sign>[=!<>]=|<>|[-+*/%=<>(),])|\S",
        re.IGNORECASE,
    )
    tokens = []
    for found in scanner.finditer(expression):
        kind, text = found.lastgroup, found[0]
        name = text[1:-1].replace('""', '"') if kind == "quoted" else text
        field, word = known.get(name, known.get(name.lower())), text.lower()
        if kind == "slip":
            _refuse(expression, next(r for s, r in _SLIPS.items() if re.match(s, text, re.I)))
        elif kind is None:
            _refuse(expression, f"{text!r} is out of place. Text goes in single quotes: 'Whig'.")
        elif kind in ("text", "number", "sign"):
            tokens.append(_Token(kind, text))
        elif _RESERVED.fullmatch(word) or (kind == "call" and _FUNCTIONS.fullmatch(word)):
            tokens.append(_Token("number" if word in ("true", "false") else "word", word))
        elif kind == "call":
            _refuse(expression, f"The functions are {_FUNCTIONS.pattern.replace('|', ', ')}.")
        elif field is not None:
            tokens.append(_Token("field", field))
        elif _KEYWORDS.fullmatch(word) or word in keywords.split():
            tokens.append(_Token("word", word))
        else:
            whole = [repr(c) for c in columns if name.lower() in c.lower().split(".")[1:]]
            hint = (
                f" Did you mean {' or '.join(whole[:3])}?" if whole else did_you_mean(name, columns)
            )
            hint = hint or f" If it is text, write '{name}'."
            raise UnknownFieldError(
                f"There is no field {name!r}.{hint} The fields are: {', '.join(columns) or 'none'}."
            )
    return tokens


def _condition(expression: str, columns: Sequence[str]) -> list[_Token]:
    """The tokens of a condition, refused where SQL would read it otherwise than its writer."""
    tokens = [_Token("sign", "("), *_tokens(expression, columns), _Token("sign", ")")]
    words = [token.text if token.kind in ("word", "sign") else token.kind for token in tokens]
    compared: list[str] = []  # for each open bracket, the comparison since the last and/or
    for at, word in enumerate(words):
        if word == "(":
            compared.append("")
        elif not compared:
            break
        elif word == ")":
            compared.pop()
        elif word == "and" and compared[-1] == "between":
            words[at] = compared[-1] = "to"
        elif word in ("and", "or", ",", "when", "then", "else"):
            compared[-1] = ""
        elif _COMPARISON.fullmatch(word):
            if compared[-1]:
                _refuse(expression, "Comparisons do not chain. Write: x > 1 and x < 9.")
            compared[-1] = word
        elif word in ("text", "number", "field") and not compared[-1]:
            around = words[at - 1], words[at + 1]
            bracketed = around == ("(", ")") and len(words) > 3
            if not bracketed and {*around} <= {"(", "and", "or", "not", ")"} and around[1] != "not":
                if word == "field":
                    tokens[at] = _Token("flag", tokens[at].text)
                elif not tokens[at].text.isalpha():
                    _refuse(expression, f"{tokens[at].text} is no condition. Write: x in (1, 2).")
        if not compared and at < len(words) - 1:
            break
    if compared or at < len(words) - 1:
        _refuse(expression, "Its brackets do not match.")
    for at in range(len(words)):  # 'a' in tags
        for middle in (["in"], ["not", "in"]):
            end = at + len(middle) + 2
            if words[at:end] == ["text", *middle, "field"]:
                test = [_Token("word", word) for word in ("is", *middle[:-1])]
                tokens[at:end] = [_Token("list", tokens[end - 1].text), *test, tokens[at]]
    return tokens


def _keys(sort: str | None, columns: Sequence[str]) -> list[tuple[list[_Token], str]]:
    """Each sort key with its direction. `-key` is short for `key desc`."""
    if not sort or not sort.strip():
        return []
    parts: list[list[_Token]] = [[]]
    depth = 0
    for token in _tokens(sort, columns, "asc desc"):
        depth += (token == ("sign", "(")) - (token == ("sign", ")"))
        if depth < 0:
            _refuse(sort, "Its brackets do not match.")
        if token == ("sign", ",") and not depth:
            parts.append([])
        else:
            parts[-1].append(token)
    keys = []
    for key in parts:
        way = key.pop().text if len(key) > 1 and key[-1].text.lower() in ("asc", "desc") else "asc"
        if len(key) == 2 and key[0] == ("sign", "-"):
            key, way = key[1:], "desc"
        if not any(token.kind == "field" for token in key):
            _refuse(sort, "Sort by fields, without single quotes: year desc, title.")
        keys.append((key, way))
    return keys


class _Table:
    """The table `t`, with a column for each use of a field."""

    def __init__(
        self, database: sqlite3.Connection, columns: Sequence[str], rows: list[Sequence[object]]
    ) -> None:
        self._database, self._columns, self._rows = database, list(columns), rows
        self._fields: dict[str, tuple[list[Any], set[type]]] = {}
        self._uses: dict[tuple[object, ...], str] = {}
        self._cells: dict[str, Sequence[object]] = {"n integer primary key": range(len(rows))}

    def translate(self, tokens: list[_Token]) -> str:
        return " ".join(
            self._use(token, *_compared_with(tokens, at))
            if token.kind in ("field", "flag", "list")
            else token.text
            for at, token in enumerate(tokens)
        )

    def fill(self) -> None:
        self._database.execute(f"create table t ({', '.join(self._cells)})")
        insert = f"insert into t values ({', '.join('?' * len(self._cells))})"
        self._database.executemany(insert, zip(*self._cells.values(), strict=True))

    def _use(self, token: _Token, operator: str, values: list[_Token]) -> str:
        if token.text not in self._fields:
            place = self._columns.index(token.text)
            column = [row[place] for row in self._rows]
            self._fields[token.text] = column, set(map(type, column))
        cells, types = self._fields[token.text]
        listed = bool(types & {list, tuple})
        pattern = operator in ("like", "glob", "call")
        numbers = any(value.kind == "number" for value in values)
        use = (token, operator, numbers, _any_word(values), listed and tuple(values))
        if token.kind == "list" and cells and not listed:
            raise QueryError(f"{token.text} is no list. Write: {token.text} like '%text%'.")
        if listed and operator == "call":
            raise QueryError(f"{token.text} is a list. Compare it with =, in or like.")
        if any(v.text[-1].isdigit() for v in values) and bool in types:
            finer = [name for name in self._columns if name.startswith(f"{token.text}.")]
            raise QueryError(
                f"{token.text} is true or false, and is compared with a number. "
                f"Write it alone, or compare {' or '.join(finer) or 'it with true or false'}."
            )
        if use in self._uses:
            return self._uses[use]
        if listed:
            cells = list(map(self._picker(operator, values), cells))
        text, number = list(map(_text, cells)), list(map(_number, cells))
        pairs = zip(text, number, strict=True)
        word = next((t for t, n in pairs if n is None and (t or "").lower() not in _MISSING), None)
        if numbers and not pattern and word and all(n is None for n in number):
            raise QueryError(
                f"{token.text} holds text, such as {word[:40]!r}, and is compared with a number. "
                "Put the value in single quotes."
            )
        self._uses[use] = name = f"c{len(self._uses)}"
        if token.kind == "flag":
            flags = zip(text, number, strict=True)
            self._cells[name] = [bool(t if n is None else n) for t, n in flags]
        elif not pattern and (numbers or not (word or _any_word(values))):
            self._cells[f"{name} numeric"] = number
        elif operator in ("<", "<=", ">", ">=", "between") and not word and any(number):
            raise QueryError(f"{token.text} holds numbers, and is compared with text.")
        else:
            self._cells[f"{name} text"] = text
        return name

    def _picker(self, operator: str, values: list[_Token]) -> Callable[[Any], object]:
        """Chooses from a list the item that satisfies a comparison, if one does."""
        test = operator if operator in ("like", "glob") else "="
        query = "select " + (" or ".join(f"?1 {test} {v.text}" for v in values) or "?1 is null")
        passes = cache(lambda text: self._database.execute(query, [text]).fetchone()[0])

        def pick(items: Any) -> object:
            if not items:
                return "" if values else None
            return next((item for item in items if passes(_text(item))), items[0])

        return pick


def _compared_with(tokens: list[_Token], at: int) -> tuple[str, list[_Token]]:
    """The operator and the constants that the field at `at` is compared with."""
    if at > 1 and tokens[at - 2].kind == "word" and _OF_TEXT.fullmatch(tokens[at - 2].text):
        return "call", []
    for side in (tokens[at + 1 :], tokens[:at][::-1]):
        rest = (t for t in side if t not in (("word", "not"), ("sign", "-")))
        operator = next(rest, _Token("", "")).text
        values = []
        for token in rest:
            if token.kind in ("text", "number"):
                values.append(token)
            elif not (operator == "in" and token.text in ("(", ",")):
                break
        if values and (_COMPARISON.fullmatch(operator) or operator in ("+", "*", "/", "%")):
            return operator, values
    return "", []


def _any_word(values: list[_Token]) -> bool:
    return any(value.kind == "text" and _number(value.text[1:-1]) is None for value in values)


def _text(cell: object) -> str | None:
    return None if cell is None else str(cell).encode(errors="replace").decode()


def _number(cell: object) -> float | None:
    if not isinstance(cell, int | float):
        text = str(cell).strip().lower()
        if not _NUMERAL.fullmatch(text):
            return {"true": 1, "false": 0}.get(text)
        cell = int(text) if text.lstrip("+-").isdigit() and len(text) < 21 else float(text)
    if isinstance(cell, int) and abs(cell) >= 2**63:
        return float(str(cell))
    return cell if cell == cell else None


def _authorize(action: int, _: object, function: str | None, *__: object) -> int:
    allowed = action in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ) or (
        action == sqlite3.SQLITE_FUNCTION and _FUNCTIONS.fullmatch(function or "")
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY
