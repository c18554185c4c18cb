"""Vector files as they are found in the wild."""

import bz2
import gzip
import hashlib
import io
import lzma
import struct
import zipfile
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import embzoo
from embzoo.errors import DataError, UnknownWordError
from embzoo.io import files
from embzoo.model.formats import VectorFile
from embzoo.runtime.resources import open_job
from embzoo_builtins.formats.word2vec import Word2VecText
from support import cli_error, cli_json, run_cli
from vector_files import as_rows, binary_file, imported, text_file

ROWS = {"a": [0.5, -1.0, 2.0], "café": [0.25, 8.0, -0.125], "7": [1.0, 0.0, 3.0]}
CLEAN = text_file(ROWS)


def zipped(*contents):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"member{number}", content)
    return packed.getvalue()


SAME = {
    "glove.txt": text_file(ROWS, header=False),
    "trailing-space.vec": CLEAN.replace(b"\n", b" \n"),
    "bom.txt": b"\xef\xbb\xbf" + CLEAN,
    "bom-glove.txt": b"\xef\xbb\xbf" + text_file(ROWS, header=False),
    "crlf.txt": CLEAN.replace(b"\n", b"\r\n"),
    "cr.txt": CLEAN.replace(b"\n", b"\r"),
    "no-last-newline": CLEAN.rstrip(),
    "blank-lines.txt": b"\n" + CLEAN.replace(b"\n", b"\n \n"),
    "tabs.tsv": CLEAN.replace(b" ", b"\t"),
    "tab-after-key.txt": b"a\t0.5 -1 2\ncaf\xc3\xa9\t.25 8 -1.25E-1\n7\t+1 0 3.\n",
    "aligned.txt": CLEAN.replace(b" ", b"   ").replace(b"\n", b"\n  "),
    "text-named.bin": CLEAN,
    "newlines.bin": binary_file(ROWS),
    "no-newlines-or-suffix": binary_file(ROWS, b""),
    "a.txt.gz": gzip.compress(CLEAN),
    "a.txt.bz2": bz2.compress(CLEAN),
    "a.bin.xz": lzma.compress(binary_file(ROWS)),
    "a.vec.zip": zipped(CLEAN),
}


@pytest.mark.parametrize("filename", SAME)
def test_every_spelling_gives_the_same_model(tmp_path, filename):
    model = imported(tmp_path, SAME[filename], filename)
    assert as_rows(model) == ROWS
    assert model.id == imported(tmp_path, CLEAN, registry=tmp_path / "other").id


@pytest.mark.parametrize("content", [CLEAN, SAME["crlf.txt"], SAME["newlines.bin"]])
def test_rows_may_straddle_blocks(tmp_path, monkeypatch, content):
    monkeypatch.setattr(files, "_BLOCK_BYTES", 5)
    assert as_rows(imported(tmp_path, content)) == ROWS


@pytest.mark.parametrize("header", [True, False])
def test_only_the_ascii_space_separates(tmp_path, header):
    keys = [". . .", "a\xa0b", "\u2009", "x\x85", "\u2028y", "new  york", "route 66", "#", "nan"]
    rows = {key: [row + 0.5, 1.5] for row, key in enumerate(keys)}
    assert as_rows(imported(tmp_path, text_file(rows, header))) == rows


@pytest.mark.parametrize("newline", [b"\n", b""])
def test_binary_floats_may_hold_spaces_and_newlines(tmp_path, newline):
    floats = list(struct.unpack("<3f", b"\n\n\n\n    \n \n "))
    rows = {"a": floats, "b": floats[::-1]}
    assert as_rows(imported(tmp_path, binary_file(rows, newline), "vectors")) == rows


