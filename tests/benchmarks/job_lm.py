"""The language models of embzoo-lm against the two word2vec models that replaced them."""

from itertools import product

import numpy as np
from harness import report
from quality import scores

import embzoo
from embzoo.evaluation.sets import load_suite
from embzoo.evaluation.task import Policy, Vocabulary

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


HOLMES = {
    "4-gram": "ngram4",
    "skip-gram": "del|win10|dyn|sub1e-4|sppmi-k5|cds|sgns-d300-epochs5",
    "rnnlm": "rnnlm-d100-epochs2",
}


def _ratings(model, test):
    """Of each question's choices, the right one first. Unknown choices make a question wrong."""
    vocabulary = Vocabulary(model.embedding, Policy())
    rows = np.array([test.task.rate(item[0], item[1:], vocabulary) for item in test.items.words])
    rows = np.nan_to_num(rows - rows.mean(1, keepdims=True))
    return rows / rows.std()


def bench_holmes(bench):
    """Sentence completion, and weighted sums chosen on the first half of the questions."""
    test, home, ratings = load_suite("msr_scc", Policy()).sets[0], bench.new_home(), {}
    for name, spec in HOLMES.items():
        corpus = bench.data / "corpora" / "holmes", "--encoding", "cp1252"
        run, model = bench.build(f"min2|{spec}", *corpus, home=home, name=name)
        (row,) = embzoo.evaluate(model, "msr_scc", unknown="keep")
        report(f"All questions: {row['score']:.3f}, coverage {row['coverage']:.3f}", run)
        ratings[name] = _ratings(model, test)
    first, second = np.split(np.stack(list(ratings.values()), -1), 2)

    def accuracy(half, weights):
        sums = half @ weights
        return np.mean(sums[:, 0] > sums[:, 1:].max(1))

    for used in filter(any, product((0, 1), repeat=3)):
        grid = product(*(np.linspace(0.1, 1, 10) if one else [0] for one in used))
        weights = max(grid, key=lambda weights: accuracy(first, weights))
        print(
            dict(zip(HOLMES, np.round(weights, 1).tolist(), strict=True)),
            f"second half: {accuracy(second, weights):.3f}",
        )


def bench_perplexity(bench):
    """Held-out perplexity on 1.7M tokens, and ngram4 on Holmes under --memory 1G."""
    home = bench.new_home()
    for spec in ("ngram2", "ngram4", "nnlm", "rnnlm"):
        model = embzoo.build(f"holdout|{spec}", bench.corpus("simplewiki-2m"), registry=home)
        print(spec, embzoo.evaluate(model, "perplexity")[0]["perplexity"])
    corpus = bench.data / "corpora" / "holmes", "--encoding", "cp1252", "--memory", "1G"
    run, model = bench.build("holdout|ngram4", *corpus, home=home)
    report(f"Private memory {run.private / 1e6:.0f} MB", run)
    print(embzoo.evaluate(model, "perplexity")[0]["perplexity"], model.manifest["files"].keys())
