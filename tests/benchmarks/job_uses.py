"""Vectors for texts and items, and tuning on held-out text. Needs the extras `test` and `bench`."""

import gzip
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from harness import peer, report, timed
from scipy.stats import spearmanr

import embzoo

warnings.simplefilter("ignore", embzoo.EmbzooWarning)
SETTINGS = [
    "@default|{,no-subwords}|{,no-adjacent}",
    "del|win{1,2,10}|dyn|sub1e-4|svd-d100",
    "del|dyn|{sub1e-4,}|{cds,}|svd-d100",
    "del|dyn|sub1e-4|svd-d{10,30,300}",
    "del|dyn|sub1e-4|svd-d100-eig{0,1}",
    "del|dyn|sub1e-4|sppmi-k15|svd-d100",
    "@word2vec|{sgns,cbow}-d100-epochs{1,3,15}",
    "@glove|glove-d100-epochs{2,15}|{,no-w+c}",
]


def bench_texts(bench):
    """STS-B and Banking77, beside TF-IDF and gensim's mean vectors."""
    from gensim.models import Word2Vec
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = embzoo.build("@default", bench.corpus(), registry=bench.new_home())
    pairs = pd.read_csv(bench.data / "evalsets" / "stsb-en-dev.csv", header=None)
    tfidf = TfidfVectorizer().fit([*pairs[0], *pairs[1]])
    cosines = np.ravel(tfidf.transform(pairs[0]).multiply(tfidf.transform(pairs[1])).sum(1))
    print(
        "STS-B",
        embzoo.evaluate(model, "stsb_dev")[0]["score"],
        "TF-IDF",
        spearmanr(cosines, pairs[2])[0],
    )
    train, test = (
        pd.read_csv(bench.data / "tables" / f"banking77-{n}.csv.gz") for n in ("train", "test")
    )
    theirs = Word2Vec(list(map(model.tokenize, train.text)), sg=1, epochs=30, min_count=2).wv
    features = {
        "@default of the training texts": embzoo.sklearn.Embedder().fit(train.text).transform,
        "the same with min1 and 300 dimensions": embzoo.sklearn.Embedder(
            "@default|min1|svd-d300-cap"
        )
        .fit(train.text)
        .transform,
        "@default of enwiki-17m": model.embed,
        "gensim of the training texts": lambda texts: [
            theirs.get_mean_vector(model.tokenize(t) or ["-"]) for t in texts
        ],
        "TF-IDF": TfidfVectorizer().fit(train.text).transform,
    }
    for name, embed in features.items():
        dense = [StandardScaler(), LogisticRegression(C=0.1, max_iter=500)]
        steps = [LogisticRegression(C=10, max_iter=500)] if name == "TF-IDF" else dense
        fitted = make_pipeline(*steps).fit(embed(train.text), train.category)
        print(f"Banking77, {name}: {fitted.score(embed(test.text), test.category):.3f}")


def bench_embed(bench):
    """model.embed beside model2vec's encode on the export, in one process, on unseen text."""
    home = bench.new_home()
    for spec in ("@default|no-subwords", "@default"):
        print(spec)
        _embed(bench, embzoo.build(spec, bench.corpus(), registry=home), home)


def _embed(bench, model, home):
    from model2vec import StaticModel

    theirs = StaticModel.from_pretrained(model.export(bench.new_home() / "export")[0])
    words = bench.corpus("simplewiki-2m").read_text().split()
    for size, count in ((16, 100_000), (2000, 800)):
        texts = [" ".join(words[n * size : (n + 1) * size]) for n in range(count)]
        fresh = embzoo.load(registry=home)
        first, again = (timed(n, partial(fresh.embed, texts)) for n in ("first call", "embzoo"))
        report(
            f"{count:,} texts of {size} words",
            first,
            again,
            baseline=timed("model2vec", partial(theirs.encode, texts)),
        )
    texts = [" ".join(words[n : n + 16]) for n in range(0, 32_000, 16)]
    for name, embed in (("embzoo", embzoo.load(registry=home).embed), ("model2vec", theirs.encode)):
        embed("Warming upwardlyish")
        clock = [time.perf_counter()] + [(embed(text), time.perf_counter())[1] for text in texts]
        print(
            f"One text, {name}: median {np.median(np.diff(clock)) * 1e6:.0f} µs, mean "
            f"{np.diff(clock).mean() * 1e6:.0f}"
        )


def bench_heldout(bench):
    """How the set heldout ranks settings, against the human ratings."""
    for name, suite in (("simplewiki-2m", "quality"), ("novels-de", "german")):
        home, rows = bench.new_home(), {}
        for grid in SETTINGS:
            for run in embzoo.sweep(
                grid, bench.corpus(name), sets=["heldout", suite], keep_vectors=False, registry=home
            ).runs:
                scores = {row["set"]: row["score"] for row in reversed(run.scores)}
                rows[run.spec] = scores["heldout"], scores[suite]
        table = pd.DataFrame(rows, ["heldout", "ratings"]).T
        print(name, len(table), "settings, Spearman", spearmanr(table.heldout, table.ratings)[0])
        table["overrated by"] = table.heldout.rank() - table.ratings.rank()
        print(
            table.sort_values("overrated by")
            .iloc[[0, 1, 2, -3, -2, -1]]
            .to_csv(float_format="%.3f")
        )


def gensim_items(path, item, group):
    from gensim.models import Word2Vec

    table = pd.read_csv(path, dtype=str)
    Word2Vec(list(table.groupby(group)[item].agg(list)), sg=1, epochs=100, min_count=1, workers=2)


def bench_items(bench):
    """@items from the raw tables, beside gensim's skip-gram at 100 epochs."""
    tables, beauty = bench.data / "tables", bench.work / "beauty.csv"
    lines = map(
        str.split, gzip.decompress((tables / "Beauty.txt.gz").read_bytes()).decode().splitlines()
    )
    beauty.write_text(
        "user,item\n" + "".join(f"{user},{item}\n" for user, *items in lines for item in items)
    )
    for path, item, group in (
        (tables / "online-retail.csv.xz", "StockCode", "CustomerID"),
        (beauty, "item", "user"),
    ):
        options = "--text-column", item, "--group-by", group
        bench.embzoo("build", "@items", path, *options, home=bench.new_home())
        run, model = bench.build("@items|holdout-last", path, *options, home=bench.new_home())
        print({row["metric"]: round(row["score"], 3) for row in embzoo.evaluate(model, "next")})
        report(path.name, run, baseline=peer("gensim", gensim_items, path, item, group))


def bench_events(bench):
    """Ten million events of a million sessions and 50,000 items, under --memory 2G."""
    random, size = np.random.default_rng(0), 10**7
    users = random.integers(10**6, size=size)
    items = (users * 7 + (50_000 ** random.random(size)).astype(int)) % 50_000
    times = random.integers(10**9, size=size).astype("datetime64[s]")
    pd.DataFrame({"user": users, "item": items, "time": times}).to_csv(
        path := bench.work / "events.csv", index=False
    )
    options = "--text-column", "item", "--group-by", "user", "--order-by", "time", "--memory", "2G"
    run, model = bench.build("@items", path, *options, home=bench.new_home())
    report(f"Private memory {run.private / 1e6:.0f} MB", run)
    print([(step["name"], step["seconds"]) for step in model.manifest["steps"]])
