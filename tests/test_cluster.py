"""Builds and sweeps on a real Dask scheduler with two worker processes."""

import socket
import sys
from dataclasses import replace

import numpy as np
import pytest

import embzoo
from clusters import scheduler_in
from corpora import topic_lines
from embzoo.cluster.needs import Needs
from embzoo.cluster.transport import SharedPickle
from embzoo.contracts.roles import PostProcessor
from embzoo.errors import ClusterError
from evalsets import topic_pairs
from plugin_support import load_site, own_catalog, write_plugin  # noqa: F401
from support import cli_error, cli_json

pytest.importorskip("distributed")
pytestmark = pytest.mark.xdist_group("cluster")

# While a file `fuse-*` lies beside the plugin, the first worker to reach that place takes it
# and dies: in a row range that has written part of its cells, or in a post-processor.
PLUGIN = '''
    import os, sys
    from pathlib import Path

    def blow(place):
        if "dask_worker" in sys.argv[0]:
            for fuse in Path(__file__).parent.parent.glob(f"fuse-{place}*"):
                try:
                    fuse.unlink()
                except FileNotFoundError:
                    continue
                os.kill(os.getpid(), 9)

    if "dask_worker" in sys.argv[0]:
        from embzoo.artifacts import window as counting

        def _count_span(*arguments, count=counting._count_span):
            yield from count(*arguments)
            with (Path(__file__).parent.parent / "counters").open("a") as log:
                print(os.getpid(), file=log)
            blow("count")

        counting._count_span = _count_span

        from embzoo_builtins.factorizers.word2vec import replicas

        def _train_shard(*arguments, train=replicas._train_shard):
            yield from train(*arguments)
            with (Path(__file__).parent.parent / "shards").open("a") as log:
                print(os.getpid(), arguments[-1], file=log)
            if arguments[4][0] > 0.5:
                blow("replica")

        replicas._train_shard = _train_shard

    class Fragile(PostProcessor):
        """Change nothing."""

        name = "fragile"

        def apply(self, embedding, job):
            blow("post")
            return embedding

    @hookimpl
    def embzoo_postprocessors():
        return [Fragile]
'''


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    write_plugin(folder, "fragile", PLUGIN)
    return folder


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with scheduler_in(tmp_path_factory.mktemp("dask")) as processes:
        processes.workers = {}
        yield processes


@pytest.fixture
def cluster(running, site, monkeypatch):
    """Two live workers with the plugin, whatever earlier tests did to theirs."""
    load_site(site, monkeypatch)
    missing = 2 - sum(process.poll() is None for process in running.workers.values())
    names = [f"node{len(running.workers) + n}" for n in range(missing)]
    running.workers |= running.start_workers(*names, site=site)
    return running


class Heard(embzoo.Listener):
    def __init__(self):
        self.open, self.done, self.notes = [], [], []

    def started(self, step):
        self.open.append(step)

    def finished(self, step, seconds, reused):
        assert self.open.pop() == step
        self.done.append(step)

    def noted(self, message):
        self.notes.append(message)


def contents(home):
    """The bytes of every model's arrays and words, and of every cached array, counts among them."""
    files = [*home.glob("models/*/*"), *home.glob("cache/*/*")]
    kept = (file for file in files if file.name not in ("manifest.json", "index"))
    return {file.relative_to(home): file.read_bytes() for file in kept}


def deaths(cluster):
    return sum(process.poll() is not None for process in cluster.workers.values())


