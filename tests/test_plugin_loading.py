"""Finding plugins: isolation, clashes, declarations, and what the commands say of them."""

import sys

import numpy as np
import pytest

import embzoo
from embzoo.errors import PluginError, SpecError
from plugin_support import load_site, on_path, own_catalog, run, write_plugin  # noqa: F401
from support import ROOT, cli_json, run_cli

HALF = '''
    class Half(PostProcessor):
        """Halve the vectors."""

        name = "half"

        def apply(self, embedding, job):
            return replace(embedding, vectors=embedding.vectors * 0.5)

    @hookimpl
    def embzoo_postprocessors():
        return [Half]
'''
NAME = 'name = "half"'


def with_line(line):
    return HALF.replace(NAME, f"{NAME}\n        {line}")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import no_such_library", "ModuleNotFoundError: No module named 'no_such_library'"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        (HALF.replace("[Half]", "1 / 0"), "ZeroDivisionError"),
        (HALF.replace("postprocessors", "postprocesors"), "Did you mean 'embzoo_postprocessors'"),
        (HALF.replace("@hookimpl", ""), "Put @hookimpl above it"),
        (HALF.replace("postprocessors", "factorizers"), "belongs in embzoo_postprocessors"),
        (HALF.replace("[Half]", "Half"), "must return a list"),
        (HALF.replace("[Half]", "[Half()]"), "is no stage"),
        (HALF.replace("[Half]", "[Half, Half]"), "both named 'half'"),
        (HALF.replace(NAME, ""), "has no name"),
        (HALF.replace('"half"', '"half2"'), "a spec cannot spell"),
        (HALF.replace("name =", "name: str ="), "drop the annotation"),
        (HALF.replace("def apply", "def run"), "must define apply(self, embedding, job)"),
        (HALF.replace(", job)", ")"), "must define apply(self, embedding, job)"),
        (with_line('aliases = "halve"'), "aliases in a tuple"),
        (with_line('needs = frozenset({"context"})'), "must set needs"),
        (with_line("rank: int = 3"), "hides PostProcessor.rank"),
        (with_line("k2: int = 3"), "a spec cannot spell"),
        (with_line("k: list = ()"), "Use bool, int, float"),
        (with_line("k: int = 0.5"), "its default is 0.5"),
        (with_line('k: int = option("K.", default=0, least=1)'), "the default 0, which is not"),
        (with_line('k: int = option("K.", default=0, file=True)'), "must be annotated str"),
        (with_line('default_for = {"text": "half"}'), "offer a preset"),
        ('@hookimpl\ndef embzoo_presets(): return {"@x": "svd"}', "without the @"),
    ],
    ids=lambda text: text[-24:],
)
def test_a_broken_plugin_is_named_and_harms_no_other(source, message, tmp_path, monkeypatch):
    write_plugin(tmp_path, "broken", source)
    write_plugin(tmp_path, "sound", HALF.replace('"half"', '"sound"'))
    load_site(tmp_path, monkeypatch)
    built_in, broken, sound = embzoo.plugins()
    assert message in broken.errors[0] and not broken.stages
    assert not built_in.errors and not sound.errors
    assert embzoo.explain("sound").spec.endswith("|sound")
    with pytest.raises(SpecError, match=r"embzoo-broken 1\.0 failed to load"):
        embzoo.explain("half")


def test_a_name_that_two_plugins_claim_is_an_error_that_names_both(tmp_path, monkeypatch):
    preset = '\n    @hookimpl\n    def embzoo_presets(): return {"mine": __name__}'
    write_plugin(tmp_path, "one", HALF + preset)
    write_plugin(tmp_path, "two", with_line('aliases = ("nrm", "halve")') + preset)
    load_site(tmp_path, monkeypatch)
    for spec, first in [("half", "-one 1.0"), ("@mine", "-one 1.0"), ("nrm", " [0-9.]+")]:
        with pytest.raises(PluginError, match=f"Both embzoo{first} and embzoo-two 1.0"):
            embzoo.explain(spec)
    assert embzoo.explain("svd|w+c").spec.endswith("w+c")
    assert [len(plugin.errors) for plugin in embzoo.plugins()] == [0, 2, 3]


def test_the_commands_show_where_stages_come_from(tmp_path):
    write_plugin(tmp_path, "half", HALF)
    write_plugin(tmp_path, "broken", "import no_such_library")
    env = on_path(tmp_path)
    listed = run_cli("plugins", env=env)
    assert ["embzoo-half", "1.0", "ok", "half"] in map(str.split, listed.stdout.splitlines())
    assert "embzoo-broken 1.0 failed to load (ModuleNotFoundError" in listed.stderr
    assert "half (postprocessor from embzoo-half 1.0)" in run_cli("stages", "HALF", env=env).stdout
    packages = {stage["name"]: stage["package"] for stage in cli_json("stages", env=env)}
    assert (packages["half"], packages["svd"]) == ("embzoo-half", "embzoo")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"name": "svd|nrm"}, "not one stage"), ({"package": "embzo"}, "Did you mean 'embzoo'")],
)
def test_a_wrong_question_about_stages_is_answered(arguments, message):
    with pytest.raises(SpecError, match=message):
        embzoo.stages(**arguments)


def test_planning_with_every_plugin_imports_neither_jax_nor_numba(tmp_path):
    for name in ("extras", "lm"):
        write_plugin(tmp_path, name)
    code = "import embzoo, sys; embzoo.explain('stop|rnnlm|abtt'); print(*sys.modules)"
    env = on_path(tmp_path, *(ROOT / "plugins").glob("embzoo-*"))
    assert not {"jax", "numba", "scipy"} & set(run(sys.executable, "-c", code, env=env).split())


def test_editing_a_plugin_invalidates_its_results_and_no_others(corpus_file, tmp_path, monkeypatch):
    source = """
        from pathlib import Path
        from embzoo_edited.helper import POWER

        class Steep(Weighting):
            name = "steep"

            def weights(self, distances):
                return distances**-POWER + float(Path(__file__).with_name("floor").read_text())

        @hookimpl
        def embzoo_preprocessors():
            return [Steep]
    """
    folder = write_plugin(tmp_path, "edited", source).parent

    def build(power, floor, reload=True):
        (folder / "helper.py").write_text(f"POWER = {power}")
        (folder / "floor").write_text(str(floor))
        if reload:
            load_site(tmp_path, monkeypatch)
        return embzoo.build("steep|svd-d8", corpus_file)

    first, edited, new_data = build(1, 0), build(2, 0), build(2, 1)
    assert len({first.id, edited.id, new_data.id}) == 3
    assert not np.array_equal(first.vectors, edited.vectors)
    computed = [step["name"] for step in edited.manifest["steps"] if not step["cached"]]
    assert computed == ["count", "svd", "eig"]
    assert [stage["name"] for stage in first.manifest["stages"] if "source" in stage] == ["steep"]

    (folder / ".helper.py.swp").write_text("an editor's litter")
    assert build(1, 0).id == first.id
    # The process still runs the code that it imported, so the edit must not take that code's key.
    assert build(3, 0, reload=False).id == first.id
