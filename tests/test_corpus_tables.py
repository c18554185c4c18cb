"""Tables as corpora, and the promise that any file gives a corpus or one of embzoo's errors."""

import csv
import io
import json
import re
import zipfile
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import embzoo
from embzoo.corpus.finding import reader_for
from embzoo.corpus.sources import find_source
from embzoo.corpus.tables import Mode, TableReading
from embzoo.errors import CorpusError, EmbzooError, QueryError
from embzoo.io.files import OpenFile
from embzoo.io.tables import Table, record_table
from reading import PACKERS, read, reference, texts, write

BODIES = ['He said "no", twice', "two lines\nof a letter", "the café; open now"]
FRAME = pd.DataFrame({"id": ["a1", "a2", "a3"], "year": [950, 1950, 2000], "body": BODIES})
FORMS = {
    "a.csv": FRAME.to_csv().encode(),
    "semicolons.csv.gz": FRAME.to_csv(sep=";", index=False, lineterminator="\r\n").encode(),
    "a.tsv": FRAME.to_csv(sep="\t", index=False).encode("utf-8-sig"),
    "a.jsonl": FRAME.to_json(orient="records", lines=True).encode(),
    "a.json.zst": FRAME.to_json(orient="records", lines=True, force_ascii=False).encode(),
    "a.parquet": FRAME.to_parquet(),
}


@pytest.fixture(params=[*FORMS, "pandas", "arrow", "records"])
def table(request, tmp_path):
    if request.param in FORMS:
        return write(tmp_path / request.param, FORMS[request.param])
    kinds = {"pandas": FRAME, "arrow": pa.table(FRAME), "records": FRAME.to_dict("records")}
    return kinds[request.param]


def test_every_kind_of_table_reads_alike(table):
    assert texts(table) == texts(table, text_column="Body") == BODIES
    assert texts(table, where="year >= 1950 and id != 'a3'") == BODIES[1:2]
    assert texts(table, text_column="year", where="body like '%café%'") == ["2000"]
    with pytest.raises(CorpusError, match="None of the 3 documents matches"):
        read(table, where="year > 3000")
    with pytest.raises(CorpusError, match=r"Did you mean 'body'.*'year'"):
        find_source(table, text_column="bodi")
    with pytest.raises(QueryError, match="Did you mean 'year'"):
        find_source(table, where="yaer > 1")


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_a_text_column_makes_any_file_a_table(tmp_path, name):
    assert texts(write(tmp_path / "export", FORMS[name]), text_column="body") == BODIES


def test_a_real_choice_lists_the_columns():
    with pytest.raises(CorpusError, match=r"--text-column.*'id', 'year', 'body', 'title'"):
        find_source(FRAME.assign(title="a title in words"))


def test_each_slice_is_a_model_of_its_own(tmp_path):
    path = write(tmp_path / "a.csv", FORMS["a.csv"])
    early, late = (embzoo.build("min1|explicit", path, where=f"year {s} 1950") for s in "<>")
    assert "twice" in early and "twice" not in late
    assert late.manifest["corpus"]["where"] == "year > 1950"


