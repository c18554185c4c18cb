"""A model is a dependable object: it travels, and answers as gensim's does."""

import multiprocessing
import operator
import pickle
import shutil

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import embzoo
from embzoo.errors import CorpusError, DataError, QueryError, RegistryError
from evalsets import topic_pairs
from support import cli_json

TEXTS = ["T1w1, t1w2.", "t2w1 nothing", "t3w3"]


@pytest.fixture
def model(corpus_file):
    return embzoo.build("svd-d8", corpus_file)


@pytest.mark.parametrize("spec", ["phrases5|svd-d8", "explicit"])
def test_a_pickle_loads_without_the_registry(corpus_file, home, spec):
    model = embzoo.build(spec, corpus_file)
    answers = model.embed(TEXTS[0]), model.most_similar("t1w1")
    some = model.restricted(model.words[:9])
    some.embed(TEXTS)
    packed = pickle.dumps((model, some))
    shutil.rmtree(home)
    copy, some = pickle.loads(packed)
    np.testing.assert_array_equal(copy.embed(TEXTS[0]), answers[0])
    assert (copy.most_similar("t1w1"), copy.manifest) == (answers[1], model.manifest)
    assert some.words == model.words[:9] and not home.exists()


def test_other_processes_can_use_a_model(model):
    expected, embed = model.embed(TEXTS), operator.methodcaller("embed", TEXTS)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply(embed, [model]), expected)
    rows = joblib.Parallel(2, max_nbytes=1)(joblib.delayed(model.embed)(text) for text in TEXTS)
    np.testing.assert_array_equal(rows, expected)


def test_a_saved_folder_is_a_whole_model(model, tmp_path, home, monkeypatch):
    expected = model.embed(TEXTS)
    monkeypatch.chdir(tmp_path)
    pickle.loads(pickle.dumps(model)).save("deep/er/saved")
    shutil.rmtree(home)
    monkeypatch.chdir("deep/er")
    for reference in ("saved", "./saved/", tmp_path / "deep/er/saved"):
        loaded = embzoo.load(reference)
        assert loaded.manifest == model.manifest and loaded.counts.tolist() == model.counts.tolist()
        np.testing.assert_array_equal(loaded.embed(TEXTS), expected)
    assert embzoo.evaluate("saved", topic_pairs(tmp_path / "pairs.txt"))[0]["score"] > 0.5
    assert cli_json("similar", "saved", "t1w1")[0]["word"].startswith("t1")
    assert embzoo.apply(loaded, "nrm").home == home
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["er"]


def test_saving_replaces_nothing_unasked(model, tmp_path, monkeypatch):
    other, folder = embzoo.apply(model, "nrm", name="saved"), tmp_path / "saved"
    model.save(folder)
    model.save(folder)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(RegistryError, match="both a folder and the name"):
        embzoo.load("saved")
    with pytest.raises(DataError, match="overwrite=True"):
        other.save(folder)
    assert embzoo.load(other.save(folder, overwrite=True)).id == other.id
    (folder / "notes.txt").write_text("mine")
    for target in (folder, folder / "notes.txt", other.folder):
        with pytest.raises(DataError):
            model.save(target, overwrite=True)
    assert (folder / "notes.txt").read_text() == "mine"


def test_counts_are_those_of_the_corpus(model, corpus_file):
    tokens = corpus_file.read_text().split()
    assert model.counts.tolist() == [tokens.count(word) for word in model.words]


def test_a_column_gives_a_row_for_each_text(model):
    frame = pd.DataFrame({"text": TEXTS, "year": 1})
    table = pa.table({"text": TEXTS})
    for texts in (frame[["text"]], frame[["text"]].to_numpy(), frame["text"], table, table["text"]):
        np.testing.assert_array_equal(model.embed(texts), model.embed(TEXTS))
    words = pd.DataFrame({"t1w1": ["t2w1", "t3w1"]})
    np.testing.assert_array_equal(model[words], model[["t2w1", "t3w1"]])
    with pytest.raises(QueryError, match="2 columns"):
        model.embed(frame)


def test_the_advice_for_a_list_of_sentences_keeps_the_tokenizer():
    texts = ["A sentence, and more.", "Another one?"]
    with pytest.raises(CorpusError) as refusal:
        embzoo.build("min1|pmi|explicit", texts)
    advised = eval(str(refusal.value).rpartition("cuts: ")[2].rstrip("."), {"texts": texts})
    assert {"sentence", "another"} <= set(embzoo.build("min1|pmi|explicit", advised).words)


def test_queries_answer_as_gensim_does(model):
    pytest.importorskip("gensim")
    peer, words = model.to_gensim(), ["t1w1", "t1w2", "t2w1", "t1w3"]
    for query in (
        {"positive": [("t1w1", 2.0)]},
        {"positive": [("t1w1", 2), "t2w1"], "negative": ["t3w1", ("t4w1", -0.5)]},
        {"positive": None, "negative": "t1w1"},
    ):
        ours, theirs = model.most_similar(**query), peer.most_similar(**query)
        assert dict(ours) == pytest.approx(dict(theirs), abs=1e-5)
        every = model.most_similar(**query, topn=None)
        assert every == pytest.approx(peer.most_similar(**query, topn=None), abs=1e-5)
    assert model.similarity(*model[words[:2]]) == pytest.approx(peer.similarity(*words[:2]))
    with pytest.warns(UserWarning, match="'nothing'"):
        assert model.doesnt_match([*words, "nothing"]) == peer.doesnt_match(words) == "t2w1"
    halves = words[:2], words[2:]
    assert model.n_similarity(*halves) == pytest.approx(peer.n_similarity(*halves))
    with pytest.raises(KeyError, match="none of the words"):
        model.n_similarity(["nothing"], words)


@pytest.mark.parametrize(
    "text",
    ["t1w1 " * 1500 + "t2w1 " * 1500, "ΛΟΓΟΣ", "ΣΟΦΟΣ, Σ ΛΟΓΟΣ."],
    ids=["long", "one", "more"],
)
def test_model2vec_embeds_long_and_greek_texts_alike(corpus_file, tmp_path, text):
    from model2vec import StaticModel

    texts = [{"text": corpus_file.read_text()}, {"text": "λογος σοφος σ t1w1\n" * 9}]
    model = embzoo.build("svd-d8", texts)
    model.export(tmp_path / "static")
    theirs = StaticModel.from_pretrained(tmp_path / "static").encode(text)
    assert theirs.any() and theirs == pytest.approx(model.embed(text), abs=1e-4)
