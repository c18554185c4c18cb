"""Commands that evaluate and compare methods."""

import shlex
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

import embzoo
from embzoo.cli.building import corpus_or_demo
from embzoo.cli.options import (
    BUILDING,
    READING,
    TESTING,
    Corpora,
    Json,
    Sets,
    argument,
    command,
    flag,
    model_argument,
    valued,
)
from embzoo.cli.output import note, print_json, print_table, say
from embzoo.cli.progress import show_progress

if TYPE_CHECKING:
    from embzoo.registry.scores import Score
    from embzoo.studies.sweep import Sweep


@command("Compare", f"{TESTING} threads corpus", name="eval")
def evaluate(
    models: Annotated[
        list[str] | None, model_argument("[MODEL]...", "Ids, prefixes or names; latest by default.")
    ] = None,
    sets: Sets = None,
    sections: Annotated[bool, flag("--sections", "Show each section too.")] = False,
    no_store: Annotated[bool, flag("--no-store", "Do not store the scores.")] = False,
    listing: Annotated[bool, flag("--list", "List the named sets.")] = False,
    json: Json = False,
    **shared: Any,
) -> None:
    """Score models on test sets. Several are compared on the items that they share."""
    if listing:
        return _list_sets(json)
    scores = embzoo.evaluate(models or ["latest"], sets or None, store=not no_store, **shared)
    if json:
        return print_json(scores)
    names = {model: name for name, model in embzoo.Registry(shared["registry"]).names().items()}
    _print_scores(scores, names, sections)
    unknown, case = shared["unknown"], shared["case"]
    note(
        "Unknown words: "
        f"{'items dropped' if unknown == 'drop' else 'composed of subwords, or else wrong'}. "
        f"Letter case: {'folded' if case == 'fold' else 'exact'}."
        + " Scored on the items that all the models know."
        * ("own" in scores[0] and unknown == "drop")
    )


def _list_sets(json: bool) -> None:
    from embzoo.evaluation.sets import corpus_tasks, named_sets

    rows = [
        {"set": name, "task": task.name, "suites": named.suites, "summary": named.summary}
        for name, (task, named) in named_sets().items()
    ]
    rows += [
        {"set": name, "task": name, "suites": (), "summary": task.layout.capitalize()}
        for name, task in corpus_tasks().items()
    ]
    if json:
        return print_json(rows)
    cells = [list((row | {"suites": ", ".join(row["suites"])}).values()) for row in rows]
    print_table(list(rows[0]), cells)


def _print_scores(scores: "list[Score]", names: dict[str, str], sections: bool) -> None:
    by_measure: dict[tuple[str, str], list[list[object]]] = {}
    for row in scores:
        model = names.get(row["model"], row["model"])
        bounds = " to ".join(f"{bound:.3f}" for bound in row["interval"] or ())
        measure = row["set"], row["metric"]
        lines = by_measure.setdefault(measure, [])
        lines.append([*measure, model, row["score"], bounds, row.get("own", row)["coverage"]])
        if "perplexity" in row:
            lines.append(["", "perplexity", model, f"{row['perplexity']:,.1f}", "", ""])
        for name, part in row.get("sections", {}).items() if sections else ():
            lines.append([f"  {name}", "", model, part["score"], "", part["coverage"]])
    headers = ["set", "metric", "model", "score", "95% interval", "coverage"]
    print_table(headers, [line for lines in by_measure.values() for line in lines])


