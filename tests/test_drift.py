import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ortho_group

import embzoo
from corpora import topic_lines, topic_of, write_lines
from embzoo.artifacts.embedding import procrustes
from embzoo.errors import CorpusError, QueryError, RegistryError, UnknownWordError
from embzoo.studies import alignment
from support import cli_json, run_cli, store_child

SPEC = "ppmi|svd-d20"
SWAP = {"t0w3": "t1w4", "t1w4": "t0w3"}


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    """Models of two random halves of a corpus, and of each with two words swapped."""
    folder = tmp_path_factory.mktemp("drift")
    lines = topic_lines(8000, topics=12, words_per_topic=40)
    texts = {"a": lines[::2], "b": lines[1::2]}
    for name, text in list(texts.items()):
        texts[f"{name}-swapped"] = [[SWAP.get(word, word) for word in line] for line in text]
    return {
        name: embzoo.build(
            SPEC, write_lines(folder / name, text), name=name, registry=folder / "zoo"
        )
        for name, text in texts.items()
    }


def altered(model, home, **fields):
    return store_child(model, replace(model.embedding, **fields), key=list(fields), registry=home)


@given(st.integers(0, 999), st.integers(2, 30), st.integers(0, 5))
def test_procrustes_recovers_a_known_rotation(seed, dimensions, extra):
    rotation = ortho_group.rvs(dimensions + extra, random_state=seed)[:dimensions]
    narrow = np.random.default_rng(seed).normal(size=(200, dimensions))
    wide = narrow @ rotation
    assert procrustes(narrow, wide) == pytest.approx(rotation, abs=1e-5)
    back = wide @ procrustes(wide, narrow)
    assert back == pytest.approx(np.pad(narrow, [(0, 0), (0, extra)]), abs=1e-4)


def test_a_rotated_model_has_not_changed_and_is_stored_turned_back(zoo, home):
    model, rotation = zoo["a"], ortho_group.rvs(20, random_state=0).astype(np.float32)
    turned = altered(
        model, home, vectors=model.vectors @ rotation, contexts=model.contexts @ rotation
    )
    result = embzoo.drift(model, turned, store="back")
    assert result.changed == 0
    assert (result.typical.cosine, result.typical.overlap) == pytest.approx((1, 1), abs=1e-5)
    child = embzoo.load("back")
    assert (child.id, child.manifest["parent"]) == (result.aligned, turned.id)
    assert child.spec.endswith(f"|align-model={model.id}")
    assert np.allclose(child.vectors, model.vectors, atol=1e-4)
    assert np.allclose(child.contexts, model.contexts, atol=1e-4)
    assert child.singular_values is None


@pytest.mark.parametrize(("by", "control"), [("both", None), ("both", False), ("cosine", False)])
def test_swapped_words_come_first_and_random_halves_show_no_such_change(zoo, by, control):
    halves = embzoo.drift(zoo["a"], zoo["b"], by=by, control=control)
    assert halves.changed == 0
    for swapped in ("a-swapped", "b-swapped"):
        top = embzoo.drift(zoo["a"], zoo[swapped], by=by, control=control).words
        assert {change.word for change in top[:2]} == set(SWAP)
        assert [(c.changed, c.q is None) for c in top[:2]] == [
            (control is not False, control is False)
        ] * 2
        assert control is False or top[1].score > 2 * halves.words[0].score
        for change in top[:2]:
            before, after = ({*map(topic_of, side[:3])} for side in change.neighbours)
            assert (before, after) == ({topic_of(change.word)}, {topic_of(SWAP[change.word])})


def test_the_measures_match_their_definitions(zoo, monkeypatch):
    monkeypatch.setattr(alignment, "_WORDS_PER_TASK", 50)
    a, b = zoo["a"], zoo["b"]
    result = embzoo.drift(a, b, min_count=60, control=False, store="b-on-a", topn=999)
    aligned, judged = embzoo.load("b-on-a", registry=a.folder.parents[1]), result.words
    frequent = {change.word for change in judged}
    assert len(frequent) == result.judged < result.shared
    assert [c.score for c in judged] == sorted((c.score for c in judged), reverse=True)
    for change in judged[::7]:
        word, size = change.word, result.overlap_neighbours
        one, other = (
            set([w for w, _ in m.most_similar(word, topn=999) if w in frequent][:size])
            for m in (a, b)
        )
        lengths = np.linalg.norm(a[word]) * np.linalg.norm(aligned[word])
        fitted = a[word] @ aligned[word] / lengths
        assert change.cosine < fitted + 0.05 and (change.cosine > 0.9 or not topic_of(word))
        assert change.overlap == len(one & other) / size
        assert change.counts == tuple(m.embedding.counts[m.index[word]] for m in (a, b))
        assert min(change.counts) >= 60
        assert all(word not in side for side in change.neighbours)


def test_rare_words_move_most_and_still_do_not_top_the_list(zoo):
    result = embzoo.drift(zoo["a"], zoo["b-swapped"], min_count=1, topn=999, control=False)
    furthest = min(result.words, key=lambda change: change.cosine)
    assert furthest.word not in SWAP and min(furthest.counts) < 20
    assert {change.word for change in result.words[:2]} == set(SWAP)


