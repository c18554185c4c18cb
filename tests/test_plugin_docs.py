"""The tutorial runs, the API reference is complete, and the stage reference is current."""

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
from embzoo.spec.explain import stage_reference
from plugin_support import on_path, own_catalog, pip_install, run  # noqa: F401
from support import ROOT, run_cli

DOCS = ROOT / "docs"
BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
MODULES = [
    "embzoo.testing",
    "embzoo.plugin",
    *(found.name for found in pkgutil.iter_modules(embzoo.plugin.__path__, "embzoo.plugin.")),
]


@pytest.mark.parametrize(
    "folder", [DOCS, ROOT / "tests" / "fixtures" / "release-0.1"], ids=["now", "released"]
)
def test_the_tutorial_runs(tmp_path, folder):
    site = tmp_path / "site"
    env = on_path(tmp_path / "centre", site)  # the folder first, as an editable install has it
    notebook = {"__name__": "__main__"}
    for language, file, code in BLOCK.findall((folder / "plugins.md").read_text("utf-8")):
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


def section(title):
    """The reference under the heading that ends so, down to the next one."""
    page = (DOCS / "plugin-api.md").read_text("utf-8")
    return re.search(rf"^#+ [^\n]*{re.escape(title)}`?\n(.*?)(?=^#|\Z)", page, re.M | re.S)[1]


def named_in(text):
    """The names that code starts with. An argument, or a word of prose, documents nothing."""
    return {re.match(r"@?(?:Form\.)?(\w*)", code)[1] for code in re.findall("`([^`]*)`", text)}


def listed_in(text):
    return named_in(" ".join(re.findall(r"^\| (.*?) \|", text, re.M)))


def members(declared):
    names = {
        *dir(declared),
        *getattr(declared, "__dataclass_fields__", ()),
        *declared.__annotations__,
    }
    return {name for name in names if not name.startswith("_")}


def test_the_hooks_are_those_that_are_documented():
    declared = {name for name in vars(hooks.Hooks) if name.startswith("embzoo_")}
    assert listed_in(section("Hooks")) == declared


@pytest.mark.parametrize("module", MODULES)
def test_every_exported_name_is_documented(module):
    whole = (DOCS / "plugin-api.md").read_text("utf-8")
    text = whole if module == "embzoo.plugin" else section(module)
    assert set(importlib.import_module(module).__all__) <= named_in(text)


@pytest.mark.parametrize(
    "name", ["Corpus", "Window", "Association", "Matrix", "Counts", "Cells", "Embedding", "Job"]
)
def test_the_members_of_what_a_stage_is_given_are_those_that_are_documented(name):
    inherited = members(embzoo.plugin.Matrix) if name == "Counts" else set()
    assert listed_in(section(f"`{name}")) == members(getattr(embzoo.plugin, name)) - inherited


def test_every_member_of_a_role_is_documented():
    common, roles = members(embzoo.plugin.Stage), named_in(section("Roles"))
    assert common <= named_in(section("Declaring a stage"))
    for role in ROLES:
        assert members(role) - common | {role.__name__} <= roles, role
    assert set(embzoo.plugin.Form.__members__) <= roles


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
