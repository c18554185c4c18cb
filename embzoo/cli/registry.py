"""Commands that look into the registry, label its models and tidy it."""

import sys
from typing import Annotated, Any

import typer

import embzoo
from embzoo.cli.manifests import field_cell, print_model
from embzoo.cli.options import Json, ModelRef, argument, command, flag, model_argument, valued
from embzoo.cli.output import note, print_json, print_table, say
from embzoo.cli.progress import show_progress
from embzoo.display import csv_text
from embzoo.errors import QueryError


@command("Registry", name="list")
def list_models(
    where: Annotated[
        list[str] | None, valued("EXPR", "An SQL condition: \"svd.d >= 300 and tag = 'best'\".")
    ] = None,
    sort: Annotated[
        list[str] | None, valued("KEY", 'Fields to sort by: "score.men desc, date".')
    ] = None,
    fields: Annotated[str | None, valued("A,B", "The fields to show.")] = None,
    count: Annotated[int | None, valued("N", "Only the first N models.", "-n", min=1)] = None,
    csv: Annotated[bool, flag("--csv", "Print the result as CSV.")] = False,
    json: Json = False,
    **shared: Any,
) -> None:
    """List the stored models, newest first."""
    if csv and json:
        raise QueryError("Choose either --csv or --json.")
    store, conditions = embzoo.Registry(shared["registry"]), where or []
    if len(conditions) > 1:
        conditions = [f"({condition})" for condition in conditions]
    listing = store.listing(" and ".join(conditions), ", ".join(sort or []))
    listing.models = listing.models[:count]
    chosen = listing.fields_in(None, fields)
    if json:
        print_json(listing.records(chosen and list(dict.fromkeys(["id", *chosen]))))
    elif csv:
        chosen = chosen or listing.fields
        sys.stdout.buffer.write(csv_text(chosen, listing.rows(chosen)).encode())
    elif listing.models:
        headers, rows = (chosen, listing.rows(chosen)) if chosen else _overview(listing)
        print_table(headers, rows, field_cell)
    elif listing.total:
        note(f"None of the {listing.total:,} models matches.")
    elif not listing.problems:
        note(f"There are no models in {store.home}. Make one: embzoo build")
    if listing.problems:
        note(*sorted(listing.problems), style="yellow")


def _overview(listing: Any) -> tuple[list[str], list[Any]]:
    """The fields that tell models apart, with those that were asked about."""
    basic = ["id", "names", "tags", "date", "corpus", "seed"]
    hidden = {*basic, "name", "tag", "spec", "spec_as_typed"}
    fields = [*basic, *(field for field in listing.used if field not in hidden)]
    columns = dict(zip(fields, zip(*listing.rows(fields), strict=True), strict=True))
    for field in ("names", "tags"):
        if not any(columns[field]):
            del columns[field]
    if len(fields) > len(basic) and "date" not in listing.used:
        del columns["date"]  # to make room
    for field in {"corpus", "seed"} - set(listing.used):
        if len(set(columns[field])) == 1:
            del columns[field]
    columns["spec"] = tuple(
        f"{m.parent[:8]} + {m.spec_as_typed}"
        if m.parent and m.parent not in m.spec_as_typed
        else m.spec_as_typed or m.spec
        for m in listing.models
    )
    return list(columns), list(zip(*columns.values(), strict=True))


@command("Registry")
def show(
    model: ModelRef,
    methods: Annotated[bool, flag("--methods", "Print a methods paragraph for a paper.")] = False,
    json: Json = False,
    **shared: Any,
) -> None:
    """Show how a model was made and how it scored."""
    if methods:
        found = embzoo.methods(model, **shared)
        return (
            print_json(found)
            if json
            else say(found.text, *[""] * bool(found.references), *found.references)
        )
    described = embzoo.Registry(shared["registry"]).describe(model)
    if json:
        return print_json(described)
    print_model(described)


@command("Registry", "corpus")
def copy(
    models: Annotated[list[str], model_argument("MODEL...", "Ids or names.")],
    destination: Annotated[str, argument("DEST", "A registry's folder, or a .zip file.")],
    with_text: Annotated[bool, flag("--with-text", "Copy their corpora too.")] = False,
    json: Json = False,
    **shared: Any,
) -> None:
    """Copy models with their names, tags, scores and parents."""
    done = embzoo.copy(models, destination, with_text=with_text, **shared)
    if json:
        return print_json(done)
    say(*done.models)
    note(f"Copied to {done.destination}, {'with' if done.texts else 'without'} text.")


@command("Registry")
def diff(
    first: ModelRef,
    second: ModelRef,
    count: Annotated[int, valued("N", "How many neighbours to compare.", "-n", min=1)] = 10,
    json: Json = False,
    **shared: Any,
) -> None:
    """Compare two models' recipes, scores and neighbours."""
    found = embzoo.diff(first, second, topn=count, **shared)
    if json:
        return print_json(found)
    typed = [first, second]
    if found.recipe:
        rows = [
            [c.field, *(field_cell(c.field, v) or "-" for v in (c.first, c.second))]
            for c in found.recipe
        ]
        print_table(["recipe", *typed], rows)
    else:
        say("The recipes are the same.")
    if found.scores:
        say("")
        print_table(
            ["set", "metric", *typed, "change"],
            [(s.set, s.metric, s.first, s.second, s.change) for s in found.scores],
        )
    say("")
    if (near := found.neighbours) is None:
        return say(f"Neighbours were not compared. {found.why_no_neighbours}")
    say(
        f"The models share {near.shared_words:,} words.",
        f"For the {near.compared_words:,} commonest, "
        f"{near.overlap:.0%} of the {near.topn} nearest neighbours are the same.",
    )
    if near.most_changed:
        say("")
        print_table(
            ["word", "overlap", *typed],
            [
                (w.word, f"{w.overlap:.0%}", " ".join(w.first[:3]), " ".join(w.second[:3]))
                for w in near.most_changed
            ],
        )


