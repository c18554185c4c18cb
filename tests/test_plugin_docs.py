"""The tutorial runs, the API reference is complete, and the stage reference is current."""

import dataclasses
import importlib
import pkgutil
import re
import shlex
import sys

import pytest

import embzoo
import embzoo.plugin
from embzoo.contracts import hooks
from embzoo.contracts.roles import ROLES
from embzoo.spec.reference import stage_reference
from plugin_support import on_path, own_catalog, pip_install, run  # noqa: F401
from support import ROOT, run_cli

DOCS = ROOT / "docs"
BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
MODULES = [
    "embzoo.testing",
    "embzoo.plugin",
    *(found.name for found in pkgutil.iter_modules(embzoo.plugin.__path__, "embzoo.plugin.")),
]


def test_the_tutorial_runs(tmp_path):
    site = tmp_path / "site"
    env = on_path(tmp_path / "centre", site)  # the folder first, as an editable install has it
    notebook = {"__name__": "__main__"}
    for language, file, code in BLOCK.findall((DOCS / "plugins.md").read_text("utf-8")):
        if file:
            (tmp_path / file).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, notebook)
        else:
            for words in map(shlex.split, code.splitlines()):
                installs = words[:3] == ["pip", "install", "-e"]
                command = (
                    pip_install(site) + words[3:] if installs else [sys.executable, "-m", *words]
                )
                run(*command, cwd=tmp_path, env=env)
    manifest = embzoo.load("latest").manifest
    assert manifest["spec"].endswith("svd-d50|eig0.5|centre|nrm-by=row")
    assert [s["name"] for s in manifest["steps"] if not s["cached"]] == ["eig", "centre", "nrm"]


def undocumented(names):
    code = " ".join(re.findall("`[^`]*`", (DOCS / "plugin-api.md").read_text("utf-8")))
    return {name for name in names if not name.startswith("_")} - set(re.findall(r"\w+", code))


def test_every_hook_is_documented():
    declared = [name for name, value in vars(hooks).items() if hasattr(value, "embzoo_spec")]
    assert len(declared) >= 6 and not undocumented(declared)


@pytest.mark.parametrize("module", MODULES)
def test_every_exported_name_is_documented(module):
    assert not undocumented([*importlib.import_module(module).__all__, module.split(".")[-1]])


def test_every_member_of_a_role_and_of_what_it_is_given_is_documented():
    api = embzoo.plugin
    given = [api.Corpus, api.Window, api.Association, api.Cells, api.Counts, api.Embedding, api.Job]
    for declared in [*ROLES, *given]:
        fields = [field.name for field in dataclasses.fields(declared)]
        assert not undocumented([*dir(declared), *fields]), declared
    assert not undocumented(api.Form.__members__)


def test_the_stage_reference_is_current():
    command = ["stages", "--package", "embzoo", "--markdown"]
    remedy = f"Run: embzoo {' '.join(command)} > docs/stages.md"
    assert (DOCS / "stages.md").read_text("utf-8") == run_cli(*command).stdout, remedy


def test_a_docstring_stays_text_in_the_reference():
    @embzoo.register
    class Marked(embzoo.plugin.Weighting):
        """Gives |a| * <b> for `x*y`."""

        name = "marked"

        def weights(self, distances):
            return distances

    assert r"| `marked` | Gives \|a\| \* \<b\> for `x*y`. |" in stage_reference("marked")
