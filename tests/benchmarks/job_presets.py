"""The presets over corpus sizes, beside the same specs with fixed numbers."""

import time
import warnings

import numpy as np
from quality import quality

import embzoo

FIXED = {
    "@default|no-adjacent|no-subwords": "del|win5|harm|sub1e-4-draws16|sppmi-k0.5|svd-d300-eig0.4",
    "@word2vec": "del|win5|dyn|sub1e-3-rule=word2vec|sppmi-k5|cds|sgns",
    "@glove": "del|win10|harm|glove|w+c",
}
SEEDS = 3


def bench_presets(bench):
    """Each preset's quality at 50,000 to 17M tokens, with and without auto, over three seeds."""
    warnings.simplefilter("ignore", embzoo.EmbzooWarning)
    simple = bench.corpus("simplewiki-2m")
    starts = [_start(simple, tokens, bench.work) for tokens in (50_000, 500_000)]
    for corpus in (*starts, simple, bench.corpus()):
        for preset, fixed in FIXED.items():
            for label, spec in (("fixed", fixed), ("auto", preset)):
                registry, scores = embzoo.Registry(bench.new_home()), []
                for seed in range(SEEDS):
                    began = time.perf_counter()
                    model = embzoo.build(spec, corpus, seed=seed, cache=False, registry=registry)
                    seconds = time.perf_counter() - began
                    scores.append(quality(bench.data, model.words, model.vectors))
                    registry.remove(model.id)
                print(
                    f"{corpus.stem:20}{preset:34}{label:6}{np.mean(scores):.3f} "
                    f"({min(scores):.3f} to {max(scores):.3f}) {seconds:5.1f} s  {model.spec}",
                    flush=True,
                )


def _start(corpus, tokens, folder):
    lines = corpus.read_text().splitlines(keepends=True)
    ends = np.cumsum([len(line.split()) for line in lines])
    path = folder / f"first-{tokens}.txt"
    path.write_text("".join(lines[: ends.searchsorted(tokens) + 1]))
    return path
