"""Exports load in their consumers, and appear whole or not at all."""

import errno
import json
import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import load_npz

import embzoo
from embzoo.artifacts.corpus import Phrase
from embzoo.errors import DataError
from embzoo.model import formats
from embzoo_builtins.formats.word2vec import Word2VecText
from support import cli_error, cli_json
from vector_files import as_rows, imported, model_of, text_file

ROWS = {"a": [0.1, -3e-20], "café": [1 / 3, 1e30], "x\xa0y": [0, -1], "007": [2, 1e-42]}
TEXTS = ["The cat’s hat, the CAT!", "cafe\u0301 3.5 हिन्दी unknown", "hat"]


@pytest.fixture
def model(tmp_path):
    return model_of(tmp_path, ROWS, counts=np.array([9, 7, 5, 3]))


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.mark.parametrize(
    ("filename", "format", "options"),
    [
        ("a.txt", None, {}),
        ("a.vec.gz", None, {}),
        ("a.bin", None, {"binary": True}),
        ("a.txt", "glove", {"no_header": True}),
    ],
)
def test_gensim_and_import_get_the_same_bits(model, out, filename, format, options):
    KeyedVectors = pytest.importorskip("gensim.models").KeyedVectors

    assert model.export(out / filename, format) == [out / filename]
    theirs = KeyedVectors.load_word2vec_format(out / filename, **options)
    assert theirs.index_to_key == model.words
    np.testing.assert_array_equal(theirs.vectors, model.vectors)
    assert as_rows(embzoo.import_vectors(out / filename)) == as_rows(model)


@settings(max_examples=20)
@given(
    rows=st.dictionaries(
        st.text(max_size=4),
        st.lists(
            st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=2, max_size=2
        ).filter(any),
        min_size=1,
        max_size=4,
    ),
    format=st.sampled_from(["word2vec", "word2vec-binary", "glove"]),
)
def test_an_export_comes_back_or_is_refused(tmp_path, rows, format):
    try:
        model_of(tmp_path, rows).export(tmp_path / "any", format, overwrite=True)
    except DataError as error:
        assert "cannot hold the key" in str(error)
    else:
        assert as_rows(embzoo.import_vectors(tmp_path / "any", format=format)) == rows


def test_numpy_and_the_projector(model, out):
    model.export(out / "a.npz")
    with np.load(out / "a.npz") as archive:
        assert archive["words"].tolist() == model.words
        np.testing.assert_array_equal(archive["vectors"], model.vectors)
    matrix, words = model.export(out / "a.npy")
    assert json.loads(words.read_bytes()) == model.words
    np.testing.assert_array_equal(np.load(matrix), model.vectors)
    values, labels = cli_json("export", model.id, out / "a.tsv")["paths"]
    assert (out / labels).read_text("utf-8").split("\n") == [*model.words, ""]
    np.testing.assert_array_equal(np.loadtxt(values, np.float32, delimiter="\t"), model.vectors)


def test_to_gensim_answers_alike(corpus_file):
    pytest.importorskip("gensim")
    model = embzoo.build("svd-d8", corpus_file)
    keyed = model.to_gensim()
    theirs, ours = dict(keyed.most_similar("t0w0")), dict(model.most_similar("t0w0"))
    assert theirs == pytest.approx(ours, abs=1e-5)
    assert keyed.get_vecattr(model.words[0], "count") == model.embedding.counts[0]
    keyed.unit_normalize_all()
    assert not np.allclose(keyed.vectors, model.vectors)


def assert_model2vec_agrees(model, folder, texts):
    from model2vec import StaticModel

    model.export(folder)
    theirs = StaticModel.from_pretrained(folder).encode(texts)
    np.testing.assert_allclose(theirs, [model.embed(text) for text in texts], atol=1e-5)


@pytest.mark.parametrize("tokenizer", ["words", "words-cased", "split"])
def test_model2vec_cuts_text_as_the_model_does(tmp_path, out, tokenizer):
    (tmp_path / "text").write_text("\n".join(TEXTS).replace("unknown", "[UNK] hat"), "utf-8")
    model = embzoo.build(f"{tokenizer}|min1|explicit", tmp_path / "text")
    assert_model2vec_agrees(model, out / "folder", TEXTS + model.words)


