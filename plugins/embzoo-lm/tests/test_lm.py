import os
import subprocess
import sys

import numpy as np
import pytest

import embzoo
from embzoo.artifacts.marks import HOLE, LINE_END
from embzoo.errors import BuildError, CorpusError
from embzoo.testing import check_plugin, sample_lines

embzoo_lm = pytest.importorskip("embzoo_lm", reason="needs embzoo-lm installed")
SMALL = {"d": 8, "epochs": 3, "samples": 16}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("EMBZOO_HOME", str(tmp_path / "home"))


def grammar_lines():
    """Lines such as `a3 b1 c7 d0`: a word's letter tells what follows it. Half is filler."""
    random = np.random.default_rng(0)
    lines = [[f"{letter}{random.integers(12)}" for letter in "abcd"] for _ in range(700)]
    return [[*line, *["filler"] * 4] for line in lines] + [["alone"], ["a1", "last"]] * 5


def losses(model):
    return next(s["facts"]["loss"] for s in model.manifest["steps"] if "loss" in s["facts"])


def test_every_stage_keeps_the_contract():
    check_plugin(embzoo_lm, {"nnlm": SMALL, "rnnlm": SMALL})


@pytest.mark.parametrize("name", ["nnlm", "rnnlm"])
def test_words_that_predict_the_same_become_neighbours(name):
    model = embzoo.build(f"{name}-d8-epochs3-samples16", grammar_lines())
    words = [word for word in model.words if len(word) < 4]
    assert np.mean([model.most_similar(w, topn=1)[0][0][0] == w[0] for w in words]) > 0.9
    assert len(losses(model)) == 3 and losses(model) == sorted(losses(model), reverse=True)
    assert "alone" not in model and "last" not in model

    summed = embzoo.build(f"{name}-d8-epochs3-samples16|w+c", grammar_lines())
    assert "alone" not in summed and "last" in summed


def test_a_huge_rate_stops_with_advice():
    with pytest.raises(BuildError, match="Lower the learning rate"):
        embzoo.build("nnlm-d8-epochs3-samples16-lr1e6", grammar_lines())


def test_lines_of_one_word_are_refused():
    with pytest.raises(CorpusError, match="several words on each line"):
        embzoo.build("rnnlm", [["a"], ["b"]] * 9)


def test_the_smallest_corpus_trains():
    model = embzoo.build("min1|nnlm-d4", [["a", "b", "a"]])
    assert model.words == ["a", "b"] and np.isfinite(model.vectors).all()


def test_an_interrupted_build_resumes_to_the_same_bytes(tmp_path):
    class Interrupter(embzoo.Listener):
        def advanced(self, fraction, detail):
            if detail.startswith("epoch 3"):
                raise KeyboardInterrupt

    spec, text = "rnnlm-d8-epochs3-samples16", [line.split() for line in sample_lines()]
    with pytest.raises(KeyboardInterrupt):
        embzoo.build(spec, text, listener=Interrupter())
    resumed, whole = embzoo.build(spec, text), embzoo.build(spec, text, registry=tmp_path / "b")
    assert any("resumed_after_epoch" in step["facts"] for step in resumed.manifest["steps"])
    assert resumed.manifest["files"] == whole.manifest["files"]


def plain_state(name, before, vectors, weights, bias):
    """The hidden state after the tokens `before`, one token at a time."""
    start = max((at + 1 for at, token in enumerate(before) if token <= LINE_END), default=0)
    zero = np.zeros(len(bias))
    line = [zero if token == HOLE else vectors[token] for token in before[start:]]
    if name == "nnlm":
        return np.tanh(np.concatenate([*line[::-1], zero, zero, zero][:3]) @ weights + bias)
    state = zero
    for vector in line:
        state = np.tanh(state @ weights + vector + bias)
    return state


@pytest.mark.parametrize("name", ["nnlm", "rnnlm"])
def test_the_loss_is_the_full_softmax_of_a_plain_model_when_every_word_is_noise(name):
    import jax
    from embzoo_lm.networks import Batches, FeedForward, Recurrent, State, step

    random, words, d = np.random.default_rng(0), 7, 5
    network = FeedForward(3) if name == "nnlm" else Recurrent(16)
    block = random.integers(-2, words, (network.history + network.length, 4))
    inputs, outputs = random.normal(size=(words, d)), random.normal(size=(words, d + 1))
    hidden = random.normal(size=(network.fan_in(d) + 1, d))
    state = State(inputs, outputs, hidden, np.zeros(words), np.zeros(words), hidden * 0, hidden * 0)
    batch, uniform = Batches(block, np.arange(words), 0.1), np.full(words, -np.log(words))
    sums = jax.jit(step, static_argnums=0)(network, state, np.zeros((4, d)), batch, uniform)[2]

    expected = []
    for stream in block.T:
        for at in range(network.history, len(stream)):
            if stream[at] >= 0 and stream[at - 1] > LINE_END:
                top = plain_state(name, stream[:at], inputs, hidden[:-1], hidden[-1])
                logits = outputs @ np.append(top, 1)
                expected.append(np.log(np.exp(logits).sum()) - logits[stream[at]])
    np.testing.assert_allclose(sums, [sum(expected), len(expected)], rtol=1e-3)


@pytest.mark.parametrize("size", [3, 100, 9001])
def test_an_epoch_predicts_each_position_once_after_its_true_history(size):
    from embzoo_lm.trainer import Streams

    streams = Streams(np.arange(size), history=3, length=16)
    blocks = streams.blocks(np.arange(streams.steps), shift=size // 3)
    targets = blocks[:, 3:]
    assert sorted(targets[targets >= 0]) == list(range(size))
    assert ((targets - blocks[:, :-3]) % size == 3 % size)[targets >= 0].all()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs to choose its cores")
def test_the_number_of_cores_changes_no_byte(tmp_path):
    """JAX sizes its threads by the cores that a process has when it starts."""
    corpus = tmp_path / "corpus.txt"
    corpus.write_text("\n".join(sample_lines() * 13), encoding="utf-8")  # enough for full steps
    build = f"embzoo.build('nnlm-epochs1', {str(corpus)!r}, registry=sys.argv[1])"
    cores, files = sorted(os.sched_getaffinity(0)), []
    for place, allowed in enumerate([cores[:1], cores]):
        code = f"import os, sys; os.sched_setaffinity(0, {allowed}); import embzoo; {build}"
        subprocess.run([sys.executable, "-c", code, tmp_path / str(place)], check=True)
        files.append(embzoo.load(registry=tmp_path / str(place)).manifest["files"])
    assert files[0] == files[1]
