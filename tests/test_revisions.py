"""Ties each built-in stage's output to its revision, since stored ids rely on that.

After raising a revision, or adding a stage, run this file as a script. It adds the missing
records, and never changes one that is there.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest

import embzoo
from corpora import topic_lines
from embzoo.contracts.catalog import installed

RECORDS = Path(__file__).parent / "fixtures" / "revisions.json"
SPECS = [
    "words|win3|pmi|explicit",
    "split|top100|del|dyn|ppmi|cds|svd-d8|eig0.3|w+c|nrm",
    "words-cased|phrases10|harm|sub1e-2-draws4|sppmi-k0.5|explicit|fold",
    "sub1e-2-clean-rule=word2vec|npmi|svd-d8|retrofit-lexicon=[{lexicon}]|align-model={other}",
    "win1|svd-d8-eig1",
    "docs|svd-d8",
    "holdout0.2|following|logcount|svd-d8-cap",
    "adjacent|svd-d8|subwords-min1",
    "pairs|glove-d8-epochs2",
    "glove-d8-epochs2",
    "init-model={other}|glove-d8-epochs2",
    "init-model={other}|sgns-d8-epochs2",
    "sgns-d8-epochs2-replicas2",
    *(f"dyn|sub1e-2|{method}-d8-epochs2" for method in ("sgns", "cbow", "sghs", "cbowhs")),
]


def summary(spec, folder):
    """The stages' revisions, and sums of the vectors that any change would show in."""
    lines = topic_lines(1500, topics=20, words_per_topic=70)  # enough words for Lanczos
    texts = [{"text": " ".join(line).capitalize() + "."} for line in lines]
    if "subwords" in spec:  # digits are no spelling
        texts = [
            {"text": row["text"].translate(str.maketrans("0123456789", "abcdfgijkl"))}
            for row in texts
        ]
    (folder / "lexicon.txt").write_text("t0w0 t0w1 t1w0\nt2w0 t0w0\n")
    other = embzoo.build("svd-d8", texts, registry=folder / "home").id
    spec = spec.format(lexicon=folder / "lexicon.txt", other=other)
    model = embzoo.build(f"min1|{spec}", texts, device="cpu", registry=folder / "home")
    stages = " ".join(f"{s['name']}:{s['revision']}" for s in model.manifest["stages"])
    random = np.random.RandomState(0)
    left, right = (random.standard_normal((size, 3)) for size in model.vectors.shape)
    return stages, (left.T @ (model.vectors @ right)).ravel().round(5).tolist()


@pytest.mark.parametrize("spec", SPECS)
def test_the_same_revisions_give_the_same_vectors(spec, tmp_path):
    stages, sums = summary(spec, tmp_path)
    recorded = json.loads(RECORDS.read_text())[spec]
    assert stages in recorded, "Run this file as a script."
    # Processors round differently.
    tolerance = 2e-3 * np.abs(sums).max()
    assert sums == pytest.approx(recorded[stages], abs=tolerance), "Raise the stage's revision."


def test_every_built_in_stage_has_a_record():
    recorded = {
        s for own in json.loads(RECORDS.read_text()).values() for k in own for s in k.split()
    }
    stages = (stage for stage, origin in installed().origins.items() if origin.built_in)
    assert {f"{stage.name}:{stage.revision}" for stage in stages} <= recorded


if __name__ == "__main__":
    known = json.loads(RECORDS.read_text()) if RECORDS.exists() else {}
    for one in SPECS:
        with tempfile.TemporaryDirectory() as scratch:
            known.setdefault(one, {}).setdefault(*summary(one, Path(scratch)))
    lines = (f"{json.dumps(one)}: {json.dumps(known[one])}" for one in SPECS)
    RECORDS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
