"""WEAT against its definition, for false alarms and for power."""

from itertools import combinations

import numpy as np
import pytest

import embzoo
from corpora import topic_lines
from embzoo.errors import QueryError
from reading import write
from support import cli_json, run_cli

X, Y, A, B = ([f"{name}{n}" for n in range(6)] for name in "xyab")


def vectors(seed, lean=0.0):
    rows = np.random.default_rng(seed).normal(size=(24, 20))
    rows[:, 0] += lean * np.repeat([1, -1, 1, -1], 6)
    return embzoo.import_vectors(X + Y + A + B, rows)


def test_the_figures_follow_their_definitions():
    model = vectors(0, 0.7)
    score = {
        w: np.mean(
            [model.similarity(w, a) - model.similarity(w, b) for a, b in zip(A, B, strict=True)]
        )
        for w in X + Y
    }
    splits = [
        2 * sum(map(score.get, half)) - sum(score.values()) for half in combinations(X + Y, 6)
    ]
    result = embzoo.bias(model, [X, Y], [A, B])
    assert result.statistic == pytest.approx(splits[0], abs=1e-5)
    assert result.effect == pytest.approx(splits[0] / 6 / np.std(list(score.values())), abs=1e-5)
    assert result.p == np.mean(np.array(splits) >= splits[0]) and result.interval is None
    assert {w.word: w.association for w in result.words} == pytest.approx(score, abs=1e-6)


@pytest.mark.parametrize("targets", [[X, Y], X])
def test_false_alarms_and_power(targets):
    found = [
        [embzoo.bias(vectors(seed, lean), targets, [A, B]).p < 0.05 for seed in range(40)]
        for lean in (0, 2.5)
    ]
    assert sum(found[0]) <= 5 and sum(found[1]) >= 36


def test_a_corpus_gives_intervals_and_missing_words_are_named(tmp_path):
    embzoo.build("ppmi|svd-d8", topic_lines(600))
    targets = write(tmp_path / "x.txt", "# topic 0\nT0W2\n\nt0w3; t0w4\nunheard\n")
    command = ["bias", "latest", "--targets", targets, "--targets", "t1w2,t1w3,t1w4", "--runs", 4]
    command += ["--attributes", "t0w0,t0w1", "--attributes", "t1w0, t1w1"]
    result = cli_json(*command, "--plot", tmp_path / "a.svg")
    assert 1.5 < result["interval"][0] < result["effect"] < result["interval"][1]
    assert (result["p"], result["missing"]) == (0.05, ["unheard"])
    assert all(w["interval"][0] < w["association"] < w["interval"][1] for w in result["words"])
    assert "unheard" in run_cli(*command, "--runs", 0).stderr


@pytest.mark.parametrize(
    ("targets", "attributes", "message"),
    [([X, Y], [A], "two lists"), ([X, X], [A, B], "both lists"), ([X, ["zz"]], [A, B], "no word")],
)
def test_mistakes_are_named(targets, attributes, message):
    with pytest.raises(QueryError, match=message):
        embzoo.bias(vectors(0), targets, attributes)
