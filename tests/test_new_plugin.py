"""From `embzoo new-plugin` to a stored model."""

import sys

import pytest

from embzoo.errors import PluginError
from embzoo.scaffold import new_plugin
from plugin_support import on_path, pip_install, run
from support import cli_json

KINDS = ["preprocessor", "association", "factorizer", "postprocessor"]


def test_four_commands_lead_to_a_model_for_each_kind(corpus_file, tmp_path):
    """new-plugin, pip install, pytest, build. The middle two take all four packages at once."""
    site, env = tmp_path / "site", on_path(tmp_path / "site")
    made = [cli_json("new-plugin", f"my-{kind}", "--kind", kind, cwd=tmp_path) for kind in KINDS]
    folders = [plugin["folder"] for plugin in made]
    run(*pip_install(site), *folders, cwd=tmp_path)
    assert "4 passed" in run(sys.executable, "-m", "pytest", *folders, cwd=tmp_path, env=env)
    for kind in KINDS:
        spec = f"my_{kind}" if kind == "factorizer" else f"svd-d8|my_{kind}"
        manifest = cli_json("build", spec, corpus_file, env=env)
        used = [(s["name"], s["kind"], s["package"]) for s in manifest["stages"] if "source" in s]
        assert used == [(f"my_{kind}", kind, f"embzoo-my-{kind}")]


@pytest.mark.parametrize("name", ["Center", "embzoo-center", "deep/er/center"])
def test_a_name_and_a_kind_may_be_typed_loosely(name, tmp_path):
    made = new_plugin(tmp_path / name, "Post-processor")
    assert (made.stage, made.package, made.kind) == ("center", "embzoo-center", "postprocessor")
    assert (tmp_path / name / "embzoo_center" / "__init__.py").exists()


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("word2vec", "factorizer", "word_vec, for instance"),
        ('a"b', "factorizer", "cannot be named"),
        ("normalize", "postprocessor", "embzoo .* has a stage named 'normalize'"),
        ("builtins", "postprocessor", "embzoo_builtins is installed"),
        ("fine", "factoriser", "Did you mean 'factorizer'"),
        ("taken", "factorizer", "exists already"),
    ],
)
def test_a_plugin_that_could_not_work_is_not_written(name, kind, message, tmp_path):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "README.md").write_text("mine")
    with pytest.raises(PluginError, match=message):
        new_plugin(tmp_path / name, kind)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]
