"""A memory budget, ten times the text, and a billion tokens."""

import re
import shutil
from collections import Counter

from harness import report
from job_reading import write_zipf

PAIRS = "split|del|win5|dyn|sub1e-4"


def bench_budget(bench):
    """All the English Wikipedia in the data folder to SVD, within 2G and with no bound."""
    corpora = bench.data / "corpora"
    texts = corpora / "enwiki-17m.txt.xz", corpora / "enwiki-raw"
    spec = "del|win5|dyn|sub1e-4|ppmi|cds|svd-d300-eig0.5"
    built = [
        bench.build(spec, *texts, *options, home=bench.new_home(), name=" ".join(options) or "free")
        for options in (("--memory", "2G"), ())
    ]
    report(spec, *(run for run, _ in built))
    first, second = (model.manifest for _, model in built)
    print(f"{first['corpus']['tokens']:,} tokens, {first['vectors']['words']:,} words")
    print("peak private MB:", *(f"{run.private / 1e6:.0f}" for run, _ in built))
    print("same bytes:", first["files"] == second["files"])


def write_tenfold(text, path):
    """Ten copies in which rarer words take one of four endings, so the vocabulary grows too."""
    content = text.read_text()
    common = {word for word, _ in Counter(content.split()).most_common(10_000)}
    marked = re.sub(r"\S+", lambda word: word[0] if word[0] in common else f"{word[0]}#", content)
    with path.open("w") as file:
        for copy in range(10):
            file.write(marked.replace("#", str(copy % 4)))


def costs(bench, corpus):
    """Nanoseconds for each token or cell, by step."""
    home, found = bench.new_home(), {}
    for method in ("ppmi|cds|svd", "sppmi-k5|cds|sgns-epochs1", "glove-d100-epochs2"):
        run, model = bench.build(f"{PAIRS}|{method}", corpus, "--device", "cpu", home=home)
        steps = {step["name"]: step for step in model.manifest["steps"]}
        tokens = model.manifest["corpus"]["tokens"]
        cells = steps.get("count", {"facts": {}})["facts"].get("cells")
        for name, step in steps.items():
            if not step["cached"] and name in ("read", "split", "count", "svd", "sgns", "glove"):
                unit, size = ("cell", cells) if name in ("svd", "glove") else ("token", tokens)
                found[f"{name}, per {unit}"] = step["seconds"] / size * 1e9
        disk = sum(file.stat().st_size for file in home.rglob("*") if file.is_file())
        print(
            f"{method}: {tokens:,} tokens, {len(model):,} words, {cells} cells,",
            f"{run.seconds:.1f} s, {run.private / 1e6:.0f} MB private,",
            f"{disk / 1e6:.0f} MB on disk so far",
            flush=True,
        )
    shutil.rmtree(home)
    return found


def bench_tenfold(bench):
    """Each stage's time per token or cell, on the benchmark corpus and on ten times as much."""
    write_tenfold(bench.corpus(), bench.work / "tenfold.txt")
    for method in ("svd", "sgns", "glove"):
        bench.warm_up(f"{PAIRS}|{method}")
    small, large = costs(bench, bench.corpus()), costs(bench, bench.work / "tenfold.txt")
    for name in small:
        print(
            f"{name:20}{small[name]:8.1f} ns{large[name]:8.1f} ns{large[name] / small[name]:7.2f}"
        )


def bench_billion(bench):
    """A billion generated tokens of a million words, through one epoch of skip-gram at d100."""
    write_zipf(bench.work / "billion.txt", 10**9, 1_010_000)
    run, model = bench.build(f"{PAIRS}|cds|sgns-d100-epochs1", bench.work / "billion.txt")
    report(f"{model.manifest['corpus']['tokens']:,} tokens, {len(model):,} words", run)
    print(
        f"{run.private / 1e6:.0f} MB private;",
        {s["name"]: s["seconds"] for s in model.manifest["steps"]},
    )
