import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import reference
from corpora import topic_lines, write_lines
from embzoo.artifacts.marks import HOLE, LINE_END
from support import association_of


def counted(spec, corpus, **resources):
    with association_of(spec, corpus, **resources) as (found, _):
        return found.corpus.words, found.counts.to_scipy().toarray()


@given(
    lines=st.lists(st.lists(st.sampled_from("abcdefghijkl"), max_size=14), max_size=12),
    size=st.integers(1, 6),
    kind=st.sampled_from(["", "dyn", "harm"]),
    least=st.integers(1, 3),
    delete=st.booleans(),
)
def test_counts_equal_a_brute_force_count(lines, size, kind, least, delete):
    lines = [*lines, ["a", "a", "a"]]
    words, counts = counted(f"min{least}|win{size}|{kind}|{'del' * delete}", lines)
    assert words == reference.vocabulary(lines, least)
    expected = reference.count(lines, words, reference.weights(kind, size), delete)
    np.testing.assert_allclose(counts, expected, rtol=1e-6)


def test_a_line_longer_than_a_batch_is_not_cut(tmp_path, monkeypatch):
    monkeypatch.setattr("embzoo.corpus.batches.BATCH_BYTES", 1000)
    lines = topic_lines(lines=1, words_per_topic=900, length=25_000)
    words, counts = counted("win3", write_lines(tmp_path / "long.txt", lines))
    np.testing.assert_array_equal(counts, reference.count(lines, words, np.ones(3)))


@pytest.mark.parametrize("options", ["", "-rule=word2vec", "-draws2", "-draws12", "-draws19"])
@pytest.mark.parametrize("clean", ["", "-clean"])
def test_subsampled_counts_equal_a_count_of_the_drawn_text(options, clean):
    spec = f"min12|win3|harm|sub1e-3{options}{clean}"
    with association_of(spec, topic_lines(300)) as (found, _):
        assert HOLE in found.corpus.tokens
        window, words, tokens = found.window, found.corpus.words, found.corpus.tokens
        expected = 0
        for number in range(window.draws):
            drawn = window.draw(tokens, 0, len(tokens), number)
            assert (len(drawn) == len(tokens)) == window.clean
            lines = np.split(drawn, np.flatnonzero(drawn <= LINE_END) + 1)
            lines = [[None if t == HOLE else words[t] for t in line[:-1]] for line in lines]
            expected += reference.count(lines, words, window.weights) / window.draws
        np.testing.assert_allclose(found.counts.to_scipy().toarray(), expected, rtol=1e-6)


@pytest.mark.parametrize(("rule", "kept"), [("paper", 0.5), ("word2vec", 0.75)])
def test_a_word_at_four_times_the_threshold_is_kept_at_its_rate(rule, kept):
    with association_of(f"sub0.125-rule={rule}", [["a", "b"] * 20_000]) as (found, _):
        drawn = found.window.draw(found.corpus.tokens, 0, 40_000, 0)
    assert len(drawn) / 40_000 == pytest.approx(kept, abs=0.01)


@pytest.mark.parametrize("draws", [2, 16])
def test_threads_and_memory_change_no_count(draws):
    lines, spec = topic_lines(), f"dyn|sub1e-3-draws{draws}"
    _, tight = counted(spec, lines, threads=1, memory="16K")
    _, ample = counted(spec, lines, threads=3)
    assert tight.tobytes() == ample.tobytes()
