"""Rectangular counts, against dense float64 versions."""

import gzip
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import load_npz

import embzoo
import reference
from corpora import topic_lines, topic_purity, write_lines
from embzoo.errors import PluginError, SpecError
from embzoo.plugin import Contexts, Counts, Embedding, Factorizer, Form, Measure, option
from embzoo.testing import check_stage
from plugin_support import own_catalog  # noqa: F401
from support import ROOT, association_of

RECIPE, STAGE = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs" / "contexts.md").read_text("utf-8"), re.S
)[:2]
LINES = st.lists(st.lists(st.sampled_from("abcdefg"), min_size=2, max_size=6), min_size=1)


def by_document(lines, words):
    return np.array([[line.count(word) for line in lines] for word in words], float)


@given(LINES, st.integers(1, 9))
def test_documents_are_counted_across_batches(monkeypatch, lines, batch):
    monkeypatch.setattr("embzoo_builtins.preprocessors.contexts._TOKENS_PER_BATCH", batch)
    monkeypatch.setattr("embzoo.artifacts.matrix._CELLS_PER_TASK", batch)
    with association_of("min1|docs|glove", lines) as (association, job):
        counts, wanted = association.counts, by_document(lines, association.corpus.words)
        np.testing.assert_array_equal(counts.to_scipy().toarray(), wanted)
        np.testing.assert_array_equal(counts.transposed(job).to_scipy().toarray(), wanted.T)
        np.testing.assert_array_equal(counts.totals, wanted.sum(1))
        np.testing.assert_array_equal(counts.column_totals, wanted.sum(0))


@given(LINES)
def test_a_line_pairs_its_first_token_with_the_others(lines):
    with association_of("min1|pairs|glove", lines) as (association, _):
        words, contexts = association.corpus.words, association.contexts
        assert set(words) == {line[0] for line in lines}
        assert set(contexts) == {token for line in lines for token in line[1:]}
        wanted = [
            [sum(n[1:].count(c) for n in lines if n[0] == w) for c in contexts] for w in words
        ]
        np.testing.assert_array_equal(association.counts.to_scipy().toarray(), wanted)


@pytest.mark.parametrize("backend", ["numba", "jax"])
@pytest.mark.parametrize("shape", [(60, 6, 20), (900, 6, 20), (300, 6, 400), (5000, 6, 20)])
def test_svd_of_a_wide_or_tall_matrix(shape, backend):
    lines = topic_lines(*shape, length=40)
    model = embzoo.build("min1|docs|ppmi|cds|svd-d6-eig0.5", lines, backend=backend)
    scores = reference.score(by_document(lines, model.words), "ppmi", 0.75)
    left, values, right = np.linalg.svd(scores, full_matrices=False)
    wanted = left[:, :6] * values[:6] @ right[:6]
    assert model.context_words == [f"#{n + 1}" for n in range(len(lines))]
    error = np.linalg.norm(model.vectors @ model.contexts.T - wanted) / np.linalg.norm(wanted)
    assert error < 0.02


@pytest.mark.parametrize("spec", ["@default|docs", "docs|explicit"])
def test_documents_as_contexts_find_topics(spec):
    model = embzoo.build(spec, topic_lines(400, length=60))
    assert topic_purity(embzoo.load(model.id)) > 0.9


@pytest.mark.parametrize("backend", ["numba", "jax"])
@pytest.mark.parametrize("documents", [10, 300])
def test_glove_fits_the_logarithms_of_rectangular_counts(documents, backend):
    lines = topic_lines(documents, topics=1, words_per_topic=40, length=3000)
    lines = [[w for w in line if w < f"t0w{n % 3 + 2}"] * 9 + line for n, line in enumerate(lines)]
    model = embzoo.build("docs|glove-d4-epochs200", lines, backend=backend)
    # Without the means of rows and columns, the biases drop out.
    fitted, wanted = (
        m - m.mean(0) - m.mean(1)[:, None] + m.mean()
        for m in (model.vectors @ model.contexts.T, np.log(by_document(lines, model.words)))
    )
    assert np.corrcoef(fitted.ravel(), wanted.ravel())[0, 1] > 0.95


@pytest.mark.parametrize("spec", ["docs|sgns", "win2|docs", "docs|w+c", "pairs|del", "docs|pairs"])
def test_what_has_no_meaning_is_refused(spec):
    with pytest.raises(SpecError, match=r"This works|Keep one") as refusal:
        embzoo.explain(spec)
    for working in re.findall(r'This works: "(.*)"', str(refusal.value)):
        assert re.search("docs|pairs", embzoo.explain(working).spec)


def test_a_factorizer_for_square_scores_is_refused_and_one_that_ignores_the_window_is_caught():
    @embzoo.register
    class Frequencies(Factorizer):
        """Ignores all but the counts of words."""

        name, form = "frequencies", Form.COUNTS

        def fit(self, association, job):
            return Embedding(association.corpus.words, association.corpus.counts[:, None] * 1.0)

    with pytest.raises(SpecError, match=r"only words as contexts.*This works.*docs.*svd"):
        embzoo.explain("docs|frequencies")
    with pytest.raises(PluginError, match="ignores the window"):
        check_stage(Frequencies)


