"""Lays out builds as graphs of nodes, and gives each node its key."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any

from embzoo.arrays import Ints
from embzoo.artifacts.corpus import Corpus
from embzoo.artifacts.documents import Documents
from embzoo.artifacts.embedding import Embedding, Part
from embzoo.artifacts.matrix import Counts
from embzoo.contracts.catalog import Catalog
from embzoo.contracts.roles import (
    Contexts,
    CorpusStage,
    Factorizer,
    Initialization,
    Measure,
    PostProcessor,
    Smoothing,
    Tokenizer,
    WindowStage,
)
from embzoo.contracts.stage import CorpusSize, Form, Stage
from embzoo.corpus.filesource import READER_REVISION, Source
from embzoo.errors import SpecError
from embzoo.hashing import key_of
from embzoo.model.folder import WORDS
from embzoo.model.formats import VectorFile
from embzoo.model.importing import IMPORTED, content_key
from embzoo.model.manifest import ID_LENGTH, Manifest, StageRecord
from embzoo.model.model import Model
from embzoo.pipeline import operations
from embzoo.pipeline.cache import Trace
from embzoo.pipeline.executor import Executor, Node, identity, last_facts
from embzoo.pipeline.recipe import Binder, Bound, Recipe, spec_of
from embzoo.spec.grammar import spell, without_stage
from embzoo.spec.plan import Plan, plan_postprocessors

_MOST_RELATIVE_PATHS = 1000


def node_key(
    name: str,
    inputs: Iterable[Node],
    stages: Sequence[Bound] = (),
    seed: int = 0,
    *settings: object,
) -> str | None:
    """The one function that makes keys. A model's id is the start of its last node's key.

    Only that much of an input's key counts, so a stored model stands for the node that made it.
    """
    keys = [node.key for node in inputs]
    if None in keys:
        return None
    code = [(b.identity, b.record["options"] | b.record["files"]) for b in stages]
    return key_of(
        name, [str(key)[:ID_LENGTH] for key in keys], code, _seed_for(stages, seed), *settings
    )


def _seed_for(stages: Iterable[Bound], seed: int) -> int:
    return seed if any(bound.stage.seeded for bound in stages) else 0


def _node(
    operation: Callable[..., Any], inputs: Sequence[Node], stages: Sequence[Bound], seed: int,
    artifact: type | None = None, *settings: object,
) -> Node:  # fmt: skip
    key = node_key(operation.__name__, inputs, stages, seed, *settings)
    compute = partial(operation, stages, _seed_for(stages, seed), *settings)
    return Node(key, compute, tuple(inputs), artifact)


@dataclass(frozen=True)
class Text:
    """Documents to build on. The node's key is the hash of their content."""

    node: Node
    description: dict[str, Any] | None = None
    """For the manifest: where they came from, and their `sha256`, `tokens` and `documents`."""
    reading: Trace = field(default_factory=dict)


def read_text_of(source: Source, executor: Executor) -> Text:
    """Read a source, unless the cache knows its hash."""
    for note in source.notes:
        executor.job.listener.noted(note)
    fingerprint = source.fingerprint() if source.fingerprint and executor.cache.enabled else None
    key = node_key("read", (), (), 0, READER_REVISION, fingerprint) if fingerprint else None
    node = Node(key, partial(operations.read, source, fingerprint), (), Documents, local=True)
    if where := source.where:
        key = node_key("where", [node], (), 0, where)
        node = Node(key, partial(operations.select, where), (node,), Documents, local=True)
    trace = executor.describe(node)
    facts = {k: v for steps in trace.values() for step in steps for k, v in step["facts"].items()}
    content = Node(facts["sha256"], identity, (node,))
    if key is None and executor.cache.enabled:  # it cannot be read again, and studies need it
        key = key_of("text", facts["sha256"])
        executor.cache.store(key, Documents, executor.run(node).value, trace, executor.job)
    places: dict[str, Any] = {"cache_key": key} if key else {}
    paths = source.description.get("paths", [])
    with suppress(ValueError):  # on another drive
        if source.description["source"] == "files" and len(paths) <= _MOST_RELATIVE_PATHS:
            places["relative_paths"] = [os.path.relpath(p, executor.registry.home) for p in paths]
    return Text(content, source.description | facts | places, trace)


