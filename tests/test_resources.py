import sys
from contextlib import ExitStack

import psutil
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import embzoo
from embzoo.runtime.resources import available_memory, open_job
from plugin_support import run

VERSION_1 = "4:memory:/job/step\n1:cpu:/\n0::/", "memory", "memory.limit_in_bytes", "total_rss"
VERSION_2 = "0::/job/step", "", "memory.max", "anon"


@pytest.mark.parametrize("limited", ["job/step", "job", ""])
@pytest.mark.parametrize(("membership", "mount", "limit", "held"), [VERSION_1, VERSION_2])
def test_a_control_group_bounds_the_memory(tmp_path, membership, mount, limit, held, limited):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(membership)
    for level in ["", "job", "job/step"]:
        folder = tmp_path / "sys/fs/cgroup" / mount / level
        folder.mkdir(parents=True)
        (folder / limit).write_text("5000\n" if level == limited else "max\n")
        (folder / "memory.stat").write_text(f"file 3000\n{held} 1000\n")
    assert available_memory(tmp_path) == 4000


def test_without_control_groups_the_machine_bounds_the_memory(tmp_path):
    assert 0 < available_memory(tmp_path) <= psutil.virtual_memory().total


@pytest.mark.parametrize("memory", ["255M", 4, "0"])
def test_a_budget_too_small_for_anything_is_refused_before_any_work(corpus_file, home, memory):
    with pytest.raises(embzoo.EmbzooError, match="at least 256M"):
        embzoo.build("svd10", corpus_file, memory=memory)
    assert not home.exists()


def test_blas_stays_on_one_thread_until_the_last_job_ends(tmp_path):
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"), ExitStack() as first:
        assert blas_threads() == {2}
        first.enter_context(open_job(tmp_path))
        with open_job(tmp_path):
            first.close()
            assert blas_threads() == {1}
        assert blas_threads() == {2}


SCIPY_USER = """
import embzoo, threadpoolctl
from embzoo.plugin import PostProcessor

@embzoo.register
class Probe(PostProcessor):
    name = "probe"

    def apply(self, embedding, job):
        import scipy.linalg
        pools = threadpoolctl.threadpool_info()
        print(*(pool["num_threads"] for pool in pools if pool["user_api"] == "blas"))
        return embedding

embzoo.apply("latest", "probe")
"""


def test_a_stage_that_imports_scipy_late_gets_one_blas_thread_too(corpus_file):
    embzoo.build("svd-d4", corpus_file)
    threads = run(sys.executable, "-c", SCIPY_USER, env={"OPENBLAS_NUM_THREADS": "2"})
    assert len(threads.split()) >= 2 and set(threads.split()) == {"1"}
