"""A model or registry from a stranger runs no code and leads nowhere outside its folder."""

import hashlib
import json
import os
import shutil
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import embzoo
from embzoo.cli import app
from embzoo.errors import CorpusError, EmbzooError, RegistryError
from embzoo.registry.scores import add_scores, read_details, read_scores

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")


@pytest.fixture
def model(corpus_file):
    return embzoo.build("svd-d4", corpus_file, name="gift")


@pytest.fixture
def outside(tmp_path):
    """A folder of the user's, which must stay as it is."""
    folder = tmp_path / "outside"
    (folder / ("0" * 32)).mkdir(parents=True)
    (folder / "private.txt").write_text("private words\n" * 9)
    before = sorted(folder.rglob("*"))
    yield folder
    assert sorted(folder.rglob("*")) == before
    assert (folder / "private.txt").read_text() == "private words\n" * 9


def edit(model, **fields):
    (model.folder / "manifest.json").write_text(json.dumps(model.manifest | fields))


def forge(model, name, array):
    """Replace an array, with a checksum to match."""
    path = model.folder / f"{name}.npy"
    path.unlink()
    np.save(path, array)
    record = {"sha256": hashlib.sha256(path.read_bytes()).hexdigest(), "bytes": path.stat().st_size}
    edit(model, files=model.manifest["files"] | {path.name: record})


def assert_refused(model, message):
    with pytest.raises(RegistryError, match=message):
        embzoo.load(model.id).most_similar("t1w1")
    assert embzoo.Registry().verify(model.id).state == "damaged"


@pytest.mark.parametrize("label", ["../x", "a/b", "a\\b", "..", ".x", "", "a\n", "a\0", "語" * 99])
def test_names_and_tags_cannot_be_paths(label, model):
    registry = embzoo.Registry()
    for attempt in (registry.name, registry.tag, registry.untag, registry.remove):
        with pytest.raises(RegistryError):
            attempt(model.id, label)
    assert registry.names() == {"gift": model.id} and registry.tags("gift") == []


@pytest.mark.parametrize("name", ["../../x.npy", "/x.npy", "a/b.npy", "code.py"])
def test_file_names_cannot_be_paths(name, model):
    edit(model, files=model.manifest["files"] | {name: {"sha256": "", "bytes": 0}})
    assert_refused(model, r"manifest\.json cannot be read")


@pytest.mark.parametrize("field", [{"id": "0" * 16}, {"id": "../../x"}, {"parent": "../../x"}])
def test_ids_cannot_lead_elsewhere(field, model):
    edit(model, **field)
    assert_refused(model, "damaged")


@pytest.mark.parametrize("name", ["manifest.json", "words.json", "vectors.npy", ""])
def test_links_in_a_model_are_not_followed_and_a_build_replaces_them(
    name, model, tmp_path, corpus_file
):
    moved = (model.folder / name).rename(tmp_path / "moved")
    (model.folder / name).symlink_to(moved)
    assert_refused(model, "link")
    embzoo.build("svd-d4", corpus_file)
    assert embzoo.Registry().stored(model.id) and moved.exists()


def test_a_linked_model_is_removed_without_its_target(model, outside):
    registry = embzoo.Registry()
    registry.folder("f" * 16).symlink_to(outside)
    with pytest.raises(RegistryError, match="link"):
        registry.discard_vectors("f" * 16)
    registry.remove("f" * 16)
    assert registry.ids() == [model.id]


@pytest.mark.parametrize("part", ["models", "names", "tags", "scores", "cache", "tmp"])
def test_a_registry_with_a_linked_part_is_refused(part, home, outside):
    home.mkdir()
    (home / part).symlink_to(outside)
    with pytest.raises(RegistryError, match="is a link"):
        embzoo.Registry().gc()


def test_planted_links_are_never_written_through(model, home, outside, corpus_file):
    folders = [*home.glob("cache/*/"), home / "tmp" / ("1" * 32)]
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
        folder.symlink_to(outside)
    files = ["latest", "names/gift", "tmp/registry.lock", "cache/.stamp", f"tags/{model.id}.a"]
    for path in [*(home / file for file in files), *(f.with_suffix(".lock") for f in folders)]:
        path.parent.mkdir(exist_ok=True)
        path.unlink(missing_ok=True)
        path.symlink_to(outside / "private.txt")
    registry = embzoo.Registry()
    registry.tag(model.id, "a")
    assert embzoo.build("svd-d4|nrm", corpus_file, name="gift").id == registry.resolve("gift")
    registry.gc()


def test_pipes_do_not_hang_a_reader(model, home):
    (home / "scores").mkdir()
    for path in (home / "latest", home / "names" / "gift", home / "scores" / f"{model.id}.json"):
        path.unlink(missing_ok=True)
        os.mkfifo(path)
    registry = embzoo.Registry()
    assert registry.describe("latest")["scores"] == [] and len(registry.dataframe()) == 1
    (model.folder / "vectors.npy").unlink()
    os.mkfifo(model.folder / "vectors.npy")
    assert_refused(model, "device")


