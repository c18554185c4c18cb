"""Vectors for texts: their weighting, the command, scikit-learn, and sets of sentence pairs."""

import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import embzoo
from corpora import topic_lines, topic_of
from embzoo.errors import DataError, QueryError
from embzoo.plugin import unit
from reading import write
from support import cli_json

TEXTS = st.lists(
    st.lists(st.sampled_from(["the0", "T0w1,", "t1w2", "\n", "zz", "t2w9"])).map(" ".join),
    min_size=1,
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rows = [{"text": " ".join(line)} for line in topic_lines()]
    return embzoo.build("svd-d16", rows, registry=tmp_path_factory.mktemp("zoo"))


@given(TEXTS)
def test_the_weighting_equals_its_definition(model, texts):
    shares, units = model.counts / model.counts.sum(), unit(model.vectors).astype(float)
    centred = units - shares @ units
    covariance = (centred.T * shares) @ centred
    axes, values, _ = np.linalg.svd(covariance)
    mapping = axes @ np.diag((values / values.mean()).clip(0.01) ** -0.25) @ axes.T
    table = centred @ mapping / (1 + shares * len(model))[:, None]
    for weighting, rows in (("sif", table), ("mean", model.vectors)):
        known = [[model.index[w] for w in model.tokenize(text) if w in model] for text in texts]
        wanted = [rows[own].sum(0) / max(len(own), 1) for own in known]
        lists = list(map(model.tokenize, texts))
        for found in (
            model.embed(texts, weighting),
            model.embed(lists, weighting),
            [model.embed(text, weighting) for text in texts],
        ):
            np.testing.assert_allclose(found, wanted, atol=1e-4)
            assert np.asarray(found).tobytes() == model.embed(texts, weighting).tobytes()


def test_frequent_words_count_little_in_imported_vectors_too(model):
    imported = embzoo.import_vectors(model.words, model.vectors)
    for one in (model, imported):
        near = [
            one.similarity(*one.embed(["the0 the1 the0 t0w9", "the0 the1 the0 t1w9"], weighting))
            for weighting in ("sif", "mean")
        ]
        assert near[0] < near[1]
    alphabetical = embzoo.import_vectors(sorted(model.words), model[sorted(model.words)])
    assert np.ptp(alphabetical.embedding.estimated_counts) == 0


ROWS = [
    ["007", "1950", "t0w1 the0"],
    ["=1+1", "", ""],
    ["c", "2000", "zz"],
    ["d", "7", "t1w1\nt1w2"],
]


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".npy"])
def test_a_row_is_written_for_each_row(model, tmp_path, suffix):
    with (path := tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["id", "year", "text"], *ROWS])
    out = tmp_path / f"out{suffix}"
    done = cli_json("embed", model.id, path, "--out", out, "--registry", model.home)
    assert (done["documents"], done["without_vector"]) == (4, 2)
    table = pd.read_parquet(out) if suffix == ".parquet" else pd.read_csv(done["paths"][-1])
    vectors = (
        np.load(out)
        if suffix == ".npy"
        else np.stack(table.vector)
        if "vector" in table
        else table.loc[:, "v1":]
    )
    np.testing.assert_allclose(vectors, model.embed([row[2] for row in ROWS]), atol=1e-5)
    assert table.year.tolist()[::2] == [1950, 2000] and set(table.file) == {"in.csv"}
    assert table.id.tolist()[:2] == (["007", "=1+1"] if suffix == ".parquet" else ["'007", "'=1+1"])
    with pytest.raises(DataError, match="--force"):
        embzoo.embed(model, path, out)


def test_nearness_to_words(model, tmp_path):
    path = write(tmp_path / "a.txt", "t0w1 t0w2\nt1w1\nzz\n")
    embzoo.embed(model, path, tmp_path / "a.csv", toward=["t0w0,t0w3", ["t1w0"]])
    table = pd.read_csv(tmp_path / "a.csv")
    assert table["t1w0"][1] == pytest.approx(
        model.similarity(*model.embed(["t1w0", "t1w1"])), abs=1e-5
    )
    assert table["t0w0,t0w3"].idxmax() == 0 and table.iloc[2, -2:].isna().all()
    with pytest.raises(QueryError, match="none of 'zz'"):
        embzoo.embed(model, path, tmp_path / "b.csv", toward="zz")


def test_a_parallel_grid_search_stores_nothing(home, model):
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline

    lines = topic_lines(600)
    texts, labels = (
        pd.Series(map(" ".join, lines)),
        [max(map(str, map(topic_of, line))) for line in lines],
    )
    pipeline = make_pipeline(embzoo.sklearn.Embedder(), LogisticRegression())
    grid = {"embedder__spec": ["svd-d1", "svd-d10", model]}
    search = GridSearchCV(pipeline, grid, cv=2, n_jobs=2, error_score="raise").fit(texts, labels)
    poor, *good = search.cv_results_["mean_test_score"]
    assert poor < 0.9 < min(good) and len(search.predict([None, "t0w0"])) == 2
    assert not home.exists()


def test_sentence_pairs(model, tmp_path):
    lines = [" ".join(line) for line in topic_lines(200, seed=5)]
    topics = [max(map(str, map(topic_of, line.split()))) for line in lines]
    rows = "".join(
        f'"{lines[n]}, too",{lines[n + 1]},{int(topics[n] == topics[n + 1])}\n' for n in range(199)
    )
    for header in ("", "sentence1,sentence2,score\n"):
        [score] = embzoo.evaluate(model, write(tmp_path / "a.csv", header + rows), store=False)
        assert (score["task"], score["items"]) == ("sentences", 199) and score["score"] > 0.55
