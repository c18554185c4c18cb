"""What release 0.1 stored opens whole. Never make the fixture anew: it stands for users' files.

That release wrote `expected.json` too, from its own answers.
"""

import json
import shutil

import pytest

import embzoo
from support import ROOT, cli_json

FIXTURE = ROOT / "tests" / "fixtures" / "release-0.1"
EXPECTED = json.loads((FIXTURE / "expected.json").read_text("utf-8"))


@pytest.fixture
def registry(home):
    shutil.copytree(FIXTURE / "registry", home)
    return embzoo.Registry()


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_each_model_answers_as_it_did(registry, name):
    expected, described = EXPECTED["models"][name], registry.describe(name)
    assert {key: described[key] for key in expected["described"]} == expected["described"]
    assert registry.verify(name).state == expected["state"]
    if expected["state"] == "ok":
        model = registry.load(name)
        assert dict(model.most_similar("t1w1", topn=3)) == pytest.approx(expected["near"], abs=1e-5)
        assert model.tokenize(EXPECTED["text"]) == expected["tokens"]


def test_the_registry_lists_reports_and_grows(registry):
    listed = cli_json("list", "--where", "score.pairs > -1 and tag = 'best'")
    assert [row["name"] for row in listed] == ["built"]
    settings = [s for corpus in embzoo.report().corpora for s in corpus.settings]
    assert {s.models[0]: s.scores["pairs"] for s in settings} == pytest.approx(EXPECTED["report"])
    before = registry.ids()
    child = embzoo.apply("built", "nrm", name="new")
    assert embzoo.evaluate(child, FIXTURE / "pairs.txt")[0]["set"] == "pairs"
    registry.gc()
    assert registry.ids() == sorted([*before, child.id])


def test_stored_rows_of_zeros_are_unknown_words(registry):
    model = registry.load("zeros")
    assert model.words == ["t1w1", "t1w2"] and "absent" not in model
    assert embzoo.load(model.save(registry.home.parent / "saved")).words == model.words


@pytest.mark.parametrize("name", [name for name in EXPECTED["models"] if name != "zeros"])
def test_each_model_rebuilds(registry, name):
    for path in registry.home.glob("models/*/manifest.json"):
        path.write_text(path.read_text("utf-8").replace("/texts", FIXTURE.as_posix()), "utf-8")
    model = registry.load(name)
    before = model.vectors if model.has_vectors else None
    if before is not None:
        registry.discard_vectors(name, force=True)  # as the tokenizer has changed
    rebuilt = embzoo.rebuild(name)
    after = registry.load(rebuilt.stored_as).vectors
    # Another processor may round differently.
    assert rebuilt.identical or before is None or abs(after - before).max() < 1e-3