def test_model2vec_finds_phrases_and_keys_with_punctuation(tmp_path, out):
    words = ["new", "york", "times", "new_york", "new_york_times", "u.s.", "well-known"]
    vectors = np.random.default_rng(0).normal(size=(len(words), 5)).tolist()
    phrases = (
        Phrase("new_york", "new", "york", 9, 9, 1),
        Phrase("new_york_times", "new_york", "times", 9, 9, 2),
    )
    model = model_of(tmp_path, dict(zip(words, vectors, strict=True)), phrases=phrases)
    texts = [*words, "New York Times, new york.", "the U.S. times", "new yorker"]
    assert_model2vec_agrees(model, out / "folder", texts)


def test_a_sparse_model_stays_sparse_or_is_written_out(corpus_file, out, monkeypatch):
    model = embzoo.build("explicit", corpus_file)
    model.export(out / "a.txt")
    written = embzoo.import_vectors(out / "a.txt").vectors
    np.testing.assert_array_equal(written, model.vectors.toarray())
    monkeypatch.setattr(formats, "MAX_FILLED_CELLS", 100)
    with pytest.raises(DataError, match=r"\.npz"):
        model.export(out / "b.txt")
    model.export(out / "a.npz")
    np.testing.assert_array_equal(load_npz(out / "a.npz").toarray(), written)


@pytest.mark.parametrize("filename", ["a.txt", "a.bin", "a.glove"])
@pytest.mark.parametrize(
    ("key", "escaped"), [("new york", "new%20york"), ("a\tb", "a%09b"), ("a\nb", "a%0Ab")]
)
def test_a_key_with_whitespace_is_refused_or_escaped(tmp_path, out, filename, key, escaped):
    model = model_of(tmp_path, {"ok": [1, 2], key: [3, 4]})
    assert embzoo.load(model.id).words == ["ok", key]
    with pytest.raises(DataError) as refusal:
        model.export(out / filename)
    assert repr(key) in str(refusal.value)
    assert not list(out.iterdir())
    model.export(out / filename, escape=True)
    assert as_rows(embzoo.import_vectors(out / filename)) == {"ok": [1, 2], escaped: [3, 4]}


def test_escaping_never_merges_keys(tmp_path, out):
    with pytest.raises(DataError, match="two keys"):
        model_of(tmp_path, {"a b": [1], "a%20b": [2]}).export(out / "a.txt", escape=True)


def test_a_full_disk_leaves_the_earlier_file(model, out, monkeypatch):
    def fail(self, embedding, path):
        path.write_text("half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (out / "a.txt").write_text("earlier")
    monkeypatch.setattr(Word2VecText, "write", fail)
    with pytest.raises(DataError, match="No space"):
        model.export(out / "a.txt", overwrite=True)
    assert [file.read_text() for file in out.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("present", "target"),
    [("a.txt", "a.txt"), ("a.words.json", "a.npy"), ("folder/config.json", "folder")],
)
def test_nothing_is_replaced_unasked(model, out, present, target):
    (out / present).parent.mkdir(exist_ok=True)
    (out / present).write_text("mine")
    with pytest.raises(DataError, match="--force"):
        model.export(out / target)
    assert [path.read_text() for path in out.rglob("*") if path.is_file()] == ["mine"]
    cli_json("export", model.id, out / target, "--force")
    assert (out / present).read_bytes() != b"mine"


def test_only_an_earlier_export_is_replaced(model, out, tmp_path):
    model.export(out / "folder")
    imported(tmp_path, text_file({"other": [1]})).export(out / "folder", overwrite=True)
    assert b"other" in (out / "folder" / "tokenizer.json").read_bytes()
    (out / "folder" / "notes.md").write_text("mine")
    for target in (out / "folder", model.folder / "vectors.npy"):
        with pytest.raises(DataError):
            model.export(target, overwrite=True)
    assert (out / "folder" / "notes.md").read_text() == "mine"
    assert [path.name for path in out.iterdir()] == ["folder"]


def test_an_unknown_suffix_lists_the_formats(model, out):
    assert "word2vec-binary (.bin)" in cli_error("export", model.id, out / "a.docx")
