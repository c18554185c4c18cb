"""Making a model again from its manifest."""

import gzip
import json
import shutil

import pytest

import embzoo
from corpora import topic_lines
from embzoo.errors import CorpusError, DataError, RegistryError
from embzoo.registry.scores import add_scores, read_scores
from support import run_cli

SPEC = "sub1e-2|cds|svd-d4"


@pytest.fixture
def corpus(corpus_file, tmp_path):
    return shutil.copy(corpus_file, tmp_path / "corpus.txt")


def edit(model, change):
    manifest = json.loads((model.folder / "manifest.json").read_bytes())
    change(manifest)
    (model.folder / "manifest.json").write_text(json.dumps(manifest))


def test_a_rebuild_computes_everything_and_changes_nothing(corpus):
    model, latest = embzoo.build(SPEC, corpus, seed=3), embzoo.build("svd-d2", corpus)
    done = run_cli("rebuild", model.id)
    assert "bytes match" in done.stdout and "svd " in done.stderr and "count" in done.stderr
    assert embzoo.load(model.id).manifest == model.manifest and embzoo.load().id == latest.id


def test_vectors_come_back_with_the_first_manifest_and_its_scores(corpus, home):
    model, registry = embzoo.build(SPEC, corpus), embzoo.Registry()
    add_scores(home, model.id, [{"set": "s", "metric": "m", "score": 1, "coverage": 1}])
    registry.discard_vectors(model.id)
    assert registry.verify(model.id).state == "manifest-only"
    result = embzoo.rebuild(model.id)
    assert result.identical and result.stored_as == model.id
    assert registry.stored(model.id).manifest == model.manifest and read_scores(home, model.id)


def test_a_changed_corpus_is_refused_and_a_moved_one_can_be_given(corpus, tmp_path):
    model = embzoo.build(SPEC, corpus)
    moved = tmp_path / "moved.txt.gz"
    moved.write_bytes(gzip.compress(corpus.read_bytes()))
    corpus.write_text(corpus.read_text() + "one more line\n")
    with pytest.raises(CorpusError, match="corpus has changed"):
        embzoo.rebuild(model)
    corpus.unlink()
    with pytest.raises(CorpusError, match=f"now gone.*embzoo rebuild {model.id} CORPUS"):
        embzoo.rebuild(model)
    assert embzoo.rebuild(model, moved).identical


def test_a_corpus_that_was_no_file_must_be_given():
    model = embzoo.build(SPEC, topic_lines(200))
    with pytest.raises(CorpusError, match="token lists"):
        embzoo.rebuild(model)
    assert embzoo.rebuild(model, iter(topic_lines(200))).identical


def test_a_piped_corpus(corpus):
    model = embzoo.build(SPEC, corpus)
    assert "bytes match" in run_cli("rebuild", model.id, "-", input=corpus.read_text()).stdout


def test_reading_options_and_globs_are_repeated(tmp_path):
    rows = [f"{n},{' '.join(line)},x y z" for n, line in enumerate(topic_lines(200))]
    (tmp_path / "table.csv").write_text("\n".join(["n,body,other", *rows]), "utf-16")
    reading = {"text_column": "body", "where": "n >= 50", "encoding": "utf-16"}
    assert embzoo.rebuild(embzoo.build(SPEC, str(tmp_path / "*.csv"), **reading)).identical


def test_other_bytes_are_reported_and_never_keep_the_old_scores(corpus, home):
    model, registry = embzoo.build(SPEC, corpus), embzoo.Registry()
    add_scores(home, model.id, [{"set": "s", "metric": "m", "score": 1, "coverage": 1}])
    registry.discard_vectors(model.id)
    edit(model, lambda manifest: manifest["files"]["vectors.npy"].update(sha256="0" * 64))
    edit(model, lambda manifest: manifest["versions"].update(numpy="0.1"))
    result = embzoo.rebuild(model.id)
    assert not result.identical and result.differing_files == ["vectors.npy"]
    assert result.changes[0].startswith("numpy, from 0.1 to")
    assert registry.stored(model.id) and not read_scores(home, model.id)


def test_sound_vectors_are_never_replaced(corpus):
    model = embzoo.build(SPEC, corpus)
    edit(model, lambda manifest: manifest.update(seed=1))
    result = embzoo.rebuild(model.id)
    assert not result.identical and result.stored_as is None
    assert embzoo.load(model.id).manifest["files"] == model.manifest["files"]


@pytest.mark.parametrize("fate", ["verify", "discard_vectors", "remove"])
def test_a_child_comes_back_whatever_became_of_its_parent(fate, corpus):
    parent, registry = embzoo.build(SPEC, corpus), embzoo.Registry()
    child = embzoo.apply(parent, "w+c|nrm")
    registry.discard_vectors(child.id)
    getattr(registry, fate)(parent.id)
    assert embzoo.rebuild(child.id).identical
    assert registry.stored(child.id).manifest == child.manifest


def test_a_changed_lexicon_is_refused(corpus, tmp_path):
    lexicon = tmp_path / "lexicon.txt"
    lexicon.write_text("t1w1 t2w2\n")
    post = f"retrofit-lexicon=[{lexicon}]"
    models = embzoo.build(f"{SPEC}|{post}", corpus), embzoo.apply(embzoo.build(SPEC, corpus), post)
    assert all(embzoo.rebuild(model).identical for model in models)
    lexicon.write_text("t1w1 t3w3\n")
    for model in models:
        with pytest.raises(DataError, match=r"lexicon of retrofit.*changed"):
            embzoo.rebuild(model)


def test_an_import_and_its_child(tmp_path):
    file = tmp_path / "vectors.txt"
    file.write_text("2 2\na 1 2\nb 0 1\n")
    model, registry = embzoo.import_vectors(file), embzoo.Registry()
    child = embzoo.apply(model, "nrm")
    registry.discard_vectors(model.id)
    assert embzoo.rebuild(child).identical and embzoo.rebuild(model).stored_as == model.id
    moved = shutil.copy(file, tmp_path / "moved.txt")
    file.write_text("2 2\na 1 2\nb 0 9\n")
    with pytest.raises(DataError, match="have changed"):
        embzoo.rebuild(model)
    assert embzoo.rebuild(model, moved).identical
    registry.remove(model.id)
    with pytest.raises(RegistryError, match="Import that model again"):
        embzoo.rebuild(child)
