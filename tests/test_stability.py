from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import embzoo
from corpora import topic_lines, topic_of, write_lines
from embzoo.artifacts import documents as documents_module
from embzoo.artifacts.marks import DOCUMENT_END
from embzoo.corpus.encode import encode
from embzoo.corpus.sources import find_source
from embzoo.errors import CorpusError, DataError, QueryError, UnknownWordError
from embzoo.model.space import Space
from embzoo.runtime.resources import temporary_job
from embzoo.studies import resampling as module
from support import cli_error, cli_json

SPEC = "ppmi|svd-d8"
DOCUMENTS = st.lists(st.lists(st.sampled_from("abcdef"), max_size=6), min_size=1).filter(any)


@pytest.fixture
def builds(monkeypatch):
    """Every model that the study builds."""
    made = []

    def spy(*arguments):
        made.append(Space(*arguments))
        return made[-1]

    monkeypatch.setattr(module, "Space", spy)
    return made


def texts(corpus):
    parts = np.split(corpus.tokens, np.flatnonzero(corpus.tokens == DOCUMENT_END) + 1)[:-1]
    return [[corpus.words[token] for token in part if token >= 0] for part in parts]


def mean_width(result):
    return np.mean([near.high - near.low for word in result.words for near in word.neighbours])


@given(DOCUMENTS, DOCUMENTS, st.lists(st.integers(0, 99), min_size=1), st.integers(1, 9))
def test_a_sample_holds_exactly_the_chosen_documents(monkeypatch, first, second, draws, span):
    monkeypatch.setattr(documents_module, "_SPAN", span)
    with temporary_job() as job:
        pool = encode(find_source(first), job).joined(encode(find_source(second), job), job)
        filled = [document for document in first + second if document]
        chosen = np.array(draws) % len(filled)
        sample = pool.take(chosen, job).corpus
        assert len(pool) == len(filled)
        assert texts(sample) == [filled[row] for row in chosen]
        counted = Counter(word for row in chosen for word in filled[row])
        assert dict(zip(sample.words, sample.counts, strict=True)) == counted


@pytest.mark.parametrize("spec", [SPEC, "ppmi|explicit", "sgns-d8"])
def test_the_figures_are_those_of_the_runs(spec, builds):
    lines = topic_lines(120)
    [word] = embzoo.stability(spec, lines, words="t0w0", runs=8, topn=12).words
    whole, *runs = builds
    counts = Counter(token for line in lines for token in line)
    assert (word.count, word.runs, len(runs)) == (counts["t0w0"], 8, 8)
    tops = [[w for w, _ in run.most_similar("t0w0", topn=999) if w in whole][:12] for run in builds]
    assert word.overlap == pytest.approx(np.mean([len({*t} & {*tops[0]}) / 12 for t in tops[1:]]))
    assert {near.word for near in word.neighbours} >= set(tops[0])
    assert any(near.runs < 8 for near in word.neighbours)
    for near in word.neighbours:
        cosines = [run.similarity("t0w0", near.word) for run in runs if near.word in run]
        error = np.sqrt(np.mean((np.array(cosines) - near.cosine) ** 2))
        interval = stats.t.interval(0.95, len(cosines) - 1, near.cosine, error)
        assert (near.count, near.runs, near.lacking) == (
            counts[near.word],
            len(cosines),
            8 - len(cosines),
        )
        assert near.cosine == pytest.approx(whole.similarity("t0w0", near.word), abs=1e-5)
        assert near.mean == pytest.approx(np.mean(cosines), abs=1e-5)
        assert [near.low, near.high] == pytest.approx(np.clip(interval, -1, 1), abs=1e-4)
        assert near.in_top == np.mean([near.word in top for top in tops[1:]])


def test_intervals_narrow_as_the_corpus_grows():
    widths = [
        mean_width(embzoo.stability("explicit", topic_lines(size), words=["t0w0", "t1w1"], runs=8))
        for size in (300, 1200, 4800)
    ]
    assert widths[0] > 1.5 * widths[1] > 1.5**2 * widths[2] > 0


def test_the_seed_alone_moves_only_what_is_random(corpus_file):
    fixed, random = (
        embzoo.stability(spec, corpus_file, words="t0w0", runs=3, vary="seed")
        for spec in ("explicit", "sub1e-2|explicit")
    )
    assert (mean_width(fixed), fixed.words[0].overlap) == (0, 1)
    assert mean_width(random) > 0


