"""A paragraph for a paper's methods section, from a model's manifest."""

from contextlib import suppress
from dataclasses import dataclass

from embzoo.contracts.catalog import installed
from embzoo.errors import SpecError
from embzoo.model.manifest import StageRecord
from embzoo.model.model import Model
from embzoo.registry.registry import RegistryLike, load


@dataclass(frozen=True)
class Methods:
    text: str
    references: list[str]


def methods(model: Model | str = "latest", *, registry: RegistryLike = None) -> Methods:
    """How a model was made, in prose, with the references that its stages declare."""
    manifest = load(model, registry=registry).manifest
    size, corpus = manifest["vectors"], manifest["corpus"]
    version = manifest["versions"].get("embzoo", "")
    if corpus:
        where = f" (those with {corpus['where']})" if corpus.get("where") else ""
        start = (
            f"Word vectors were built with embzoo {version} from {corpus['documents']:,} documents"
            f"{where} of {corpus['tokens']:,} tokens."
        )
    else:
        start = f"Word vectors were imported into embzoo {version}."
    steps = list(map(_step, manifest["stages"]))
    end = (
        f"The model has {size['words']:,} words and {size['dimensions']:,} dimensions. Its id is "
        f"{manifest['id']}, its seed {manifest['seed']}, and its spec {manifest['spec']}."
    )
    references = sorted({reference for _, own in steps for reference in own})
    return Methods(" ".join([start, *(sentence for sentence, _ in steps), end]), references)


def _step(record: StageRecord) -> tuple[str, tuple[str, ...]]:
    options = {k: f"{v:g}" if isinstance(v, float) else v for k, v in record["options"].items()}
    listed = ", ".join(f"{name} = {value}" for name, value in options.items())
    sentence = f"The stage {record['name']} of {record['package']} was applied"
    sentence, references = sentence + f", with {listed}" * bool(listed), tuple[str, ...]()
    with suppress(SpecError, KeyError):  # its plugin is gone, or has other options now
        stage = installed().stage(record["name"])
        references = stage.references
        sentence = stage.reported_as.format(**options) or sentence
    cited = "; ".join(" ".join(reference.partition(")")[0].split(" (")) for reference in references)
    return f"{sentence}{f' ({cited})' * bool(cited)}.", references