@command("Compare", f"{TESTING} {BUILDING}")
def sweep(
    grid: Annotated[str, argument("GRID", 'A spec with alternatives: "win{2,5}|{dyn,}|svd".')],
    corpus: Corpora = None,
    sets: Sets = None,
    seed: Annotated[list[int] | None, valued("N", "A seed; repeatable. 0 by default.")] = None,
    seeds: Annotated[int | None, valued("N", "Use N seeds, from 0 up.")] = None,
    no_vectors: Annotated[
        bool, flag("--no-vectors", "Keep only the manifests and scores.")
    ] = False,
    no_eval: Annotated[bool, flag("--no-eval", "Build without scoring.")] = False,
    dry_run: Annotated[
        bool, flag("--dry-run", "Show the work and the disk needed, and stop.")
    ] = False,
    json: Json = False,
    **shared: Any,
) -> None:
    """Build and score every spec of a grid. Run it again to resume."""
    from embzoo.evaluation.sets import corpus_tasks

    if seed and seeds is not None:
        raise typer.BadParameter("Give --seed or --seeds, not both.")
    if sets and no_eval:
        raise typer.BadParameter("Give --set or --no-eval, not both.")
    corpus = corpus_or_demo(corpus)
    with show_progress() as listener:
        done = embzoo.sweep(
            grid,
            corpus,
            sets=[] if no_eval else sets or None,
            seeds=seed or range(1 if seeds is None else seeds),
            keep_vectors=not no_vectors,
            dry_run=dry_run,
            listener=listener,
            **shared,
        )
    if json:
        print_json(done)
    else:
        _print_sweep(done)
    if done.best and not json and corpus_tasks().keys() & {one.lower() for one in sets or ()}:
        given = (key for key in (*READING.split(), "registry") if shared[key] is not None)
        options = [
            part for key in given for part in (f"--{key.replace('_', '-')}", str(shared[key]))
        ]
        note("To build the best on all the text:")
        say(shlex.join(["embzoo", "build", done.best, *(corpus or ()), *options]))
    if any(run.status == "failed" for run in done.runs):
        raise typer.Exit(1)


def _print_sweep(done: "Sweep") -> None:
    from collections import Counter

    from rich.filesize import decimal

    best_first = sorted(done.runs, key=lambda run: (run.score is None, -(run.score or 0)))
    print_table(
        ["id", "status", "seed", "mean score", "coverage", "spec"],
        [(r.id, r.status, str(r.seed), r.score, r.coverage, r.spec) for r in best_first],
    )
    tally = Counter(run.status for run in done.runs).items()
    note(
        ", ".join([*(f"{n:,} {status}" for status, n in tally), f"{len(done.skipped):,} skipped."])
    )
    if (work := done.work) is None:
        if any(run.score is not None for run in done.runs):
            if len({run.coverage for run in done.runs if run.scores}) > 1:
                note("An item that only other models know earns nothing in the mean score.")
            note("Compare the methods: embzoo report")
        return
    fits = ", ".join(f"{count:,} {name}" for name, count in work.factorizations.items())
    say(
        f"Work: {work.models:,} models from {fits or 'stored factors'}.",
        f"Disk: about {decimal(work.registry_bytes)} in the registry and, unless its cap is lower, "
        f"{decimal(work.cache_bytes)} in the cache; {decimal(work.free_bytes)} is free.",
    )
    if work.registry_bytes + work.cache_bytes > work.free_bytes:
        note("That may not fit. Use --no-vectors, or lower $EMBZOO_CACHE_SIZE.")


@command("Compare")
def report(
    sets: Annotated[
        list[str] | None, valued("NAME", "Only these stored sets, and their mean.", "--set")
    ] = None,
    by: Annotated[str | None, valued("MEASURE", "The measure to lead with; else a mean.")] = None,
    where: Annotated[str | None, valued("EXPR", "Only the models that match, as in list.")] = None,
    html: Annotated[str | None, valued("FILE", "Write one page with plots.")] = None,
    csv: Annotated[str | None, valued("FILE", "Write every table as CSV; - for stdout.")] = None,
    json: Json = False,
    **shared: Any,
) -> None:
    """Compare methods, each tuned by cross-validation, with tests of significance."""
    from embzoo.studies.report import tables

    if json and csv == "-":
        raise typer.BadParameter("--json and --csv - both print to stdout. Give --csv a file.")
    file = None if csv == "-" else csv
    made = embzoo.report(sets, by=by, where=where, html=html, csv=file, **shared)
    if json:
        print_json(made)
    elif csv == "-":
        sys.stdout.buffer.write(made.csv().encode())
    else:
        for place, one in enumerate(made.corpora):
            say(*[""] * (place > 0), f"{one.corpus}: {one.summary}", style="bold")
            if one.shared_stages:
                say(f"Every setting has {'|'.join(one.shared_stages)}")
            led = (tables.best_table, tables.difference_table, tables.gain_table)
            for table in (*(make(one, one.lead) for make in led), tables.overview_table(one)):
                if table.rows:
                    say("", table.title, style="bold")
                    print_table(table.headers, table.rows)
    note(*(f"Wrote {path}." for path in (html, file) if path))