def test_only_the_text_reveals_a_change_to_every_word(zoo, tmp_path):
    words = [word for word in zoo["b"].words if topic_of(word)]
    mixed = dict(zip(words, np.random.default_rng(0).permutation(words), strict=True))
    lines = topic_lines(4000, topics=12, words_per_topic=40, seed=1)
    text = write_lines(tmp_path / "mixed.txt", [[mixed.get(w, w) for w in line] for line in lines])
    other = embzoo.build(SPEC, text)
    assert embzoo.drift(zoo["a"], other, control=False).changed == 0
    result = embzoo.drift(zoo["a"], other)
    assert result.changed > 0.8 * result.judged
    assert embzoo.Registry().ids() == [other.id]


def test_a_text_is_found_in_the_cache_or_as_given_or_else_it_is_an_error(zoo, tmp_path):
    lines = topic_lines(3000, topics=12, words_per_topic=40)
    path = write_lines(tmp_path / "text", lines[1:])
    moved, listed = embzoo.build(SPEC, path), embzoo.build(SPEC, lines)
    before = embzoo.drift(zoo["a"], moved)
    path = path.rename(tmp_path / "moved")
    assert embzoo.drift(zoo["a"], moved) == before and embzoo.drift(zoo["a"], listed).threshold
    shutil.rmtree(moved.home / "cache")
    for model in (moved, listed):
        with pytest.raises(CorpusError, match="--corpus"):
            embzoo.drift(zoo["a"], model)
    with pytest.raises(CorpusError, match="hash differs"):
        embzoo.drift(zoo["a"], listed, corpus=path)
    assert embzoo.drift(zoo["a"], moved, corpus=path) == before == embzoo.drift(zoo["a"], moved)


def test_unrelated_vectors_do_not_look_aligned():
    random, words = np.random.default_rng(0), [f"w{n}" for n in range(300)]
    one, other = (embzoo.import_vectors(words, random.normal(size=(300, 100))) for _ in "ab")
    with pytest.warns(embzoo.EmbzooWarning, match="tests none"):
        result = embzoo.drift(one, other)
    assert abs(result.typical.cosine) < 0.05 and result.changed == 0 and result.threshold is None


def test_models_without_counts_or_of_other_sizes_are_compared(zoo, home):
    lacking = ["contexts", "singular_values", "counts"]
    wider = np.hstack([zoo["b-swapped"].vectors] * 2)
    other = altered(zoo["b-swapped"], home, vectors=wider, **dict.fromkeys(lacking))
    for pair in ((zoo["a"], other), (other, zoo["a"])):
        top = embzoo.drift(*pair, topn=2, control=False).words
        assert {change.word for change in top} == set(SWAP)
        assert None in top[0].counts


def test_a_word_that_is_asked_for_is_shown_even_if_rare(zoo, tmp_path):
    a, b, picture = zoo["a"], zoo["b-swapped"], tmp_path / "drift.svg"
    rare, swapped = embzoo.drift(
        a, b, words=["t2w39", "t0w3"], min_count=60, control=False, plot=picture
    ).words
    assert (rare.word, rare.score, rare.changed) == ("t2w39", None, False)
    assert topic_of(rare.neighbours[1][0]) == "t2"
    ranked = {c.word: c.score for c in embzoo.drift(a, b, min_count=60, control=False).words}
    assert swapped.score == pytest.approx(ranked["t0w3"])
    assert ">t2w39<" in picture.read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"words": "t0w33x"}, UnknownWordError, "a: .*no vector for 't0w33x'. Did you mean"),
        ({"min_count": 10**6}, QueryError, "Only 0 words occur.*Lower --min-count"),
        ({"by": "angle"}, QueryError, "cosine, overlap or both"),
        ({"topn": 0}, QueryError, "at least one word"),
        ({"store": "../out"}, RegistryError, "cannot be a name"),
        ({"plot": "drift.png", "topn": 500}, QueryError, "A picture holds"),
    ],
)
def test_mistakes_are_named(zoo, options, error, message):
    with pytest.raises(error, match=message):
        embzoo.drift("a", "b", registry=zoo["a"].folder.parents[1], **options)


def test_models_that_cannot_be_aligned_are_refused(zoo):
    with pytest.raises(QueryError, match="share 23 words, and aligning 20 dimensions takes 40"):
        embzoo.drift(zoo["a"], embzoo.build(SPEC, topic_lines(topics=1)))
    with pytest.raises(QueryError, match=r"sparse.*svd in place of explicit"):
        embzoo.drift(zoo["a"], embzoo.build("explicit", topic_lines()))


def test_the_command(zoo):
    command = ["drift", "a", "b-swapped", "--registry", zoo["a"].folder.parents[1]]
    printed = cli_json(*command, "-n", 2)
    assert {change["word"] for change in printed["words"]} == set(SWAP)
    assert run_cli(*command).stdout.count(" * ") == printed["changed"] >= 2