def test_pickles_are_not_loaded(model, tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    forge(model, "vectors", np.array([Marker()]))
    assert_refused(model, r"vectors\.npy cannot be read")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("spec", "name", "change"),
    [
        ("svd-d4", "vectors", lambda array: array[:-1]),
        ("svd-d4", "vectors", lambda array: array.astype(">f4")),
        ("svd-d4", "contexts", lambda array: array[:, :2]),
        ("svd-d4", "singular_values", lambda array: array[:1]),
        ("svd-d4", "counts", lambda array: array[1:]),
        ("explicit", "columns", lambda array: array + 10**6),
        ("explicit", "columns", lambda array: array - 1),
        ("explicit", "offsets", lambda array: np.r_[0, 10**6, array[2:]]),
        ("explicit", "shape", lambda array: array * [1, 10**10]),
    ],
)
def test_arrays_must_fit_the_vocabulary(spec, name, change, corpus_file):
    model = embzoo.build(spec, corpus_file)
    forge(model, name, change(np.load(model.folder / f"{name}.npy")))
    assert_refused(model, "damaged")


def test_a_cache_from_elsewhere_is_not_trusted(model, home, tmp_path, corpus_file):
    shutil.copytree(home, tmp_path / "received")
    built = embzoo.build("svd-d4|nrm", corpus_file, registry=tmp_path / "received")
    assert not any(step["cached"] for step in built.manifest["steps"])


def test_rebuild_keeps_nothing_of_a_file_that_is_not_the_corpus(model, home, outside):
    edit(model, corpus=model.manifest["corpus"] | {"paths": [str(outside / "private.txt")]})
    embzoo.Registry().discard_vectors(model.id, force=True)
    with pytest.raises(CorpusError, match="corpus has changed") as refusal:
        embzoo.rebuild(model.id)
    assert "private" not in str(refusal.value)
    assert not any(b"private words" in f.read_bytes() for f in home.rglob("*") if f.is_file())


def test_rebuild_reads_no_pipe_and_no_standard_input(model, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    for paths in ([str(pipe)], ["-"], [1], "x"):
        edit(model, corpus=model.manifest["corpus"] | {"paths": paths})
        with pytest.raises(EmbzooError, match=r"not an ordinary file|not made from a file"):
            embzoo.rebuild(model.id)
    edit(model, spec=f"{model.spec}|retrofit-lexicon=[{pipe}]")
    with pytest.raises(RegistryError, match="not an ordinary file"):
        embzoo.rebuild(model.id)


def test_rebuild_imports_no_plugin_that_a_manifest_names(model, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    planted = model.manifest["stages"][0] | {"name": "planted", "package": "planted"}
    edit(model, stages=[planted], spec=f"planted|{model.spec}")
    with pytest.raises(RegistryError, match="not installed"):
        embzoo.rebuild(model.id)
    assert embzoo.load(model.id).most_similar("t1w1")


@pytest.mark.parametrize("kind", ["link", "pipe"])
def test_scores_are_read_from_plain_files_only(kind, model, home, tmp_path):
    row = {"set": "men", "metric": "spearman", "score": 0.5, "coverage": 1.0}
    add_scores(home, model.id, [row], {"men": b"outcomes"})
    for file in list((home / "scores").iterdir()):
        outside = file.rename(tmp_path / file.name)
        file.symlink_to(outside) if kind == "link" else os.mkfifo(file)
    assert (read_scores(home, model.id), read_details(home, model.id)) == ([], {})


def test_a_model_that_is_its_own_parent(model):
    edit(model, parent=model.id)
    embzoo.Registry().discard_vectors(model.id, force=True)
    assert embzoo.Registry().describe(model.id)["lineage"] == []
    with pytest.raises(RegistryError):
        embzoo.rebuild(model.id)


@pytest.mark.parametrize("command", ["list", "list --csv", "show gift", "diff gift other"])
def test_control_characters_and_markup_are_shown_as_text(command, model, corpus_file):
    embzoo.build("svd-d3", corpus_file, name="other")
    text = "[bold]\x1b[2J\x9b"
    steps = [model.manifest["steps"][0] | {"name": text, "facts": {text: [text]}}]
    corpus = {"paths": [text], text: text}
    edit(model, spec=text, spec_as_typed=text, device=text, steps=steps, corpus=corpus)
    out = CliRunner().invoke(app, command.split(), color=True, catch_exceptions=False).output
    assert r"[bold]\x1b[2J\x9b" in out and "\x1b[2J" not in out and "\x9b" not in out


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=3,
)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@given(st.data())
def test_any_manifest_gives_a_result_or_a_clear_error(model, data):
    manifest = json.loads(json.dumps(model.manifest))
    spots = list(places(manifest))
    for _ in range(2):
        holder, key = spots[data.draw(st.integers(0, len(spots) - 1))]
        holder[key] = data.draw(VALUES)
    edit(model, **manifest)
    for command in ("list --csv", "list --sort corpus.paths", "show gift", "diff gift gift"):
        with suppress(EmbzooError):
            assert CliRunner().invoke(app, command.split(), catch_exceptions=False).exit_code == 0
