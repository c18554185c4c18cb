"""The permutation test behind contrast, trend and drift: its kernels, false alarms and power."""

import shutil
import zipfile
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

import embzoo
from corpora import topic_lines, topic_of
from embzoo.corpus.encode import encode
from embzoo.corpus.sources import find_source
from embzoo.errors import CorpusError, QueryError, RegistryError
from embzoo.runtime.resources import temporary_job
from embzoo.studies import usage_kernels as kernels
from reading import write
from support import cli_json, run_cli

SPEC = "ppmi|svd-d12"
SWAP = {"t0w1": "t1w1", "t1w1": "t0w1"}
SHUFFLES = 20
pytestmark = pytest.mark.xdist_group("contrast")


def table():
    """200 documents. Each of 20 authors has words of their own, and from 2000 a pair is swapped."""
    random, lines = np.random.default_rng(0), topic_lines(4000)
    by_document, by_author = (
        [random.permutation(n) % 2 for _ in range(SHUFFLES)] for n in (200, 20)
    )
    quirks = [
        dict(
            zip(
                (f"t2w{n}" for n in range(20)),
                (f"t{2 + a % 2}w{n}" for n in random.permutation(20)),
                strict=True,
            )
        )
        for a in range(20)
    ]
    rows = []
    for n in range(200):
        swap = quirks[n % 20] | (SWAP if n >= 100 else {})
        text = "\n".join(" ".join(swap.get(w, w) for w in line) for line in lines[n::200])
        rows.append(
            {"text": text, "year": 1900 + n, "date": f"{1900 + n}-01-31", "author": f"A{n % 20}"}
        )
        rows[-1] |= {f"d{s}": int(labels[n]) for s, labels in enumerate(by_document)}
        rows[-1] |= {f"a{s}": int(labels[n % 20]) for s, labels in enumerate(by_author)}
    return rows


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return embzoo.build(SPEC, table(), name="m", registry=tmp_path_factory.mktemp("zoo"))


