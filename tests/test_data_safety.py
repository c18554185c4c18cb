"""No command destroys or mixes up what the user did not name."""

import json
import shutil
import zipfile

import pytest

import embzoo
from corpora import topic_lines, write_lines
from embzoo.errors import RegistryError
from evalsets import model_of, topic_pairs
from support import cli_error, cli_json, run_cli

SPEC = "split|svd-d8"


@pytest.fixture
def corpus(tmp_path):
    return write_lines(tmp_path / "corpus.txt", topic_lines(200))


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_name_that_is_gone_selects_no_other_model(corpus):
    other, registry = embzoo.build(SPEC, corpus), embzoo.Registry()
    name = other.id[0]
    embzoo.build(f"{SPEC}|nrm", corpus, name=name)
    run_cli("rm", name)
    for command in (["rm"], ["rm", "--vectors-only"], ["rebuild"]):
        assert f"no model {name!r}" in cli_error(*command, name)
    for change in (registry.name, registry.tag, registry.untag, registry.unname):
        with pytest.raises(RegistryError, match="no model"):
            change(name, "x")
    with pytest.warns(UserWarning, match=f"taken to mean {other.id}"):
        assert embzoo.load(name).has_vectors
    assert registry.remove(other.id[:6]) == [other.id]


def test_removing_latest_twice_removes_one_model(corpus):
    first, _ = embzoo.build(SPEC, corpus), embzoo.build(f"{SPEC}|nrm", corpus)
    run_cli("rm", "latest")
    assert "not there any more" in cli_error("rm", "latest")
    assert embzoo.load("latest").id == first.id


@pytest.mark.parametrize(
    "theirs", ["latest", "names/boys", f"tmp/{'a' * 32}/a.csv", f"cache/{'b' * 64}", "notes.txt"]
)
def test_a_folder_of_other_things_is_no_registry(corpus, tmp_path, theirs):
    folder = tmp_path / "project"
    (folder / theirs).parent.mkdir(parents=True)
    (folder / theirs).write_text("mine")
    with pytest.raises(RegistryError, match="no registry"):
        embzoo.build(SPEC, corpus, name="boys", registry=folder)
    assert "no registry" in cli_error("gc", "--registry", ".", cwd=folder)
    assert files_in(folder) == {folder / theirs: b"mine"}


def test_files_added_to_a_registry_are_never_overwritten(corpus, home):
    embzoo.Registry().remove(embzoo.build(SPEC, corpus, name="a").id)
    for name in ("latest", "names/boys", "notes.txt"):
        (home / name).write_text("mine")
    with pytest.raises(RegistryError, match="would be overwritten"):
        embzoo.build(SPEC, corpus, name="boys")
    with pytest.warns(UserWarning, match="holds no id"):
        assert embzoo.build(SPEC, corpus).id == embzoo.load("latest").id
    assert (home / "latest").read_text() == (home / "names" / "boys").read_text() == "mine"


def from_python(corpus, tmp_path):
    return embzoo.build(SPEC, topic_lines(200))


def from_a_pipe(corpus, tmp_path):
    return embzoo.load(cli_json("build", SPEC, "-", input=corpus.read_text())["id"])


def from_an_edited_corpus(corpus, tmp_path):
    model = embzoo.build(SPEC, corpus)
    write_lines(corpus, topic_lines(201))
    return model


def from_a_deleted_file(corpus, tmp_path):
    model = model_of(tmp_path, {"a": [1, 2]})
    (tmp_path / "vectors.txt").unlink()
    return model


def from_an_edited_lexicon(corpus, tmp_path):
    (tmp_path / "links").write_text("t1w1 t2w1")
    model = embzoo.apply(embzoo.build(SPEC, corpus), f"retrofit-lexicon=[{tmp_path / 'links'}]")
    (tmp_path / "links").write_text("t1w1 t3w1")
    return model


@pytest.mark.parametrize(
    "make",
    [from_python, from_a_pipe, from_an_edited_corpus, from_a_deleted_file, from_an_edited_lexicon],
)
def test_the_only_copy_of_vectors_goes_only_by_force(make, corpus, tmp_path):
    model = make(corpus, tmp_path)
    assert "--force" in cli_error("rm", "--vectors-only", model.id)
    assert embzoo.Registry().verify(model.id).state == "ok"
    embzoo.Registry().discard_vectors(model.id, force=True)
    assert not embzoo.load(model.id).has_vectors


def test_a_child_without_vectors_keeps_its_only_source(corpus, tmp_path):
    parent, registry = from_python(corpus, tmp_path), embzoo.Registry()
    child = embzoo.apply(parent, "nrm")
    with pytest.raises(RegistryError, match="--force"):
        registry.discard_vectors(child.id, parent.id)
    registry.discard_vectors(child.id)
    with pytest.raises(RegistryError, match=f"{child.id} could never be rebuilt"):
        registry.remove(parent.id)
    assert embzoo.rebuild(child.id).identical
    with pytest.warns(UserWarning, match="Children stay"):
        registry.remove(parent.id)


