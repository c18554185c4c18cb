"""Child models: what post-processors, or a study, make of a stored model."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from embzoo.compute.progress import Listener, WarningListener
from embzoo.compute.resources import open_job
from embzoo.contracts.catalog import Catalog, installed
from embzoo.contracts.roles import Part, PostProcessor
from embzoo.errors import SpecError
from embzoo.hashing import key_of
from embzoo.model.embedding import Embedding
from embzoo.model.manifest import ID_LENGTH, StageRecord
from embzoo.model.model import Model
from embzoo.pipeline.provenance import record, reuse
from embzoo.pipeline.recipe import chain_key, record_stage
from embzoo.pipeline.runner import postprocess
from embzoo.pipeline.steps import Steps
from embzoo.registry.home import clear_debris, scratch_folder
from embzoo.registry.registry import Registry, RegistryLike, load
from embzoo.spec.grammar import spell
from embzoo.spec.plan import join, plan_postprocessors


def apply(
    model: Model | str,
    spec: str,
    *,
    name: str | None = None,
    threads: int | None = None,
    cache: bool = True,
    registry: RegistryLike = None,
    listener: Listener | None = None,
) -> Model:
    """Apply the post-processors of `spec` to a stored model, and store the result as its child.

    A `Model` has its child in its own registry, unless another is given. The child's
    `spec_as_typed` is `spec`, so that applying that to its `parent` makes it again.
    """
    parent = load(model, registry=registry)
    store, catalog = Registry(registry or parent.home), installed()
    store.check_name(name)
    posts = plan_postprocessors(spec, parent.embedding.parts, catalog)
    if not posts:
        raise SpecError(f"{spec} changes nothing. Name another post-processor.")
    canonical, stages = _inherit(parent, posts, catalog)
    records = [record_stage(post, catalog) for post in posts]
    child = store_child(
        parent,
        lambda steps: postprocess(parent.embedding, posts, steps),
        key=chain_key(parent.id, zip(posts, records, strict=True), catalog),
        threads=threads,
        cache=cache,
        registry=store,
        listener=listener,
        spec=f"{canonical}|{join(posts)}",
        spec_as_typed=spec,
        stages=stages + records,
    )
    return store.announce(child, name)


def store_child(
    parent: Model,
    derive: Callable[[Steps], Embedding],
    *,
    key: object,
    threads: int | None = None,
    cache: bool = True,
    registry: RegistryLike = None,
    listener: Listener | None = None,
    **origin: Any,
) -> Model:
    """Store what `derive` returns as a child of `parent`, unless that child is stored already.

    `key` is a JSON value that, with the parent, decides the vectors. `derive` does its work inside
    `steps.run(...)`, and leaves out singular values that its change makes untrue. The manifest
    takes the parent's spec, stages, corpus and device, unless `origin` gives those fields.
    The child is neither named nor made `latest`: `Registry.announce` does that.
    """
    store, child_id = Registry(registry or parent.home), key_of(parent.id, key)[:ID_LENGTH]
    if cache and (stored := store.stored(child_id)) is not None:
        return reuse(stored, listener or WarningListener())
    fields = dict(parent.manifest)
    inherited = ("spec", "spec_as_typed", "stages", "corpus", "device", "backend")
    origin = {field: fields[field] for field in inherited} | origin
    with open_steps(store, parent.manifest["seed"], threads, listener) as steps:
        return record(store, derive(steps), steps, id=child_id, parent=parent.id, **origin)


@contextmanager
def open_steps(
    registry: Registry, seed: int, threads: int | None, listener: Listener | None
) -> Iterator[Steps]:
    """The means to make a model without a corpus."""
    with (
        scratch_folder(registry.home) as scratch,
        open_job(scratch, seed=seed, threads=threads, listener=listener) as job,
    ):
        clear_debris(registry.home)
        yield Steps(job)


def _inherit(
    parent: Model, posts: Sequence[PostProcessor], catalog: Catalog
) -> tuple[str, list[StageRecord]]:
    """The parent's spec and stages as they stand before `posts`, which must be able to follow.

    A stage whose slot is taken is refused, unless it spends nothing: it then sets anew what the
    earlier one set, and takes its place in the spec.
    """
    spec, stages = parent.spec, []
    spent_by: dict[Part, str] = {}
    for earlier in parent.manifest["stages"]:
        if earlier["kind"] == PostProcessor.kind:
            declared = _declaration(earlier["name"], catalog)
            spent_by = dict.fromkeys(declared.spends, earlier["name"]) | spent_by
            rival = next((p for p in posts if p.slot and p.slot == declared.slot), None)
            if rival is not None and rival.spends:
                raise SpecError(
                    f"The model {parent.id} has had {earlier['name']}, so {spell(rival)} would set "
                    f"the {rival.slot} twice. Leave it out, or start from a model without it."
                )
            if rival is not None:
                spec = _without(spec, earlier["name"])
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


def _without(spec: str, name: str) -> str:
    """A canonical spec less the stage of that name."""
    return re.sub(rf"\|{re.escape(name)}(?![a-z_+])[^|]*", "", spec)
