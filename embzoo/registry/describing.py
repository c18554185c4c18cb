"""All that a registry knows of one model."""

from pathlib import Path
from typing import Any

from embzoo.model.model import Model
from embzoo.registry.home import SCORES, TAGS
from embzoo.registry.labels import read_names, suffixes
from embzoo.registry.listing import Listing
from embzoo.registry.scores import read_scores


def describe(model: Model, home: Path) -> dict[str, Any]:
    manifests = {manifest["id"]: manifest for manifest in Listing(home).manifests}
    line = [model.id]
    while line[-1] in manifests and (up := manifests[line[-1]].get("parent")) and up not in line:
        line.append(up)
    children = [other for other, m in manifests.items() if m.get("parent") == model.id]

    def relative(other: str) -> dict[str, str | None]:
        known: Any = manifests.get(other, {})
        return {"id": other, "spec": known.get("spec"), "spec_as_typed": known.get("spec_as_typed")}

    scored = "json" in suffixes(home / SCORES).get(model.id, [])  # which leaves out links
    return {
        **model.manifest,
        "names": [name for name, to in read_names(home).items() if to == model.id],
        "tags": suffixes(home / TAGS).get(model.id, []),
        "scores": read_scores(home, model.id) if scored else [],
        "lineage": list(map(relative, line[1:])),
        "children": list(map(relative, children)),
        "has_vectors": model.has_vectors,
        "folder": str(model.folder),
    }
