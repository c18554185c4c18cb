"""Listing, labelling, comparing and tidying."""

import csv
import io
import json
import shutil
import sys

import jsonschema
import numpy as np
import pytest
from typer.testing import CliRunner

import embzoo
from embzoo.cli import app
from embzoo.cli.output import print_table
from embzoo.errors import QueryError, RegistryError
from embzoo.model.manifest import json_schema
from embzoo.registry.scores import add_scores
from support import ROOT, cli_error

SPECS = {"a": "cds|svd-d8", "b": "cds0.5|svd-d16", "c": "win2|svd-d12", "d": "explicit"}


def cli(*arguments, code=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def snapshot(folder):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in folder.rglob("*")}


@pytest.fixture(scope="module")
def original(tmp_path_factory, corpus_file):
    registry = embzoo.Registry(tmp_path_factory.mktemp("zoo"))
    for name, spec in SPECS.items():
        embzoo.build(spec, corpus_file, name=name, registry=registry)
    embzoo.apply("a", "w+c", name="e", registry=registry)
    for name, score in {"a": 0.3, "b": 0.7, "c": None}.items():
        row = {"set": "men", "metric": "spearman", "score": score, "coverage": 0.9}
        add_scores(registry.home, registry.resolve(name), [row])
    registry.tag("a", "best", "v1")
    registry.tag("c", "v1")
    return registry.home


@pytest.fixture
def zoo(original, home):
    shutil.copytree(original, home, ignore=shutil.ignore_patterns("cache", "tmp"))
    return embzoo.Registry()


@pytest.mark.parametrize(
    ("where", "sort", "names"),
    [
        (None, None, "edcba"),
        ("svd.d >= 8 and cds.alpha = 0.75", None, "ea"),
        ("not cds", "name", "cd"),
        ("w+c and parent is not null", None, "e"),
        ("method = 'svd' and not w+c", "-svd.d", "bca"),
        (None, "score.men desc, name", "bacde"),
        ("score.men.spearman < 0.5 and coverage.men > 0.8", None, "a"),
        ("tag = 'v1' and tag != 'best'", None, "c"),
        ("corpus = 'topics.txt' and corpus.tokens = 18000 and date > '2020'", "created", "abcde"),
        ("npmi or top.size > 5", None, ""),
    ],
)
def test_find(zoo, where, sort, names):
    assert [model.id for model in zoo.find(where=where, sort=sort)] == [*map(zoo.resolve, names)]


def test_an_unknown_field_lists_the_known_ones(zoo):
    message = cli_error("list", "--where", "svd.dim > 1")
    assert "Did you mean 'svd.d'" in message and "cds.alpha" in message and "score.men" in message
    with pytest.raises(QueryError, match=r"compare win\.size"):
        zoo.find("win = 5")


def test_every_form_of_the_list_agrees(zoo):
    query = ["list", "--where", "cds", "--where", "not w+c or seed = 1", "--sort", "-score.men"]
    ids = [zoo.resolve("b"), zoo.resolve("a")]
    records = json.loads(cli(*query, "--json").stdout)
    assert [(r["id"], r["svd.d"], r["tags"]) for r in records] == [
        (ids[0], 16, []),
        (ids[1], 8, ["best", "v1"]),
    ]
    rows = list(csv.DictReader(io.StringIO(cli(*query, "--csv").stdout)))
    assert [(r["id"], r["score.men.spearman"]) for r in rows] == [(ids[0], "0.7"), (ids[1], "0.3")]
    frame = zoo.dataframe("cds and not w+c", "-score.men")
    assert list(frame["id"]) == ids and list(frame["cds.alpha"]) == [0.5, 0.75]
    assert [line.split()[0] for line in cli(*query).stdout.splitlines()] == ["id", *ids]
    brief = cli(*query, "--fields", "name,svd.d", "-n", 1).stdout
    assert brief.split() == ["name", "svd.d", "b", "16"]


