"""What Windows, Intel Macs and read-only containers would do, imposed on this system."""

import errno
import gc
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import embzoo
from embzoo.errors import DataError, RegistryError
from support import run_cli
from vector_files import model_of


def held_files():
    lines = Path("/proc/self/maps").read_text().splitlines()
    held = {line[line.index("/") :] for line in lines if "/" in line}
    for link in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            held.add(str(link.readlink()))
    return held


@pytest.fixture
def windows(monkeypatch):
    """An open or mapped file cannot be deleted, renamed or replaced, nor its folder renamed."""
    if not Path("/proc/self/maps").exists():
        pytest.skip("needs Linux to tell which files are in use")

    def guarded(function):
        def call(*paths, dir_fd=None):
            held, base = (
                held_files(),
                os.path.realpath(f"/proc/self/fd/{dir_fd}" if dir_fd else "."),
            )
            for path in (str(Path(base, path)) for path in paths):
                if any(file == path or file.startswith(f"{path}/") for file in held):
                    error = PermissionError(errno.EACCES, "Permission denied", path)
                    error.winerror = 32
                    raise error
            return function(*paths, **({"dir_fd": dir_fd} if dir_fd else {}))

        return call

    for name in ("unlink", "remove", "rename", "replace"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))


def test_a_loaded_model_is_never_damaged(windows, corpus_file, home):
    model, registry = embzoo.build("svd-d8", corpus_file), embzoo.Registry()
    before = np.array(model.vectors)
    with pytest.raises(RegistryError, match="has it open"):
        registry.remove(model.id)
    assert registry.verify(model.id).state == "ok"
    registry.discard_vectors(model.id)
    registry.gc()
    assert registry.verify(model.id).state == "manifest-only"
    assert embzoo.rebuild(model.id).identical and registry.verify(model.id).state == "ok"
    np.testing.assert_array_equal(model.vectors, before)
    registry.discard_vectors(folder := model.id)
    del model
    gc.collect()
    registry.gc()
    assert [file.name for file in (home / "models" / folder).iterdir()] == ["manifest.json"]


def test_the_usual_work_needs_no_deletion_of_an_open_file(
    windows, corpus_file, tmp_path, monkeypatch
):
    monkeypatch.setenv("EMBZOO_CACHE_SIZE", "1K")
    parent = embzoo.build("@default", corpus_file)
    models = [
        parent,
        embzoo.apply(parent, "nrm"),
        embzoo.build("@default", corpus_file, cache=False),
    ]
    for spec in (
        "@glove",
        "sgns-d8-epochs1-replicas2-merges2",
        f"@word2vec|init-model={parent.id}",
    ):
        models.append(embzoo.build(spec, corpus_file))
    for _ in range(2):
        (path,) = parent.export(tmp_path / "vectors.bin", overwrite=True)
        models.append(embzoo.import_vectors(path))
        embzoo.embed(parent, corpus_file, tmp_path / "texts.parquet", overwrite=True)
    done = embzoo.sweep("svd-d{4,8}", corpus_file, sets="heldout", keep_vectors=False)
    assert [run.status for run in done.runs] == ["built"] * 2
    embzoo.copy([parent], tmp_path / "copy.zip")
    saved = embzoo.load(parent.save(tmp_path / "saved"))
    assert saved.most_similar("t0w0") == parent.most_similar("t0w0")
    with pytest.raises(DataError, match="Cannot write"):
        models[1].save(tmp_path / "saved", overwrite=True)
    assert embzoo.load(tmp_path / "saved").id == parent.id
    assert all(embzoo.Registry().verify(model.id).state == "ok" for model in models)


def run_after(code, *arguments, **env):
    """The command, in a process that has run some code first."""
    script = f"import sys\n{code}\nfrom embzoo.cli import main\nmain()"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=os.environ | env)


def test_without_jax_only_its_back_end_is_missing(corpus_file):
    arguments = "sys.modules['jax'] = None", "build", "svd-d8", corpus_file
    assert run_after(*arguments).returncode == 0
    assert "Intel Macs" in run_after(*arguments, "--backend", "jax").stderr


def test_with_nowhere_to_cache_kernels_a_build_compiles_and_says_so(corpus_file):
    code = """
from numba.core import caching
def refuse(self): raise PermissionError(13, 'Read-only')
caching._CacheLocator.ensure_cache_path = refuse"""
    done = run_after(code, "build", "explicit", corpus_file)
    assert done.returncode == 0 and done.stderr.count("Compiling") == 1


def test_a_pipe_gets_utf8_whatever_the_locale(tmp_path):
    model = model_of(tmp_path, {"a": [1, 2], "λόγος": [2, 1]})
    code = "sys.stdout.reconfigure(encoding='cp1252')"
    assert "λόγος" in run_after(code, "similar", model.id, "a").stdout


def test_a_build_without_a_spec_names_its_preset(corpus_file):
    assert "@default" in run_cli("build", corpus_file).stderr


def test_jax_works_with_64_bits_enabled():
    code = """
import embzoo
from corpora import topic_lines
lines = topic_lines(3000, topics=16, words_per_topic=70)
for spec in ("svd-d16", "sgns-d16", "glove-d16-epochs2"):
    assert embzoo.build(f"min1|{spec}", lines, backend="jax").vectors.dtype == "float32"
"""
    env = os.environ | {"JAX_ENABLE_X64": "1"}
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, env=env, check=True)
