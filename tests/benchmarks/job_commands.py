"""Every command and its Python call, on small and large corpora, with cold and warm caches."""

import time

from harness import measure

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
    print("".join(f"{c:>9.2f}" if isinstance(c, float) else f"{c:>9}" for c in cells), flush=True)


def bench_builds(bench):
    """Seconds to build at d50 from an empty cache, then at d300 and d500, then the same again."""
    row("corpus", "method", "d50 cold", "d300", "d500", "again")
    for spec in SPECS.values():
        bench.warm_up(spec.format(50))
    for name, paths in corpora(bench).items():
        for method, spec in SPECS.items():
            home = bench.new_home()
            runs = [
                bench.embzoo("build", spec.format(d), *paths, home=home)
                for d in (50, 300, 500, 500)
            ]
            row(name, method, *(run.seconds for run in runs))


def bench_commands(bench):
    """Seconds for each other command, and for its Python call, on a 300-dimensional model."""
    row("corpus", "command", "CLI", "Python")
    row("", "--help", measure("", "-m", "embzoo", "--help").seconds)
    for name, paths in corpora(bench).items():
        home = bench.new_home()
        model = embzoo.build("sub1e-4|svd", paths or None, registry=home, name="m")
        for arguments, call in _commands(model, home):
            seconds = bench.embzoo(*arguments, home=home).seconds
            began = time.perf_counter()
            call()
            row(name, arguments[0], seconds, time.perf_counter() - began)


def _commands(model, home):
    a, b, c = model.words[100:103]
    registry, first, second = embzoo.Registry(home), home / "cli.txt", home / "python.txt"
    yield ["explain", "@default"], lambda: embzoo.explain("@default")
    yield ["list"], registry.find
    yield ["show", "m"], lambda: registry.load("m")
    yield ["similar", "m", a], lambda: registry.load("m").most_similar(a)
    yield ["analogy", "m", a, b, c], lambda: registry.load("m").analogy(a, b, c)
    yield ["verify", "m"], lambda: registry.verify("m")
    yield ["apply", "m", "nrm"], lambda: embzoo.apply("m", "w+c", registry=home)
    yield ["diff", "m", "latest"], lambda: embzoo.diff("m", "latest", registry=home)
    yield ["eval", "m"], lambda: embzoo.evaluate("latest", registry=home)
    yield ["report"], lambda: embzoo.report(registry=home)
    yield ["export", "m", first], lambda: registry.load("latest").export(second)
    yield ["import", first], lambda: embzoo.import_vectors(second, registry=home)
