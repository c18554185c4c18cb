"""Vector files, queries and post-processors, beside gensim."""

from contextlib import suppress
from functools import partial

import numpy as np
from harness import Run, peer, report, timed
from quality import scores

import embzoo

SVD = "del|win5|dyn|sub1e-4|ppmi|cds|svd-d300-eig0.5"
QUERIES = 1000


def _model(bench):
    return embzoo.build(f"split|{SVD}", bench.corpus(), registry=bench.work / "vectors")


def gensim_side(path):
    """Prints the seconds to read, to write and to query, without start-up."""
    from gensim.models import KeyedVectors

    loaded = []
    read = timed("", lambda: loaded.append(KeyedVectors.load_word2vec_format(path)))
    [keyed] = loaded
    write = timed("", lambda: keyed.save_word2vec_format(f"{path}.gensim"))
    words = keyed.index_to_key[:: len(keyed) // QUERIES][:QUERIES]
    queries = [timed("", lambda: [keyed.most_similar(word) for word in words]) for _ in range(3)]
    print(read.seconds, write.seconds, min(run.seconds for run in queries))


def queries_side(home, model_id):
    model = embzoo.load(model_id, registry=home)
    words = model.words[:: len(model) // QUERIES][:QUERIES]
    print(min(timed("", lambda: model.neighbours(words)).seconds for _ in range(3)))


def bench_vectors(bench):
    """Reading and writing word2vec text, and 1,000 neighbour queries (best of three)."""
    model, path, home = _model(bench), bench.work / "vectors.txt", bench.work / "vectors"
    write = bench.embzoo("export", model.id, path, home=home, name="embzoo export")
    read = bench.embzoo("import", path, home=bench.new_home(), name="embzoo import")
    queries = float(peer("", queries_side, home, model.id).output)
    theirs = [Run("gensim", float(s)) for s in peer("", gensim_side, path).output.split()]
    report("Reading word2vec text", read, baseline=theirs[0])
    report("Writing word2vec text", write, baseline=theirs[1])
    report("1,000 neighbour queries", Run("model.neighbours", queries), baseline=theirs[2])


def _report_scores(bench, models):
    print(f"\n{'':18}{'WS353':>8}{'MEN':>8}{'SimLex':>8}{'Rare':>8}{'Google':>8}{'mean':>8}")
    for name, model in models.items():
        found = scores(bench.data, model.words, model.vectors)
        print(f"{name:18}" + "".join(f"{score:8.3f}" for score in (*found, sum(found) / 5)))


def bench_retrofit(bench):
    """Retrofitting the SVD model to PPDB and FrameNet."""
    models, runs, home = {"svd": _model(bench)}, [], bench.work / "vectors"
    for lexicon in ("ppdb", "framenet"):
        spec = f"retrofit-lexicon={lexicon}"
        runs.append(bench.embzoo("apply", models["svd"].id, spec, home=home, name=lexicon))
        models[lexicon] = embzoo.load(registry=home)
        runs.append(Run("  the stage alone", models[lexicon].manifest["steps"][-1]["seconds"]))
    report("Retrofitting", *runs)
    _report_scores(bench, models)


def bench_fold(bench):
    """The four ways to merge case variants, on a cased model of enwiki-raw."""
    corpus = bench.data / "corpora" / "enwiki-raw"
    cased = embzoo.build(f"words-cased|min10|{SVD}", corpus, registry=bench.work / "vectors")
    ways = ("fewest", "average", "frequent", "most")
    _report_scores(bench, {by: embzoo.apply(cased, f"fold-by={by}") for by in ways})


def _missing(model):
    with suppress(KeyError):
        model["notaword"]


def bench_serving(bench):
    """Single queries beside gensim's, in one process, on a large and on a small model."""
    for model in (
        _model(bench),
        embzoo.build("@default|svd-d100", registry=bench.work / "vectors"),
    ):
        keyed, common = model.to_gensim(), model.words[: min(30_000, len(model) // 2)]
        words = model.words[:: len(model) // 100][:100]
        same = {
            "model[word]": lambda m, w: m[w],
            "model[100 words]": lambda m, w, words=words: m[words],
            "word in model": lambda m, w: w in m,
            "a caught KeyError": lambda m, w: _missing(m),
            "similarity": lambda m, w: m.similarity(w, "war"),
            "n_similarity": lambda m, w: m.n_similarity([w, "war"], ["tax", "law"]),
            "doesnt_match": lambda m, w: m.doesnt_match([w, "war", "tax", "law"]),
            "most_similar": lambda m, w: m.most_similar(w),
            "an analogy": lambda m, w: m.most_similar([w, "war"], ["tax"]),
            "topn=None": lambda m, w: m.most_similar(w, topn=None),
        }
        calls = {name: (partial(f, model), partial(f, keyed)) for name, f in same.items()}
        calls["candidates"] = (
            partial(model.most_similar, candidates=common),
            partial(keyed.most_similar, restrict_vocab=len(common)),
        )
        calls["3cosmul"] = (
            partial(model.most_similar, negative=["tax"], objective="3cosmul"),
            partial(keyed.most_similar_cosmul, negative=["tax"]),
        )
        print(f"\n{model.vectors.shape}: µs, gensim's, ratio")
        for name, sides in calls.items():
            runs = [
                [timed("", partial(list, map(f, words))).seconds for f in sides] for _ in range(3)
            ]
            ours, theirs = np.min(runs, 0) / len(words) * 1e6
            print(f"{name:20}{ours:10.2f}{theirs:10.2f}{theirs / ours:7.2f}")
        answers = [[dict(m.most_similar(w)).keys() for w in words] for m in (model, keyed)]
        print("The same neighbours:", answers[0] == answers[1])
