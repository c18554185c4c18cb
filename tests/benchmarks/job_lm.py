"""The language models of embzoo-lm against the two word2vec models that replaced them."""

from harness import report
from quality import scores

WORD2VEC = "split|del|win5|dyn|sub1e-4-rule=word2vec|sppmi-k5|cds"
SPECS = {
    "nnlm": "split|del|nnlm",
    "rnnlm": "split|del|rnnlm",
    "cbow": f"{WORD2VEC}|cbow",
    "sgns": f"{WORD2VEC}|sgns",
}
COLUMNS = ["WS353", "MEN", "SimLex", "Rare", "analogy"]


def bench_lm(bench):
    """nnlm, rnnlm, CBOW and skip-gram on 2M tokens, for time and scores. Needs embzoo-lm."""
    runs, table = [], [f"\n{'':8}{'training':>9}" + "".join(f"{name:>9}" for name in COLUMNS)]
    for name, spec in SPECS.items():
        run, model = bench.build(f"{spec}-d100-epochs5", bench.corpus("simplewiki-2m"), name=name)
        found = scores(bench.data, model.words, model.vectors)
        run.quality = sum(found) / len(found)
        runs.append(run)
        seconds = next(step["seconds"] for step in model.manifest["steps"] if step["name"] == name)
        table.append(f"{name:8}{seconds:9.1f}" + "".join(f"{score:9.3f}" for score in found))
    report("simplewiki-2m, 100 dimensions, 5 epochs", *runs[1:], baseline=runs[0])
    print("\n".join(table))
