"""Probabilities of sentences, against their definitions."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import embzoo
from embzoo.errors import QueryError

pytest.importorskip("embzoo_lm", reason="needs embzoo-lm installed")
MODELS = ["ngram3", "nnlm-d16-epochs8-samples32", "rnnlm-d16-epochs8-samples32"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("EMBZOO_HOME", str(tmp_path / "home"))


def slow_kneser_ney(lines, order, known):
    lines = [["<s>", *(w if w in known else "<hole>" for w in line)] for line in lines]
    raw = Counter(
        tuple(line[at : at + n])
        for line in lines
        for n in range(1, order + 1)
        for at in range(len(line) - n + 1)
    )
    before = Counter(gram[1:] for gram in raw)
    counts = {
        gram: raw[gram] if len(gram) == order or gram[0] == "<s>" else before[gram]
        for gram in raw
        if gram[-1] in known
    }

    @cache
    def probability(history, word):
        level = {gram: count for gram, count in counts.items() if len(gram) == len(history) + 1}
        after = {gram[-1]: count for gram, count in level.items() if gram[:-1] == history}
        if not history:
            return after[word] / sum(after.values())
        ones, twos = (list(level.values()).count(n) for n in (1, 2))
        discount = ones / (ones + 2 * twos) if ones and twos else 0.5
        lower = probability(history[1:], word)
        own = max(after.get(word, 0) - discount, 0) + discount * len(after) * lower
        return own / sum(after.values()) if after else lower

    def score(line):
        line = ["<s>", *(w if w in known else "<hole>" for w in line)]
        return [
            np.log(probability(tuple(line[max(at - order + 1, 0) : at]), word))
            if word in known
            else np.nan
            for at, word in enumerate(line)
            if at
        ]

    return score


LINES = st.lists(st.lists(st.sampled_from("abcdefgh"), min_size=1, max_size=7), max_size=12)


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(LINES, LINES, st.integers(2, 5))
def test_the_ngram_model_is_kneser_ney_and_sums_to_one(lines, asked, order):
    lines = [list("ababa"), ["b", "rare", "b"], *lines]
    model = embzoo.build(f"min3|ngram{order}", lines)
    known = model.embedding.language_model.header.words
    slow = slow_kneser_ney(lines, order, known)
    for line, scores in zip(lines + asked, model.log_probabilities(lines + asked), strict=True):
        np.testing.assert_allclose(scores, slow(line), atol=1e-5)
        endings = model.log_probabilities([[*line, word] for word in known])
        assert sum(np.exp(one[-1]) for one in endings) == pytest.approx(1, abs=1e-5)


def test_passes_change_no_byte_and_rows_are_next_word_probabilities(monkeypatch, tmp_path):
    from embzoo_lm import kneser_ney

    lines = agreeing_lines()
    whole = embzoo.build("ngram2", lines)
    row = whole["s1"][whole.context_words.index("x1")]
    assert row == pytest.approx(np.exp(whole.log_probabilities("s1 x1")[1]))
    whole = embzoo.build("ngram4", lines)
    monkeypatch.setattr(kneser_ney, "_MOST_PER_PASS", 300)
    monkeypatch.setattr(kneser_ney, "_CHUNK", 1000)
    split = embzoo.build("ngram4", lines, registry=tmp_path / "other")
    assert split.manifest["files"] == whole.manifest["files"]


def agreeing_lines():
    """The third word repeats the first one's number, so only a history of two tells it."""
    numbers = np.random.default_rng(0).integers(4, size=(3000, 2))
    return [[f"s{a}", f"x{b}", f"v{a}", "end"] for a, b in numbers] + [["end", "end"]]


@pytest.mark.parametrize("spec", MODELS)
def test_a_stored_model_scores_sentences(spec, tmp_path):
    built = embzoo.build(f"holdout0.1|{spec}|nrm", agreeing_lines())
    model = embzoo.load(built.save(tmp_path / "saved"))
    words = model.embedding.language_model.header.words
    for history in ([], ["s1"], ["s2", "x0"]):
        endings = model.log_probabilities([[*history, word] for word in words])
        assert sum(np.exp(one[-1]) for one in endings) == pytest.approx(1, abs=1e-4)
    alone = model.log_probabilities("s1 x0 unheard v1")
    assert np.isnan(alone).tolist() == [False, False, True, False]
    # Enough of them to cross the blocks in which a network reads.
    for scores in model.log_probabilities(["s1 x0 unheard v1", "s3 x3"] * 50)[::2]:
        np.testing.assert_allclose(scores, alone, atol=1e-5)

    rows = [
        f"{a}{b},s{a} x{b} _____ end,v{a},v{(a + 1) % 4}{'-end' * b},a"
        for a in range(4)
        for b in range(4)
    ]
    (tmp_path / "gaps.csv").write_text("\n".join(["id,question,a,b,answer", *rows]))
    gaps, text = embzoo.evaluate(built, [tmp_path / "gaps.csv", "perplexity"])
    assert (gaps["score"], gaps["rule"]) == (1, "probability of the sentence")
    # Two choices in four words give 2; a network takes the first word from all 13, and gets 2.8.
    assert 1.95 < text["perplexity"] < (2.05 if spec == "ngram3" else 3.2)


def test_knowing_fewer_words_gives_no_better_perplexity():
    models = [embzoo.build(f"holdout0.1|top{n}|ngram3", agreeing_lines()) for n in (4, 100)]
    few, every = (row["perplexity"] for row in embzoo.evaluate(models, "perplexity"))
    assert few > 1.5 * every


def test_other_models_say_that_they_cannot():
    with pytest.raises(QueryError, match="no language model"):
        embzoo.build("holdout|svd-d2", agreeing_lines()).log_probabilities("s1 x1")
