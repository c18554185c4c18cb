"""Training on from a model, and training by replicas."""

import numpy as np
from harness import report, timed
from job_trained import scored
from quality import quality

import embzoo
from embzoo.plugin import unit


def bench_continuing(bench):
    """An update with 5% new text beside a rebuild, and Wikipedia's vectors adapted to the demo."""
    lines, home = bench.corpus().read_text().splitlines(True), bench.new_home()
    old, new = bench.work / "old.txt", bench.work / "new.txt"
    old.write_text("".join(lines[: len(lines) * 95 // 100]))
    new.write_text("".join(lines[len(lines) * 95 // 100 :]))
    for preset in ("@word2vec", "@glove"):
        bench.warm_up(preset)
        first, parent = bench.build(preset, old, home=home, name="parent")
        update, child = bench.build(
            f"{preset}|init-model={parent.id}", new, home=home, name="update"
        )
        rebuild, whole = bench.build(preset, bench.corpus(), name="rebuild")
        for run, model in ((first, parent), (update, child), (rebuild, whole)):
            run.quality = quality(bench.data, model.words, model.vectors)
        report(preset, first, update, baseline=rebuild)
        frequent = parent.words[:2000]
        print("Median cosine:", np.median(np.vecdot(unit(parent[frequent]), unit(child[frequent]))))
    parent = embzoo.build("@default", bench.corpus(), registry=home)
    for spec in ("@word2vec", f"@word2vec|init-model={parent.id}"):
        model = embzoo.build(spec, registry=home)
        print(f"The demo, {spec}: {quality(bench.data, model.words, model.vectors):.3f}")
    for word in [word for word in model.words if word not in parent][:40:2]:
        print(word, model.count(word), *(near for near, _ in model.most_similar(word, topn=5)))


def bench_replicas(bench):
    """Eight replicas, in turn, beside one; and the speed of their merge."""
    from embzoo_builtins.factorizers.word2vec.replicas import _accumulate

    for method in ("sgns", "cbow"):
        spec = f"split|del|win5|dyn|sub1e-4-rule=word2vec|sppmi-k5|cds|{method}-d100-epochs5"
        run, model = bench.build(f"{spec}-replicas8", bench.corpus(), name="8 replicas")
        run.quality = quality(bench.data, model.words, model.vectors)
        report(spec, run, baseline=scored(bench, spec, bench.corpus()))
        facts = model.manifest["steps"][-1]["facts"]
        print(f"{facts['rounds']} rounds of {facts['bytes_sent'] / facts['rounds'] / 1e6:.0f} MB")
    changes, sums = np.ones((2, 200_000, 300), np.float32)
    rows, squares = np.arange(len(sums), dtype=np.int32), np.zeros(len(sums))
    runs = [timed("", lambda: _accumulate(rows, changes, sums, squares)) for _ in range(2)]
    print(f"Changes are added at {changes.nbytes / runs[1].seconds / 1e9:.1f} GB/s")
