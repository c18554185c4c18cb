"""The trained methods and phrases against gensim, from text to vectors."""

import time
from functools import cache

import numpy as np
from harness import Run, peer, report
from quality import quality


def gensim_word2vec(corpus, out, method, dimensions, window, epochs):
    import os

    from gensim.models import Word2Vec

    tree = method.endswith("hs")
    vectors = Word2Vec(
        corpus_file=corpus,
        vector_size=int(dimensions),
        window=int(window),
        epochs=int(epochs),
        sg=method.startswith("sg"),
        hs=tree,
        negative=0 if tree else 5,
        sample=1e-4,
        workers=os.cpu_count(),
    ).wv
    np.savez(out, words=vectors.index_to_key, vectors=vectors.vectors)


@cache
def gensim(bench, corpus, *settings):
    """Run once, so that several jobs of one command can stand beside the same run."""
    out = bench.new_home() / "peer.npz"
    run = peer(f"gensim {settings[0]}", gensim_word2vec, corpus, out, *settings)
    run.quality = quality(bench.data, **np.load(out))
    return run


def scored(bench, spec, corpus, *options):
    run, model = bench.build(spec, corpus, *options)
    run.quality = quality(bench.data, model.words, model.vectors)
    return run


def compare(bench, method, dimensions=300, window=5, epochs=5, corpus=None, backend="numba"):
    corpus = corpus or bench.corpus()
    sampling = "" if method.endswith("hs") else "sppmi-k5|cds|"
    pairs = f"split|del|win{window}|dyn|sub1e-4-rule=word2vec"
    spec = f"{pairs}|{sampling}{method}-d{dimensions}-epochs{epochs}"
    theirs = gensim(bench, corpus, method, dimensions, window, epochs)
    ours = scored(bench, spec, corpus, "--device", "cpu", "--backend", backend)
    report(f"{spec} on {corpus.name}, {backend}", ours, baseline=theirs)


def bench_skipgram(bench):
    """Skip-gram with negative sampling."""
    compare(bench, "sgns")


def bench_skipgram_jax(bench):
    """The same on the JAX back end, on the CPU."""
    compare(bench, "sgns", backend="jax")


def bench_skipgram_d100(bench):
    """Skip-gram with 100 dimensions."""
    compare(bench, "sgns", dimensions=100)


def bench_skipgram_win10(bench):
    """Two epochs of skip-gram with a window of 10."""
    compare(bench, "sgns", window=10, epochs=2)


def bench_skipgram_short(bench):
    """Skip-gram on the same text in lines of 3 to 8 tokens."""
    words, short = bench.corpus().read_text().split(), bench.work / "short-lines.txt"
    starts = np.cumsum(np.random.default_rng(0).integers(3, 9, len(words) // 3))
    with short.open("w") as file:
        for start, stop in zip([0, *starts], starts[starts < len(words)], strict=False):
            file.write(" ".join(words[start:stop]) + "\n")
    compare(bench, "sgns", corpus=short)


def bench_cbow(bench):
    """CBOW with negative sampling."""
    compare(bench, "cbow")


def bench_softmax(bench):
    """One epoch of skip-gram with hierarchical softmax."""
    compare(bench, "sghs", epochs=1)


def bench_glove(bench):
    """GloVe alone. Its peer, the C program, is measured separately."""
    spec = "split|del|win10|harm|glove-d100-epochs15-xmax10|w+c"
    run = scored(bench, spec, bench.corpus(), "--device", "cpu")
    report(spec, run)


def bench_phrases(bench):
    """One pass of learning and joining phrases, on text that has been read."""
    from gensim.models.phrases import Phrases

    _, model = bench.build("split|phrases|top1000|win1|explicit", bench.corpus())
    assert "new_york" in {phrase.word for phrase in model.phrases}
    step = next(step for step in model.manifest["steps"] if step["name"] == "phrases")
    lines = [line.split() for line in bench.corpus().read_text().splitlines()]
    began = time.perf_counter()
    phrases = Phrases(lines, min_count=5, threshold=10).freeze()
    assert sum("new_york" in phrases[line] for line in lines)
    theirs = Run("gensim", time.perf_counter() - began)
    report("Phrases", Run("embzoo", step["seconds"], step["peak_memory"]), baseline=theirs)
