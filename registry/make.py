"""Builds the reference zoo: python registry/make.py CORPUS [HOME]

The models are swept into HOME, where an interrupted run resumes, and their manifests and scores
are then copied beside this file. Each manifest keeps only the name of the corpus's file.
"""

import json
import shutil
import sys
from pathlib import Path

import embzoo

GRIDS = [
    # Every design choice of the paper against every other, for the two count methods.
    "win{2,5}|dyn|{sub1e-4,}|sppmi-k{1,5}|{cds,}|{explicit,svd-eig{0,0.5,1},svd|w+c}",
    "win5|dyn|sub1e-4|cds{0.5,0.9}|{explicit,svd}",
    "win{2,5}|dyn|sub1e-4|sppmi-k{1,5,15}|cds|sgns|{w+c,}",
    "win5|dyn|{sub1e-4,cds}|sgns|{w+c,}",
    "{win2,win5|sppmi-k{5,15}}|dyn|sub1e-4|cds|cbow|{w+c,}",
    "{win10,win{2,10}|sub1e-4}|harm|glove|{w+c,}",
    # word2vec's claims, at 100 dimensions.
    "win5|dyn|{sub1e-4,}|{cds|sgns,sghs}-d100",
    "win5|dyn|sub1e-4|cds|sgns-d100-epochs{1,15}",
    # Candidates for the default, from trials of one change at a time.
    "win5|dyn|sub1e-4-draws4|svd",
    "win{3,5}|harm|sub1e-4-draws16|sppmi-k0.5|svd-d{200,250,300}-eig{0.4,0.5}",
    "harm|sub1e-4-draws16|{,adjacent{0.5,0.75,1}}|sppmi-k0.5|svd-eig0.4|{,subwords{0.75,1.25}}",
    "win5|dyn|sub1e-4|sppmi-k5|cds|{sgns,cbow}|subwords1.25",
]


def main(corpus, home="zoo-home"):
    for grid in GRIDS:
        embzoo.sweep(
            f"del|{grid}", corpus, sets=["paper", "quality"], keep_vectors=False, registry=home
        )
    zoo = Path(__file__).parent
    for part in ("models", "scores"):
        shutil.rmtree(zoo / part, ignore_errors=True)
    shutil.copytree(Path(home, "scores"), zoo / "scores")
    for model in embzoo.Registry(home).find():
        manifest = model.manifest
        manifest["corpus"]["paths"] = [Path(path).name for path in manifest["corpus"]["paths"]]
        manifest["corpus"].pop("relative_paths", None)
        (zoo / "models" / model.id).mkdir(parents=True, exist_ok=True)
        (zoo / "models" / model.id / "manifest.json").write_text(json.dumps(manifest) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