@pytest.mark.parametrize("draws", [2, 20])
def test_a_sharded_count_gives_the_local_bytes(cluster, site, tmp_path, home, draws):
    spec, lines, heard = f"dyn|sub1e-3-draws{draws}|svd10|fragile", topic_lines(3000), Heard()
    (site / "counters").write_text("")
    far = embzoo.build(spec, iter(lines), scheduler=cluster.address, listener=heard, name="far")
    near = embzoo.build(spec, lines, registry=tmp_path / "local")
    assert far.id == near.id == embzoo.load("far").id
    assert contents(home) == contents(tmp_path / "local")
    assert any(path.name == "totals0" for path in contents(home))
    assert len((site / "counters").read_text().split()) >= 4
    for field in ("spec", "spec_as_typed", "corpus", "stages", "files"):
        assert far.manifest[field] == near.manifest[field]
    steps = [
        [(s["name"], s["cached"], s["facts"]) for s in m.manifest["steps"]] for m in (far, near)
    ]
    assert steps[0] == steps[1]
    assert heard.done == [name for name, *_ in steps[0]]
    assert not list((home / "tmp").iterdir())


@pytest.mark.parametrize("killed", [0, 1])
def test_replicas_give_the_local_bytes_and_lose_one_round(cluster, site, tmp_path, killed):
    spec, lines, before = "sgns-d8-epochs1-replicas2-merges8", topic_lines(1000), deaths(cluster)
    near = embzoo.build(spec, lines, registry=tmp_path / "local")
    (site / "shards").write_text("")
    if killed:
        (site / "fuse-replica").touch()
    far = embzoo.build(spec, lines, scheduler=cluster.address)
    assert far.manifest["files"] == near.manifest["files"] and deaths(cluster) == before + killed
    trained = (site / "shards").read_text().splitlines()
    assert len({line.split()[0] for line in trained}) == 2
    assert len(trained) <= 2 * (near.manifest["steps"][-1]["facts"]["rounds"] + killed)


def test_the_commands_take_a_scheduler(cluster, corpus_file, site, tmp_path):
    (site / "counters").write_text("")
    on_cluster = [corpus_file, "--scheduler", cluster.address]
    built = cli_json("build", "svd10", *on_cluster, "--no-cache")
    assert (
        built["files"]
        == embzoo.build("svd10", corpus_file, registry=tmp_path / "b").manifest["files"]
    )
    assert (site / "counters").read_text()
    (site / "counters").write_text("")
    swept = cli_json("sweep", "svd{10,12}", *on_cluster, "--no-eval")
    assert [run["status"] for run in swept["runs"]] == ["reused", "built"]
    assert (site / "counters").read_text()


def test_a_count_outlives_a_killed_worker(cluster, corpus_file, site, tmp_path, home):
    spec, before, heard = "sub1e-3|svd10|fragile", deaths(cluster), Heard()
    (site / "fuse-count").touch()
    embzoo.build(spec, corpus_file, scheduler=cluster.address, listener=heard)
    embzoo.build(spec, corpus_file, registry=tmp_path / "local")
    assert deaths(cluster) == before + 1
    assert contents(home) == contents(tmp_path / "local")
    assert not heard.open


def test_a_sweep_outlives_a_killed_worker(cluster, corpus_file, site, tmp_path, home):
    grid, before = "win{2,3}|{min1,min9999}|svd{8,10}|{fragile,}", deaths(cluster)
    options = {"sets": topic_pairs(tmp_path / "pairs.txt"), "seeds": [0, 1]}
    (site / "fuse-post").touch()
    far = embzoo.sweep(grid, corpus_file, scheduler=cluster.address, **options)
    near = embzoo.sweep(grid, corpus_file, registry=tmp_path / "local", **options)
    assert deaths(cluster) == before + 1
    assert [run.status for run in near.runs].count("built") == 16
    assert far.runs == near.runs
    assert contents(home) == contents(tmp_path / "local")
    assert not list((home / "tmp").iterdir())


def test_workers_find_a_relative_path_and_one_without_the_plugin_is_named(
    cluster, corpus_file, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "near.txt").write_text("t0w0 t0w1\n")
    model = embzoo.build("svd10|retrofit-lexicon=near.txt", corpus_file, scheduler=cluster.address)
    assert model.manifest["steps"][-1]["facts"]["words_moved"] == 1
    bare = cluster.start_workers("bare")["bare"]
    try:
        message = r"worker tcp://127.0.0.1:\d+ \(bare\) lacks the plugin embzoo-fragile 1.0"
        with pytest.raises(ClusterError, match=message):
            embzoo.sweep("svd10|{fragile,}", corpus_file, sets=[], scheduler=cluster.address)
    finally:
        bare.kill()
        bare.wait()


