"""How two models differ: in their recipes, their scores and their words' neighbours."""

from dataclasses import dataclass, replace
from typing import Any

from embzoo.errors import check_count, warn
from embzoo.model.model import Model
from embzoo.registry.listing import Fields, summarize
from embzoo.registry.registry import RegistryLike, load

COMPARED_WORDS = 1000
_CHANGED_WORDS = 10
_NOT_OF_THE_RECIPE = {"id", "name", "names", "tags", "created", "date", "seconds", "threads"}
_NOT_OF_THE_RECIPE |= {"spec_as_typed", "corpus.paths"}


@dataclass(frozen=True)
class Change:
    """A field of `list` whose values differ."""

    field: str
    first: Any
    second: Any


@dataclass(frozen=True)
class ScoreChange:
    set: str
    metric: str
    first: float | None
    second: float | None
    change: float | None
    coverage: tuple[float | None, float | None]


@dataclass(frozen=True)
class WordChange:
    word: str
    overlap: float
    first: list[str]
    second: list[str]


@dataclass(frozen=True)
class Neighbours:
    """Neighbours are sought among the shared words, so that a larger vocabulary is no change."""

    shared_words: int
    compared_words: int
    topn: int
    overlap: float
    """The mean share of a word's nearest neighbours that both models give."""
    most_changed: list[WordChange]


@dataclass(frozen=True)
class Diff:
    first: str
    second: str
    recipe: list[Change]
    scores: list[ScoreChange]
    neighbours: Neighbours | None
    why_no_neighbours: str | None = None


def diff(
    first: Model | str, second: Model | str, *, topn: int = 10, registry: RegistryLike = None
) -> Diff:
    """Compare two models. The scores are the stored ones; nothing is evaluated."""
    check_count(topn, "neighbour")
    one, other = load(first, registry=registry), load(second, registry=registry)
    found = Diff(one.id, other.id, _recipes(one, other), _scores(one, other), None)
    for model in (one, other):
        if not model.has_vectors:
            reason = f"{model.id} is stored without its vectors: embzoo rebuild {model.id}"
            return replace(found, why_no_neighbours=reason)
    shared = [word for word in one.words if word in other.index]
    if len(shared) < 2:
        return replace(found, why_no_neighbours="The models share fewer than two words.")
    return replace(found, neighbours=_neighbours(one, other, shared, min(topn, len(shared) - 1)))


def _recipe(model: Model) -> dict[str, Any]:
    fields, summaries = Fields(model.folder), [summarize(model.manifest)]
    names = (name for name in fields.of_recipes(summaries) if name not in _NOT_OF_THE_RECIPE)
    values = {name: fields.column(name, summaries)[0] for name in names}
    for stage in model.manifest["stages"]:
        values[f"{stage['name']} (code)"] = f"{stage['revision']} {stage.get('source', '')[:12]}"
        values |= {f"{stage['name']}.{o} (sha256)": h[:16] for o, h in stage["files"].items()}
    return values


def _recipes(one: Model, other: Model) -> list[Change]:
    first, second = _recipe(one), _recipe(other)
    stages = [{stage["name"] for stage in model.manifest["stages"]} for model in (one, other)]
    for name in stages[0] ^ stages[1]:
        for values in (first, second):
            values.setdefault(name, False)
            values.pop(f"{name} (code)", None)
    changes = [Change(field, first.get(field), second.get(field)) for field in first | second]
    return [change for change in changes if change.first != change.second]


def _scores(one: Model, other: Model) -> list[ScoreChange]:
    fields = Fields(one.home or one.folder)
    first, second = (
        {(s.set, s.metric): (s.score, s.coverage) for s in fields.scores(model.id, model.home)}
        for model in (one, other)
    )
    changes = []
    for key in first | second:
        (a, covered_a), (b, covered_b) = (s.get(key, (None, None)) for s in (first, second))
        change = None if a is None or b is None else b - a
        changes.append(ScoreChange(*key, a, b, change, (covered_a, covered_b)))
    if any(c.coverage[0] != c.coverage[1] and c.change is not None for c in changes):
        warn(f"Coverage differs. To compare on shared items: embzoo eval {one.id} {other.id}")
    return changes


def _neighbours(one: Model, other: Model, shared: list[str], topn: int) -> Neighbours:
    asked = shared[:COMPARED_WORDS]  # words are stored commonest first
    first, second = (
        [[word for word, _ in near] for near in model.neighbours(asked, topn, candidates=shared)]
        for model in (one, other)
    )
    words = [
        WordChange(word, len({*a} & {*b}) / topn, a, b)
        for word, a, b in zip(asked, first, second, strict=True)
    ]
    changed = sorted((word for word in words if word.overlap < 1), key=lambda word: word.overlap)
    overlap = sum(word.overlap for word in words) / len(words)
    return Neighbours(len(shared), len(asked), topn, overlap, changed[:_CHANGED_WORDS])
