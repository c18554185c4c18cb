"""What every trained method promises."""

import signal
import subprocess
import sys

import pytest

import embzoo
from corpora import topic_lines
from embzoo.errors import BuildError
from embzoo.plugin import training
from embzoo_builtins.factorizers.word2vec import trainer
from support import cli_json


def losses(model):
    return model.manifest["steps"][-1]["facts"]["loss"]


@pytest.mark.parametrize("method", ["sgns", "cbow", "sghs", "cbowhs", "glove"])
def test_threads_change_no_byte_and_no_loss(method, corpus_file, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "_FEWEST_STEPS", 10)
    first, *others = (
        embzoo.build(
            f"sub1e-2|{method}-d40-epochs2", corpus_file, threads=n, registry=tmp_path / str(n)
        )
        for n in (1, 2, 5)
    )
    for other in others:
        assert (other.manifest["files"], losses(other)) == (first.manifest["files"], losses(first))


def test_the_hash_seed_changes_no_byte(corpus_file, tmp_path):
    one, other = (
        cli_json(
            "build",
            "phrases3|sgns-d8",
            corpus_file,
            "--registry",
            tmp_path / n,
            env={"PYTHONHASHSEED": n},
        )
        for n in "12"
    )
    assert (one["id"], one["files"]) == (other["id"], other["files"])


class Interrupter(embzoo.Listener):
    def advanced(self, fraction, detail):
        if detail.startswith("epoch 3"):
            raise KeyboardInterrupt


@pytest.mark.parametrize("damaged", [False, True])
@pytest.mark.parametrize(
    ("method", "backend"), [("sgns", "numba"), ("cbowhs", "jax"), ("glove", "numba")]
)
def test_an_interrupted_build_resumes(
    method, backend, damaged, corpus_file, home, tmp_path, monkeypatch
):
    monkeypatch.setattr(training, "_CHECKPOINT_BYTES_PER_SECOND", float("inf"))
    spec = f"sub1e-2|{method}-d16-epochs5"
    with pytest.raises(KeyboardInterrupt):
        embzoo.build(spec, corpus_file, backend=backend, listener=Interrupter())
    (checkpoint,) = home.rglob("state.npz")
    if damaged:
        content = bytearray(checkpoint.read_bytes())
        content[len(content) // 2] ^= 1
        checkpoint.write_bytes(content)
    resumed = embzoo.build(spec, corpus_file, backend=backend)
    whole = embzoo.build(spec, corpus_file, backend=backend, registry=tmp_path / "whole")
    assert resumed.manifest["steps"][-1]["facts"].get("resumed_after_epoch") == (
        None if damaged else 2
    )
    assert (resumed.manifest["files"], losses(resumed)) == (whole.manifest["files"], losses(whole))
    assert not checkpoint.exists()


KILLED_IN_EPOCH_3 = """
import os, signal, sys
import embzoo, embzoo.plugin.training

class Killer(embzoo.Listener):
    def advanced(self, fraction, detail):
        if detail.startswith("epoch 3"):
            os.kill(os.getpid(), signal.SIGKILL)

embzoo.plugin.training._CHECKPOINT_BYTES_PER_SECOND = float("inf")
embzoo.build(*sys.argv[1:], threads=1, listener=Killer())
"""


def test_a_killed_build_resumes_on_other_threads(corpus_file, tmp_path):
    spec = "sub1e-2|sgns-d16-epochs5"
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_EPOCH_3, spec, corpus_file])
    assert killed.returncode == -signal.SIGKILL and embzoo.Registry().ids() == []
    resumed = embzoo.build(spec, corpus_file, threads=2)
    whole = embzoo.build(spec, corpus_file, registry=tmp_path / "whole")
    assert resumed.manifest["steps"][-1]["facts"]["resumed_after_epoch"] == 2
    assert resumed.manifest["files"] == whole.manifest["files"]


@pytest.mark.parametrize("rate", [50, 1e30])
@pytest.mark.parametrize(
    ("method", "backend"),
    [("sgns", "numba"), ("cbow", "jax"), ("sghs", "numba"), ("glove", "numba")],
)
def test_a_huge_rate_stops_at_once_with_advice(method, backend, rate, corpus_file):
    with pytest.raises(BuildError, match=f"diverged in epoch 1.*{method}-lr0"):
        embzoo.build(f"{method}-d16-lr={rate}", corpus_file, backend=backend)
    assert embzoo.Registry().ids() == []


@pytest.mark.parametrize("method", ["sgns", "cbow", "sghs", "glove"])
def test_a_generator_is_read_once_and_a_lone_word_gets_no_vector(method, tmp_path):
    lines, spec = [*topic_lines(200), *[["alone"]] * 9], f"{method}-d8"
    streamed, listed = (
        embzoo.build(spec, iter(lines)),
        embzoo.build(spec, lines, registry=tmp_path / "b"),
    )
    assert streamed.manifest["files"] == listed.manifest["files"]
    assert "alone" not in streamed and streamed.manifest["vectors"]["words_without_vector"] == 1