def test_a_build_that_kills_every_worker_fails_alone(cluster, corpus_file, site):
    embzoo.build("svd10", corpus_file)
    (site / "fuse-post1").touch()
    (site / "fuse-post2").touch()
    done = embzoo.sweep("svd10|{fragile,}", corpus_file, sets=[], scheduler=cluster.address)
    assert [run.status for run in done.runs] == ["failed", "reused"]
    assert "Every worker that ran this task died" in done.runs[0].error


def test_a_build_waits_for_workers_and_notices_a_lost_scheduler(corpus_file, tmp_path):
    class Impatient(Heard):
        def noted(self, message):
            if "Waiting for a worker" in message:
                alone.scheduler.kill()

    with scheduler_in(tmp_path) as alone, pytest.raises(ClusterError, match="was lost"):
        embzoo.build("svd10", corpus_file, scheduler=alone.address, listener=Impatient())


def test_what_a_worker_must_share(site, tmp_path, monkeypatch):
    def fault(needs):
        with pytest.raises(ClusterError, match="The worker w1 ") as raised:
            needs.check("w1")
        return str(raised.value)

    other = tmp_path / "other"
    module = write_plugin(other, "fragile", PLUGIN)
    load_site(other, monkeypatch)

    @embzoo.register
    class Mine(PostProcessor):
        """Change nothing."""

        name = "mine"

        def apply(self, embedding, job):
            return embedding

    needs, mine = (Needs.of(tmp_path, other, [n, "svd"], ["analogy"]) for n in ("fragile", "mine"))
    load_site(other, monkeypatch)
    needs.check("w1")
    assert "lacks the stage mine" in fault(mine)
    assert f"the registry {tmp_path}" in fault(replace(needs, scratch=tmp_path / "unmounted"))
    assert "this machine has 0.0.0" in fault(replace(needs, release="0.0.0"))
    module.write_text(module.read_text() + "# edited\n")
    load_site(other, monkeypatch)
    assert "other source code for the plugin embzoo-fragile 1.0" in fault(needs)
    metadata = next(other.glob("*/METADATA"))
    metadata.write_text(metadata.read_text().replace("1.0", "2.0"))
    load_site(other, monkeypatch)
    assert "from embzoo-fragile 2.0, not from embzoo-fragile 1.0" in fault(needs)
    module.write_text("import no_such_library")
    load_site(other, monkeypatch)
    assert "no_such_library" in fault(needs)


def test_no_scheduler_at_the_address(corpus_file):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        message = cli_error("build", corpus_file, "--scheduler", address)
    assert f"Cannot reach a Dask scheduler at {address}" in " ".join(message.split())
    with pytest.raises(ClusterError, match="not the address"):
        embzoo.build("svd10", corpus_file, scheduler=" ")


def test_without_dask_the_extra_is_named(corpus_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ClusterError, match=r"embzoo\[dask\]"):
        embzoo.build("svd10", corpus_file, scheduler="")
    assert len(embzoo.build("svd10", corpus_file))


def test_a_parcel_maps_large_arrays_and_is_not_opened_once_changed(tmp_path):
    large = np.arange(60_000).reshape(200, 300).T
    pickled = SharedPickle.pack({"large": large}, tmp_path)
    assert pickled.path.stat().st_size < 1000
    np.testing.assert_array_equal(pickled.unpack()["large"], large)
    pickled.path.write_bytes(SharedPickle.pack("other", tmp_path).path.read_bytes())
    with pytest.raises(OSError, match="not the file that was sent"):
        pickled.unpack()
