"""Commands that ask a model about words."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import embzoo
from embzoo.cli import options
from embzoo.cli.output import note, print_json, print_table
from embzoo.errors import DataError, check_count

if TYPE_CHECKING:
    from embzoo.model.model import Model

app = typer.Typer()
Count = Annotated[int, typer.Option("-n", metavar="N", help="How many answers to give.")]
Candidates = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Answer only with its words, one on each line.")
]


@app.command(rich_help_panel="Query")
def similar(
    model: options.ModelRef,
    words: Annotated[list[str], typer.Argument(metavar="WORD...")],
    count: Count = 10,
    candidates: Candidates = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw them: .png, .svg or .pdf.")
    ] = None,
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """List the nearest neighbours of each word."""
    loaded = embzoo.load(model, registry=registry)
    words, allowed = loaded.respell(words, note), _read_candidates(candidates, loaded)
    answers = loaded.neighbours(words, count, candidates=allowed)
    rows = [(word, *near) for word, best in zip(words, answers, strict=True) for near in best]
    if plot is not None:
        from embzoo.plotting.neighbourhood import plot_neighbourhood

        shown = loaded if allowed is None else loaded.restricted([*words, *(r[1] for r in rows)])
        plot_neighbourhood(shown, words, plot, count)
        note(f"Drew {plot}.")
    if json:
        return print_json([{"query": q, "word": word, "cosine": cos} for q, word, cos in rows])
    skip = int(len(words) == 1)
    print_table(["query", "word", "cosine"][skip:], [row[skip:] for row in rows])


@app.command(rich_help_panel="Query")
def analogy(
    model: options.ModelRef,
    a: Annotated[str, typer.Argument(metavar="A")],
    a2: Annotated[str, typer.Argument(metavar="A2")],
    b: Annotated[str, typer.Argument(metavar="B")],
    count: Count = 10,
    objective: Annotated[
        Literal["3cosadd", "3cosmul"],
        typer.Option(metavar="NAME", case_sensitive=False, help="3cosadd or 3cosmul."),
    ] = "3cosadd",
    candidates: Candidates = None,
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """A is to A2 as B is to what?"""
    loaded = embzoo.load(model, registry=registry)
    allowed = _read_candidates(candidates, loaded)
    a, a2, b = loaded.respell([a, a2, b], note)
    answers = loaded.analogy(a, a2, b, count, objective, candidates=allowed)
    if json:
        return print_json([{"word": word, "score": score} for word, score in answers])
    print_table(["word", "score"], answers)


@app.command(rich_help_panel="Query")
def phrases(
    model: options.ModelRef,
    count: Annotated[
        int | None, typer.Option("-n", metavar="N", help="Only the best N of each pass.")
    ] = None,
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """List the phrases that a model joined, best first in each pass."""
    if count is not None:
        check_count(count, "phrase")
    joined = embzoo.load(model, registry=registry).phrases
    passes = sorted({phrase.round for phrase in joined})
    rows = [row for turn in passes for row in [p for p in joined if p.round == turn][:count]]
    if json:
        print_json([row._asdict() for row in rows])
    elif rows:
        cells = [(row.word, row.score, row.occurrences, row.round) for row in rows]
        print_table(["phrase", "score", "occurrences", "pass"], cells)
    else:
        note("The model has no phrases. Build one with the stage `phrases` in its spec.")


def _read_candidates(path: Path | None, model: Model) -> list[str] | None:
    if path is None:
        return None
    try:
        lines = path.read_text("utf-8-sig").split("\n")
    except UnicodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    return [line if line in model else line.strip() for line in lines if line.strip()]
