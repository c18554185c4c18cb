"""Evaluation against gensim, and what a sweep saves."""

import json
import time

import numpy as np
from harness import Run, report
from job_svd import PAIRS, SPEC


def bench_eval(bench):
    """Google analogies against gensim, whose loading is not timed; then all eight sets."""
    from gensim.models import KeyedVectors

    _, model = bench.build(SPEC, bench.corpus())
    home, sets = model.folder.parent.parent, bench.data / "evalsets"
    peer = KeyedVectors(300)
    peer.add_vectors(model.words, np.array(model.vectors))
    began = time.perf_counter()
    accuracy, _ = peer.evaluate_word_analogies(sets / "questions-words.txt")
    theirs = Run("gensim, 3CosAdd", time.perf_counter() - began, quality=accuracy)

    _, explicit = bench.build(f"{PAIRS}|explicit", bench.corpus(), home=home)
    bench.embzoo("eval", model.id, explicit.id, "--top", 1000, home=home)  # compiles the kernels
    ours = bench.embzoo(
        "eval", model.id, "--set", "google", "--json", home=home, name="embzoo, both"
    )
    ours.quality = json.loads(ours.output)[0]["score"]
    report("Google analogies, whole vocabulary", ours, baseline=theirs)
    runs = {"dense": model, "explicit": explicit}.items()
    report(
        "The paper's eight sets", *(bench.embzoo("eval", m.id, home=home, name=n) for n, m in runs)
    )


def bench_sweep(bench):
    """Twelve models from one SVD, against one build."""
    single, _ = bench.build(SPEC, bench.corpus(), name="one build")
    grid = PAIRS + "|svd-d300-eig{0,0.5,1}|{w+c,}|{nrm,}"
    swept = bench.embzoo(
        "sweep", grid, bench.corpus(), "--no-eval", home=bench.new_home(), name="sweep"
    )
    report(grid, swept, baseline=single)
