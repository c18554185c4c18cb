"""How the default was chosen, and how it compares with fastText (Debian's `fasttext`)."""

import subprocess
import warnings
from collections import Counter
from functools import cache, partial

import numpy as np
from harness import measure, report
from quality import unit
from scipy.stats import spearmanr

import embzoo
from embzoo.evaluation.outcomes import PooledItems, read_outcomes
from embzoo.evaluation.sets import load_suite, suites
from embzoo.evaluation.task import Policy
from embzoo_builtins.preprocessors.tokenizers import Words

CORPORA = {"enwiki-17m": "quality", "simplewiki-2m": "quality", "novels-de": "german"}
GRID = (
    "del|win5|harm|sub-t=auto-draws16|{,adjacent{0.5,0.75,1}}|sppmi-k0.5"
    "|svd-d=auto-eig{0.3,0.4,0.5}|{,subwords{0.75,1,1.25,1.5}}"
)
UNCHANGED = "del|win5|harm|sub-t=auto-draws16|sppmi-k0.5|svd-d=auto-eig0.4"
GUARDED = {"quality": ["google_sem"], "german": ["de_simlex", "de_ws353_rel", "de_schm280"]}
SPLITS = 20
PLAIN = "@default|no-adjacent|no-subwords"
OTHERS = ["mturk", "mturk771", "rg65", "simverb", "msr"]


def bench_default(bench):
    """One setting for three corpora, by cross-validation among those that cost no set too much."""
    warnings.simplefilter("ignore", embzoo.EmbzooWarning)
    table, costly = {}, set()
    for name, suite in CORPORA.items():
        home, sets = bench.new_home(), [suite, *GUARDED[suite]]
        embzoo.sweep(GRID, bench.corpus(name), sets=sets, keep_vectors=False, registry=home)
        models = embzoo.Registry(home).find()
        outcomes = {m.manifest["spec_as_typed"]: read_outcomes(home, m.id) for m in models}
        by_set = [_on_halves([own[s] for own in outcomes.values()]) for s in suites()[suite]]
        for spec, row in zip(outcomes, np.mean(by_set, 0), strict=True):
            table.setdefault(spec, []).append(row)
        for guarded in GUARDED[suite]:
            rows = _on_halves([own[guarded] for own in outcomes.values()])
            whole = {spec: row[0] for spec, row in zip(outcomes, rows, strict=True)}
            costly |= {spec for spec in whole if whole[spec] < whole[UNCHANGED] - 0.02}
    specs, scores = list(table), np.array(list(table.values()))
    means = scores.mean(1)
    picks = (means[:, 1:] - np.isin(specs, list(costly))[:, None]).argmax(0)
    held_out = np.mean([means[pick, 1 + (half ^ 1)] for half, pick in enumerate(picks)])
    print(f"Cross-validated mean {held_out:.3f}. Mean, {', '.join(CORPORA)}, times chosen:")
    for row in np.argsort(-means[:, 0]):
        figures = " ".join(f"{score:.3f}" for score in (means[row, 0], *scores[row, :, 0]))
        print(
            figures, f"{Counter(picks)[row]:2}", specs[row], "(too costly)" * (specs[row] in costly)
        )


def _on_halves(outcomes):
    """Each model's score on all items, and then on each half."""
    pool = PooledItems(outcomes)
    weights = np.hstack([np.ones((pool.sample.size, 1)), pool.sample.halves(SPLITS)])
    return [pool.scores(one, next(iter(one.answers)), weights) for one in outcomes]


def bench_fasttext(bench):
    """@default beside fastText's skip-gram at its defaults, on 2 threads and the same tokens."""
    warnings.simplefilter("ignore", embzoo.EmbzooWarning)
    for name, suite in CORPORA.items():
        corpus, out = bench.corpus(name), bench.work / f"fasttext-{name}"
        ours, model = bench.build("@default", corpus, "--threads", 2)
        earlier, plain = bench.build(PLAIN, corpus, "--threads", 2, name="without the two stages")
        command = [
            "fasttext",
            "skipgram",
            "-input",
            _tokenized(corpus),
            "-output",
            out,
            "-thread",
            2,
        ]
        theirs = measure(
            "fastText", "-c", "import os, sys; os.execvp('fasttext', sys.argv[1:])", *command
        )
        report(name, ours, earlier, baseline=theirs)
        peer = embzoo.import_vectors(f"{out}.vec", registry=bench.new_home())
        for run, one in ((ours, model), (earlier, plain), (theirs, peer)):
            sets = [suite, *["google_sem", "google_syn", *OTHERS] * (suite == "quality")]
            rows = (r for r in embzoo.evaluate(one, sets) if r["metric"] != "3cosmul")
            compose = partial(_fasttext_vectors, out) if one is peer else one.embedding.compose
            everything = _on_all_pairs(one, compose, "rare" if suite == "quality" else suite)
            figures = {row["set"]: row["score"] for row in rows} | everything
            print(run.name, *(f"{key} {value:.3f}" for key, value in figures.items()), sep=", ")
        other = embzoo.build("@default", corpus, threads=1, registry=bench.new_home())
        print("The same bytes on one thread:", other.manifest["files"] == model.manifest["files"])


def _tokenized(corpus):
    tokenize, path = cache(Words().tokenize), corpus.with_suffix(".tokens")
    with corpus.open() as lines, path.open("w") as out:
        out.writelines(
            " ".join(w for c in line.split() for w in tokenize(c)) + "\n" for line in lines
        )
    return path


def _fasttext_vectors(stem, words):
    command = ["fasttext", "print-word-vectors", f"{stem}.bin"]
    done = subprocess.run(
        command, input="\n".join(words), text=True, capture_output=True, check=True
    )
    return np.array([line.split()[1:] for line in done.stdout.splitlines()], float)


def _on_all_pairs(model, compose, sets):
    """Spearman's rho with unseen words composed. A word without any vector gives the cosine 0."""
    found = {}
    for one in (one for one in load_suite(sets, Policy()).sets if one.items.ratings):
        pairs = [[word.lower() for word in pair] for pair in one.items.words]
        words = {word for pair in pairs for word in pair}
        known, unseen = sorted(words & model.index.keys()), sorted(words - model.index.keys())
        vectors = dict(
            zip(known + unseen, unit(np.vstack([model[known], compose(unseen)])), strict=True)
        )
        cosines = [vectors[a] @ vectors[b] for a, b in pairs]
        found[f"all of {one.name}"] = spearmanr(cosines, one.items.ratings).statistic
    return found


def bench_joined(bench):
    """Whether skip-gram's unit vectors beside the SVD's gain anything. Subwords come last."""
    warnings.simplefilter("ignore", embzoo.EmbzooWarning)
    for name, suite in CORPORA.items():
        home, path = bench.new_home(), bench.work / "joined.txt"
        specs = "@default|no-subwords", "@word2vec|w+c"
        svd, sgns = (embzoo.build(spec, bench.corpus(name), registry=home) for spec in specs)
        words = [word for word in svd.words if word in sgns]
        trained = unit(sgns[words]) - unit(sgns[words]).mean(0)
        for weight in (0, 0.5, 0.75, 1):
            joined = np.hstack([unit(svd[words]), weight * unit(trained)])
            path.write_text(
                "".join(
                    f"{w} {' '.join(map(str, v.round(4)))}\n"
                    for w, v in zip(words, joined, strict=True)
                )
            )
            model = embzoo.apply(embzoo.import_vectors(path, registry=home), "subwords")
            print(name, weight, f"{embzoo.evaluate(model, suite)[-1]['score']:.3f}", flush=True)
