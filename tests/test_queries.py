"""Queries against slow, obvious versions."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

import embzoo
from embzoo.artifacts.corpus import Phrase
from embzoo.artifacts.embedding import Embedding
from embzoo.errors import QueryError
from embzoo.model import search as search_module
from embzoo.model import space as space_module
from embzoo.model.ranking import best_scores
from embzoo.model.space import Space
from support import cli_json, run_cli
from vector_files import model_of, unit

WORDS = [f"w{row}" for row in range(200)]
VECTORS = np.random.default_rng(0).normal(size=(200, 12)).astype(np.float32)
COSINES = unit(VECTORS) @ unit(VECTORS).T
PHRASES = (
    Phrase("new_york", "new", "york", 30.5, 9, 1),
    Phrase("york_times", "york", "times", 20.5, 7, 1),
    Phrase("new_york_times", "new_york", "times", 40.5, 5, 2),
)


@pytest.fixture(params=["dense", "sparse", "in batches"])
def space(request, monkeypatch):
    if request.param == "in batches":
        monkeypatch.setattr(space_module, "_CELLS_PER_BATCH", 100)
    return Space(Embedding(WORDS, csr_array(VECTORS) if request.param == "sparse" else VECTORS))


def assert_best(answer, scores, excluded, allowed=range(200), topn=5):
    rows = sorted(set(allowed) - set(excluded), key=lambda row: -scores[row])[:topn]
    assert [word for word, _ in answer] == [WORDS[row] for row in rows]
    assert [score for _, score in answer] == pytest.approx(scores[rows], abs=1e-4)


@given(st.integers(0, 999), st.integers(1, 60), st.integers(1, 60), st.integers(1, 20))
def test_ranking_equals_a_stable_sort(seed, size, count, step):
    scores = np.random.default_rng(seed).integers(-4, 4, (3, size)).astype(np.float32)
    count = min(count, size)
    places, values = best_scores(lambda span: scores[:, span], 3, size, count, step)
    np.testing.assert_array_equal(places, np.argsort(-scores, kind="stable")[:, :count])
    np.testing.assert_array_equal(search_module.highest(scores[0], count), places[0])
    np.testing.assert_array_equal(values, np.take_along_axis(scores, places, 1))


def test_many_words_at_once(space):
    for row, answer in enumerate(space.neighbours(WORDS[:30], 5)):
        assert_best(answer, COSINES[row], [row])
    assert len(space.most_similar("w0", topn=10**30)) == 199
    assert space.neighbours([]) == []
    np.testing.assert_array_equal(space[["w3", "w1"]], VECTORS[[3, 1]])


def test_candidates_limit_the_answers(space):
    answer = space.most_similar("w4", topn=5, candidates=[*WORDS[::4], "w8", "unknown"])
    assert_best(answer, COSINES[4], [4], range(0, 200, 4))
    with pytest.raises(QueryError, match="none of the candidates"):
        space.most_similar("w4", candidates=["unknown"])


def test_analogies(space):
    questions = [(0, 1, 2), (7, 3, 9)]
    asked = [[WORDS[row] for row in question] for question in questions]
    added, multiplied = space.analogies(asked, 5), space.analogies(asked, 5, "3cosmul")
    near, units = (COSINES + 1) / 2, unit(VECTORS)
    for (a, a2, b), by_sum, by_product in zip(questions, added, multiplied, strict=True):
        assert_best(by_sum, units @ unit(units[a2] - units[a] + units[b]), [a, a2, b])
        assert_best(by_product, near[a2] * near[b] / (near[a] + 1e-3), [a, a2, b])


def test_cosmul_does_not_shift_the_cosines_of_positive_scores():
    near = unit(abs(VECTORS)) @ unit(abs(VECTORS)).T
    answer = Space(Embedding(WORDS, csr_array(abs(VECTORS)))).analogy(*WORDS[:3], 5, "3cosmul")
    assert_best(answer, near[1] * near[2] / (near[0] + 1e-3), [0, 1, 2])


def test_embedded_texts_are_queries(space):
    mean = VECTORS[[1, 2, 2]].mean(0)
    np.testing.assert_allclose(space.embed("W1, w2 nothing w2.", "mean"), mean, atol=1e-6)
    known, unknown = space.neighbours(space.embed([["w1", "w2", "w2"], "nothing"], "mean"), 5)
    assert_best(known, unit(VECTORS) @ unit(mean), [])
    assert unknown == []
    with pytest.raises(QueryError, match="12 finite numbers"):
        space.most_similar(np.ones(3))
    with pytest.raises(QueryError, match="not None"):
        space.embed([None])


def test_text_is_cut_by_the_models_own_tokenizer(tmp_path):
    (tmp_path / "text").write_text("The cat, the Cat.\nA cat, a hat\n")
    cut = {"words": ["the", "cat"], "words-cased": ["The", "Cat"], "split": ["The", "Cat."]}
    for tokenizer, words in cut.items():
        model = embzoo.build(f"{tokenizer}|min1|explicit", tmp_path / "text")
        assert model.tokenize("The Cat.") == words
        np.testing.assert_allclose(model.embed("The Cat.", "mean"), model[words].mean(0), atol=1e-6)
    assert embzoo.apply(model, "fold").tokenize("The Cat.") == ["the", "cat."]


def test_phrases_join_greedily_by_pass_and_within_lines():
    space = Space(Embedding(["new"], VECTORS[:1], phrases=PHRASES))
    assert space.tokenize("New York Times") == ["new_york_times"]
    assert space.tokenize("new\nyork times") == ["new", "york_times"]
    assert space.tokenize(["new", "new", "york", "york"]) == ["new", "new_york", "york"]


def test_commands(tmp_path):
    model = model_of(tmp_path, dict(zip(WORDS, VECTORS.tolist(), strict=True)), phrases=PHRASES)
    (tmp_path / "some").write_bytes(b"\xef\xbb\xbfw5\r\nw6 \r\n\r\nnone\r\n")
    among = ["--candidates", tmp_path / "some"]
    done = run_cli("similar", model.id, "w1", "w2", *among, "--json", "--plot", tmp_path / "a.png")
    pairs = {(row["query"], row["word"]) for row in json.loads(done.stdout)}
    assert pairs == {(query, word) for query in ("w1", "w2") for word in ("w5", "w6")}
    assert "'none'" in done.stderr
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    [answer] = cli_json("analogy", model.id, "w1", "w2", "w5", *among)
    assert answer["word"] == "w6"
    best = cli_json("phrases", model.id, "-n", 1)
    assert [Phrase(**row) for row in best] == [PHRASES[0], PHRASES[2]]


def test_texts_are_cut_as_the_phrases_stage_cut_the_corpus():
    model = embzoo.build("@default|phrases|svd-d20", where="year < 1830")
    assert model.tokenize("The United States.") == ["the", "united_states"]
    vectors = model.embed(["The United States.", "Peace in Europe."], "mean")
    np.testing.assert_allclose(vectors[0], model[["the", "united_states"]].mean(0), atol=1e-6)
    assert [len(near) for near in model.neighbours(vectors)] == [10, 10]
    assert model.respell(["United States"], print) == ["united_states"]


@given(st.integers(0, 999), st.integers(1, 30), st.sampled_from([1, 0.5, 0.02]), st.integers(1, 40))
def test_the_int8_pass_changes_no_answer(monkeypatch, seed, count, share, width):
    random = np.random.default_rng(seed)
    vectors = (random.standard_cauchy((1500, width)) + seed % 7).astype(np.float32)
    vectors[::9] = vectors[1]
    pool = None if share == 1 else np.union1d(np.flatnonzero(random.random(1500) < share), [40])
    count, query = min(count, len(vectors if pool is None else pool)), unit(vectors)[seed % 3]
    scales = 1 / np.linalg.norm(vectors, axis=1)
    rows = np.arange(1500) if pool is None else pool
    expected = rows[np.argsort(-np.vecdot(vectors[rows], query) * scales[rows], kind="stable")]
    monkeypatch.setattr(search_module, "_VALUES_PER_THREAD", 100)
    search = search_module.Search(vectors, scales)
    for search._queries in (0, 1000):
        np.testing.assert_array_equal(search.nearest(query, pool, count)[0], expected[:count])


def test_a_list_of_candidates_may_change_between_queries(space):
    candidates = ["w1", "w2", "nothing"]
    for expected in ({"w1", "w2"}, {"w1", "w2"}, {"w1", "w3"}):
        candidates[1] = max(expected)
        with pytest.warns(embzoo.EmbzooWarning, match="Left out 1"):
            assert dict(space.most_similar("w0", candidates=candidates)).keys() == expected


def test_suggestions_are_made_only_when_the_error_is_read(space, monkeypatch):
    asked = []
    monkeypatch.setattr(Space, "_suggestions", lambda _, word: asked.append(word) or " Hint.")
    with pytest.raises(KeyError) as error:
        space["w1x"]
    assert not asked
    assert (
        str(pickle.loads(pickle.dumps(error.value))) == "The model has no vector for 'w1x'. Hint."
    )
