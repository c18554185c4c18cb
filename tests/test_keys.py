"""A key holds all that decides a result, and nothing else."""

import sys
import threading
from dataclasses import replace

import numpy as np
import pytest

import embzoo
from corpora import topic_lines, write_lines
from embzoo.plugin import CorpusStage, PostProcessor, option
from embzoo.plugin.tasks import Items, Task
from plugin_support import add_hooks, own_catalog, run  # noqa: F401
from support import association_of

LINES = topic_lines(300)


def computed(model):
    return [step["name"] for step in model.manifest["steps"] if not step["cached"]]


def test_each_seed_has_its_own_random_corpus_and_shares_what_is_not_random():
    @embzoo.register
    class Thin(CorpusStage):
        name = "thin"

        def apply(self, corpus, job):
            return corpus.keep(np.random.RandomState(job.seed).rand(len(corpus.words)) < 0.7)

    first, second = (embzoo.build("thin|explicit", LINES, seed=seed) for seed in (0, 1))
    assert first.words != second.words and "thin" in computed(second)
    for spec, counted_again in (("svd10", False), ("sub1e-2|svd10", True)):
        embzoo.build(spec, LINES)
        assert ("count" in computed(embzoo.build(spec, LINES, seed=1))) == counted_again


def test_new_vectors_under_an_old_key_are_stored_beside_the_old(tmp_path):
    factor = tmp_path / "factor"

    @embzoo.register
    class Scale(PostProcessor):
        name = "scale"

        def apply(self, embedding, job):
            return replace(embedding, vectors=embedding.vectors * int(factor.read_text()))

    factor.write_text("1")
    old = embzoo.build("svd10|scale", LINES)
    assert embzoo.build("svd10|scale", LINES, cache=False).id == old.id
    factor.write_text("2")
    with pytest.warns(UserWarning, match=f"differ from those of {old.id}"):
        new = embzoo.build("svd10|scale", LINES, cache=False)
    np.testing.assert_array_equal(new.vectors, 2 * embzoo.load(old.id).vectors)


def test_a_compiled_kernel_follows_a_helper_in_another_file(tmp_path):
    helper = "from embzoo.plugin.kernels import inline\n@inline\ndef add(x): return x + {}\n"
    (tmp_path / "outer.py").write_text(
        "from embzoo.plugin.kernels import kernel\nfrom helper import add\n"
        "@kernel\ndef twice(x): return add(add(x))\n"
    )
    code = "from outer import twice; print(twice(0), sum(twice.stats.cache_hits.values()))"
    seen = []
    for step in (1, 1, 10):
        (tmp_path / "helper.py").write_text(helper.format(step))
        seen.append(run(sys.executable, "-B", "-c", code, cwd=tmp_path).split())
    assert seen == [["2", "0"], ["2", "1"], ["20", "0"]]


def test_a_lexicon_that_is_edited_during_a_build_is_recorded_as_it_was_used(tmp_path):
    lexicon = tmp_path / "lexicon.txt"
    lexicon.write_text("t0w0 t0w1\n")

    class Editor(embzoo.Listener):
        def finished(self, step, seconds, reused):
            if step == "svd":
                lexicon.write_text("t1w0 t1w1\nt2w0 t2w1\n")

    spec = f"svd10|retrofit-lexicon=[{lexicon}]"
    edited = embzoo.build(spec, LINES, listener=Editor())
    calm = embzoo.build(spec, LINES, registry=tmp_path / "other")
    assert (edited.id, edited.manifest["files"]) == (calm.id, calm.manifest["files"])
    assert len(embzoo.Registry().ids()) == 1


def test_a_sweep_scores_again_once_a_tasks_code_has_changed(tmp_path):
    class Constant(Task):
        name, layout = "constant", "any lines"

        def read(self, file):
            return Items([row.cells for row in file.rows])

        def answer(self, items, vocabulary, job):
            return {"value": np.full(len(items.words), 0.25)}

    def swept():
        [one] = embzoo.sweep("svd10", LINES, sets=[path], task="constant").runs
        return one.status, one.scores[0]["score"]

    add_hooks(embzoo_tasks=lambda: [Constant])
    path = write_lines(tmp_path / "set.txt", LINES[:20])
    assert [swept(), swept()] == [("built", 0.25), ("reused", 0.25)]
    Constant.answer = lambda self, items, *_: {"value": np.ones(len(items.words))}
    assert swept() == ("built", 1)


def test_a_stage_that_cannot_be_hashed_has_one_id_in_a_run():
    lock = threading.Lock()

    @embzoo.register
    class Locked(PostProcessor):
        name = "locked"

        def apply(self, embedding, job):
            with lock:
                return embedding

    [one] = embzoo.sweep("svd10|locked", LINES, sets=[]).runs
    assert embzoo.Registry().ids() == [one.id]


@pytest.mark.parametrize("method", ["svd10", "sgns10", "explicit"])
def test_applying_and_building_give_one_id(method, tmp_path):
    child = embzoo.apply(embzoo.build(method, LINES, seed=3), "nrm|fold")
    whole = embzoo.build(child.spec, LINES, seed=3, registry=tmp_path / "other")
    assert (child.id, child.manifest["files"]) == (whole.id, whole.manifest["files"])


def test_a_stored_model_is_an_input_by_its_id_and_not_its_name():
    class Sum(PostProcessor):
        name = "sum"
        other: str = option("A model.", model=True)

        def apply(self, embedding, job):
            return replace(embedding, vectors=embedding.vectors + job.models["other"].vectors)

    embzoo.register(Sum)
    sums = []
    for spec in ("svd10", "win2|svd10"):
        other = embzoo.build(spec, LINES, name="other")
        sums.append(embzoo.build("win1|svd10|sum-other=other", LINES))
        assert sums[-1].spec.endswith(f"sum-other={other.id}")
    assert not np.allclose(sums[0].vectors, sums[1].vectors)


def test_a_child_without_its_parent_rebuilds(corpus_file):
    parent = embzoo.build("svd10", corpus_file)
    child = embzoo.apply(parent, "eig0.7")
    embzoo.Registry().remove(parent.id)
    assert embzoo.rebuild(child.id).identical


def test_an_aligned_model_rebuilds(corpus_file):
    first, second = (embzoo.build(f"win{size}|svd10", corpus_file) for size in (2, 5))
    aligned = embzoo.drift(first, second, store="aligned", control=False).aligned
    embzoo.Registry().discard_vectors(aligned)
    assert embzoo.rebuild("aligned").identical


def test_a_relative_lexicon_is_found_from_elsewhere(corpus_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "near.txt").write_text("t0w0 t0w1\n")
    model = embzoo.build("svd10|retrofit-lexicon=near.txt", corpus_file)
    monkeypatch.chdir(corpus_file.parent)
    assert embzoo.rebuild(model.id).identical


def test_a_moved_corpus_need_be_given_only_once(tmp_path):
    model = embzoo.build("svd10", write_lines(tmp_path / "a.txt", LINES))
    moved = (tmp_path / "a.txt").rename(tmp_path / "b.txt")
    assert embzoo.rebuild(model.id, moved).identical and embzoo.rebuild(model.id).identical


@pytest.mark.timeout(60)
def test_work_on_the_jobs_threads_may_use_them_again():
    with association_of("cds|svd10", topic_lines(3000), threads=2) as (association, job):
        rows, columns = (m.to_scipy() for m in job.map(association.scores, [False, True]))
        assert abs(rows - columns.T).max() < 1e-6
