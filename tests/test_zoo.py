"""The reference zoo opens, and the default preset is its cross-validated choice."""

import embzoo
from embzoo.contracts.catalog import installed
from embzoo.contracts.stage import CorpusSize
from embzoo.spec.plan import plan
from support import ROOT, cli_json

ZOO = ROOT / "registry"


def test_the_zoo_can_be_queried():
    models = cli_json("list", "--registry", ZOO, "--where", "score.quality > 0")
    assert len(models) >= 100
    assert {model["method"] for model in models} >= {"explicit", "svd", "sgns", "cbow", "glove"}


def test_the_default_is_the_zoo_s_choice():
    (report,) = cli_json("report", "--registry", ZOO, "--set", "quality")["corpora"]
    best = next(
        b for b in report["best"] if (b["measure"], b["method"]) == ("quality", "any method")
    )
    manifest = embzoo.load(best["model"], registry=ZOO).manifest
    size = CorpusSize(manifest["corpus"]["tokens"], manifest["vectors"]["words"])
    assert best["choice"] == plan("@default|no-adjacent|no-subwords").sized(size, installed()).spec