REFUSED = {
    "too few rows": (b"3 1\na 1\n", "line 2 .* promises 3 rows and there are 1"),
    "too many rows": (b"1 1\na 1\n\nb 2\n", "line 4 is past the 1 rows"),
    "one value": (b"2 3\na 1 2 3\nb 7\n", "line 3 has 1 .* not 3"),
    "one value, no header": (b"a 1 2 3\nb 7\n", "line 2 has 1 .* not 3"),
    "a value too many": (b"2 2\na 1 2\nb 1 2 3\n", "line 3 has 3 .* not 2"),
    "wrong dimensions": (b"1 2\na 0.1 0.2 0.3\n", "line 2 has 3 .* not 2"),
    "two rows in a line": (b"a 0.1 0.2\nb 0.1 0.2 c 0.3 0.4\n", "line 2"),
    "a gap for a value": (b"a 1 2 3\nb 1  3\n", "line 2 has 2"),
    "cut in a row": (CLEAN[:-6], "line 4"),
    "cut in a number": (b"a 1e-3 1e-3\nb 1e-3 1e-", "line 2 has '1e-'"),
    "NaN": (b"2 2\na 1 2\nb nan 1\n", "line 3 holds NaN"),
    "overflow": (b"a 1e39 2\n", "line 1 .* too large"),
    "decimal commas": (b"1 2\na 0,5 0,25\n", "line 2 .* point"),
    "no words": (b"0.5\t0.25\n0.1\t0.2\n", "line 1 starts with a value"),
    "an extra column": (b"a\tnoun\t0.5\t0.25\n", "line 1 has 3"),
    "CSV": (b"0.1,0.5,0.25\n", "line 1 has commas"),
    "HTML": (b"\n<!DOCTYPE html>\n<title>Error 404</title>", "line 2 is a web page"),
    "pickle": (b"\x80\x04\x95abc", "pickle"),
    "fastText model": (b"\xba\x16\x4f\x2f\x0c\0\0\0", r"\.vec"),
    "UTF-16": (CLEAN.decode().encode("utf-16"), "--encoding utf-16"),
    "empty": (b"", "empty"),
    "binary, cut": (binary_file(ROWS)[:-3], "row 3 is cut short"),
    "binary NaN": (binary_file({"a": [1.0], "b": [np.nan]}), "row 2 holds NaN"),
    "10^12 rows": (b"1000000000000 300\na 1\n", "line 1 promises 1,000,000,000,000 rows"),
    "a large promise": (b"100000000 60000\n", "promises 100,000,000 rows and there are 0"),
    "dimensions": (b"1 1000000000\na 1\n", "line 1 gives 1,000,000,000 dimensions"),
    "long key": (b"a 1\n" + b"x" * 70_000 + b" 1\n", "line 2 has a key of over 65,536"),
    "endless line": (b"a 1\nb 1\n" + b"x" * 3_000_000, "line 3 is too long"),
    "endless binary key": (b"2 1\na \0\0\0\0" + b"x" * 70_000, "row 2 has a key of over"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_broken_file_is_refused_at_its_line(tmp_path, case):
    content, message = REFUSED[case]
    with pytest.raises(DataError, match=message):
        imported(tmp_path, content)
    assert not embzoo.Registry().ids()


@pytest.mark.parametrize("filename", ["a.txt.gz", "a.txt.bz2", "a.bin.xz", "a.vec.zip"])
def test_broken_compression_is_refused(tmp_path, filename):
    whole = SAME[filename]
    for content in (whole[:-9], whole[:40] + bytes(12) + whole[52:]):
        with pytest.raises(DataError, match=filename):
            imported(tmp_path, content, filename)


def test_an_archive_of_several_files_lists_them(tmp_path):
    with pytest.raises(DataError, match="member0, member1"):
        imported(tmp_path, zipped(CLEAN, CLEAN), "a.zip")


def test_a_cut_character_is_named_and_collisions_are_reported(tmp_path):
    (tmp_path / "cut.txt").write_bytes(b"3 1\nb 1\na\xe3\x81 2\na\xe3\x82 3\n")
    message = cli_error("import", tmp_path / "cut.txt")
    assert "line 3" in message
    assert "--unicode-errors replace" in message
    done = run_cli("import", tmp_path / "cut.txt", "--unicode-errors", "replace")
    assert "same key: 1, such as 'a\ufffd'" in done.stderr
    assert as_rows(embzoo.load()) == {"b": [1], "a\ufffd": [2]}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_other_encodings_load_by_name(tmp_path, encoding):
    model = imported(tmp_path, CLEAN.decode().encode(encoding), encoding=encoding)
    assert as_rows(model) == ROWS


def test_the_first_of_equal_keys_wins(tmp_path):
    model = imported(tmp_path, b"4 1\na 1\nb 2\na 3\nc 4\n")
    assert as_rows(model) == {"a": [1], "b": [2], "c": [4]}
    assert model.manifest["imported"]["duplicates"] == 1


def test_a_key_is_never_a_row_number(tmp_path):
    model = imported(tmp_path, text_file({"1001": [1], "1002": [2], "1003": [3], "007": [4]}))
    for key in ("2", 2, "7", 1001):
        assert key not in model
        with pytest.raises(UnknownWordError):
            model[key]
        with pytest.raises(UnknownWordError):
            model.most_similar(key)


def test_a_format_can_be_forced(tmp_path):
    assert as_rows(imported(tmp_path, b"5 1\n6 2\n", format="glove")) == {"5": [1], "6": [2]}
    with pytest.raises(DataError, match="not a header"):
        imported(tmp_path, b"a 1\n", format="word2vec")


def test_the_manifest_records_the_file(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(CLEAN))
    manifest = cli_json("import", tmp_path / "a.gz", "--name", "theirs")
    assert manifest["id"] == embzoo.load("theirs").id
    assert manifest["imported"]["path"] == str(tmp_path / "a.gz")
    assert manifest["imported"]["sha256"] == hashlib.sha256(CLEAN).hexdigest()


PIECES = [b" ", b"\n", b"\r", b"\t", b"1", b"2", b"0.5", b"-", b"e", b"a", b"\xff", b"\0", b"nan"]


@settings(max_examples=300)
@given(
    start=st.sampled_from([b"", b"2 2\n", CLEAN[:20], SAME["newlines.bin"][:20], b"\x1f\x8b\x08"]),
    rest=st.binary() | st.lists(st.sampled_from(PIECES), max_size=30).map(b"".join),
    encoding=st.sampled_from(["utf-8", "utf-8", "utf-16"]),
)
def test_any_bytes_give_vectors_or_our_error(job, tmp_path, start, rest, encoding):
    (tmp_path / "any").write_bytes(start + rest)
    with suppress(DataError):
        embedding = Word2VecText().read(VectorFile(tmp_path / "any", encoding=encoding), job)
        assert 0 < len(embedding.words) == len(embedding.vectors) <= job.facts["rows"]
        assert np.isfinite(embedding.vectors).all()


@pytest.fixture
def job(tmp_path):
    with open_job(tmp_path) as job:
        yield job


PUBLIC = {
    "word2vec_pre_kv_c": {},
    "euclidean_vectors.bin": {"binary": True},
    "similarity.bin": {"binary": True},
    "similarity.txt": {},
    "test_glove.txt": {"no_header": True},
    "crime-and-punishment.vec": {},
    "high_precision.kv.txt": {},
    "pang_lee_polarity_fasttext.head.vec": {"encoding": "cp1252"},
    "w2v_keyedvectors_load_test.modeldata": {"unicode_errors": "replace"},
}
PUBLIC_REFUSED = {
    "pang_lee_polarity_fasttext.head.vec": "line 150 .* not utf-8",
    "w2v_keyedvectors_load_test.modeldata": "line 2 .* not utf-8",
    "pretrained.vec": "promises 3 rows and there are 1",
    "wiki.en.head.vec": "promises 2,519,370 rows and there are 99",
}


@pytest.mark.parametrize("filename", PUBLIC)
def test_public_files_load_as_gensim_reads_them(data, filename):
    KeyedVectors = pytest.importorskip("gensim.models").KeyedVectors

    path, options = data / "vectors" / filename, PUBLIC[filename]
    theirs = KeyedVectors.load_word2vec_format(path, **options)
    decoding = {key: options[key] for key in options.keys() & {"encoding", "unicode_errors"}}
    ours = embzoo.import_vectors(path, **decoding)
    assert ours.words == theirs.index_to_key
    np.testing.assert_array_equal(ours.vectors, theirs.vectors)


@pytest.mark.parametrize("filename", PUBLIC_REFUSED)
def test_broken_public_files_are_refused(data, filename):
    with pytest.raises(DataError, match=PUBLIC_REFUSED[filename]):
        embzoo.import_vectors(data / "vectors" / filename)
