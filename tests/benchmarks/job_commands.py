"""Every command and its Python call, on small and large corpora, with cold and warm caches."""

import shutil
from itertools import product

from harness import measure, timed

import embzoo

SPECS = {
    "svd": "@default|svd-d{}",
    "sgns": "@word2vec|sgns-d{}-epochs1",
    "glove": "@glove|glove-d{}-epochs2",
}


def corpora(bench):
    tiny, folder = bench.work / "tiny.txt", bench.data / "corpora"
    tiny.write_text("".join(bench.corpus().read_text().splitlines(keepends=True)[:1000]))
    return {
        "tiny": [tiny],
        "demo": [],
        "novels": [folder / "novels-de.txt.xz"],
        "raw": [folder / "enwiki-raw"],
    }


def row(*cells):
    print("".join(f"{c:>10.2f}" if isinstance(c, float) else f"{c:>10}" for c in cells), flush=True)


def bench_builds(bench):
    """Seconds to build with an empty cache, with the corpus and counts cached, and from Python."""
    row("corpus", "method", "d", "cold", "warm", "again", "Python")
    for spec in SPECS.values():
        bench.warm_up(spec.format(50))
        embzoo.build(spec.format(50), bench.work / "sample.txt", registry=bench.new_home())
    for name, paths in corpora(bench).items():
        for (method, spec), d in product(SPECS.items(), (50, 300, 500)):
            row(name, method, d, *_build_times(bench, spec.format(d), paths))


def _build_times(bench, spec, paths):
    home = bench.new_home()
    yield bench.embzoo("build", spec, *paths, home=home).seconds
    _forget_factors(home)
    for _ in ("warm", "again"):
        yield bench.embzoo("build", spec, *paths, home=home).seconds
    _forget_factors(home)
    yield timed("", lambda: embzoo.build(spec, paths or None, registry=home)).seconds
    shutil.rmtree(home)


def _forget_factors(home):
    embzoo.Registry(home).remove("latest")
    for vectors in list(home.glob("cache/*/vectors")):
        shutil.rmtree(vectors.parent)


def bench_commands(bench):
    """Seconds for each other command, and for its Python call, on a 300-dimensional model."""
    row("corpus", "command", "CLI", "Python")
    row("", "--help", measure("", "-m", "embzoo", "--help").seconds)
    for name, paths in corpora(bench).items():
        home = bench.new_home()
        model = embzoo.build("sub1e-4|svd", paths or None, registry=home, name="m")
        for arguments, call in _commands(model, paths, home):
            seconds = bench.embzoo(*arguments, home=home).seconds
            row(name, arguments[0], seconds, timed("", call).seconds)


def _commands(model, paths, home):
    a, b, c = model.words[100:103]
    registry, first, second = embzoo.Registry(home), home / "cli.txt", home / "python.txt"
    yield ["explain", "@default"], lambda: embzoo.explain("@default")
    yield ["stages"], embzoo.stages
    yield ["plugins"], embzoo.plugins
    yield ["tag", "m", "one"], lambda: registry.tag("m", "other")
    yield ["list"], registry.find
    yield ["show", "m"], lambda: registry.load("m")
    yield ["similar", "m", a], lambda: registry.load("m").most_similar(a)
    yield ["analogy", "m", a, b, c], lambda: registry.load("m").analogy(a, b, c)
    yield ["verify", "m"], lambda: registry.verify("m")
    yield ["apply", "m", "nrm"], lambda: embzoo.apply("m", "w+c", registry=home)
    yield ["diff", "m", "latest"], lambda: embzoo.diff("m", "latest", registry=home)
    yield ["eval", "m"], lambda: embzoo.evaluate("latest", registry=home)
    yield ["report"], lambda: embzoo.report(registry=home)
    yield (
        ["drift", "m", "latest", "--min-count", 5],
        lambda: embzoo.drift("m", "latest", min_count=5, registry=home),
    )
    yield ["export", "m", first], lambda: registry.load("latest").export(second)
    yield ["import", first], lambda: embzoo.import_vectors(second, registry=home)
    yield ["rebuild", "m"], lambda: embzoo.rebuild("m", registry=home)
    yield (
        ["stability", "sub1e-4|svd-d50", *paths, "--word", a, "--runs", 2],
        lambda: embzoo.stability("sub1e-4|svd-d50", paths or None, words=a, runs=2, registry=home),
    )
    yield (
        ["sweep", "sub1e-4|svd-eig{0,1}", *paths, "--no-eval"],
        lambda: embzoo.sweep("sub1e-4|svd-eig{0.2,0.8}", paths or None, sets=[], registry=home),
    )
    yield from _on_text(model, paths, home)
    yield ["rm", "latest"], lambda: registry.remove("m")
    yield ["gc", "--dry-run"], registry.gc


def _on_text(model, paths, home):
    a, b, *others = model.words[100:110]
    yield ["passages", "m", a], lambda: embzoo.passages("m", b, topn=20, registry=home)
    lists = [",".join(others[at : at + 2]) for at in range(0, 8, 2)]
    options = [
        part
        for pair in zip(["--targets"] * 2 + ["--attributes"] * 2, lists, strict=True)
        for part in pair
    ]
    yield (
        ["bias", "m", *options, "--runs", 0],
        lambda: embzoo.bias("m", lists[:2], lists[2:], runs=0, registry=home),
    )
    yield (
        ["copy", "m", home / "cli.zip"],
        lambda: embzoo.copy("m", home / "python.zip", registry=home),
    )
    yield ["apply", "m", "subwords"], lambda: embzoo.apply("m", "subwords0.5", registry=home)
    if paths:
        yield (
            ["embed", "m", *paths, "--out", home / "cli.parquet"],
            lambda: embzoo.embed("m", paths, home / "python.parquet", registry=home),
        )
    else:
        yield (
            ["contrast", "m", "--by", "party", "--word", a],
            lambda: embzoo.contrast("m", "party", words=b, registry=home),
        )
        yield (
            ["trend", "m", "--by", "year", "--step", 40, "--word", a],
            lambda: embzoo.trend("m", "year", 40, b, registry=home),
        )
