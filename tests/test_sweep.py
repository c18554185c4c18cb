"""Grids and sweeps."""

from collections import Counter
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import embzoo
from embzoo.errors import DataError, SpecError
from embzoo.spec.grammar import expand
from evalsets import topic_pairs
from support import cli_json, run_cli

GRID = "split|win{2,3}|svd-d8-eig{0,0.5,1}|{w+c,}|{nrm,}"


class Tally(embzoo.Listener):
    """Counts the steps that were computed, and can interrupt one."""

    def __init__(self, stop_at=None):
        self.computed, self.stop_at = Counter(), stop_at

    def finished(self, step, seconds, reused):
        self.computed[step] += not reused
        if (step, self.computed[step]) == self.stop_at:
            raise KeyboardInterrupt


@pytest.fixture
def pairs(tmp_path):
    return topic_pairs(tmp_path / "pairs.txt", 40)


@pytest.mark.parametrize(
    ("grid", "specs"),
    [
        ("svd", ["svd"]),
        ("win{2,5}|{dyn,}|svd", ["win2|dyn|svd", "win2|svd", "win5|dyn|svd", "win5|svd"]),
        ("{ppmi|{cds,}|svd,glove}", ["ppmi|cds|svd", "ppmi|svd", "glove"]),
        (" win{2, 5} | { dyn , }", ["win2|dyn", "win2", "win5|dyn", "win5"]),
        ("{a,a}|{,}|b", ["a|b"]),
        ("{x-f=[a,{b}||c.txt],}|y", ["x-f=[a,{b}||c.txt]|y", "y"]),
        ("x-f={[a,b],[c]}", ["x-f=[a,b]", "x-f=[c]"]),
    ],
)
def test_grids_expand(grid, specs):
    assert expand(grid) == specs


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ("win{2,5", "never closed"),
        ("win2}", "outside braces"),
        ("win2,5", "outside braces"),
        ("{a,b}" * 14, "16,384 combinations"),
        ("{a,b}" * 2000, r"about 10\^602 combinations"),
        ("{" * 4000 + "}" * 4000, "nest"),
        ("a" * 20_000, "characters"),
    ],
    ids=range(7),
)
def test_bad_and_huge_grids_are_refused(grid, message):
    with pytest.raises(SpecError, match=message):
        expand(grid)


def _joined(parts):
    specs = ["|".join(filter(None, chosen)) for chosen in product(*(s for _, s in parts))]
    return "|".join(text for text, _ in parts), specs


def _braced(parts):
    return "{" + ",".join(text for text, _ in parts) + "}", [s for _, specs in parts for s in specs]


@given(
    st.recursive(
        st.sampled_from(["", "dyn", "win2", "w+c", "x-f=[{a,|]"]).map(lambda s: (s, [s])),
        lambda inner: st.lists(inner, min_size=1, max_size=3).flatmap(
            lambda parts: st.sampled_from([_joined(parts), _braced(parts)])
        ),
        max_leaves=10,
    )
)
def test_a_grid_gives_the_specs_that_it_was_made_of(made):
    assert expand(made[0]) == list(dict.fromkeys(made[1]))


@settings(max_examples=200)
@given(st.text("{},|=[]-a1 \n", max_size=25) | st.text())
def test_any_text_gives_specs_or_our_error(grid):
    try:
        specs = expand(grid)
    except SpecError as error:
        assert "grid" in str(error)
    else:
        assert len(set(specs)) == len(specs) > 0


def test_prefixes_are_shared_even_with_no_cache_to_spare(corpus_file, monkeypatch, home):
    monkeypatch.setenv("EMBZOO_CACHE_SIZE", "0")
    tally = Tally()
    done = embzoo.sweep(
        "split|svd-d8-eig{0,1}|{w+c,}|win{2,3}", corpus_file, sets=[], listener=tally
    )
    assert (len(done.runs), tally.computed["svd"], tally.computed["count"]) == (8, 2, 2)
    assert not list((home / "cache").glob("*/"))


def test_a_sweep_gives_the_models_and_scores_of_single_builds(corpus_file, pairs, tmp_path):
    tally = Tally()
    done = embzoo.sweep(GRID, corpus_file, sets=pairs, listener=tally)
    assert len({run.id for run in done.runs}) == 24
    assert [tally.computed[step] for step in ("read", "split", "count", "svd")] == [1, 1, 2, 2]
    run = done.runs[5]
    alone = embzoo.build(run.spec, corpus_file, registry=tmp_path / "other")
    assert alone.manifest["files"] == embzoo.load(run.id).manifest["files"]
    assert embzoo.evaluate(alone, pairs) == [{"model": run.id} | run.scores[0]]


