"""Post-processors on stored models: lineage, and what no longer holds."""

import json

import numpy as np
import pytest

import embzoo
from embzoo.errors import QueryError, SpecError
from support import cli_json
from vector_files import as_rows, imported, model_of, text_file

CASED = {"APPLE": [1, 0], "Apple": [0, 1], "pear": [5, 5], "aPPle": [2, 2], "apple": [5, 1]}
COUNTS = np.array([3, 9, 10, 1, 2])


@pytest.fixture
def parent(corpus_file):
    return embzoo.build("cds|svd-d6", corpus_file)


def test_a_child_equals_the_build_and_names_its_parent(parent, corpus_file):
    manifest = cli_json("apply", parent.id, "eig0 | w+c|nrm", "--name", "child")
    child, built = embzoo.load("child"), embzoo.build(manifest["spec"], corpus_file)
    assert manifest["parent"] == parent.id
    assert child.manifest["stages"] == built.manifest["stages"]
    np.testing.assert_allclose(child.vectors, built.vectors, atol=1e-5)
    assert embzoo.apply(parent, "eig0|w+c|normalize").id == child.id
    assert embzoo.apply(parent, "eig1|w+c|nrm").id != child.id


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("w+c", "eig1", r"before w\+c"),
        ("nrm", "eig1", "before nrm"),
        ("fold", "eig0", "before fold"),
        ("w+c|nrm", "w+c", "twice"),
        ("nrm", "win2", "no post-processor"),
    ],
)
def test_what_no_longer_holds_is_refused(parent, corpus_file, first, second, message):
    grandchild = embzoo.apply(embzoo.apply(parent, first), "nrm")
    for model in (grandchild, embzoo.build(f"cds|svd-d6|{first}", corpus_file)):
        with pytest.raises(SpecError, match=message):
            embzoo.apply(model, second)


def test_an_import_has_no_contexts_or_spectrum(tmp_path):
    model = imported(tmp_path, text_file({"a": [3, 4]}))
    for spec in ("w+c", "eig0"):
        with pytest.raises(SpecError, match="does not give"):
            embzoo.apply(model, spec)
    assert embzoo.apply(model, "nrm")["a"] == pytest.approx([0.6, 0.8])


def test_a_child_stays_in_its_parents_registry(tmp_path):
    model = imported(tmp_path, b"a 3 4\n", registry=tmp_path / "other")
    assert embzoo.apply(model, "nrm").id in embzoo.Registry(tmp_path / "other").ids()


@pytest.mark.parametrize(
    ("spec", "apple"),
    [
        ("fold", [5, 1]),
        ("fold-by=average", [2, 1]),
        ("fold-by=frequent", [0, 1]),
        ("fold-by=most", [1, 0]),
    ],
)
def test_fold(tmp_path, spec, apple):
    contexts = -np.array(list(CASED.values()), np.float32)
    child = embzoo.apply(model_of(tmp_path, CASED, counts=COUNTS, contexts=contexts), spec)
    assert list(as_rows(child).items()) == [("apple", apple), ("pear", [5, 5])]
    assert child.embedding.counts.tolist() == [15, 10]
    np.testing.assert_array_equal(child.contexts, -child.vectors)


def test_fold_takes_row_order_for_frequency(tmp_path):
    model = imported(tmp_path, text_file({"MacOS": [1], "Macos": [2], "macoS": [3]}))
    assert as_rows(embzoo.apply(model, "fold")) == {"macos": [2]}
    assert as_rows(embzoo.apply(model, "fold-by=frequent")) == {"macos": [1]}


def test_a_sparse_model_stays_sparse():
    model = embzoo.build("min1|explicit", [["The", "cat"], ["the", "dog"], ["the", "dog"]])
    child = embzoo.apply(model, "fold-by=average")
    assert not child.embedding.dense
    np.testing.assert_allclose(child["the"], model[["The", "the"]].mean(0))
    with pytest.raises(SpecError, match="dense"):
        embzoo.apply(model, "retrofit-lexicon=ppdb")


def test_a_model_outlives_its_plugins(parent, tmp_path):
    manifest = json.loads((parent.folder / "manifest.json").read_bytes())
    for stage in manifest["stages"] + manifest["encoder"]:
        stage.update(name="gone", package="embzoo-gone")
    (parent.folder / "manifest.json").write_text(json.dumps(manifest))
    [model] = embzoo.Registry().find()
    model.export(tmp_path / "a.txt")
    assert as_rows(embzoo.import_vectors(tmp_path / "a.txt")) == as_rows(parent)
    assert model.export(tmp_path / "folder") == [tmp_path / "folder"]
    assert embzoo.apply(model, "nrm").words == parent.words
    np.testing.assert_array_equal(model.embed([["t0w0"]], "mean")[0], parent["t0w0"])
    with pytest.raises(QueryError, match=r"Install.*embzoo-gone"):
        model.embed("t0w0")
