"""Measurements for docs/findings.md that the reference zoo does not hold."""

import numpy as np
from quality import quality

import embzoo

PAIRS = "del|win5|dyn|sub1e-4"


def bench_contexts(bench):
    """How frequent each word's ten strongest contexts are, by smoothing exponent."""
    home = bench.new_home()
    for alpha in (1, 0.9, 0.75, 0.5):
        model = embzoo.build(f"{PAIRS}|ppmi|cds{alpha}|explicit", bench.corpus(), registry=home)
        rows, counts = model.vectors, model.embedding.counts
        assert len(counts) == rows.shape[1]
        strongest = [
            rows.indices[start:stop][np.argsort(-rows.data[start:stop])[:10]]
            for start, stop in zip(rows.indptr[:10_000], rows.indptr[1:], strict=False)
        ]
        found = counts[np.concatenate(strongest)]
        print(
            f"cds{alpha}: median count {np.median(found):.0f}, under 20: {(found < 20).mean():.0%}"
        )


def bench_data(bench):
    """Skip-gram's dimensions and epochs on a quarter of the text and on all of it."""
    lines, home = bench.corpus().read_text().splitlines(keepends=True), bench.new_home()
    quarter = bench.work / "quarter.txt"
    quarter.write_text("".join(lines[: len(lines) // 4]))
    for corpus, settings in (
        (quarter, ["d25-epochs5", "d100-epochs5", "d300-epochs5", "d100-epochs20"]),
        (bench.corpus(), ["d25-epochs5"]),
    ):
        for setting in settings:
            model = embzoo.build(f"{PAIRS}|cds|sgns-{setting}", corpus, registry=home)
            score = quality(bench.data, model.words, model.vectors)
            print(f"{corpus.name} {setting}: {score:.3f}", flush=True)
