"""The built-in stages pass `embzoo.testing`, and faulty stages do not."""

import importlib
import itertools
from dataclasses import replace

import numpy as np
import pytest

import embzoo
from embzoo.artifacts.embedding import Embedding
from embzoo.contracts.roles import (
    CorpusStage,
    Factorizer,
    Measure,
    PostProcessor,
    Weighting,
    WordFilter,
)
from embzoo.contracts.stage import option
from embzoo.errors import PluginError
from embzoo.testing import check_plugin, check_stage, sample_lines
from plugin_support import built_ins, write_plugin


@pytest.mark.parametrize("stage", built_ins().stages, ids=lambda stage: stage.name)
def test_every_built_in_stage_keeps_the_contract(stage, tmp_path):
    words = tmp_path / "words.txt"
    words.write_text("\n".join(sample_lines()[-20:]), encoding="utf-8")
    options = {name: words for name, declared in stage.options.items() if declared.file}
    for name in (name for name, declared in stage.options.items() if declared.model):
        options[name] = embzoo.build("svd-d16", [{"text": line} for line in sample_lines()]).id
    check_stage(stage, options)


def stage_with(role, doc="A stage.", **members):
    annotations = {name: int for name in members if name == "k"}
    return type(role)(
        "Faulty",
        (role,),
        {"name": "faulty", "__doc__": doc, "__annotations__": annotations} | members,
    )


def fit(vectors):
    return lambda self, a, job: Embedding(a.corpus.words, vectors(len(a.corpus.words), job))


def post(change):
    return lambda self, embedding, job: replace(embedding, vectors=change(embedding.vectors))


def halve_counts(self, corpus):
    corpus.counts[:] //= 2
    return corpus.counts >= 0


def miscount(self, corpus, job):
    return corpus.with_tokens(corpus.words, corpus.counts + 1, corpus.tokens)


def note_array(self, embedding, job):
    job.facts["mean"] = embedding.vectors.mean(axis=0)
    return embedding


TICKS = itertools.count(1)
FAULTS = {
    "needs a docstring": stage_with(Weighting, None, weights=lambda self, d: d),
    "has no help": stage_with(Weighting, k=1, weights=lambda self, d: d),
    "has no default": stage_with(Weighting, k=option("K."), weights=lambda self, d: d),
    "with the options faulty-k0": stage_with(
        Weighting, k=option("K.", default=2, least=0), weights=lambda self, d: d * self.k
    ),
    "weights of shape": stage_with(Weighting, weights=lambda self, d: d[1:]),
    "no array of real numbers": stage_with(Weighting, weights=lambda self, d: None),
    "not true or false for each": stage_with(WordFilter, keep=lambda self, c: c.words),
    "changed what it was given": stage_with(WordFilter, keep=halve_counts),
    "not those of its tokens": stage_with(CorpusStage, apply=miscount),
    "not a Corpus": stage_with(CorpusStage, apply=lambda self, corpus, job: None),
    "finite score": stage_with(Measure, score=lambda self, cells: cells.observed * np.nan),
    "depend on the other cells": stage_with(
        Measure, score=lambda self, cells: cells.observed / cells.observed.sum()
    ),
    "second build": stage_with(Factorizer, fit=fit(lambda n, job: np.full((n, 2), next(TICKS)))),
    "on threads": stage_with(Factorizer, fit=fit(lambda n, job: np.full((n, 2), job.threads))),
    "vectors of shape": stage_with(Factorizer, fit=fit(lambda n, job: np.ones((n - 1, 2)))),
    "provides 'contexts'": stage_with(
        Factorizer, provides=frozenset({"contexts"}), fit=fit(lambda n, job: np.ones((n, 2)))
    ),
    "NaN or infinity in its vectors": stage_with(PostProcessor, apply=post(lambda v: v * np.nan)),
    "contexts of shape": stage_with(PostProcessor, apply=post(lambda v: v[:, :2])),
    "lost the part 'contexts'": stage_with(
        PostProcessor, apply=lambda self, e, job: Embedding(e.words, e.vectors)
    ),
    "other than JSON": stage_with(PostProcessor, apply=note_array),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_stage_is_told_its_fault_by_name(message):
    with pytest.raises(PluginError, match=message) as caught:
        check_stage(FAULTS[message])
    assert "faulty" in str(caught.value)


def test_a_postprocessor_may_change_the_dimensions_of_the_parts_that_it_keeps():
    spends = frozenset({"contexts", "spectrum"})
    check_stage(stage_with(PostProcessor, spends=spends, apply=post(lambda v: v[:, :2])))


@pytest.mark.parametrize(
    ("name", "head", "presets", "message"),
    [
        ("empty", "", {}, "declares nothing"),
        ("slow", "import scipy", {"mine": "svd"}, "imports scipy"),
        ("typo", "", {"mine": "svdd"}, "@mine does not work"),
        ("rival", "", {"default": "svd"}, "Both embzoo .* and embzoo_rival"),
    ],
)
def test_a_faulty_plugin_is_told_its_fault(name, head, presets, message, tmp_path, monkeypatch):
    write_plugin(tmp_path, name, f"{head}\n@hookimpl\ndef embzoo_presets(): return {presets}")
    (tmp_path / f"embzoo_{name}-1.0.dist-info" / "entry_points.txt").unlink()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(PluginError, match=message):
        check_plugin(importlib.import_module(f"embzoo_{name}"))