def stored_node(model: Model) -> Node:
    """A stored model as an input. If it left words out, it is no longer the node that made it."""
    pruned = any(step["name"] == operations.PRUNE for step in model.manifest["steps"])
    source = model.folder if (model.folder / WORDS).exists() else model.embedding
    return Node(key_of(model.id) if pruned else model.id, partial(operations.stored, source))


@dataclass(frozen=True)
class Build:
    """A graph that ends in an embedding, and what its manifest is to say."""

    last: Node
    origin: dict[str, Any]
    reading: Trace = field(default_factory=dict)
    shared: tuple[Node, ...] = ()
    """The corpus, the counts and the factors, which other builds may have too."""
    coordinates: bool = False
    """As its factorizer says."""

    @property
    def id(self) -> str:
        return str(self.last.key)[:ID_LENGTH]

    @property
    def node(self) -> Node:
        """The finished embedding."""
        return Node(None, operations.prune, (self.last,))


def lay_out(recipe: Recipe, text: Text, executor: Executor) -> Build:
    """The graph of a build. For `auto`, it runs the nodes that tell the corpus's size."""
    plan, seed, binder = recipe.plan, recipe.seed, recipe.binder

    def bound(*roles: type) -> list[Bound]:
        return [binder.bind(stage) for stage in plan.stages if isinstance(stage, roles)]

    def sized(node: Node, *roles: type) -> Plan:
        if not any(stage.automatic for stage in plan.stages if isinstance(stage, roles)):
            return plan
        facts = last_facts(executor.describe(node))
        return plan.sized(CorpusSize(facts["tokens"], facts["words"]), binder.catalog)

    parents = [binder.model(start.stage.model) for start in bound(Initialization)]
    starts = list(map(stored_node, parents))
    corpus = _node(
        operations.prepare, [text.node, *starts], bound(Tokenizer, CorpusStage), seed, Corpus
    )
    plan = sized(corpus, Contexts)
    contexts = [
        _node(operations.count_contexts, [corpus], [b], seed, Counts) for b in bound(Contexts)
    ]
    # Without a window, some of the corpus's words may be only contexts.
    plan = sized(corpus if bound(WindowStage) or not contexts else contexts[0], Stage)
    window = _node(operations.make_window, [corpus], bound(WindowStage), seed)
    counted = plan.factorizer.form in (Form.SCORES, Form.COUNTS) and bound(WindowStage)
    counts = [_node(operations.count_window, [corpus, window], [], seed, Counts)] if counted else []
    stages = bound(Measure, Smoothing, Initialization, Factorizer)
    inputs = [corpus, window, *counts, *contexts, *_models(stages[-1]), *starts]
    operation: Callable[..., Embedding] = operations.factorize
    settings: list[object] = [recipe.device, recipe.backend]
    for parent in parents:
        last_stages = [stage["name"] for stage in parent.manifest["stages"][-1:]]
        is_same = last_stages == [plan.factorizer.name] and plan.factorizer.form is Form.SAMPLES
        operation, settings = operations.train_on, [is_same, *settings]
    factors = _node(operation, inputs, stages, seed, Embedding, *settings)
    origin: dict[str, Any] = {"parent": parents[0].id} if parents else {}
    origin |= {
        "spec": spec_of(bound(Stage)),
        "spec_as_typed": plan.typed,
        "stages": [stage.record for stage in bound(Stage)],
        "corpus": text.description,
        "seed": seed,
        "device": recipe.device,
        "backend": recipe.backend,
    }
    last = postprocessed(factors, bound(PostProcessor), seed)
    shared = corpus, *counts, *contexts, factors
    return Build(last, origin, text.reading, shared, plan.factorizer.coordinates)


def postprocessed(node: Node, stages: Iterable[Bound], seed: int) -> Node:
    for stage in stages:
        node = _node(operations.postprocess, [node, *_models(stage)], [stage], seed)
    return node


def _models(stage: Bound) -> list[Node]:
    return [stored_node(Model(folder)) for folder in stage.models.values()]


