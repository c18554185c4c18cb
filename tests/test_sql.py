"""The expressions behind --where and --sort."""

import operator
from contextlib import suppress
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embzoo.errors import QueryError
from embzoo.io.sql import fields_in, select

COLUMNS = ["year", "Party", "svd.d", "w+c", "tags", "date", "zip", "full name"]
ROWS = [
    ["999", "Whig", 300, True, ["best", "old"], date(2020, 1, 5), "007", "A B"],
    ["1950", "Free", 50, False, [], date(2021, 3, 1), "70", "it's"],
    ["n/a", "Whig", None, False, ["old"], None, "", None],
    [" 2001 ", None, 1000, True, ["new", "best"], date(2022, 1, 1), "12", "--"],
]


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("year >= 1950", [1, 3]),
        ("1950 <= YEAR", [1, 3]),
        ("year >= '1950'", [1, 3]),
        ("year between 900 and 1950 and party == 'Whig'", [0]),
        ("year not in (999, 2001)", [1]),
        ("year % 2 = 1", [0, 3]),
        ("svd.d >= 300 and w+c", [0, 3]),
        ("not w+c or svd.d is null", [1, 2]),
        ("w+c = true", [0, 3]),
        ("party", [0, 1, 2]),
        ("lower(party) = 'whig'", [0, 2]),
        ("tags = 'best'", [0, 3]),
        ("tags != 'best'", [1, 2]),
        ("'old' in tags and 'best' not in tags", [2]),
        ("tags in ('new', 'x', 'y')", [3]),
        ("tags like 'b%'", [0, 3]),
        ("tags is null", [1]),
        ("date >= '2021' and date(date) < '2022-01-01'", [1]),
        ("year = '1950' or year = 'n/a'", [1, 2]),
        ("substr(zip, 1, 2) = '00'", [0]),
        ("zip like '00%'", [0]),
        ("\"full name\" = 'it''s' or `full name` = '--'", [1, 3]),
        (" ", [0, 1, 2, 3]),
    ],
)
def test_where(where, rows):
    assert select(COLUMNS, ROWS, where) == rows


@pytest.mark.parametrize(
    ("sort", "rows"),
    [
        ("year", [0, 1, 3, 2]),
        ("svd.d DESC", [3, 0, 1, 2]),
        ("-party, -date", [0, 2, 1, 3]),
        ("abs(svd.d - 290), max(year, 1)", [0, 1, 3, 2]),
    ],
)
def test_sort_puts_missing_values_last(sort, rows):
    assert select(COLUMNS, ROWS, sort=sort) == rows


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("yaer > 1", "Did you mean 'year'.*The fields are: year, Party, svd.d"),
        ('party = "Whig"', "no field 'Whig'. If it is text, write 'Whig'"),
        ('"svd.dd" > 1', "no field 'svd.dd'"),
        ("1950 <= year < 1960", "do not chain"),
        ("year = 1950 or 1960", "1960 is no condition"),
        ("party = 'Whig' or 'Free'", "'Free' is no condition"),
        ("year > 1 & year < 5", "and, or and not"),
        ("year = 1 || year = 2", "and, or and not"),
        ("date > 2021-01-01", "date in single quotes"),
        ("date > 2021", "holds text"),
        ("svd.d > '3k'", "holds numbers"),
        ("w+c = 0.5", "true or false"),
        ("lower(tags) = 'old'", "is a list"),
        ("party = null", "is null"),
        ("'hi' in party", "no list"),
        ("year > 1) or (year < 1", "no valid SQL"),
        ("year >", "no valid SQL"),
        ("year > 1; drop table t", "one expression"),
        ("(with recursive r(i) as (select 1 union select i+1 from r) select 1)", "not a query"),
        ("length(zeroblob(1e9)) > 1", "The functions are"),
        ("load_extension('x')", "The functions are"),
        ("year = 1 or " * 1000, "at most 10,000"),
    ],
)
def test_slips_are_refused_with_a_remedy(where, message):
    with pytest.raises(QueryError, match=message):
        select(COLUMNS, ROWS, where)


def test_fields_in():
    assert fields_in(COLUMNS, "party = 'year' and w+c", "-svd.d") == ["Party", "w+c", "svd.d"]


@given(st.lists(st.integers(-99, 2000) | st.none()), st.integers(-99, 2000), st.booleans())
def test_numbers_compare_as_in_python_even_when_stored_as_text(values, bound, as_text):
    rows = [["" if v is None else str(v)] if as_text else [v] for v in values]
    for sign, compare in {"<": operator.lt, ">=": operator.ge, "!=": operator.ne}.items():
        expected = [at for at, v in enumerate(values) if v is not None and compare(v, bound)]
        assert select(["x"], rows, f"x {sign} {bound}") == expected


PIECES = [*COLUMNS, *"(),=<-1'\"\0\ud800", "'a'", "and", "not", "in", "like", "between", "desc"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map(" ".join) | st.text(), st.booleans())
def test_any_expression_gives_rows_or_a_query_error(expression, as_sort):
    with suppress(QueryError):
        rows = select(COLUMNS, ROWS, *([None, expression] if as_sort else [expression]))
        assert set(rows) <= {0, 1, 2, 3}
