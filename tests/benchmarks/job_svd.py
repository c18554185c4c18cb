"""From text to SVD vectors, and what the cache saves afterwards."""

import time

import numpy as np
from harness import ENVIRONMENT, Run, measure, peer, report
from quality import quality, unit

PAIRS = "split|del|win5|dyn|sub1e-4|ppmi|cds"
SPEC = f"{PAIRS}|svd-d300-eig0.5"


def hyperhyper_svd(corpus, folder):
    from collections import Counter
    from pathlib import Path

    import hyperhyper
    from hyperhyper.corpus import Vocab

    lines = [line.split() for line in Path(corpus).read_text().splitlines()]
    counts = Counter(word for line in lines for word in line)
    vocabulary = Vocab(lines, no_below=0, keep_n=None)
    vocabulary.filter_tokens(good_ids=[i for w, i in vocabulary.token2id.items() if counts[w] >= 5])
    text = hyperhyper.Corpus.from_sents(lines, vocab=vocabulary, preproc_func=list)
    del lines
    pairs = {"window": 5, "dynamic_window": "deter", "subsample": "dirty", "subsample_factor": 1e-4}
    vectors = hyperhyper.Bunch(Path(folder, "bunch"), text).svd(
        dim=300, eig=0.5, cds=0.75, pair_args=pairs, keyed_vectors=True, evaluate=False
    )
    words = sorted(vectors.index_to_key, key=lambda word: -counts[word])
    np.savez(Path(folder, "peer.npz"), words=words, vectors=vectors[words])


def bench_svd(bench):
    """Counts to SVD against hyperhyper, then rebuilds that reuse the cache."""
    home = bench.new_home()
    theirs = peer("hyperhyper", hyperhyper_svd, bench.corpus(), home)
    theirs.quality = quality(bench.data, **np.load(home / "peer.npz"))
    ours, model = bench.build(SPEC, bench.corpus())
    ours.quality = quality(bench.data, model.words, model.vectors)
    report(SPEC, ours, baseline=theirs)

    home = model.folder.parent.parent
    changes = {
        "eig0": f"{PAIRS}|svd-eig0",
        "w+c": f"{SPEC}|w+c",
        "nrm": f"{SPEC}|nrm",
        "the same": SPEC,
    }
    runs = [bench.build(s, bench.corpus(), home=home, name=n)[0] for n, s in changes.items()]
    runs += [
        measure("--help", "-m", "embzoo", "--help"),
        bench.embzoo("list", home=home, name="list"),
        bench.embzoo("similar", "latest", "tax", home=home, name="similar"),
    ]
    report("With that SVD in the cache", *runs)


def bench_arpack(bench):
    """The SVD alone against ARPACK; quality is the share of ARPACK's top-10 neighbours."""
    from scipy.sparse.linalg import svds

    _, model = bench.build(SPEC, bench.corpus())
    _, explicit = bench.build(f"{PAIRS}|explicit", bench.corpus(), home=model.folder.parent.parent)
    began = time.perf_counter()
    left, values, _ = svds(explicit.vectors, 300, return_singular_vectors="u")
    theirs = Run("ARPACK", time.perf_counter() - began, quality=1)
    queries = np.random.default_rng(0).choice(len(model), 2000, replace=False)
    found, exact = (_neighbours(v, queries) for v in (model.vectors, left * np.sqrt(values)))
    shared = np.mean([len(set(a) & set(b)) / 10 for a, b in zip(found, exact, strict=True)])
    step = next(step for step in model.manifest["steps"] if step["name"] == "svd")
    report(
        "SVD alone", Run("embzoo, with scoring", step["seconds"], quality=shared), baseline=theirs
    )


def _neighbours(vectors, queries):
    vectors = unit(vectors)
    cosines = vectors[queries] @ vectors.T
    cosines[np.arange(len(queries)), queries] = -1
    return np.argpartition(-cosines, 10)[:, :10]


def bench_demo(bench):
    """The README's first build, with and without compiled kernels."""
    spec = "dyn|sub|sppmi-k5|cds|svd-eig0.5|w+c"
    ENVIRONMENT["NUMBA_CACHE_DIR"] = str(bench.new_home())
    runs = [
        bench.embzoo("build", spec, home=bench.new_home(), name=n) for n in ("first", "compiled")
    ]
    del ENVIRONMENT["NUMBA_CACHE_DIR"]
    report("The demo corpus", *runs)