def inherited(parent: Manifest) -> dict[str, Any]:
    return {n: value for n, value in parent.items() if n in ("corpus", "seed", "device", "backend")}


def lay_out_child(parent: Model, spec: str, binder: Binder) -> Build:
    """The graph that applies post-processors to a stored model."""
    embedding, manifest = parent.embedding, parent.manifest
    tokens = len(parent) if parent.counts is None else int(parent.counts.sum())
    size = CorpusSize(tokens, len(parent))
    posts = [p.sized(size) for p in plan_postprocessors(spec, embedding.parts, binder.catalog)]
    if not posts:
        raise SpecError(f"{spec} changes nothing. Name another post-processor.")
    earlier, records = _inherit(parent, posts, binder.catalog)
    stages = list(map(binder.bind, posts))
    origin = inherited(manifest) | {
        "spec": f"{earlier}|{spec_of(stages)}",
        "spec_as_typed": spec,
        "stages": records + [stage.record for stage in stages],
        "parent": parent.id,
        "history": [*manifest.get("history", [parent.spec]), spec_of(stages)],
    }
    return Build(postprocessed(stored_node(parent), stages, manifest["seed"]), origin)


def _inherit(
    parent: Model, posts: Sequence[PostProcessor], catalog: Catalog
) -> tuple[str, list[StageRecord]]:
    """The parent's spec and stages as they stand before `posts`, which must be able to follow.

    A stage whose slot is taken is refused, unless it spends nothing: it then sets anew what the
    earlier one set, and takes its place if that is the end of the spec.
    """
    spec, stages = parent.spec, []
    spent_by: dict[Part, str] = {}
    for earlier in parent.manifest["stages"]:
        if earlier["kind"] == PostProcessor.kind:
            declared = _declaration(earlier["name"], catalog)
            spent_by = dict.fromkeys(declared.spends, earlier["name"]) | spent_by
            same_slot = next((p for p in posts if p.slot and p.slot == declared.slot), None)
            if same_slot is not None and same_slot.spends:
                raise SpecError(
                    f"The model {parent.id} has had {earlier['name']}, so {spell(same_slot)} "
                    "would set "
                    f"the {same_slot.slot} twice. Leave it out, or start from a model without it."
                )
            if same_slot is not None and earlier is parent.manifest["stages"][-1]:
                spec = without_stage(spec, earlier["name"])
                continue
        stages.append(earlier)
    for post in posts:
        if lacking := sorted(post.needs & spent_by.keys()):
            spender = spent_by[lacking[0]]
            raise SpecError(
                f"{post.name} must come before {spender}, which the model {parent.id} has had. "
                f"Start from a model without {spender}, or build again with both in the spec."
            )
    return spec, stages


def _declaration(name: str, catalog: Catalog) -> type[PostProcessor]:
    """The stage of that name; the role's defaults stand in for one that is no longer installed."""
    found = (s for s in catalog.stages if s.name == name and issubclass(s, PostProcessor))
    return next(found, PostProcessor)


def lay_out_import(
    source: VectorFile | tuple[Any, Any], limit: int | None, executor: Executor
) -> Build:
    """Read vectors that were made elsewhere. Their id follows the keys and values alone."""
    node = Node(None, partial(operations.read_vectors, source, limit), local=True)
    trace = executor.describe(node)
    embedding, facts = executor.run(node).value, last_facts(trace)
    given: dict[str, Any] = {"format": "python", "limit": limit}
    if isinstance(source, VectorFile):
        given = asdict(source) | {"path": os.fsencode(source.path).decode(errors="replace")}
    origin: dict[str, Any] = {
        "spec": IMPORTED,
        "spec_as_typed": "",
        "stages": [],
        "corpus": None,
        "imported": {key: value for key, value in given.items() if value is not None} | facts,
        "seed": 0,
        "device": "cpu",
        "backend": "numpy",
    }
    return Build(Node(content_key(embedding), identity, (node,)), origin, trace)


def resampled(text: Node, chosen: Callable[[Documents], Ints]) -> Text:
    """Some documents of a text, as often as they are chosen. Nothing built on them has a key."""
    return Text(Node(None, partial(operations.take, chosen), (text,)))