@pytest.mark.parametrize(
    "content",
    [
        "sep=;\nid;body\n1;a, b c\n2;d e f",
        'Reviews of May\n\nid,body\n1,"a, b c"\n\n,\n2,d e f\n\n',
        "Reviews;;\n;;\n ID ; Body ;\n1;a, b c;\n2;d e f;\n",
        "Exported today, by me, in full\nid|body\n1|a, b c\n2|d e f\n",
        'id, body\r1, "a, b c"\r2, d e f\r',
        '\ufeff"id","body"\n1,"a, b c"\n\ufeff"id","body"\n2,d e f,\n3,\n',
        "body\na, b c\nd e f\n",
        'text\n"a, b c"\nd e f\n',
        'id,kind,body\n1,text,"a, b c" \n2,photo,d e f\n',
        'Who,,What,\nid,name,year,text\n1,x,2,"a, b c"\n2,y,3,d e f\n',
        "body\tid\na, b c\t1\nd e f\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    assert texts(write(tmp_path / "a.csv", content)) == ["a, b c", "d e f"]


def test_quotes_in_a_tab_separated_file_swallow_no_rows(tmp_path):
    bodies = ['"Well" he said', '"open here', "plain", 'closed here"', '"never closed', "last"]
    content = "id\ttext\n" + "".join(f"{n}\t{body}\n" for n, body in enumerate(bodies))
    assert texts(write(tmp_path / "a.tsv", content)) == bodies


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,text\n1,fine\n2,one, two\n", "Line 3 of .* has 3 cells"),
        ("a.csv", "id,body\n1,a b, c\n2,d e, f\n", "Line 2 of .* has 3 cells"),
        ("a.csv", "A title\nid,body\n1,one two\n2,one, two\n3,a, b, c\n", "Line 4 of"),
        ("a.csv", "the cat sat\nthe dog ran\n", "no header row"),
        ("a.csv", "good,great film\nbad,a dull film\n", "no header row"),
        ("a.csv", "1,a b c\n2,text\n3,d e f\n", "no header row"),
        ("a.csv", "id,text\n1,two\nlines\n", "Line 3 of .* has 1 cells"),
        ("a.csv", 'id,text\n1,fine\n2,"cut sho', "Line 3 of .* quoted cell"),
        ("a.csv", "1,a b c\n2,d e f\n", "no header row"),
        ("a.csv", "good,a b c\nbad,d e f\ngood,g h i\n", "no header row"),
        ("a.csv", "text,text\na,b\n", "Say which"),
        ("a.csv", "id,text\n", "empty"),
        ("a.csv", "", "empty"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": "b', "Line 3 of .* not a whole JSON object"),
        ("a.jsonl", '{"text": "a"}\n{"text": ["b"]}', "both text and lists"),
        ("a.csv", "id,party\n1,Whig\n2,Tory\n", "Say which column"),
        ("a.parquet", FORMS["a.parquet"][:-9], "cut short"),
    ],
    ids=count(),
)
def test_a_faulty_table_names_the_cause(tmp_path, name, content, message):
    with pytest.raises(CorpusError, match=message):
        read(write(tmp_path / name, content))


def test_json_lines_with_nested_missing_and_odd_values(tmp_path):
    rows = [
        {"text": "a\0b", "meta": {"year": 1}, "score": float("nan")},
        {"meta": {"year": "2"}, "text": "cut \ud83d"},
        {"text": None, "meta": {"year": 3}},
        {"text": 42, "meta": None},
    ]
    path = write(tmp_path / "a.jsonl", "\n\ufeff".join(map(json.dumps, rows)))
    assert texts(path) == ["a b", "cut ?", "42"]
    assert texts(path, where="meta.year >= 2") == ["cut ?"]


@pytest.mark.parametrize(
    "value", ["1,200.5", "1,5", "$5", "5%", "05/01/1949", "5.1.1949", "5-Jan-49", "May 5, 1949"]
)
def test_a_value_that_would_compare_wrongly_is_refused(value):
    rows = [{"text": "a", "x": "2"}, {"text": "b", "x": value}]
    for where in ("x > 1", "x >= '1950-01-01'", "x > 1 or x like 'a%'"):
        with pytest.raises(CorpusError, match=re.escape(f"'x' holds {value!r}")):
            read(rows, where=where)
    assert texts(rows, where=f"x = '{value}'") == texts(rows, where="x not like '2'") == ["b"]


def test_spaces_around_a_value_do_not_count(tmp_path):
    path = write(tmp_path / "a.csv", "text, party\na b, Whig \nc d, Tory\n")
    assert texts(path, where="party = 'Whig'") == ["a b"]


def test_cells_of_more_lines_than_are_sampled(tmp_path):
    body = "\n".join(["a, b c"] * 500)
    assert texts(write(tmp_path / "a.csv", f'id,body\n1,"{body}"\n2,d e f')) == [body, "d e f"]


def test_typed_dates_and_nested_columns(tmp_path):
    days = pd.to_datetime(["2020-01-01", "2020-01-02"])
    frame = pd.DataFrame({"text": ["a", "b"], "day": days, "meta": [{"n": 1}, {"n": 2}]})
    assert texts(frame, where="day <= '2020-01-01'") == ["a"]
    for corpus in (pa.table(frame), write(tmp_path / "a.parquet", frame.to_parquet())):
        assert texts(corpus, where="meta.n > 1 and day = '2020-01-02'") == ["b"]


def test_a_list_of_frames_is_not_taken_for_token_lists():
    with pytest.raises(CorpusError, match="several tables"):
        read([FRAME, FRAME])


def test_missing_cells_are_no_words():
    for cells in (["a b", None], ["a b", np.nan], pd.array(["a b", pd.NA], "string")):
        assert texts(pd.Series(cells)) == ["a b"]


def test_a_column_of_token_lists_is_kept_as_given(tmp_path):
    frame = pd.DataFrame({"n": [1, 2], "tokens": [["New York", "is"], None]})
    path = write(tmp_path / "a.parquet", frame.to_parquet())
    for corpus in (frame, frame["tokens"], path, pd.read_parquet(path)):
        assert find_source(corpus).input == "tokens"
        assert read(corpus)[0] == [[["New York", "is"]]]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_a_table_is_streamed(name):
    frame = pd.DataFrame(
        {"text": [np.random.default_rng(n).bytes(400).hex() for n in range(12000)]}
    )
    writers = {
        "a.csv": lambda: frame.to_csv().encode(),
        "a.jsonl": lambda: frame.to_json(orient="records", lines=True).encode(),
        "a.parquet": frame.to_parquet,
    }
    data = writers[name]()
    stream = io.BufferedReader(io.BytesIO(data))
    table = reader_for(Path(name).suffix)().read(
        OpenFile(name, None, stream, stream, len(data)), "text"
    )
    table = table if isinstance(table, Table) else record_table(name, table)
    batches = TableReading("text", None, Mode()).read(table)
    assert next(batches).pieces and stream.tell() < len(data) / 2


CELLS = st.text(' \n\r\t,;|"aé\ufeff', max_size=12)


@settings(max_examples=150)
@given(st.lists(st.tuples(CELLS, CELLS), max_size=6), st.sampled_from(",;|"))
def test_what_the_csv_module_writes_is_read_back(tmp_path, rows, separator):
    rows = [("before", "words"), *((f"x{other}", text) for other, text in rows)]
    out = io.StringIO(newline="")
    csv.writer(out, delimiter=separator).writerows([("other", "text"), *rows])
    documents = read(write(tmp_path / "a.csv", out.getvalue()))[0]
    assert documents == [d for _, text in rows for d in reference(text, "file")]


def _samples():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as members:
        members.writestr(zipfile.ZipInfo("a.csv"), FORMS["a.csv"])
    text = "\n".join(BODIES).encode()
    packed = {f"a.txt{suffix}": pack(text) for suffix, pack in PACKERS.items()}
    tables = {name: FORMS[name] for name in ("a.csv", "a.tsv", "a.jsonl", "a.parquet")}
    return {"a.txt": text, "a.zip": archive.getvalue(), **packed, **tables}


@pytest.mark.parametrize(("name", "sample"), _samples().items(), ids=list(_samples()))
@settings(max_examples=80)
@given(
    edits=st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 9), st.binary(max_size=9)), max_size=3
    ),
    reading=st.sampled_from(
        [{}, {}, {"text_column": "body", "where": "year > 1"}, {"encoding": "utf-16"}]
    ),
)
def test_a_damaged_file_gives_a_corpus_or_an_error(tmp_path, name, sample, edits, reading):
    data = bytearray(sample)
    for share, length, inserted in edits:
        at = int(share * len(data))
        data[at : at + length] = inserted
    (tmp_path / name).write_bytes(data)
    with suppress(EmbzooError):
        documents, facts = read(tmp_path / name, **reading)
        assert facts["tokens"] == sum(len(line) for lines in documents for line in lines) > 0


VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=6,
)


@settings(max_examples=150)
@given(st.lists(st.dictionaries(st.sampled_from(["text", "a", ""]), VALUES) | VALUES, max_size=4))
def test_any_values_give_a_corpus_or_an_error(tmp_path, rows):
    path = write(tmp_path / "a.jsonl", "\n".join(map(json.dumps, rows)))
    in_memory = [row for row in rows if not isinstance(row, str)]  # a string would be a path
    for corpus, where in [(path, None), (path, "a > 1"), (in_memory, None)]:
        with suppress(EmbzooError):
            assert read(corpus, where=where)[1]["documents"] > 0


def in_each_format(tmp_path, rows):
    frame = pd.DataFrame(rows, dtype=object)
    yield rows
    yield write(tmp_path / "a.csv", frame.to_csv(index=False))
    yield write(tmp_path / "a.jsonl", frame.to_json(orient="records", lines=True))


@pytest.mark.parametrize(
    ("values", "where", "wanted"),
    [
        (["1.1", "1.10"], "k = '1.10'", [1]),
        (["1.1", "1.10", "word"], "k = '1.10'", [1]),
        (["1.1", "1.10"], "k = 1.1", [0, 1]),
        (["007", "7"], "k = '007'", [0]),
        (["a", None], "k is null", [1]),
        ([2014, 2015, 2016, "unknown"], "k >= 2015", [1, 2]),
        ([1940, 1960, "c. 1960"], "k > 1950", [1]),
    ],
)
def test_a_slice_depends_on_neither_order_nor_format(tmp_path, monkeypatch, values, where, wanted):
    monkeypatch.setattr("embzoo.corpus.tables.BATCH_BYTES", 1)
    rows = [{"text": f"row{n}", "k": value} for n, value in enumerate(values)]
    for ordered in (rows, rows[::-1]):
        for corpus in in_each_format(tmp_path, ordered):
            assert sorted(texts(corpus, where=where)) == [f"row{n}" for n in wanted]


def test_words_among_numbers_are_counted_in_a_note():
    rows = [{"text": "a", "year": year} for year in (1940, 1960, "c. 1960")]
    with pytest.warns(UserWarning, match="1 of 3 documents have text in 'year'"):
        read(rows, where="year > 1950")
