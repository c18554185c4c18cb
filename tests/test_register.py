"""Stages from scripts and notebooks."""

import sys
import threading

import numpy as np
import pytest

import embzoo
from embzoo.contracts.fingerprints import class_hash
from embzoo.errors import PluginError
from plugin_support import PRELUDE, own_catalog, run  # noqa: F401
from support import cli_json

CELL = """
import embzoo, functools

SKIPPED = {"far", "away", "words"}

@functools.cache
def offset():
    return 0.0

class Shape:
    def __call__(self, distances, depth=1):
        return self(distances, depth - 1) if depth else distances**-POWER

@embzoo.register
class Steep(Weighting):
    name = "steep"
    scale: float = option("The scale.", default=1)

    @property
    def floor(self):
        return offset() + len([word for word in SKIPPED if word])

    def weights(self, distances):
        return self.scale * Shape()(distances) + self.floor
"""


def notebook(cell=CELL, **values):
    """Run a cell as a notebook does: no file holds its source."""
    names = {"__name__": "__main__", "POWER": 1} | values
    exec(PRELUDE + cell, names)
    return names


def test_running_a_cell_again_replaces_the_stage_and_its_results(corpus_file):
    def build():
        return embzoo.build("steep|svd-d8", corpus_file)

    notebook()
    first = build()
    notebook("\n\n# moved down\n" + CELL)
    assert build().manifest == first.manifest
    names = notebook(CELL.replace("+ self.floor", "+ 2 * self.floor"))
    edited = build()
    names["POWER"] = 2  # set in another cell, without registering again
    models = [first, edited, build()]
    assert len({model.vectors.tobytes() for model in models}) == 3
    assert [p.stages for p in embzoo.plugins() if p.package == "__main__"] == [["steep"]]
    assert cli_json("show", first.id)["spec"] == first.spec  # in a process without the stage


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("return 0.0", "return 0.1"),
        ('"far"', '"near"'),
        ("depth=1", "depth=2"),
        ("**-POWER", "**POWER"),
        ("if word]", "if not word]"),
        ("len([", "bool(["),
    ],
)
def test_any_edit_to_what_a_stage_uses_changes_its_hash(old, new):
    before = class_hash(notebook()["Steep"])
    assert class_hash(notebook()["Steep"]) == before
    assert class_hash(notebook(CELL.replace(old, new))["Steep"]) != before


def test_helpers_that_all_call_one_another_are_each_hashed_once():
    calls = " + ".join(f"f{n}()" for n in range(20))
    cell = "".join(f"def f{n}(): return {calls}\n" for n in range(20))
    cell += CELL.replace("return 0.0", "return f0()")
    assert class_hash(notebook(cell)["Steep"]) == class_hash(notebook(cell)["Steep"])


def test_arrays_count_by_content_and_what_cannot_be_hashed_is_never_reused():
    def hashed(value):
        return class_hash(notebook(POWER=value)["Steep"])

    assert hashed(np.ones(5)) == hashed(np.ones(5)) != hashed(np.arange(5.0))
    lock = threading.Lock()
    assert hashed(lock) != hashed(lock)


@pytest.mark.parametrize("place", ["import my_helper\n", ""], ids=["at the top", "inside"])
def test_a_helper_module_beside_a_script_counts(place, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    inside = "" if place else "import my_helper; "
    cell = place + CELL.replace("return 0.0", f"{inside}return my_helper.value()")
    hashes = set()
    for value in (1, 22, 1):
        (tmp_path / "my_helper.py").write_text(f"def value(): return {value}")
        sys.modules.pop("my_helper", None)
        hashes.add(class_hash(notebook(cell)["Steep"]))
    assert len(hashes) == 2


def test_a_script_has_one_hash_in_every_process():
    code = (
        f"{PRELUDE}POWER = 1{CELL}import {class_hash.__module__} as m; print(m.class_hash(Steep))"
    )
    hashes = {run(sys.executable, "-c", code, env={"PYTHONHASHSEED": seed}) for seed in "12"}
    assert len(hashes) == 1


def test_a_name_that_is_taken_is_refused_and_nothing_changes():
    with pytest.raises(PluginError, match=r"Steep in __main__ cannot be named 'dyn': embzoo "):
        notebook(CELL.replace('"steep"', '"dyn"'))
    assert embzoo.stages("dyn")[0].package == "embzoo"
    notebook()
    with pytest.raises(PluginError, match=r"Steep in other .* __main__ has"):
        notebook(__name__="other")


def test_only_a_stage_class_can_be_registered():
    with pytest.raises(PluginError, match="is no stage"):
        embzoo.register(len)
