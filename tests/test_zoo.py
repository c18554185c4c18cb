"""The reference zoo opens, and the default preset is among its best."""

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


def test_the_default_is_among_the_zoo_s_best():
    models = cli_json("list", "--registry", ZOO, "--sort", "score.quality desc", "-n", 3)
    manifest = embzoo.load(models[0]["id"], registry=ZOO).manifest
    size = CorpusSize(manifest["corpus"]["tokens"], manifest["vectors"]["words"])
    assert plan("@default").sized(size, installed()).spec in [model["spec"] for model in models]
