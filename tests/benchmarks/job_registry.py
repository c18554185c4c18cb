"""Queries over a large registry."""

import json
import random

from harness import report

import embzoo

QUERIES = {
    "options": ["--where", "svd.d >= 300 and cds.alpha = 0.75", "--sort", "win.size desc"],
    "options, sorted by score": ["--where", "svd.d >= 300 and cds", "--sort", "score.men desc"],
    "scores and tags": ["--where", "score.men > 0.5 and tag = 'best'", "--sort", "date"],
    "options, as JSON": ["--where", "svd.d >= 300 and cds.alpha = 0.75", "--json"],
    "everything, as a table": [],
    "everything, as CSV": ["--csv"],
}


def fill(home, model, count):
    """Manifest-only variations of a real model, each with its full scores."""
    draw = random.Random(0)
    manifest = json.loads((model.folder / "manifest.json").read_bytes())
    scores = json.loads((model.folder.parent.parent / "scores" / f"{model.id}.json").read_bytes())
    options = {stage["name"]: stage["options"] for stage in manifest["stages"]}
    for part in ("scores", "tags"):
        (home / part).mkdir()
    for number in range(count):
        manifest["id"] = model_id = draw.randbytes(8).hex()
        options["svd"]["d"] = draw.choice([50, 100, 300, 500])
        options["cds"]["alpha"] = draw.choice([0.5, 0.75, 1.0])
        options["win"]["size"] = draw.choice([2, 5, 10])
        for score in scores:
            score["score"] = draw.random()
        (home / "models" / model_id).mkdir(parents=True)
        (home / "models" / model_id / "manifest.json").write_text(json.dumps(manifest, indent=2))
        (home / "scores" / f"{model_id}.json").write_text(json.dumps(scores, separators=",:"))
        if number % 10 == 0:
            (home / "tags" / f"{model_id}.best").touch()


def bench_registry(bench):
    """list --where --sort over 10,000 scored models."""
    model = embzoo.build("@default|cds|svd-d50", registry=bench.new_home())
    embzoo.evaluate(model)
    fill(home := bench.new_home(), model, 10_000)
    runs = [
        sorted((bench.embzoo("list", *query, home=home, name=name) for _ in range(3)), key=_time)[1]
        for name, query in QUERIES.items()
    ]
    report("list over 10,000 models (median of 3)", *runs)


def _time(run):
    return run.seconds