@given(st.lists(st.integers(-3, 4), max_size=30))
def test_contexts_equal_the_obvious_ones(tokens):
    tokens = np.array([*tokens, -3], np.int32)
    rows = np.random.default_rng(0).normal(size=(5, 128)).astype(np.float32)
    wanted = np.zeros((5, 128))
    for at, word in enumerate(tokens):
        vector = np.zeros(128)
        for other in range(max(at - 5, 0), min(at + 6, len(tokens))):
            between = tokens[min(at, other) : max(at, other) + 1]
            if between.min() >= -1 and word >= 0 and word != tokens[other] >= 0:
                vector += rows[tokens[other]] / abs(at - other)
        wanted[max(word, 0)] += vector / (np.linalg.norm(vector) or 1)
    sums, _ = kernels.context_sums(tokens, rows, np.arange(len(tokens)), tokens, 5)
    np.testing.assert_allclose(sums, wanted, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_permutations_approach_the_exact_test(seed):
    random = np.random.default_rng(seed)
    counts, sums = random.integers(1, 9, 9).astype(np.float32), random.normal(size=(9, 64))
    sums = (sums - counts[:, None] * sums.sum(0) / counts.sum()).astype(np.float32)

    def figures(first):
        sides = [list(first), [row for row in range(9) if row not in first]]
        one, other = (sums[side].sum(0) / counts[side].sum() for side in sides)
        distance = (one - other) @ (one - other)
        return distance * np.prod([counts[side].sum() for side in sides]), distance

    statistics, distances = np.array(list(map(figures, combinations(range(9), 4)))).T
    done, reached, distance, total = kernels.permute(
        sums, counts, np.array([4, 5]), 1, 0, 20_000, 10**9
    )
    assert reached / done == pytest.approx(np.mean(statistics >= statistics[0] - 1e-6), abs=0.015)
    assert (distance, total / done) == pytest.approx((distances[0], distances.mean()), rel=0.02)


@given(
    st.lists(st.text("abc ,\n", max_size=30), min_size=1).filter(
        lambda texts: "a" in "".join(texts)
    )
)
def test_a_whole_corpus_is_encoded_as_its_texts_are(tmp_path_factory, texts):
    rows = [{"text": "a b a a a c\nb c c, a a b"}] * 9
    model = embzoo.build(
        "phrases0-passes2|explicit", rows, registry=tmp_path_factory.getbasetemp() / "phrases"
    )
    with temporary_job(1) as job:
        documents = encode(find_source([{"text": text} for text in texts]), job)
        corpus = model.encoder.encode(documents.corpus, job)
        found = [corpus.words[token] for token in corpus.tokens if token >= 0]
    assert found == [word for text in texts for word in model.tokenize(text) if word in model]


@pytest.mark.parametrize(("labels", "cluster"), [("d", None), ("a", "author")])
def test_shuffled_labels_raise_few_alarms(model, labels, cluster):
    results = [embzoo.contrast(model, f"{labels}{n}", cluster=cluster) for n in range(SHUFFLES)]
    assert 0.02 < np.mean([word.p < 0.05 for r in results for word in r.words]) < 0.075
    assert sum(result.changed > 0 for result in results) <= 3


def test_without_their_cluster_authors_raise_alarms(model):
    assert sum(embzoo.contrast(model, f"a{n}").changed > 0 for n in range(5)) >= 3


def test_a_swap_comes_first_with_its_neighbours_and_counts(model):
    result = embzoo.contrast(model, "year < 2000", threads=1)
    assert result == embzoo.contrast(model, "year < 2000", threads=3)
    assert {word.word for word in result.words[:2] if word.changed} == set(SWAP)
    assert [w.q for w in result.words] == pytest.approx(
        false_discovery_control([w.p for w in result.words])
    )
    for word in result.words[:2]:
        topics = [{*map(topic_of, near[:3])} for near in word.neighbours.values()]
        assert topics == [{topic_of(word.word)}, {topic_of(SWAP[word.word])}]
        assert sum(word.counts.values()) == model.count(word.word)


def test_many_short_documents_are_pooled(tmp_path):
    lines = topic_lines(6000)
    rows = [
        {"g": n % 3, "text": " ".join(SWAP.get(w, w) if n % 3 == 2 else w for w in line)}
        for n, line in enumerate(lines)
    ]
    result = embzoo.contrast(embzoo.build(SPEC, rows), "g")
    assert {word.word for word in result.words[:2]} == set(SWAP) and len(result.groups) == 3
    assert embzoo.contrast("latest", "g", where="g < 2").changed == 0


def test_it_says_when_it_cannot_tell(model):
    with pytest.warns(embzoo.EmbzooWarning, match="too few occurrences of 't0w19'"):
        result = embzoo.contrast(model, "d0", words=["T0W19", "t0w0"], min_count=200)
    assert [(word.word, word.p is None) for word in result.words] == [
        ("t0w0", False),
        ("t0w19", True),
    ]
    assert result.words[0].q == result.words[0].p
    with pytest.warns(embzoo.EmbzooWarning, match="cannot fall much below 0.1"):
        embzoo.contrast(model, "year < 1903", where="year < 1906", min_count=1)
    for by, message in [
        ("year", "too few clusters"),
        ("yaer", "Did you mean 'year'"),
        ("year < 0", "1 groups"),
    ]:
        with pytest.raises(QueryError, match=message):
            embzoo.contrast(model, by)


def test_imported_vectors_serve_for_any_text(model):
    imported = embzoo.import_vectors(model.words, model.vectors)
    with pytest.raises(CorpusError, match="--corpus"):
        embzoo.contrast(imported, "year < 2000")
    assert embzoo.contrast(imported, "year < 2000", corpus=table()).words[0].word in SWAP


def test_a_trend_shows_when_a_word_turned(model, tmp_path):
    result = embzoo.trend(
        model, "date", 50, "t0w1", toward=["t0w0", "t1w0"], plot=tmp_path / "a.svg"
    )
    assert [(p.start, topic_of(p.neighbours[0])) for p in result.periods] == [
        (1900, "t0"),
        (1950, "t0"),
        (2000, "t1"),
        (2050, "t1"),
    ]
    first, second, third, _ = (period.toward["t0w0"] for period in result.periods)
    assert first.low < second.high and second.low < first.high and third.high < second.low
    assert result.p < 0.001 and "occurrences" in (tmp_path / "a.svg").read_text()
    with pytest.warns(embzoo.EmbzooWarning, match="too few"):
        assert embzoo.trend(model, "year", 2, "t0w1").periods[0].similarity.value is None


def test_a_trend_s_intervals_hold_their_level(model):
    covered = []
    for word in model.words[3:43]:
        periods = embzoo.trend(model, "d0", 1, word, toward="the0").periods
        one, other = (period.toward["the0"] for period in periods)
        covered.append(
            abs(one.value - other.value) < np.hypot(one.high - one.value, other.high - other.value)
        )
    assert np.mean(covered) >= 0.85


def test_passages():
    rows = [
        {"n": n, "text": f"Far {n} from New York, the <b> York\nminster. New\nYork"}
        for n in range(9)
    ]
    model = embzoo.build("phrases0|min1|explicit", rows)
    found = embzoo.passages(model, "far", where="n > 6", width=2)
    assert [(p.left, p.word, p.right, p.document) for p in found] == [
        ("", "Far", f"{n} from", {"number": n + 1, "n": n}) for n in (7, 8)
    ]
    assert [p.word for p in embzoo.passages(model, "from_new", topn=2)] == ["from New"] * 2
    assert [p.document["n"] for p in embzoo.passages(model, "far", near="3")] == [3]


@pytest.mark.parametrize("tokenizer", ["words", "words-cased", "words-dotless", "split"])
def test_no_chunk_that_gives_a_word_is_passed_over(tokenizer):
    text = (
        "IRMAK Café, caf&eacute; &#97;b don’t don't ﬁrst first. so\xadft <b>soft l'ami U.S.A. İki"
    )
    encoder, chunks = (
        embzoo.build(f"{tokenizer}|min1|explicit", [{"text": text}]).encoder,
        text.split(),
    )
    for place, words in enumerate(encoder.tokenize(chunks)):
        assert words and all(place in encoder.may_hold(chunks, word) for word in words)


def test_the_commands(model, tmp_path):
    home = "--registry", model.home
    command = "contrast", "m", "--by", "year < 2000", *home
    assert set(cli_json(*command)["words"][0]) >= {"word", "effect", "p", "q", "changed"}
    printed = run_cli(*command, "--plot", tmp_path / "a.svg").stdout
    assert "<0.001" in printed and "0.000 " not in printed.split("\n")[1]
    assert (
        "t1w" in run_cli("trend", "m", "--by", "year", "--step", 50, "--word", "t0w1", *home).stdout
    )
    assert set(cli_json("passages", "m", "t0w1", "-n", 1, *home)[0]) == {
        "left",
        "word",
        "right",
        "document",
    }
    near = cli_json("similar", "m", "t0w1", "--min-count", 900, *home)
    assert near and all(row["count"] == model.count(row["word"]) >= 900 for row in near)
    text = run_cli("show", "m", "--methods", *home).stdout
    assert (
        "12 dimensions by truncated SVD (Levy, Goldberg and Dagan 2015)" in text and "TACL" in text
    )


@pytest.mark.parametrize("name", ["copy", "copy.zip"])
def test_a_copy_with_its_text_gives_the_same_figures(model, tmp_path, name):
    source = embzoo.Registry(
        shutil.copytree(model.home, tmp_path / "source", ignore=lambda *_: ["cache"])
    )
    child = embzoo.apply("m", "nrm", name="child", registry=source)
    source.tag("child", "best")
    pairs = "".join(f"t0w0 t{n % 3}w{n} {n}\n" for n in range(1, 15))
    embzoo.evaluate(child, write(tmp_path / "pairs.txt", pairs))
    with pytest.raises(CorpusError, match="--corpus"):
        embzoo.copy(child, tmp_path / name, with_text=True)
    assert not (tmp_path / name).exists()
    embzoo.copy(child, tmp_path / name)
    with pytest.raises(CorpusError, match="--corpus"):
        embzoo.contrast("m", "d0", registry=tmp_path / name)
    embzoo.copy(child, tmp_path / name, with_text=True, corpus=table())
    moved = embzoo.Registry((tmp_path / name).rename(tmp_path / f"moved-{name}"))
    shutil.rmtree(source.home)
    assert moved.names() == {"m": model.id, "child": child.id} and moved.tags("child") == ["best"]
    assert moved.describe("child")["scores"] and embzoo.rebuild("m", registry=moved).identical
    options = {"by": "year < 2000", "cluster": "author"}
    assert embzoo.contrast("m", registry=moved, **options) == embzoo.contrast(model, **options)


def test_a_zip_is_only_read_and_unpacks_nothing_else(model, tmp_path):
    path = tmp_path / "a.zip"
    run_cli("copy", "m", path, "--registry", model.home)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("names/../../outside", "no")
    registry = embzoo.Registry(path)
    assert (
        registry.load("m").words == model.words and not (registry.home.parent / "outside").exists()
    )
    with pytest.raises(RegistryError, match="only be read"):
        registry.name("m", "other")
    with pytest.raises(RegistryError, match="more than a registry"):
        embzoo.copy(model, write(tmp_path / "notes.zip", "mine"))


def test_a_project_may_move_as_a_whole(tmp_path):
    for n in range(10):
        lines = topic_lines(100, seed=n)
        write(tmp_path / "a" / "texts" / "xy"[n % 2] / f"{n}.txt", "\n".join(map(" ".join, lines)))
    embzoo.build(SPEC, tmp_path / "a" / "texts", registry=tmp_path / "a" / "zoo")
    shutil.rmtree(tmp_path / "a" / "zoo" / "cache")
    result = embzoo.contrast(
        "latest", "folder", registry=(tmp_path / "a").rename(tmp_path / "b") / "zoo"
    )
    assert (result.clustered_by, [group.clusters for group in result.groups]) == ("files", [5, 5])
