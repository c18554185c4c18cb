"""Events as sequences, recommending, and judging a model on text that was withheld."""

import shlex
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import embzoo
from corpora import topic_lines, write_lines
from embzoo.corpus.encode import encode
from embzoo.corpus.sources import find_source
from embzoo.errors import CorpusError, QueryError
from embzoo.runtime.resources import temporary_job
from embzoo_builtins.preprocessors.contexts import Following
from embzoo_builtins.preprocessors.holdout import Holdout
from reading import read, write
from support import cli_json, run_cli

EVENTS = st.lists(
    st.tuples(st.sampled_from([1, 2, 30, None]), st.integers(0, 10**12), st.integers(8, 11)),
    min_size=1,
).filter(lambda rows: any(row[0] for row in rows))
LINES = st.lists(st.lists(st.sampled_from("abcd"), min_size=1, max_size=9), min_size=1)
OPTIONS = {"text_column": "item", "group_by": "user"}


@given(EVENTS, st.booleans())
def test_events_become_sequences(tmp_path, rows, ordered):
    frame = pd.DataFrame(rows, columns=["user", "item", "time"])
    frame.to_csv(tmp_path / "a.csv", index=False)
    users = dict.fromkeys(row[0] for row in rows if row[0])
    rows = sorted(rows, key=lambda row: row[2] * ordered)
    wanted = [[[str(item) for who, item, _ in rows if who == user]] for user in users]
    for corpus in (frame, tmp_path / "a.csv"):
        assert read(corpus, **OPTIONS, order_by="time" if ordered else None)[0] == wanted


def test_times_conditions_and_rows_without_a_group(tmp_path):
    rows = "user,item,time,n\nu,SKU 2,2030-01-02 09:00,1\n,x,2030-01-01,1\n"
    rows += "u,a-1,2030-01-01,1\nu,b,2030-01-03,-1\n"
    path = write(tmp_path / "a.csv", rows)
    with pytest.warns(embzoo.EmbzooWarning, match="1 of 4 rows have nothing in 'user'"):
        assert read(path, **OPTIONS, order_by="time", where="n > 0")[0] == [[["a-1", "SKU 2"]]]
    write(path, rows.replace("2030-01-03", "3/1/2030"))
    for options, message in [
        (OPTIONS | {"order_by": "time"}, "'3/1/2030', which cannot be put in order"),
        ({"group_by": "user"}, "--text-column"),
        ({"order_by": "time"}, "--group-by"),
        (OPTIONS | {"group_by": "usr"}, "Did you mean 'user'.*--group-by"),
    ]:
        with pytest.raises(CorpusError, match=message):
            read(path, **options)


@given(LINES)
def test_following_counts_equal_the_obvious_ones(lines):
    wanted = Counter()
    for line in lines:
        for at, item in enumerate(line):
            for distance, later in enumerate(line[at + 1 : at + 4], 1):
                wanted[item, f">{later}"] += 1 / distance
                wanted[later, f">{item}"] += 0.5 / distance
    with temporary_job(1) as job:
        corpus = encode(find_source(lines), job).corpus
        counts = Following(size=3).count(corpus, job)
        cells = counts.to_scipy().todok().items()
        found = {(corpus.words[row], counts.contexts[column]): n for (row, column), n in cells}
    assert found == pytest.approx(wanted)


def sessions(size=600):
    """Item n is mostly followed by n + 1, and never recurs."""
    random = np.random.default_rng(0)
    return [
        (random.integers(60) + random.choice([1, 1, 1, 2], 6).cumsum()) % 60 for _ in range(size)
    ]


def events():
    return pd.DataFrame(
        [(n, item) for n, own in enumerate(sessions()) for item in own], columns=["user", "item"]
    )


def test_recommending_looks_forward():
    model = embzoo.build("@items", events(), **OPTIONS)
    assert [item for item, _ in model.recommend([7, "8", 9], topn=2)] == ["10", "11"]
    assert "9" in dict(model.recommend(["8", "9"], 60, exclude_given=False))
    assert embzoo.build("@items|explicit", events(), **OPTIONS).recommend(9, 1)[0][0] == "10"
    plain = embzoo.build("svd-d10", events(), **OPTIONS)
    assert dict(plain.recommend("9", 3)) == pytest.approx(
        dict(plain.most_similar("9", topn=3)), abs=1e-5
    )


def test_the_next_item_is_scored_as_recommend_ranks_it(tmp_path):
    events().to_csv(path := tmp_path / "a.csv", index=False)
    run_cli(
        "build", "@items|svd-d4|holdout-last", path, "--text-column", "item", "--group-by", "user"
    )
    scores = {row["metric"]: row["score"] for row in cli_json("eval", "--set", "next")}
    model = embzoo.load()
    assert model.counts.sum() == 600 * 5
    ranks = np.array(
        [[*dict(model.recommend(own[:-1], 60))].index(str(own[-1])) + 1 for own in sessions()]
    )
    assert (scores["hit10"], scores["mrr"]) == pytest.approx(
        ((ranks <= 10).mean(), (1 / ranks).mean()), abs=2e-3
    )
    assert scores["hit10_popularity"] < 0.3 and scores["hit10_transitions"] > 0.95


@pytest.mark.parametrize("length", [3, 400, 40_000])
def test_no_withheld_text_is_counted(length):
    numbers = np.arange(40_000 // length * length).reshape(-1, length)
    lines = numbers.astype(str).tolist()
    with temporary_job(1) as job:
        corpus = encode(find_source(lines), job).corpus
        ranges = zip(*Holdout().withheld(corpus), strict=True)
        withheld = {corpus.words[t] for a, b in ranges for t in corpus.tokens[a:b] if t >= 0}
    model = embzoo.build("holdout|min1|win1|explicit", lines)
    assert 0.04 < len(withheld) / numbers.size < 0.065
    assert set(model.words) == {word for line in lines for word in line} - withheld
    rows, columns = model.vectors.nonzero()
    assert set(np.array(model.words, int)[rows] - np.array(model.context_words, int)[columns]) == {
        -1,
        1,
    }


def test_a_sweep_on_heldout_text_names_its_winner(tmp_path):
    path = write_lines(tmp_path / "my text.txt", topic_lines(4000, topics=12))
    done = run_cli("sweep", "{top60,}|svd-d{2,12}", path, "--set", "heldout")
    command = shlex.split(done.stdout.splitlines()[-1])
    assert command == ["embzoo", "build", "svd-d12", str(path)]
    scores = [
        row for model in embzoo.Registry().find() for row in embzoo.evaluate(model, "heldout")
    ]
    assert len(scores) == 4 and len({row["sha256"] for row in scores}) == 1
    assert all(row["metric"] == "logrank" and row["coverage"] == 1 for row in scores)
    with pytest.raises(QueryError, match="Add holdout to the spec"):
        embzoo.evaluate(embzoo.build("svd-d12", path), "heldout")


def test_words_without_structure_score_as_chance():
    lines = np.random.default_rng(0).integers(300, size=(4000, 12)).astype(str).tolist()
    [row] = embzoo.evaluate(embzoo.build("holdout|svd-d10", lines), "heldout")
    assert row["interval"][0] - 0.03 < -np.log(np.arange(1, 301)).mean() < row["interval"][1] + 0.03