def test_csv_cells_are_never_formulas(corpus_file, tmp_path):
    embzoo.build("@vanilla|svd-d4", shutil.copy(corpus_file, tmp_path / "=1+1"))
    (row,) = csv.DictReader(io.StringIO(cli("list", "--csv").stdout))
    assert (row["corpus"], row["spec_as_typed"]) == ("'=1+1", "'@vanilla|svd-d4")


@pytest.mark.parametrize("name", ["名前", "n" * 26])
def test_a_table_fits_the_terminal(name, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    spec = "|".join(["sub1e-4-draws4"] * 9)
    print_table(["id", "name", "spec"], [("0" * 16, name, spec)])
    out = capsys.readouterr().out
    assert max(map(len, out.splitlines())) <= 80 and spec in "".join(out.split())


def test_looking_changes_nothing(zoo, home):
    before = snapshot(home)
    for command in ("list --sort score.men", "show e", "verify", "diff a b", "gc --dry-run", "gc"):
        cli(*command.split())
    assert snapshot(home) == before
    cli("list", "--registry", home / "nowhere")
    assert not (home / "nowhere").exists()


def test_a_damaged_manifest_hides_no_other_model(zoo):
    victim = zoo.load("e")
    (victim.folder / "manifest.json").write_text('{"format": 1, "id"')
    result = cli("list", "--json")
    assert len(json.loads(result.stdout)) == 4 and f"{victim.id} is damaged" in result.stderr
    with pytest.warns(UserWarning, match="damaged"):
        assert len(zoo.find()) == 4
    assert cli("verify", code=1).stdout.count("ok") == 4
    cli("rm", victim.id)
    cli("verify")


def test_a_newer_format_is_refused_and_never_overwritten(zoo, corpus_file):
    manifest = zoo.load("a").folder / "manifest.json"
    manifest.write_text('{"format": 2}')
    for attempt in (lambda: zoo.load("a"), lambda: embzoo.build(SPECS["a"], corpus_file)):
        with pytest.raises(RegistryError, match=r"format 2.*Upgrade embzoo"):
            attempt()
    assert zoo.verify("a").state == "newer-format" and manifest.read_text() == '{"format": 2}'


def test_show_gives_lineage_labels_scores_and_facts(zoo):
    grandchild = embzoo.apply("e", "nrm")
    lineage = json.loads(cli("show", grandchild.id, "--json").stdout)["lineage"]
    assert [relative["id"] for relative in lineage] == [zoo.resolve("e"), zoo.resolve("a")]
    shown = " ".join(cli("show", "a").stdout.split())
    for part in ("tags best, v1", f"child {zoo.resolve('e')}", "men spearman 0.300", "cells "):
        assert part in shown
    zoo.remove("a")
    assert "not in this registry" in cli("show", "e").stdout


def test_diff(zoo):
    found = embzoo.diff("a", "b", topn=5)
    changes = {change.field: (change.first, change.second) for change in found.recipe}
    assert set(changes) == {"spec", "dimensions", "cds.alpha", "svd.d"}
    assert changes["cds.alpha"] == (0.75, 0.5) and found.scores[0].change == pytest.approx(0.4)
    a, b = zoo.load("a"), zoo.load("b")
    near = [[{w for w, _ in model.most_similar(word, topn=5)} for word in a] for model in (a, b)]
    expected = np.mean([len(one & other) / 5 for one, other in zip(*near, strict=True)])
    assert found.neighbours.overlap == pytest.approx(expected, abs=0.01) and expected < 1
    assert "100% of the 10 nearest" in cli("diff", "d", "d").stdout
    zoo.discard_vectors("d")
    assert "without its vectors" in cli("diff", "a", "d").stdout


def test_a_name_moves_and_the_old_model_stays(zoo, corpus_file):
    old = zoo.resolve("a")
    new = embzoo.build("svd-d3", corpus_file, name="a")
    assert zoo.resolve("a") == new.id and zoo.verify(old).state == "ok"
    assert "stays under its id" in cli("name", old, "a").stderr
    cli("name", "a", "also")
    assert [model.id for model in zoo.find("name = 'also'")] == [old]
    cli("name", old, "a", "--remove")
    assert "a" not in zoo.names()


def test_tags_come_and_go(zoo):
    assert json.loads(cli("tag", "b", "x", "lr=0.1", "--json").stdout)["tags"] == ["lr=0.1", "x"]
    cli("tag", "b", "x", "--remove")
    with pytest.raises(RegistryError, match=r"no tag 'x'. Its tags are lr=0\.1"):
        zoo.untag("b", "x")


def test_rm_takes_labels_and_scores_but_no_child(zoo, home):
    victim = zoo.resolve("a")
    with pytest.raises(RegistryError, match="no model 'typo'"):
        zoo.remove("a", "typo")
    cli("rm", "a")
    assert not list(home.rglob(f"{victim}*")) and not (home / "names" / "a").exists()
    assert zoo.verify("e").ok
    cli("rm", "latest")
    assert zoo.resolve("latest") == zoo.resolve("d")


def test_gc(zoo, home, corpus_file):
    embzoo.build("svd-d2", corpus_file)
    shutil.rmtree(zoo.load("a").folder)
    (home / "tmp" / ("f" * 32)).mkdir()
    (home / "cache" / f"{'f' * 64}.lock").touch()
    foreign = [home / part / "notes.txt" for part in ("tmp", "cache", "names", "scores")]
    for path in foreign:
        path.write_text("not embzoo's")
    ids, before = zoo.ids(), snapshot(home)
    planned = json.loads(cli("gc", "--dry-run", "--json").stdout)["garbage"]
    assert snapshot(home) == before
    kinds = {"debris", "locks", "cache", "names", "tags", "scores"}
    assert {item["kind"] for item in planned} == kinds
    assert "cache" not in {item.kind for item in zoo.gc(keep="1G", dry_run=True).garbage}
    assert json.loads(cli("gc", "--json").stdout)["garbage"] == planned
    assert zoo.gc().garbage == [] and all(path.exists() for path in foreign)
    assert zoo.ids() == ids and all(map(zoo.stored, ids))


def test_a_copied_folder_just_works(zoo, tmp_path):
    model, other = zoo.load("e"), embzoo.Registry(tmp_path / "other")
    shutil.copytree(model.folder, other.folder(model.id))
    assert other.load("latest").most_similar("t1w1") == model.most_similar("t1w1")
    assert other.verify(model.id).ok and embzoo.rebuild("latest", registry=other).identical
    other.folder(model.id).rename(other.home / "models" / "mine")
    assert f"name the folder {model.id}" in other.listing().problems[0]


def test_the_schema_is_current_and_manifests_follow_it(zoo):
    schema = json.loads((ROOT / "registry" / "manifest.schema.json").read_bytes())
    assert schema == json_schema(), "write json_schema() to registry/manifest.schema.json"
    for path in [*zoo.home.glob("models/*/manifest.json"), *ROOT.glob("registry/models/*/m*.json")]:
        jsonschema.validate(json.loads(path.read_bytes()), schema)


def test_the_models_of_format_1_still_open():
    """Never make these folders anew: they stand for what users have stored."""
    registry = embzoo.Registry(ROOT / "tests" / "fixtures" / "format-1")
    assert [registry.verify(model_id).state for model_id in registry.ids()] == ["ok", "ok"]
    for model in (registry.load("dense"), registry.load("sparse")):
        assert model.similarity("cat", "dog") == pytest.approx(1) and "café" in model
    assert registry.load("dense")["cat"] == pytest.approx([0, 0, 0.7046924], abs=1e-6)
    assert registry.load("dense").contexts.shape == (7, 3) and registry.tags("dense") == ["tiny"]
