"""The cache, the manifest and the first commands."""

import hashlib
import subprocess
import sys
import unicodedata

import numpy as np
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

import embzoo
from corpora import topic_lines
from embzoo.errors import CorpusError, UnknownWordError
from embzoo_builtins.preprocessors.tokenizers import Words
from support import cli_error, cli_json, run_cli

SPEC = "dyn|sub1e-2|cds|svd-d8"


def computed(model):
    return [step["name"] for step in model.manifest["steps"] if not step["cached"]]


def test_each_change_recomputes_only_what_follows_it(corpus_file):
    assert computed(embzoo.build(SPEC, corpus_file)) == [
        "read",
        "words",
        "min",
        "count",
        "svd",
        "eig",
    ]
    assert computed(embzoo.build(f"{SPEC}|eig0|w+c|nrm", corpus_file)) == ["eig", "w+c", "nrm"]
    assert computed(embzoo.build(f"npmi|{SPEC}", corpus_file)) == ["svd", "eig"]
    assert computed(embzoo.build(f"win2|{SPEC}", corpus_file)) == ["count", "svd", "eig"]


def test_a_result_never_depends_on_what_was_cached(corpus_file, tmp_path):
    embzoo.build(f"npmi|{SPEC}", corpus_file)
    warm = embzoo.build(SPEC, corpus_file)
    cold = embzoo.build(SPEC, corpus_file, registry=tmp_path / "other", cache=False, threads=1)
    assert (warm.id, warm.manifest["files"]) == (cold.id, cold.manifest["files"])


def test_the_same_recipe_returns_the_stored_model_and_a_seed_makes_another(corpus_file):
    first, other = embzoo.build(SPEC, corpus_file), embzoo.build(SPEC, corpus_file, seed=1)
    assert first.id != other.id and not np.array_equal(first.vectors, other.vectors)
    assert embzoo.build("svd-d8|cds|sub1e-2|dyn", corpus_file).manifest == first.manifest
    assert embzoo.load("latest").id == first.id


def test_the_manifest_holds_the_provenance(corpus_file):
    model = embzoo.build(SPEC, corpus_file, seed=7, threads=2)
    manifest = model.manifest
    assert (manifest["spec_as_typed"], manifest["seed"], manifest["threads"]) == (SPEC, 7, 2)
    assert (manifest["corpus"]["tokens"], manifest["corpus"]["documents"]) == (18_000, 1500)
    assert manifest["versions"]["numpy"] == np.__version__
    assert {stage["package"] for stage in manifest["stages"]} == {"embzoo"}
    assert all(step["peak_memory"] > 0 for step in manifest["steps"])
    for name, file in manifest["files"].items():
        assert hashlib.sha256((model.folder / name).read_bytes()).hexdigest() == file["sha256"]


@pytest.mark.parametrize(
    ("spec", "lines", "message"),
    [
        ("svd", [], "empty"),
        ("svd", [["a", "b"]], "min5 leaves no words.*min1"),
        ("svd", topic_lines(200), "fewer than the 300 dimensions.*svd-d"),
        ("min1|svd-d1", [["a"], ["b"]], "share a window"),
        ("sppmi-k1e6|svd-d2", topic_lines(200), "matrix is empty.*sppmi-k1"),
    ],
)
def test_too_little_text_names_the_cause_and_stores_nothing(spec, lines, message):
    with pytest.raises(CorpusError, match=message):
        embzoo.build(spec, lines)
    assert embzoo.Registry().ids() == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don’t (stop)—it's 3.14, U.S.", ["don't", "stop", "it's", "3.14", "u.s"]),
        ("cafe\u0301 CAFÉ", ["café"]),
        ("हिन्दी น้ำ كَتَبَ", ["हिन्दी", "น้ำ", "كَتَبَ"]),
        ("_very_ new_york", ["very", "new_york"]),
    ],
)
def test_words(text, words):
    model = embzoo.build("words|min1|win9|sppmi-k0.01|explicit", [text.split()])
    assert set(model.words) == set(words)


def test_token_lists_are_kept_as_written_and_keys_are_strings():
    model = embzoo.build("min1|pmi|explicit", [["1001", "New York", "007"], ["1001", "</s>"]])
    assert set(model.words) == {"1001", "New York", "007", "</s>"}
    for key in (2, "7"):
        with pytest.raises(UnknownWordError):
            model[key]


def test_a_first_session(corpus_file):
    built = run_cli("build", SPEC, corpus_file, "--name", "first")
    model_id = built.stdout.strip()
    assert "Try: embzoo similar" in built.stderr
    assert "Reused from the cache" in run_cli("build", f"{SPEC}|w+c", corpus_file).stderr
    assert cli_json("list")[1]["id"] == model_id == cli_json("show", "first")["id"]
    assert cli_json("similar", model_id[:6], "t1w1", "-n", "3")[2]["word"].startswith("t1")
    assert cli_json("analogy", "latest", "t1w1", "t1w2", "t2w1")[0]["word"].startswith("t2")
    assert "Did you mean 't1w1'" in cli_error("similar", "latest", "t1ww1")
    assert "no file or folder 'missing.txt'" in cli_error("build", "missing.txt")
    assert "hurts SVD" in run_cli("explain", "sppmi").stdout


def test_the_readme_build_on_the_demo_corpus():
    assert "demo" in run_cli("build", "dyn|sub|sppmi-k5|cds|svd-eig0.5|w+c").stderr
    assert "taxes" in run_cli("similar", "latest", "tax").stdout


@pytest.mark.parametrize("command", ["--help", "list", "show latest", "similar latest t1w1"])
def test_looking_imports_neither_numba_nor_jax(command, corpus_file):
    embzoo.build(SPEC, corpus_file)
    arguments = [sys.executable, "-X", "importtime", "-m", "embzoo", *command.split()]
    imported = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    assert "numba" not in imported and "jax" not in imported


@given(st.text("ab1É_'.,-(\u0301\u0928\u094d", max_size=6))
def test_the_short_cut_of_words_agrees_with_its_pattern(chunk):
    expected = regex.findall(Words.word_regex, unicodedata.normalize("NFC", chunk.lower()))
    assert Words().tokenize(chunk) == expected
