"""The report, on outcomes whose truth is known and on a real sweep."""

import csv
import io
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest

import embzoo
from corpora import topic_lines, write_lines
from embzoo.errors import EmbzooError
from embzoo.evaluation.outcomes import Outcome
from embzoo.registry.scores import read_scores
from embzoo.spec.grammar import expand
from embzoo.studies.report.group import ModelGroup, ScoredModel
from embzoo.studies.report.tables import settings_table
from embzoo.studies.report.tuning import Tuner, find_pairs, gains, holm
from evalsets import model_of, topic_analogies, topic_pairs
from support import cli_error, cli_json, run_cli

HOSTILE = "=<script>alert(1)<i>$x$&.txt"


def scored(method, spec, right, known=None, seed=0):
    known = np.ones(len(right), bool) if known is None else known
    outcome = Outcome("", known, known, np.arange(len(right)), None, {"accuracy": right * 1.0})
    stages = [{"name": method, "kind": "factorizer", "options": spec}]
    manifest = {"id": f"{spec}{seed}", "spec": spec, "stages": stages, "backend": "", "device": ""}
    return ScoredModel(manifest | {"seed": seed}, spec, {"test": outcome}, {})


def tune(models):
    field = ModelGroup(models, None)
    best, tests = Tuner(field).tune(field.measures[0])
    return {row.method: row for row in best}, tests


def test_cross_validation_does_not_reward_a_large_grid():
    random = np.random.default_rng(0)
    luck = [scored("many", f"win{n}", random.random(400) < 0.5) for n in range(200)]
    best, (test,) = tune([*luck, scored("one", "x", np.arange(400) % 2)])
    assert best["many"].oracle > 0.55
    assert best["many"].cross_validated == pytest.approx(0.5, abs=0.025)
    assert best["one"].cross_validated == pytest.approx(0.5)
    assert test.p > 0.3 and test.interval[0] < 0 < test.interval[1]


def test_cross_validation_against_a_loop():
    answers = np.random.default_rng(1).random((5, 61))
    models = [scored("m", f"win{n}", row) for n, row in enumerate(answers)]
    halves = ModelGroup(models, None).compared["test"].halves.T.astype(bool)
    held_out = [answers[answers[:, half].mean(1).argmax(), ~half].mean() for half in halves]
    best = tune(models)[0]["m"]
    assert best.cross_validated == pytest.approx(np.mean(held_out))
    assert (best.oracle, best.best) == (
        pytest.approx(answers.mean(1).max()),
        f"win{answers.mean(1).argmax()}",
    )


def test_pairing_finds_a_small_steady_lead():
    base = np.arange(500) % 2 == 0
    ahead = base | (np.arange(500) < 30)
    best, tests = tune([scored("a", "a", base), scored("b", "b", ahead), scored("c", "c", base)])
    assert best["b"].interval[0] < best["a"].interval[1]
    found = {frozenset((t.method, t.other)): t for t in tests}
    assert found[frozenset("ab")].difference == pytest.approx(0.03)
    assert found[frozenset("ab")].p_holm < 0.01 and found[frozenset("ac")].p == 1


def test_a_clear_lead_stays_significant_among_many_methods():
    _, tests = tune([scored(f"m{n}", f"m{n}", np.arange(300) < 25 * n) for n in range(10)])
    assert len(tests) == 45 and tests[8].p_holm < 0.01


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_seeds_are_averaged_and_unknown_items_earn_nothing():
    right, known = np.arange(100) < 50, np.arange(100) < 60
    models = [scored("a", "a", right), scored("a", "a", right & False, seed=1)]
    models.append(scored("b", "b", right, known))
    best, _ = tune(models)
    assert (best["a"].settings, best["a"].oracle) == (1, pytest.approx(25 / 100))
    assert (best["b"].oracle, best["b"].coverage) == (pytest.approx(0.5), 0.6)
    assert "Coverage differs on test" in ModelGroup(models, None).notes[0]


def test_gains_hold_all_else_equal():
    worth = {"win10": 0.1, "dyn": 0.02, "harm": -0.03, "sppmi-k5": -0.2, "cds0.75": 0.05}
    specs = expand("win{2,10}|{dyn,harm,}|{ppmi,sppmi-k5}|{cds0.75,}|svd")[3:]
    settings = ModelGroup([scored("svd", spec, np.ones(2)) for spec in specs], None).settings
    scores = {s: sum(worth.get(stage, 0) for stage in s.spec.split("|")) for s in settings}
    found = list(gains("m", find_pairs(settings), scores))
    assert all(gain.least == gain.most for gain in found)
    assert {gain.change: gain.mean for gain in found} == {
        "win2 → win10": 0.1,
        "add dyn": 0.02,
        "add harm": -0.03,
        "ppmi → sppmi-k5": -0.2,
        "add cds0.75": 0.05,
    }


@pytest.fixture(scope="module")
def zoo(tmp_path_factory, corpus_file):
    """Two corpora's scores, whose vectors, cache, corpora and test sets are all gone."""
    work, home = tmp_path_factory.mktemp("work"), tmp_path_factory.mktemp("zoo")
    sets = [topic_pairs(work / "pairs.txt"), topic_analogies(work / "questions.txt")]
    options = {"sets": sets, "keep_vectors": False, "registry": home}
    embzoo.sweep("split|win{1,4}|{explicit,svd-d{2,8}}", corpus_file, seeds=[0, 1], **options)
    embzoo.sweep("split|svd-d8", write_lines(work / HOSTILE, topic_lines(300)), **options)
    shutil.rmtree(work)
    shutil.rmtree(home / "cache")
    return home


