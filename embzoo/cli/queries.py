"""Commands that ask a model about words."""

from typing import Annotated, Literal

import typer

import embzoo
from embzoo.cli import options
from embzoo.cli.output import print_json, print_table

app = typer.Typer()
Count = Annotated[int, typer.Option("-n", metavar="N", help="How many answers to give.")]


@app.command(rich_help_panel="Query")
def similar(
    model: options.ModelRef,
    words: Annotated[list[str], typer.Argument(metavar="WORD...")],
    count: Count = 10,
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """List the nearest neighbours of each word."""
    loaded = embzoo.load(model, registry=registry)
    rows = [(word, *near) for word in words for near in loaded.most_similar(word, topn=count)]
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
        Literal["3cosadd", "3cosmul"], typer.Option(case_sensitive=False, help="How to score.")
    ] = "3cosadd",
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """A is to A2 as B is to what?"""
    answers = embzoo.load(model, registry=registry).analogy(a, a2, b, count, objective)
    if json:
        return print_json([{"word": word, "score": score} for word, score in answers])
    print_table(["word", "score"], answers)
