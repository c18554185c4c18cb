"""Commands that look into the registry."""

import sys
from typing import Annotated, Any

import typer

import embzoo
from embzoo.cli import options
from embzoo.cli.output import note, print_json, print_table, say
from embzoo.cli.showing import field_cell, print_model
from embzoo.display import csv_text
from embzoo.errors import QueryError

app = typer.Typer()


def _text_option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


@app.command("list", rich_help_panel="Registry")
def list_models(
    where: Annotated[
        list[str] | None,
        _text_option("EXPR", "An SQL condition: \"svd.d >= 300 and tag = 'best'\"."),
    ] = None,
    sort: Annotated[
        list[str] | None, _text_option("KEY", 'Fields to sort by: "score.men desc, date".')
    ] = None,
    fields: Annotated[str | None, _text_option("A,B", "The fields to show.")] = None,
    count: Annotated[
        int | None, typer.Option("-n", metavar="N", min=1, help="Only the first N models.")
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print the result as CSV.")] = False,
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """List the stored models, newest first."""
    if csv and json:
        raise QueryError("Choose either --csv or --json.")
    store, conditions = embzoo.Registry(registry), where or []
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
        f"{m.parent[:8]} + {m.spec_as_typed}" if m.parent else m.spec_as_typed or m.spec
        for m in listing.models
    )
    return list(columns), list(zip(*columns.values(), strict=True))


@app.command(rich_help_panel="Registry")
def show(
    model: options.ModelRef, json: options.Json = False, registry: options.RegistryDir = None
) -> None:
    """Show how a model was made and how it scored."""
    described = embzoo.Registry(registry).describe(model)
    if json:
        return print_json(described)
    print_model(described)


@app.command(rich_help_panel="Registry")
def diff(
    first: options.ModelRef,
    second: options.ModelRef,
    count: Annotated[
        int, typer.Option("-n", metavar="N", min=1, help="How many neighbours to compare.")
    ] = 10,
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """Compare two models' recipes, scores and neighbours."""
    found = embzoo.diff(first, second, topn=count, registry=registry)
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
