from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import embzoo
import reference
from corpora import topic_lines, topic_purity
from embzoo.artifacts.marks import HOLE, LINE_END
from embzoo.errors import BuildError, SpecError
from embzoo_builtins.factorizers.word2vec import batches, trainer
from embzoo_builtins.factorizers.word2vec.jax_backend import Backend as JaxBackend
from embzoo_builtins.factorizers.word2vec.numba_backend import Backend as NumbaBackend
from embzoo_builtins.factorizers.word2vec.objective import (
    BLOCK,
    Objective,
    Paths,
    alias_table,
    huffman_paths,
)
from support import association_of

METHODS = ["sgns", "cbow", "sghs", "cbowhs"]


def whole_path(paths, word):
    below = slice(*paths.starts[word : word + 2])
    forks = [divmod(turn, 2) for turn in paths.branches[word] if turn >= 0]
    return [*zip(paths.rows[below], paths.labels[below], strict=True), *forks]


def objective_loss(tables, objective, drawn, noise):
    """The loss of a stretch of text, pair by pair, with no blocks or tiles."""
    inputs, outputs = tables
    lines = np.cumsum(drawn <= LINE_END)[drawn > LINE_END]
    words, radius = drawn[drawn > LINE_END], objective.radius
    distance = np.arange(len(words)) - np.arange(len(words))[:, None]
    paired = (
        (abs(distance) <= radius)
        & (lines == lines[:, None])
        & (np.minimum(words, words[:, None]) > HOLE)
    )
    band = paired * objective.weights[(distance + radius).clip(0, 2 * radius)]
    if objective.averages_context:
        sums = band @ inputs[words]
        # As in word2vec: the value is the mean's, but each neighbour gets the sum's gradient.
        mean = sums / np.maximum(band.sum(1, keepdims=True), 1e-9)
        hidden, examples = sums + jax.lax.stop_gradient(mean - sums), np.diag(band.any(1))
    else:
        hidden, examples = inputs[words], band
    positive, negative = np.zeros((2, len(words), len(outputs)))
    for token, target in zip(*examples.nonzero(), strict=True):
        weight, word = examples[token, target], words[target]
        for row, label in whole_path(objective.paths, word):
            (positive if label else negative)[token, row] += weight
        for row in noise[token // BLOCK]:
            negative[token, row] += weight * objective.negatives / objective.common_rows
    scores = hidden @ outputs.T
    return (positive * jax.nn.softplus(-scores) + negative * jax.nn.softplus(scores)).sum()


@pytest.mark.parametrize("backend", [NumbaBackend, JaxBackend])
@pytest.mark.parametrize(
    ("method", "dimensions"), list(zip(METHODS, [200, 37, 8, 70], strict=True))
)
@pytest.mark.parametrize("lone_words", [0, 5])
def test_a_step_follows_the_gradient_of_its_objective(method, dimensions, backend, lone_words):
    lines = topic_lines(40, words_per_topic=40, length=7)
    # Between holes, these make whole tiles of tokens with no pair.
    lines[8:8] = [[lines[0][0], f"rare{n}"] for n in range(lone_words)]
    with association_of(f"min2|win3|dyn|{method}", lines) as (association, job):
        objective = Objective.of(association, method.startswith("cbow"), method.endswith("hs"))
        drawn, nothing = association.corpus.tokens[:136], np.zeros(0, np.int32)
        batch = batches.make_batch((nothing, drawn, nothing), objective, 4, (1.0, 1.0), seed=3)
        initial = np.random.default_rng(0).normal(
            0, 0.3, (len(association.corpus.words), dimensions)
        )
        shapes = initial.shape, (len(objective.expected_load), dimensions)
        stepper = backend(objective, shapes, [(0, 0, initial)], 4, replace(job, threads=2))
        for slots in (batch.inputs, batch.outputs):
            slots.rates[:] = 0.05  # one rate for all rows: no cap
        # A first step, because the outputs start at zero, where half the gradient is too.
        list(stepper.train([stepper.stage(batch)]))
        before = stepper.tables()
        (results,) = stepper.train([stepper.stage(batch)])
        after = stepper.tables()
    noise = batch.outputs.rows[:, : objective.common_rows]
    loss, gradients = jax.value_and_grad(objective_loss)(
        tuple(map(jnp.array, before)), objective, drawn, noise
    )
    assert results[:, 0].sum() == pytest.approx(float(loss), rel=1e-4)
    for old, new, gradient in zip(before, after, gradients, strict=True):
        assert abs(gradient).max() > 0.1
        np.testing.assert_allclose((old - new) / 0.05, np.asarray(gradient), atol=2e-3)


@pytest.mark.parametrize("method", METHODS)
def test_the_back_ends_agree_and_learn_topics(method, corpus_file):
    spec = f"dyn|sub1e-2|{method}-d16"
    fast, portable = (embzoo.build(spec, corpus_file, backend=b) for b in ("numba", "jax"))
    np.testing.assert_allclose(fast.vectors, portable.vectors, atol=5e-3)
    assert (fast.manifest["backend"], portable.manifest["backend"]) == ("numba", "jax")
    assert (fast.contexts is None) == method.endswith("hs")
    assert topic_purity(fast) > 0.95
    losses = fast.manifest["steps"][-1]["facts"]["loss"]
    assert len(losses) == 5 and losses[-1] < losses[0]


def test_several_devices_give_the_vectors_of_one(corpus_file, monkeypatch, tmp_path):
    monkeypatch.setattr(trainer, "_FEWEST_STEPS", 10)
    sharded = embzoo.build("sgns-d16-epochs2", corpus_file, backend="jax", device="cpu")
    monkeypatch.setattr(jax, "local_devices", lambda backend: jax.devices(backend)[:1])
    single = embzoo.build(
        "sgns-d16-epochs2", corpus_file, backend="jax", device="cpu", registry=tmp_path / "one"
    )
    assert [m.manifest["steps"][-1]["facts"]["devices"] for m in (sharded, single)] == [2, 1]
    np.testing.assert_allclose(sharded.vectors, single.vectors, atol=1e-4)


def test_with_ample_dimensions_products_approach_shifted_pmi():
    lines = topic_lines(20_000, topics=2, words_per_topic=8)
    model = embzoo.build("win2|sppmi-k3|sgns-d64-epochs10", lines)
    counts = reference.count(lines[:6000], model.words, np.ones(2))
    error = model.vectors @ model.contexts.T - (reference.score(counts, "pmi") - np.log(3))
    assert abs(error[counts > 500]).mean() < 0.06


@pytest.mark.parametrize("backend", ["numba", "jax"])
@pytest.mark.parametrize("method", METHODS)
def test_an_item_that_is_half_the_corpus_or_comes_in_a_burst_does_no_harm(
    method, backend, monkeypatch
):
    monkeypatch.setattr(trainer, "_FEWEST_STEPS", 100)
    lines = [[t for word in line for t in (word, "hit")] for line in topic_lines(3000, 5, 10)]
    lines.insert(2000, ["ha"] * 3000)
    model = embzoo.build(f"dyn|{method}-d16", lines, backend=backend)
    assert abs(model.vectors).max() < 10 and topic_purity(model) > 0.9


def test_a_word_that_is_alone_on_its_line_takes_no_place_in_a_batch():
    with association_of("win1|sgns", topic_lines(50)) as (association, _):
        objective, end = Objective.of(association, False, False), LINE_END
    drawn = [7], [0, end, 1, end, end, 2, 3, end, 4, end, 5], [6]
    batch = batches.make_batch(tuple(map(np.int32, drawn)), objective, 1, (1.0, 1.0), seed=0)
    assert batch.inputs.rows[0, : batch.tokens].tolist() == [0, 2, 3, 5]
    assert batch.outputs.rows[0, objective.common_rows :][:6].tolist() == [7, 0, 2, 3, 5, 6]


def test_spans_are_joined_by_their_margins():
    with association_of("win4|sub1e-3|sgns", topic_lines(1, length=3000)) as (association, _):
        tokens, window = association.corpus.tokens, association.window
        whole = window.draw(tokens, 0, len(tokens), 2)
        parts = batches.draw_with_margins(tokens, window, (1000, 2000), 2)
        start = len(window.draw(tokens, 0, 1000, 2))
    np.testing.assert_array_equal(
        np.concatenate(parts), whole[start - 4 : start + len(parts[1]) + 4]
    )


@given(st.lists(st.integers(1, 1000), min_size=2, max_size=40))
def test_huffman_paths_are_an_optimal_prefix_code(counts):
    counts = sorted(counts, reverse=True)
    starts, rows, labels = huffman_paths(np.array(counts))
    pending, cost = list(counts), 0
    while len(pending) > 1:
        pending.sort(reverse=True)
        pending.append(pending.pop() + pending.pop())
        cost += pending[-1]
    assert np.diff(starts) @ counts == cost
    branches = np.where(labels, 1, -1) * np.random.default_rng(0).normal(size=len(counts))[rows]
    assert np.multiply.reduceat(1 / (1 + np.exp(-branches)), starts[:-1]).sum() == pytest.approx(1)


@given(st.lists(st.integers(1, 1000), min_size=2, max_size=90), st.floats(0, 1))
def test_top_nodes_leave_the_tree_as_it_was(counts, fork_share):
    counts = np.sort(counts)[::-1].copy()
    shares = np.random.default_rng(0).dirichlet(np.ones(len(counts)))
    paths, passing, forks = Paths.in_tree(counts, shares, fork_share**3, 4)
    starts, rows, labels = huffman_paths(counts)
    renamed, found = {}, np.zeros(len(passing))
    for word, share in enumerate(shares):
        plain = range(starts[word], starts[word + 1])
        for at, (row, label) in zip(plain, whole_path(paths, word), strict=True):
            assert label == labels[at] and renamed.setdefault(rows[at], row) == row
            found[row] += share
    np.testing.assert_allclose(found, passing)
    assert forks % 4 == 0 and (paths.rows >= forks).all()


@given(st.lists(st.floats(1e-6, 1), min_size=1, max_size=40))
def test_the_alias_table_has_the_given_distribution(weights):
    wanted = np.array(weights) / sum(weights)
    odds, aliases = alias_table(wanted)
    odds = np.where(aliases == np.arange(len(odds)), 1, odds)
    np.testing.assert_allclose(
        (odds + np.bincount(aliases, 1 - odds, len(odds))) / len(odds), wanted, atol=1e-9
    )


def test_a_negative_noise_exponent_favours_rare_words():
    with association_of("cds-alpha=-0.5|sgns", topic_lines(200)) as (association, _):
        wanted = association.corpus.counts**-0.5
        np.testing.assert_allclose(association.noise, wanted / wanted.sum())


@pytest.mark.parametrize(
    "spec",
    [
        "pmi|sgns",
        "ppmi|sghs",
        "cds|cbowhs",
        "sghs|w+c",
        "sub-draws4|cbow",
        "cds|glove",
        "sgns|eig0",
    ],
)
def test_a_stage_that_a_method_cannot_honour_is_refused(spec):
    with pytest.raises(SpecError, match="This works"):
        embzoo.explain(spec)


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="needs a machine without a GPU")
def test_a_missing_gpu_is_an_error(corpus_file):
    with pytest.raises(BuildError, match="finds none"):
        embzoo.build("sgns", corpus_file, device="gpu")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("words", "window"), [(2, 1), (5, 40), (30, 3)])
def test_the_back_ends_agree_on_tiny_vocabularies_and_ragged_lines(method, words, window):
    random = np.random.default_rng(words)
    lines = [
        [str(word) for word in random.integers(words, size=length)]
        for length in random.choice([1, 1, 2, 3, 70], 60)
    ]
    spec = f"win{window}|harm|sub0.1-clean|{method}-d5-epochs1"
    fast, portable = (embzoo.build(spec, lines, backend=b, device="cpu") for b in ("numba", "jax"))
    assert fast.words == portable.words
    np.testing.assert_allclose(fast.vectors, portable.vectors, atol=1e-3)
