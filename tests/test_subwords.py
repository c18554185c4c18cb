"""Vectors from spelling, against a dense float64 regression and on made-up morphology."""

import pickle
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import embzoo
from embzoo.errors import RegistryError, SpecError, UnknownWordError
from embzoo.plugin import Embedding, NGrams, PostProcessor, unit
from embzoo.runtime.resources import temporary_job
from embzoo_builtins.postprocessors.ridge import DualRidge
from embzoo_builtins.postprocessors.subwords import Spelling
from plugin_support import own_catalog, run  # noqa: F401
from reading import write
from support import cli_error, run_cli

WORDS = st.lists(st.text("abÉß1語😀", max_size=7), min_size=1, max_size=12)
ENDINGS = ("", "ed", "ing", "er", "est")


def made_up(random, count, length=6):
    letters = random.choice(list("abcdefghijklmnopqrstuvwxyz"), (count, length))
    return list(map("".join, letters))


STEMS = made_up(np.random.default_rng(0), 120)


def inflected_lines():
    """A line keeps to the stems of one of 12 topics, and no stem ever ends in -ish."""
    random = np.random.default_rng(1)
    return [
        [STEMS[n % 12 + 12 * random.integers(10)] + random.choice(ENDINGS) for _ in range(8)]
        for n in range(2400)
    ]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return embzoo.build(
        "@default|svd-d24", inflected_lines(), registry=tmp_path_factory.mktemp("zoo")
    )


def nearest_topic(model, vector):
    [(word, _)] = model.most_similar(vector, topn=1)
    return STEMS.index(word[:6]) % 12


def ngrams_of(word, least, most):
    marked = f"<{word.lower()}>"
    pieces = {
        marked[at : at + n] for n in range(least, most + 1) for at in range(len(marked) - n + 1)
    }
    return {piece for piece in pieces - {"<", ">"} if not any(map(str.isdigit, piece))}


def features(words, others, least=3, most=6):
    known = [ngrams_of(word, least, most) for word in words]
    columns = sorted(set().union(*known))
    weights = [np.log((len(words) + 1) / sum(piece in own for own in known)) for piece in columns]
    rows = [[piece in ngrams_of(word, least, most) for piece in columns] for word in others]
    return unit(np.array(rows, float).reshape(len(others), -1) * weights)


@given(WORDS, WORDS, st.integers(1, 4), st.integers(0, 3))
def test_features_equal_the_obvious_ones(words, others, least, more):
    ngrams, lengths = NGrams(words, (least, least + more)), (least, least + more)
    products = (ngrams.features_of(others) @ ngrams.features.T).toarray()
    wanted = features(words, others, *lengths) @ features(words, words, *lengths).T
    np.testing.assert_allclose(products, wanted, atol=1e-5)


@pytest.mark.parametrize("width", [5, 32])
def test_the_regression_equals_a_dense_solve(width):
    random = np.random.default_rng(width)
    words = [stem + ending for stem in STEMS[:30] for ending in ENDINGS] + ["7", "zzzzq"]
    targets, noise = random.normal(size=(len(words), width)), 1 + 9 * random.random(len(words))
    noise[::7] = np.inf
    kernel = features(words, words) @ features(words, words).T
    wanted = np.linalg.solve(kernel + np.diag(noise.clip(max=1e12)), targets)
    solution, guesses = DualRidge(NGrams(words, (3, 6))).fit(targets, noise)
    np.testing.assert_allclose(solution, wanted, atol=0.04)
    np.testing.assert_allclose(guesses, (kernel - np.diag(kernel.diagonal())) @ wanted, atol=0.04)


def trust(words, vectors):
    with temporary_job(1) as job:
        result = Spelling().apply(Embedding(words, vectors.astype(np.float32)), job)
        assert (result.subwords is None) == (job.facts["trust"] == 0)
        return job.facts["trust"]


def test_spelling_is_seldom_trusted_by_chance_and_is_when_it_predicts():
    words = [stem + ending for stem in STEMS for ending in ENDINGS]
    alarms = found = 0
    for random in map(np.random.default_rng, range(100)):
        noise = random.normal(size=(len(words), 16)) + 1
        alarms += trust(words, noise) > 0
        found += trust(words, noise + 0.5 * random.normal(size=(120, 16)).repeat(5, 0)) > 0
    assert alarms <= 2 and found >= 95


@pytest.mark.parametrize(
    "spell", [str, "sku-{}".format, made_up(np.random.default_rng(2), 600).__getitem__]
)
def test_item_ids_are_left_alone(spell):
    random = np.random.default_rng(0)
    baskets = [[spell(50 * (n % 12) + i) for i in random.integers(50, size=8)] for n in range(1500)]
    model, plain = (embzoo.build(spec, baskets) for spec in ("@default", "@default|no-subwords"))
    assert model.manifest["files"] == plain.manifest["files"]
    with pytest.raises(UnknownWordError):
        model.vector(spell(5) + "999")


