"""Replicas of the word2vec family, and their merge."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import embzoo
from corpora import topic_lines, topic_purity
from embzoo.errors import BuildError
from embzoo_builtins.factorizers.word2vec import replicas


@given(st.integers(0, 1000), st.integers(1, 5))
def test_the_merge_follows_its_formula(seed, count):
    random = np.random.default_rng(seed)
    changes = random.normal(0.5, size=(count, 6, 3)) * (random.random((count, 6, 1)) < 0.6)
    table, sums, squares = np.ones((6, 3), np.float32), np.zeros((6, 3), np.float32), np.zeros(6)
    for own in changes.astype(np.float32):
        rows = np.flatnonzero(own.any(1)).astype(np.int32)
        replicas._accumulate(rows, own[rows], sums, squares)
    replicas._merge(table, sums, squares)
    total = changes.sum(0)
    scales = np.minimum(1, (changes**2).sum((0, 2)) / (total**2).sum(1).clip(1e-30))
    np.testing.assert_allclose(table, 1 + scales[:, None] * total, atol=1e-5)
    assert not sums.any()


@pytest.mark.parametrize("method", ["sgns", "cbow", "sghs"])
def test_replicas_learn_what_one_does_on_any_threads(method, corpus_file, tmp_path, monkeypatch):
    one = embzoo.build(f"dyn|{method}-d16-epochs3-replicas1", corpus_file)
    spec = f"dyn|{method}-d16-epochs3-replicas4"
    many = embzoo.build(spec, corpus_file, threads=1)
    monkeypatch.setattr(replicas, "_TOKENS_HELD", 0)
    again = embzoo.build(spec, corpus_file, threads=3, registry=tmp_path / "other")
    assert "replicas" not in one.spec and many.spec.endswith("-replicas4")
    assert many.manifest["files"] == again.manifest["files"]
    assert topic_purity(many) > 0.95
    losses = [model.manifest["steps"][-1]["facts"]["loss"][-1] for model in (one, many)]
    assert losses[1] == pytest.approx(losses[0], rel=0.05)


def test_only_rows_that_changed_are_sent():
    model = embzoo.build("min1|sgns-d16-epochs1-replicas4", topic_lines(3000, 40, 200))
    facts = model.manifest["steps"][-1]["facts"]
    assert 0 < facts["bytes_sent"] / facts["rounds"] / 4 < 0.2 * 2 * model.vectors.nbytes


def test_more_replicas_than_text_and_the_other_back_end():
    assert len(embzoo.build("min1|sgns-d4-epochs1-replicas16", [list("abcab")] * 3)) == 3
    with pytest.raises(BuildError, match="--backend numba"):
        embzoo.build("sgns-replicas2", [list("abcab")], backend="jax")