def test_corpora_are_kept_apart(zoo):
    first, second = cli_json("report", "--registry", zoo)["corpora"]
    assert (first["corpus"], len(first["settings"]), second["corpus"]) == ("topics.txt", 6, HOSTILE)
    measures = [row["measure"] for row in first["measures"]]
    assert measures == ["mean", "pairs", "questions 3cosadd", "questions 3cosmul"]
    top = first["settings"][0]
    stored = [read_scores(zoo, model) for model in top["models"]]
    assert top["scores"]["mean"] == pytest.approx(
        np.mean([s["score"] for r in stored for s in r[:2]])
    )
    assert (
        max(b["oracle"] for b in first["best"] if b["measure"] == "mean") == top["scores"]["mean"]
    )


def test_choosing_sets_measures_and_models(zoo):
    (only,) = embzoo.report("pairs", where="win.size = 4", registry=zoo).corpora
    assert (only.lead, len(only.measures), len(only.settings)) == ("pairs", 1, 3)
    assert embzoo.report(by="questions", registry=zoo).corpora[0].lead == "questions 3cosadd"
    for options in ({"sets": "pears"}, {"by": "pears"}):
        with pytest.raises(EmbzooError, match="Did you mean 'pairs'"):
            embzoo.report(registry=zoo, **options)
    assert "embzoo sweep" in cli_error("report")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text, self.links = [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text.append(data)


def test_page_table_and_csv_keep_names_as_text(zoo, tmp_path):
    html, table = tmp_path / "report.html", tmp_path / "report.csv"
    done = run_cli("report", "--registry", zoo, "--html", html, "--csv", table)
    assert HOSTILE in done.stdout and "win1 → win4" in done.stdout
    page = Page(html.read_text("utf-8"))
    assert HOSTILE in page.text and not {"script", "i"} & set(page.tags)
    assert page.tags.count("svg") == 4 and all(link.startswith("#") for link in page.links)
    rows = list(csv.DictReader(io.StringIO(table.read_text("utf-8"))))
    assert {row["corpus"] for row in rows} == {"topics.txt", f"'{HOSTILE}"}
    assert {row["table"] for row in rows} == {"best", "tests", "gains", "measures", "settings"}
    assert min(float(row["least"]) for row in rows if row["least"]) < 0


@pytest.mark.parametrize("kind", ["html", "csv"])
def test_only_an_earlier_report_is_replaced(zoo, tmp_path, kind):
    file = tmp_path / f"report.{kind}"
    for _ in range(2):
        embzoo.report("pairs", registry=zoo, **{kind: file})
    file.write_text("my corpus")
    with pytest.raises(EmbzooError, match="exists"):
        embzoo.report("pairs", registry=zoo, **{kind: file})
    assert file.read_text() == "my corpus"


def test_children_are_told_apart_and_no_seed_counts_twice(corpus_file, tmp_path):
    parent = embzoo.build("svd-d8|w+c", corpus_file)
    children = [embzoo.apply(parent, spec) for spec in ("nrm", "nrm|fold|nrm", "fold|nrm")]
    again = embzoo.build("svd-d8|w+c|nrm", corpus_file)
    pairs = topic_pairs(tmp_path / "pairs.txt")
    embzoo.evaluate([*children, again], [pairs])
    (only,) = embzoo.report().corpora
    shown = {model: setting for model, setting, *_ in settings_table(only).rows}
    assert only.shared_stages[-3:] == ["eig0.5", "w+c", "nrm-by=row"]
    assert shown.pop(again.id) == "no further stage"
    assert set(shown) == {children[1].id, children[2].id} and len(set(shown.values())) == 2
    assert all(len(setting.models) == 1 for setting in only.settings)


def test_a_missing_extra_is_a_clear_error(zoo, monkeypatch):
    monkeypatch.setattr("embzoo.plotting.figures.find_spec", lambda name: None)
    with pytest.raises(EmbzooError, match=r"embzoo\[plot\]"):
        embzoo.report("pairs", registry=zoo).html()


def test_damaged_outcomes_harm_no_other_model(zoo, tmp_path):
    home = shutil.copytree(zoo, tmp_path / "copy")
    first, second, *others = sorted((home / "scores").glob("*.items"))
    first.write_bytes(first.read_bytes()[:50])
    second.write_bytes(second.read_bytes().replace(b"7zXZ", b"7zxz"))
    corpora = embzoo.report("pairs", registry=home).corpora
    assert sum(len(s.models) for one in corpora for s in one.settings) == len(others)


def test_imported_models_without_any_score(tmp_path):
    sets = [topic_pairs(tmp_path / "pairs.txt"), topic_analogies(tmp_path / "questions.txt")]
    for name in "ab":
        embzoo.evaluate(model_of(tmp_path, {name: (1, 2)}, name), sets)
    made = embzoo.report()
    (only,) = made.corpora
    assert (only.corpus, only.best) == ("imported vectors", [])
    assert {setting.method for setting in only.settings} == {"a", "b"}
    assert "2 of 2 settings have no score" in made.html()