def test_an_unseen_word_lands_among_its_stems_topic(stored):
    for model in (stored, pickle.loads(pickle.dumps(stored))):
        topics = [nearest_topic(model, model.vector(stem + "ish")) for stem in STEMS]
        assert topics == [n % 12 for n in range(120)]
    unseen = STEMS[0] + "ish"
    assert unseen not in stored and stored.vector(STEMS[0]).tolist() == stored[STEMS[0]].tolist()
    for ask in (stored.__getitem__, stored.most_similar):
        with pytest.raises(KeyError, match="compose"):
            ask(unseen)
    with pytest.raises(KeyError, match="no vector"):
        stored.vector("語語語")
    means = stored.embed([[unseen, "語語語", STEMS[1]], ["語語語"]], "mean")
    np.testing.assert_allclose(2 * means[0], stored.vector(unseen) + stored[STEMS[1]], atol=1e-5)
    assert not means[1].any()


def test_the_table_is_about_as_large_as_the_vectors_and_needs_no_numba(stored, tmp_path):
    sizes = {name: file["bytes"] for name, file in stored.manifest["files"].items()}
    assert sizes["subwords.npy"] + sizes["spelling.npy"] < 1.15 * sizes["vectors.npy"]
    code = (
        f"import embzoo, sys; embzoo.load({str(stored.save(tmp_path / 'm'))!r})"
        f".vector('{STEMS[0]}ish'); print('numba' in sys.modules)"
    )
    assert run(sys.executable, "-c", code).strip() == "False"


def test_the_command_says_that_it_composed_a_word(stored, tmp_path):
    home = "--registry", stored.home
    done = run_cli("similar", stored.id, STEMS[0] + "ish", "--plot", tmp_path / "a.svg", *home)
    assert "spelling stands for it" in done.stderr and STEMS[0] in done.stdout
    assert STEMS[0] + "ish" in (tmp_path / "a.svg").read_text()
    assert "no vector" in cli_error("similar", stored.id, "語語語", *home)


def test_keeping_unknown_items_composes_them_but_offers_no_new_answer(stored, tmp_path):
    pairs = "".join(f"{STEMS[0]}ish {STEMS[n]} {int(n % 12 == 0)}\n" for n in range(1, 120))
    path = write(tmp_path / "pairs.txt", pairs + f"語語語 {STEMS[0]} 0\n")
    [kept] = embzoo.evaluate(stored, path, unknown="keep", store=False)
    assert kept["score"] > 0.4 and kept["coverage"] == pytest.approx(119 / 120)
    questions = "".join(f"{STEMS[0]} {STEMS[0]}ish {s} {s}ish\n" for s in STEMS[1:])
    scores = embzoo.evaluate(
        stored, write(tmp_path / "q.txt", questions), unknown="keep", store=False
    )
    assert [row["score"] for row in scores] == [0, 0]


@pytest.mark.parametrize("spec", ["nrm", "nrm-by=col", "eig1", "w+c", "fold", "reversed"])
def test_later_stages_carry_the_table_along(stored, spec, home):
    @embzoo.register
    class Reversed(PostProcessor):
        name, spends = "reversed", frozenset({"spectrum", "contexts"})

        def apply(self, embedding, job):
            return Embedding(embedding.words, -embedding.vectors[:, :1:-1])

    child = embzoo.apply(stored, spec, registry=home)
    topics = [nearest_topic(child, child.vector(stem + "ish")) for stem in STEMS[:24]]
    assert topics == [n % 12 for n in range(24)]


def test_imported_vectors_gain_unseen_words_and_may_stay_as_they_are(stored, tmp_path):
    imported = embzoo.import_vectors(*stored.export(tmp_path / "a.bin"))
    child = embzoo.apply(imported, "subwords0")
    np.testing.assert_array_equal(child.vectors, imported.vectors)
    assert nearest_topic(child, child.vector(STEMS[5] + "ish")) == 5
    with pytest.raises(SpecError, match="twice"):
        embzoo.apply(child, "subwords")


def test_rare_words_move_further_than_frequent_ones_and_keep_their_length(stored):
    counts = np.where(np.arange(len(stored)) % 2, 5, 50_000)
    noise = np.random.default_rng(0).normal(0, stored.vectors.std(), stored.vectors.shape)
    before = replace(stored.embedding, counts=counts, vectors=np.float32(stored.vectors + noise))
    with temporary_job() as job:
        after = Spelling().apply(before, job).vectors
    cosines = np.vecdot(unit(before.vectors), unit(after))
    assert cosines[::2].min() > 0.995 and cosines[1::2].mean() < 0.95
    np.testing.assert_allclose(*(np.linalg.norm(v, axis=1) for v in (before.vectors, after)), 1e-4)


def test_a_table_that_does_not_fit_its_words_is_damage(stored):
    subwords = stored.embedding.subwords
    with pytest.raises(RegistryError, match="damaged"):
        replace(subwords, table=subwords.table[1:]).compose(["word"])