def test_a_sparse_model_keeps_its_columns_labels_when_words_go(tmp_path):
    lines = [*topic_lines(200), *[["lone"]] * 5]
    model = embzoo.load(embzoo.build("win2|explicit", lines).id)
    assert "lone" not in model and "lone" in model.context_words
    counts = reference.count(lines, model.context_words, np.ones(2))
    rows = [model.context_words.index(word) for word in model.words]
    [path] = model.export(tmp_path / "a.npz")
    np.testing.assert_allclose(
        load_npz(path).toarray(), reference.score(counts, "ppmi")[rows], atol=1e-5
    )
    assert np.load(path)["context_words"].tolist() == model.context_words


def test_dirichlet_smoothing_is_a_measure():
    @embzoo.register
    class Dirichlet(Measure):
        """PPMI with λ added to every count."""

        name = "dirichlet"
        k: float = option("λ.", default=0.1, above=0)

        def score(self, cells):
            rows, columns = cells.shape
            expected = (cells.row_totals + self.k * columns) * (cells.column_totals + self.k * rows)
            total = cells.total + self.k * rows * columns
            return np.log((cells.observed + self.k) * total / expected).clip(0)

    check_stage(Dirichlet)
    lines = topic_lines(200)
    model = embzoo.build("min1|docs|dirichlet|explicit", lines)
    counts = by_document(lines, model.words)
    wanted = reference.score(counts + 0.1, "ppmi") * (counts > 0)
    np.testing.assert_allclose(model.vectors.toarray(), wanted, atol=1e-4)


def test_blocks_beside_the_window_have_margins_of_their_own():
    @embzoo.register
    class Both(Contexts):
        name, replaces_window = "both", False

        def count(self, corpus, job):
            pairs = corpus.tokens, np.cumsum(corpus.tokens == embzoo.plugin.DOCUMENT_END)
            return Counts.from_pairs(corpus, list(map(str, range(200))), [pairs], job)

    lines = topic_lines(200)
    with association_of("min1|win2|both|cds|explicit", lines) as (association, _):
        words = association.corpus.words
        blocks = reference.count(lines, words, np.ones(2)), by_document(lines, words)
        wanted = np.hstack([reference.score(block, "ppmi", 0.75) for block in blocks])
        np.testing.assert_allclose(association.scores().to_scipy().toarray(), wanted, atol=1e-5)
        np.testing.assert_allclose(
            association.scores(True).to_scipy().toarray(), wanted.T, atol=1e-5
        )
    assert topic_purity(embzoo.build("both|svd8|w+c", lines)) > 0.9


def test_the_guides_stage(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "corpus.txt", topic_lines(6000))
    exec(STAGE, names := {"__name__": "__main__"})
    check_stage(names["Sides"])
    for model in names["models"]:
        assert {"t0w0<", "t0w0>"} <= set(model.context_words)
        assert model.contexts.shape == (len(model.context_words), 20) == (246, 20)
    assert topic_purity(names["models"][0]) > 0.9


def test_the_guides_recipe_groups_words_by_function(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parsed = gzip.decompress((data / "formats" / "fr_sequoia-ud-dev.conllu.gz").read_bytes())
    (tmp_path / "parsed.conllu").write_bytes(parsed)
    exec(RECIPE, names := {})
    model = names["model"]
    assert not any("/det" in word for word in model.words) and "le/det" in model.context_words
    assert {"un", "du", "ce"} & dict(model.most_similar("le", topn=5)).keys()


@given(LINES, st.integers(1, 7), st.integers(1, 2))
def test_adjacent_counts_each_offset_within_lines_and_across_holes(lines, top, least):
    lines = [*lines, [*"ababab"]]
    with association_of(f"min{least}|win1|adjacent1-top{top}|glove", lines) as (association, _):
        words, counts = association.corpus.words, association.counts.to_scipy().toarray()
        assert len(association.contexts) == len(words) + 4 * min(top, len(words))
        for column, label in list(enumerate(association.contexts))[len(words) :]:
            context, offset = label[0], int(label[2:])
            found = [
                n[at - offset]
                for n in lines
                for at in range(len(n))
                if n[at] == context and 0 <= at - offset < len(n)
            ]
            wanted = [found.count(word) * 2 / (1 + abs(offset)) for word in words]
            np.testing.assert_allclose(counts[:, column], wanted, rtol=1e-6)


def test_adjacent_tells_before_from_after_and_leaves_the_windows_contexts_for_w_plus_c():
    lines = [[f"left{n % 9}", "middle", f"right{n % 7}"][n % 2 :][:2] for n in range(900)]
    plain, sided = (embzoo.build(f"win1|{spec}|svd-d4", lines) for spec in ("", "adjacent3"))
    assert plain.similarity("left0", "right0") > 0.99 and sided.similarity("left0", "right0") < 0.5
    assert sided.context_words == sided.words and embzoo.apply(sided, "w+c")
