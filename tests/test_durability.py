"""Kills, rivals, full disks and damage: no finished model is lost, and none is faked."""

import errno
import json
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import embzoo
from embzoo.errors import RegistryError
from embzoo.registry.home import scratch_folder
from support import ROOT

SPEC = "cds|svd-d4"
KILLS = int(os.environ.get("EMBZOO_TEST_KILLS", "10"))
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, text=True, **pipes)


def computed(model):
    return [step["name"] for step in model.manifest["steps"] if not step["cached"]]


def flip_last_byte(path):
    content = path.read_bytes()
    path.unlink()  # not in place, as the file may be mapped
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


@posix
def test_kills(tmp_path):
    command = [sys.executable, ROOT / "tests" / "crashing.py", tmp_path, str(KILLS)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    print(done.stdout)
    counts = json.loads(done.stdout)
    # The script checks the registry after each kill. These show that every operation was hit.
    assert len(counts["at_random"]) == 5 and all(counts["at_random"].values())
    assert counts["checked"] >= KILLS + sum(counts["stepwise"].values())
    assert len(counts["stepwise"]) == 7 and all(counts["stepwise"].values())


RIVAL = """
import sys, embzoo
from embzoo.runtime.job import Listener
from embzoo.registry.home import scratch_folder

class Steps(Listener):
    def finished(self, step, seconds, reused):
        if not reused:
            print(step)

with scratch_folder(embzoo.Registry().home):  # so that it counts as running while it waits
    print("ready", flush=True)
    input()
    print(embzoo.build(sys.argv[1], sys.argv[2], threads=1, name="won", listener=Steps()).id)
"""


def test_eight_builds_beside_gc_compute_shared_stages_once(corpus_file, tmp_path):
    specs = 2 * ["svd-d4", "svd-d4|w+c", "cds|svd-d4", "win2|svd-d4"]
    alone = {spec: embzoo.build(spec, corpus_file, registry=tmp_path / "alone") for spec in specs}
    rivals, registry = [python(RIVAL, spec, corpus_file) for spec in specs], embzoo.Registry()
    for rival in rivals:
        assert rival.stdout.readline() == "ready\n"
    for rival in rivals:
        print(file=rival.stdin, flush=True)
    while any(rival.poll() is None for rival in rivals):
        registry.gc()
        assert not registry.listing().problems
    steps = Counter()
    for spec, rival in zip(specs, rivals, strict=True):
        out, errors = rival.communicate()
        assert rival.returncode == 0, errors
        *names, model_id = out.split()
        steps.update(names)
        assert registry.stored(model_id).manifest["files"] == alone[spec].manifest["files"]
    assert [steps[name] for name in ("read", "words", "min", "count", "svd")] == [1, 1, 1, 2, 3]
    assert len(registry.ids()) == 4 and registry.resolve("won") in registry


def test_gc_spares_what_a_running_build_may_need(corpus_file, home):
    embzoo.build(SPEC, corpus_file)
    registry = embzoo.Registry()
    stale, *recent = sorted((home / "cache").glob("*/"))
    os.utime(stale, (0, 0))
    with scratch_folder(home) as scratch:
        collected = registry.gc()
        assert scratch.exists() and collected.cache_left > 0
    assert [item.path for item in collected.garbage] == [stale]
    assert [item.path for item in sorted(registry.gc().garbage, key=lambda g: g.path)] == recent


@pytest.mark.parametrize("failing_write", [0, 5, 7])
def test_a_full_disk_harms_nothing(failing_write, corpus_file, home, monkeypatch):
    other, writes = embzoo.build(SPEC, corpus_file), iter(range(failing_write))

    def fsync(_):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(RegistryError, match=r"no room.*embzoo gc"):
        patch.setattr(os, "fsync", fsync)
        embzoo.build(f"{SPEC}|w+c", corpus_file)
    registry = embzoo.Registry()
    assert other.id in registry and all(map(registry.stored, registry.ids()))
    assert not list((home / "tmp").iterdir())
    assert registry.stored(embzoo.build(f"{SPEC}|w+c", corpus_file).id)


def test_a_build_goes_on_if_the_cache_has_no_room(corpus_file, home, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", refuse)
    assert embzoo.Registry().stored(embzoo.build(SPEC, corpus_file).id)
    assert not list((home / "cache").glob("*/"))


READ_ONLY = """
import errno, os, sys
from embzoo.cli import main

home, corpus = sys.argv[1:]

def refuse(event, arguments):  # as a read-only mount would: permissions do not stop root
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    changes = writes or event in ("os.mkdir", "os.rename", "os.remove", "os.utime")
    if changes and str(arguments[0]).startswith(home):
        raise OSError(errno.EROFS, "Read-only file system", str(arguments[0]))

sys.addaudithook(refuse)
for command in ("list --where svd", "show latest", "verify", "gc --dry-run", "diff latest latest",
                "tag latest a", "rm latest", "gc", "rebuild latest", "build svd-d2 CORPUS"):
    sys.argv[1:] = [corpus if word == "CORPUS" else word for word in command.split()]
    try:
        main()
    except SystemExit as exit:
        print("exit", exit.code)
"""


def test_a_read_only_home_can_be_read_and_refuses_changes_clearly(corpus_file, home):
    model = embzoo.build(SPEC, corpus_file)
    out, errors = python(READ_ONLY, home, corpus_file).communicate()
    assert [line[5:] for line in out.splitlines() if line.startswith("exit")] == [*"0000011111"]
    assert [line.startswith("Error: Cannot write") for line in errors.splitlines()] == 5 * [True]
    assert embzoo.Registry().stored(model.id)


INTERRUPTED = """
import os, signal
from embzoo.cli import main

signal.signal(signal.SIGINT, signal.default_int_handler)
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGINT)
main()
"""


@posix
def test_ctrl_c_leaves_no_debris_and_keeps_the_finished_stages(corpus_file, home):
    process = python(INTERRUPTED, "build", SPEC, corpus_file)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 128 + signal.SIGINT
    assert embzoo.Registry().ids() == [] and not list((home / "tmp").iterdir())
    assert computed(embzoo.build(SPEC, corpus_file)) == ["eig"]


@pytest.mark.parametrize("harm", [flip_last_byte, Path.unlink, lambda path: os.truncate(path, 3)])
@pytest.mark.parametrize("indexes", [True, False])
def test_a_damaged_cache_entry_is_a_miss(harm, indexes, corpus_file, home):
    first = embzoo.build(SPEC, corpus_file)
    embzoo.Registry().remove(first.id)
    for entry in (home / "cache").glob("*/"):
        arrays = [file for file in entry.iterdir() if file.name not in ("index", "data")]
        harm(entry / "index" if indexes else max(arrays, key=os.path.getsize))
    again = embzoo.build(SPEC, corpus_file)
    assert {"words", "count", "svd"} <= set(computed(again))
    assert again.manifest["files"] == first.manifest["files"]


@pytest.mark.parametrize("name", ["manifest.json", "words.json", "vectors.npy"])
@pytest.mark.parametrize("harm", [flip_last_byte, Path.unlink, lambda path: os.truncate(path, 30)])
def test_a_damaged_model_is_reported_and_a_build_repairs_it(name, harm, corpus_file):
    model, other = embzoo.build(SPEC, corpus_file), embzoo.build(f"{SPEC}|nrm", corpus_file)
    harm(model.folder / name)
    registry = embzoo.Registry()
    verdict = registry.verify(model.id)
    assert verdict.state == "damaged" and name in verdict.problem
    assert other.id in registry.listing().ids and registry.verify(other.id).ok
    registry.gc()
    assert embzoo.build(SPEC, corpus_file).manifest["files"] == model.manifest["files"]
    assert registry.verify(model.id).state == "ok"


def test_half_discarded_vectors_are_debris_and_not_damage(corpus_file):
    model, registry = embzoo.build(SPEC, corpus_file), embzoo.Registry()
    (model.folder / "words.json").rename(model.folder / "in-transit")
    assert registry.verify(model.id).state == "manifest-only"
    assert "debris" in {item.kind for item in registry.gc().garbage}
    assert os.listdir(model.folder) == ["manifest.json"]  # noqa: PTH208
    assert embzoo.build(SPEC, corpus_file).manifest == model.manifest