def test_a_sweep_removes_nothing_that_another_command_stored(corpus, tmp_path):
    class BuildMeanwhile(embzoo.Listener):
        def finished(self, step, seconds, reused):
            if step == "eig":
                embzoo.build(SPEC, corpus, name="keep")

    pairs = topic_pairs(tmp_path / "pairs.txt")
    done = embzoo.sweep(SPEC, corpus, sets=pairs, keep_vectors=False, listener=BuildMeanwhile())
    assert done.runs[0].id == embzoo.load("keep").id and done.runs[0].scores
    assert embzoo.Registry().verify("keep").state == "ok"


@pytest.mark.parametrize(
    ("name", "reason"),
    [("early", "letter case"), ("v1.", "Windows"), ("aux", "Windows"), ("COM1.txt", "Windows")],
)
def test_a_name_means_the_same_on_every_system(corpus, name, reason):
    model = embzoo.build(SPEC, corpus, name="Early")
    with pytest.raises(RegistryError, match=reason):
        embzoo.build(f"{SPEC}|nrm", corpus, name=name)
    with pytest.raises(RegistryError, match="letter case"):
        embzoo.Registry().tag(model.id, "Best", "best")
    assert embzoo.Registry().ids() == [model.id] and embzoo.Registry().tags(model.id) == []


def test_taking_a_name_from_another_model_is_told(corpus):
    first = embzoo.build(SPEC, corpus, name="x")
    assert f"{first.id} had the name 'x'" in run_cli("apply", "x", "nrm", "--name", "x").stderr
    with pytest.warns(UserWarning, match="stays under its id"):
        embzoo.build(SPEC, corpus, name="x")


@pytest.fixture
def namesakes(tmp_path):
    for language in ("en", "de"):
        (tmp_path / language).mkdir()
    return [topic_pairs(tmp_path / f"{f}/pairs.txt", seed=s) for s, f in enumerate(["en", "de"])]


def test_sets_of_one_name_are_both_kept(corpus, namesakes):
    model = embzoo.build(SPEC, corpus)
    rows = [embzoo.evaluate(model, path)[0] for path in (*namesakes, *namesakes)]
    assert rows[0]["set"] == "pairs" != rows[1]["set"] and rows[:2] == rows[2:]
    stored = embzoo.Registry().describe(model.id)["scores"]
    assert {s["set"]: s["score"] for s in stored} == {r["set"]: r["score"] for r in rows}


def test_list_and_diff_tell_apart_sets_that_were_named_elsewhere(corpus, namesakes, tmp_path, home):
    one, other = embzoo.build(SPEC, corpus), embzoo.build("svd-d4", corpus, registry=tmp_path / "b")
    embzoo.evaluate(one, namesakes[0])
    embzoo.evaluate(other, namesakes[1])
    for part in ("models", "scores"):
        shutil.copytree(tmp_path / "b" / part, home / part, dirs_exist_ok=True)
    assert [m.id for m in embzoo.Registry().find("score.pairs is not null")] == [one.id]
    assert [change.change for change in embzoo.diff(one.id, other.id).scores] == [None, None]


def test_a_file_that_is_reached_twice_counts_once(tmp_path):
    folder = tmp_path / "texts"
    folder.mkdir()
    files = [write_lines(folder / f"{n}.txt", topic_lines(100, seed=n)) for n in (1, 2)]
    once = embzoo.build(SPEC, folder)
    (tmp_path / "link.txt").symlink_to(files[1])
    with pytest.warns(UserWarning, match="Read once"):
        again = embzoo.build(SPEC, [folder, files[0], tmp_path / "link.txt", folder / "*.txt"])
    assert again.id == once.id


def test_more_archives_than_open_files(tmp_path):
    resource = pytest.importorskip("resource")
    (tmp_path / "zips").mkdir()
    for number, line in enumerate(topic_lines(300)):
        with zipfile.ZipFile(tmp_path / "zips" / f"{number}.zip", "w") as archive:
            archive.writestr("text.txt", " ".join(line))

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))

    built = cli_json("build", SPEC, tmp_path / "zips", preexec_fn=limit)
    assert built["corpus"]["documents"] == 300


def test_a_manifest_does_not_grow_with_the_number_of_files(tmp_path):
    (tmp_path / "many").mkdir()
    lines = topic_lines(10_050, length=2)
    files = [write_lines(tmp_path / f"many/{n:05}.txt", [line]) for n, line in enumerate(lines)]
    matched = embzoo.build(SPEC, tmp_path / "many" / "*.txt")
    listed = embzoo.build("split|svd-d4", files)
    assert all(len(json.dumps(model.manifest)) < 10_000 for model in (matched, listed))
    assert embzoo.rebuild(matched).identical and embzoo.rebuild(listed, files).identical
