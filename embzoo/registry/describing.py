"""All that a registry knows of one model."""

from pathlib import Path
from typing import Any

from embzoo.model.model import Model
from embzoo.registry.home import TAGS
from embzoo.registry.labels import read_names, suffixes
from embzoo.registry.listing import Listing
from embzoo.registry.scores import read_scores


def describe(home: Path, model: Model) -> dict[str, Any]:
    others = {other.id: other for other in Listing(home).models}
    line = [model.id]
    while line[-1] in others and (parent := others[line[-1]].parent) and parent not in line:
        line.append(parent)
    children = [other.id for other in others.values() if other.parent == model.id]

    def relative(model_id: str) -> dict[str, str | None]:
        specs = {key: getattr(others.get(model_id), key, None) for key in ("spec", "spec_as_typed")}
        return {"id": model_id, **specs}

    return {
        **model.manifest,
        "names": [name for name, to in read_names(home).items() if to == model.id],
        "tags": suffixes(home / TAGS).get(model.id, []),
        "scores": read_scores(home, model.id),
        "lineage": list(map(relative, line[1:])),
        "children": list(map(relative, children)),
        "has_vectors": model.has_vectors,
        "folder": str(model.folder),
    }