def test_the_seed_decides_the_result_and_threads_do_not(corpus_file):
    def study(**options):
        return embzoo.stability(SPEC, corpus_file, words="t0w0", runs=2, **options)

    assert study(threads=1) == study(threads=3) != study(seed=1)


def test_a_corpus_is_read_once_and_nothing_is_stored(home):
    result = embzoo.stability(SPEC, iter(topic_lines()), words="t2w0", runs=3)
    assert {topic_of(near.word) for near in result.words[0].neighbours} == {"t2"}
    assert [path for path in home.rglob("*") if path.is_file()] == []


def test_runs_without_the_word_are_counted_and_drawn(tmp_path):
    lines = [*topic_lines(200), ["rare", "t0w0"] * 5]
    result = embzoo.stability(SPEC, lines, words="rare", runs=8, plot=tmp_path / "rare.svg")
    [word] = result.words
    assert 0 < word.runs < 8
    assert max(near.in_top for near in word.neighbours) <= word.runs / 8
    assert "Neighbours of rare (5×)" in (tmp_path / "rare.svg").read_text("utf-8")


def test_an_unknown_word_costs_one_build_or_none(corpus_file, builds):
    for _ in range(2):
        with pytest.raises(UnknownWordError, match=r"'t0w0x'.*Did you mean 't0w0'"):
            embzoo.stability(SPEC, corpus_file, words=["t1w0", "t0w0x"])
        embzoo.build(SPEC, corpus_file)
    assert len(builds) == 1


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"runs": 1}, QueryError, "runs must be 2 to"),
        ({"runs": 10**9}, QueryError, "runs must be 2 to"),
        ({"topn": 0}, QueryError, "at least one neighbour"),
        ({"words": []}, QueryError, "at least one word"),
        ({"vary": "lines"}, QueryError, "documents or the seed"),
        ({"plot": "tax.docx"}, DataError, r"\.png, \.svg or \.pdf"),
        ({"plot": "tax.png", "topn": 500}, QueryError, "A picture holds"),
    ],
)
def test_a_mistake_is_refused_before_any_build(corpus_file, builds, options, error, message):
    with pytest.raises(error, match=message):
        embzoo.stability(SPEC, corpus_file, **{"words": "t0w0"} | options)
    assert not builds


def test_one_document_has_only_its_seed_to_vary():
    text = [[], [word for line in topic_lines(200) for word in line], []]
    with pytest.raises(CorpusError, match=r"one document.*--unit line.*--vary seed"):
        embzoo.stability(SPEC, text, words="t0w0")
    assert embzoo.stability(SPEC, text, words="t0w0", runs=2, vary="seed").documents == 1


def test_a_few_long_documents_earn_a_warning():
    notes, listener = [], embzoo.Listener()
    listener.noted = notes.append
    lines = topic_lines(400)
    long = [[word for line in lines[part::3] for word in line] for part in range(3)]
    embzoo.stability(SPEC, long + lines[:20], words="t0w0", runs=2, listener=listener)
    assert "about 3 of the documents" in notes[0]


def test_the_command(corpus_file, tmp_path):
    printed = cli_json("stability", SPEC, corpus_file, "--word", "t0w0", "--runs", 2, "-n", 3)
    assert (printed["runs"], printed["documents"], printed["topn"]) == (2, 1500, 3)
    assert topic_of(printed["words"][0]["neighbours"][0]["word"]) == "t0"
    single = write_lines(tmp_path / "one.txt", topic_lines(1))
    assert "one document" in cli_error("stability", single, "--word", "t0w0")


def test_a_folder_s_files_are_drawn_whole(tmp_path):
    for n in range(8):
        write_lines(
            tmp_path / f"{n}.txt", topic_lines(100, seed=n) + [["quirk", "t0w0"]] * 50 * (n == 0)
        )
    model = embzoo.build(SPEC, tmp_path / "*.txt", name="novels")
    stored = sorted(model.home.rglob("*"))
    result = embzoo.resample(lambda run: run.count("quirk"), model, runs=12)
    assert (result.estimate, result.resampled) == (50, "files") and 0 < result.lacking < 12
    assert set(result.values) <= {None, *range(50, 400, 50)}
    assert result.interval[0] < 50 < result.interval[1]
    assert sorted(model.home.rglob("*")) == stored
    assert cli_json("stability", "novels", "--word", "quirk", "--runs", 12)["words"][0]["lacking"]
