"""Whole builds against the dense float64 version."""

import numpy as np
import pytest

import embzoo
import reference
from corpora import topic_lines, topic_purity

LINES = topic_lines(400)
WORDS = reference.vocabulary(LINES, 12)


@pytest.mark.parametrize("alpha", [1, 0.75, -0.5])
@pytest.mark.parametrize("measure", ["pmi", "ppmi", "sppmi-k2", "npmi"])
@pytest.mark.parametrize(("kind", "delete"), [("", False), ("dyn", True), ("harm", False)])
def test_scores(kind, delete, measure, alpha):
    spec = f"min12|{'del' * delete}|win3|{kind}|{measure}|cds-alpha={alpha}|explicit"
    model = embzoo.build(spec, LINES)
    counts = reference.count(LINES, WORDS, reference.weights(kind, 3), delete)
    expected = reference.score(counts, measure, alpha)[[WORDS.index(w) for w in model.words]]
    np.testing.assert_allclose(model.vectors.toarray(), expected, atol=1e-5)


@pytest.mark.parametrize("by", [None, "row", "col", "both"])
@pytest.mark.parametrize("add", [False, True])
@pytest.mark.parametrize(("alpha", "eig"), [(1, 0), (1, 0.5), (0.75, 0.5), (0.75, 1)])
def test_postprocessors(alpha, eig, add, by):
    posts = "w+c|" * add + (f"nrm-by={by}" if by else "")
    model = embzoo.build(f"min12|win3|cds{alpha}|svd-d20-eig{eig}|{posts}", LINES)
    matrix = reference.score(reference.count(LINES, WORDS, np.ones(3)), "ppmi", alpha)
    vectors, contexts = reference.factorize(matrix, 20, eig)
    vectors = vectors + contexts if add else vectors
    expected = reference.gram(reference.normalize(vectors, by) if by else vectors)
    assert model.words == WORDS
    np.testing.assert_allclose(reference.gram(model.vectors), expected, atol=1e-4 * expected.max())


@pytest.mark.parametrize("by", ["row", "col", "both"])
def test_sparse_normalisation(by):
    model = embzoo.build(f"min12|win3|explicit|nrm-by={by}", LINES)
    matrix = reference.score(reference.count(LINES, WORDS, np.ones(3)), "ppmi")
    np.testing.assert_allclose(model.vectors.toarray(), reference.normalize(matrix, by), atol=1e-5)


@pytest.mark.parametrize("spec", ["svd-d8", "explicit", "@vanilla|svd-d8"])
def test_neighbours_share_a_topic(spec, corpus_file):
    assert topic_purity(embzoo.build(spec, corpus_file)) > 0.95


def test_a_word_without_context_is_left_out_and_counted():
    model = embzoo.build("svd-d8", [*LINES, *[["alone"]] * 9])
    assert "alone" not in model
    assert model.manifest["vectors"]["words_without_vector"] == 1