Remove = Annotated[bool, flag("--remove", "Take it off instead.")]
_MODELS_HELP = "Ids, unique prefixes, names, or latest."


@command("Registry")
def tag(
    model: ModelRef,
    tags: Annotated[list[str], argument("TAG...")],
    remove: Remove = False,
    json: Json = False,
    **shared: Any,
) -> None:
    """Tag a model. Many models can share a tag.

    Find them again: embzoo list --where "tag = 'best'"
    """
    store = embzoo.Registry(shared["registry"])
    model_id = store.resolve(model, strict=True)
    (store.untag if remove else store.tag)(model_id, *tags)
    if json:
        return print_json({"id": model_id, "tags": store.tags(model_id)})
    say(f"{model_id} has the tags: {', '.join(store.tags(model_id)) or 'none'}")


@command("Registry")
def name(
    model: ModelRef,
    name: Annotated[str, argument("NAME")],
    remove: Remove = False,
    json: Json = False,
    **shared: Any,
) -> None:
    """Name a model. One that had the name stays, under its id."""
    store = embzoo.Registry(shared["registry"])
    model_id = store.resolve(model, strict=True)
    (store.unname if remove else store.name)(model_id, name)
    names = [known for known, to in store.names().items() if to == model_id]
    if json:
        return print_json({"id": model_id, "names": names})
    say(f"{model_id} has the names: {', '.join(names) or 'none'}")


@command("Registry")
def verify(
    models: Annotated[
        list[str] | None, model_argument("[MODEL]...", "Every model by default.")
    ] = None,
    json: Json = False,
    **shared: Any,
) -> None:
    """Check models' files against their checksums."""
    store = embzoo.Registry(shared["registry"])
    verdicts = []
    for model_id in [store.resolve(model) for model in models or []] or store.ids():
        verdicts.append(verdict := store.verify(model_id))
        if not json:
            say(f"{verdict.id}  {verdict.state}")
        if verdict.problem:
            note(verdict.problem, style="red")
    if json:
        print_json([vars(verdict) | {"ok": verdict.ok} for verdict in verdicts])
    elif not verdicts:
        note(f"There are no models in {store.home}.")
    raise typer.Exit(int(not all(verdict.ok for verdict in verdicts)))


@command("Registry", "threads memory")
def rebuild(
    model: ModelRef,
    corpus: Annotated[
        list[str] | None, argument("[CORPUS]...", "Where the corpus is now, if it has moved.")
    ] = None,
    device: Annotated[
        str | None, valued("KIND", "cpu or gpu; the recorded one by default.")
    ] = None,
    json: Json = False,
    **shared: Any,
) -> None:
    """Make a model again from its manifest, and compare the bytes.

    This also brings back vectors that are missing or damaged.
    """
    with show_progress() as listener:
        result = embzoo.rebuild(model, corpus or None, device=device, listener=listener, **shared)
    if json:
        print_json(result)
    elif result.identical:
        say(f"The bytes match: {result.id} was rebuilt identically.")
    else:
        say(f"The bytes differ from those of {result.id}, in {', '.join(result.differing_files)}.")
        say(*(f"Changed since then: {change}" for change in result.changes))
    if result.stored_as == result.id:
        scores = "" if result.identical else " Scores of the earlier ones were dropped."
        note(f"The vectors are stored again.{scores}")
    elif result.stored_as:
        note(f"The result is stored as a new model, {result.stored_as}.")
    raise typer.Exit(int(not result.identical))


@command("Registry")
def rm(
    models: Annotated[list[str], model_argument("MODEL...", _MODELS_HELP)],
    vectors_only: Annotated[
        bool, flag("--vectors-only", "Keep the manifest and scores, for a later rebuild.")
    ] = False,
    force: Annotated[bool, flag("--force", "Even if vectors could then never be rebuilt.")] = False,
    json: Json = False,
    **shared: Any,
) -> None:
    """Remove models, with their names, tags and scores."""
    store = embzoo.Registry(shared["registry"])
    ids = (store.discard_vectors if vectors_only else store.remove)(*models, force=force)
    if json:
        return print_json([{"id": model_id} for model_id in ids])
    say(*(f"Removed {'the vectors of ' * vectors_only}{model_id}." for model_id in ids))


@command("Registry")
def gc(
    dry_run: Annotated[bool, flag("--dry-run", "Only say what would go.")] = False,
    keep: Annotated[str, valued("SIZE", "Keep this much of the newest cache, as in 2G.")] = "0",
    json: Json = False,
    **shared: Any,
) -> None:
    """Free the cache and what crashes left. No model is removed."""
    collected = embzoo.Registry(shared["registry"]).gc(keep=keep, dry_run=dry_run)
    if json:
        garbage = [
            {"kind": g.kind, "path": str(g.path), "bytes": g.bytes} for g in collected.garbage
        ]
        totals = {"bytes": collected.bytes, "cache_left": collected.cache_left}
        return print_json({"dry_run": dry_run, **totals, "garbage": garbage})
    sizes: dict[str, list[int]] = {}
    for item in collected.garbage:
        sizes.setdefault(item.kind, []).append(item.bytes)
    if sizes:
        print_table(["kind", "items", "MB"], [(k, len(s), sum(s) / 1e6) for k, s in sizes.items()])
    say(f"{'Would free' if dry_run else 'Freed'} {collected.bytes / 1e6:,.1f} MB.")
    if collected.cache_left:
        reason = "for running builds" if keep == "0" else "as asked, or for running builds"
        note(f"{collected.cache_left / 1e6:,.1f} MB of cache stays, {reason}.")
