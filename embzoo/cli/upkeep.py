"""Commands that label, check, repair and tidy the registry."""

from typing import Annotated

import typer

import embzoo
from embzoo.cli import completion, options
from embzoo.cli.output import note, print_json, print_table, say
from embzoo.cli.progress import show_progress

app = typer.Typer()
Remove = Annotated[bool, typer.Option("--remove", help="Take it off instead.")]
_MODELS_HELP = "Ids, unique prefixes, names, or latest."


@app.command(rich_help_panel="Registry")
def tag(
    model: options.ModelRef,
    tags: Annotated[list[str], typer.Argument(metavar="TAG...")],
    remove: Remove = False,
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """Tag a model. Many models can share a tag.

    Find them again: embzoo list --where "tag = 'best'"
    """
    store = embzoo.Registry(registry)
    model_id = store.resolve(model, strict=True)
    (store.untag if remove else store.tag)(model_id, *tags)
    if json:
        return print_json({"id": model_id, "tags": store.tags(model_id)})
    say(f"{model_id} has the tags: {', '.join(store.tags(model_id)) or 'none'}")


@app.command(rich_help_panel="Registry")
def name(
    model: options.ModelRef,
    name: Annotated[str, typer.Argument(metavar="NAME")],
    remove: Remove = False,
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """Name a model. One that had the name stays, under its id."""
    store = embzoo.Registry(registry)
    model_id = store.resolve(model, strict=True)
    (store.unname if remove else store.name)(model_id, name)
    names = [known for known, to in store.names().items() if to == model_id]
    if json:
        return print_json({"id": model_id, "names": names})
    say(f"{model_id} has the names: {', '.join(names) or 'none'}")


@app.command(rich_help_panel="Registry")
def verify(
    models: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[MODEL]...", help="Every model by default.", autocompletion=completion.models
        ),
    ] = None,
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """Check models' files against their checksums."""
    store = embzoo.Registry(registry)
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


@app.command(rich_help_panel="Registry")
def rebuild(
    model: options.ModelRef,
    corpus: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CORPUS]...", help="Where the corpus is now, if it has moved."),
    ] = None,
    threads: options.Threads = None,
    device: Annotated[
        str | None, typer.Option(metavar="KIND", help="cpu or gpu; the recorded one by default.")
    ] = None,
    memory: options.Memory = None,
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """Make a model again from its manifest, and compare the bytes.

    This also brings back vectors that are missing or damaged.
    """
    with show_progress() as listener:
        result = embzoo.rebuild(
            model,
            corpus or None,
            threads=threads,
            device=device,
            memory=memory,
            registry=registry,
            listener=listener,
        )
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


@app.command(rich_help_panel="Registry")
def rm(
    models: Annotated[
        list[str],
        typer.Argument(metavar="MODEL...", help=_MODELS_HELP, autocompletion=completion.models),
    ],
    vectors_only: Annotated[
        bool,
        typer.Option("--vectors-only", help="Keep the manifest and scores, for a later rebuild."),
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Even if vectors could then never be rebuilt.")
    ] = False,
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """Remove models, with their names, tags and scores."""
    store = embzoo.Registry(registry)
    ids = (store.discard_vectors if vectors_only else store.remove)(*models, force=force)
    if json:
        return print_json([{"id": model_id} for model_id in ids])
    say(*(f"Removed {'the vectors of ' * vectors_only}{model_id}." for model_id in ids))


@app.command(rich_help_panel="Registry")
def gc(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    keep: Annotated[
        str, typer.Option(metavar="SIZE", help="Keep this much of the newest cache, as in 2G.")
    ] = "0",
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """Free the cache and what crashes left. No model is removed."""
    collected = embzoo.Registry(registry).gc(keep=keep, dry_run=dry_run)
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