def test_meaningless_combinations_are_skipped_and_equal_ones_merged(corpus_file):
    grid = "{ppmi,sppmi-k1}|{explicit,svd-d8}|{w+c,}"
    done = embzoo.sweep(grid, corpus_file, sets=[], seeds=[3, 4], dry_run=True)
    assert [s.spec for s in done.skipped] == ["ppmi|explicit|w+c", "sppmi-k1|explicit|w+c"]
    assert "context vectors" in done.skipped[0].reason
    assert Counter(run.seed for run in done.runs) == {3: 3, 4: 3}


def test_mistakes_stop_a_sweep_before_any_work(corpus_file, home):
    for grid, message in (("{svd,svdd}", "no stage 'svdd'"), ("dyn|harm|{svd,}", "Nothing in")):
        with pytest.raises(SpecError, match=message):
            embzoo.sweep(grid, corpus_file, sets=[])
    with pytest.raises(SpecError, match="seeds"):
        embzoo.sweep("svd", corpus_file, sets=[], seeds=range(10**12))
    with pytest.raises(DataError, match="no test set"):
        embzoo.sweep("svd", corpus_file, sets="nothing")
    assert not home.exists()


def test_a_failed_build_does_not_end_the_rest(corpus_file, pairs):
    grid = "split|svd-d{500,8}|{w+c,}"
    done = run_cli("sweep", grid, corpus_file, "--set", pairs, check=False)
    assert done.returncode == 1 and "2 failed, 2 built" in done.stderr
    assert done.stderr.count("fewer than the 500 dimensions") == 1
    assert len(embzoo.Registry().ids()) == 2


def test_an_interrupted_sweep_resumes(corpus_file, pairs):
    options = {"sets": pairs, "keep_vectors": False}
    with pytest.raises(KeyboardInterrupt):
        embzoo.sweep(GRID, corpus_file, listener=Tally(("eig", 15)), **options)
    tally = Tally()
    done = embzoo.sweep(GRID, corpus_file, listener=tally, **options)
    assert Counter(run.status for run in done.runs) == {"reused": 14, "built": 10}
    assert all(run.scores for run in done.runs) and not tally.computed["svd"]


def test_an_edited_set_is_scored_again(corpus_file, pairs):
    (first,) = embzoo.sweep("split|svd-d8", corpus_file, sets=pairs).runs
    (second,) = embzoo.sweep("split|svd-d8", corpus_file, sets=topic_pairs(pairs, 50)).runs
    assert (first.scores[0]["items"], second.scores[0]["items"]) == (40, 50)


def test_dropped_vectors_come_back_and_earlier_ones_stay(corpus_file, pairs):
    earlier = embzoo.build("split|svd-d8", corpus_file)
    dropped, kept = embzoo.sweep(
        "split|svd-d8|{w+c,}", corpus_file, sets=pairs, keep_vectors=False
    ).runs
    assert kept.id == earlier.id and embzoo.load(kept.id).has_vectors
    assert not embzoo.load(dropped.id).has_vectors
    embzoo.rebuild(dropped.id)
    assert embzoo.evaluate(dropped.id, pairs)[0]["score"] == dropped.scores[0]["score"]


def test_a_dry_run_foresees_the_work_and_the_disk(corpus_file):
    grid = "split|win{2,3}|{explicit,svd-d50|{w+c,}}"
    planned = cli_json("sweep", grid, corpus_file, "--no-eval", "--dry-run")
    assert embzoo.Registry().ids() == []
    work = planned["work"]
    assert (work["models"], work["factorizations"]) == (6, {"explicit": 2, "svd": 2})
    done = embzoo.sweep(grid, corpus_file, sets=[])
    assert [run.id for run in done.runs] == [run["id"] for run in planned["runs"]]
    files = [f for model in embzoo.Registry().find() for f in model.manifest["files"].values()]
    assert 1 <= work["registry_bytes"] / sum(file["bytes"] for file in files) < 4
    assert embzoo.sweep(grid, corpus_file, sets=[], dry_run=True).work.models == 0
