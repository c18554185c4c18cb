"""Commands that study a corpus through its models."""

from textwrap import shorten
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import embzoo
from embzoo.cli.building import spec_and_corpus
from embzoo.cli.options import BUILDING, Corpora, Json, Plot, Spec, command, model_argument, valued
from embzoo.cli.output import note, print_json, print_table, say, screen_width
from embzoo.cli.progress import show_progress

if TYPE_CHECKING:
    from embzoo.studies.drift import Drift
    from embzoo.studies.stability import Stability


@command("Study", f"seed {BUILDING}")
def stability(
    words: Annotated[list[str], valued("WORD", "A word to study; may be repeated.", "--word")],
    spec: Spec = "@default",
    corpus: Corpora = None,
    runs: Annotated[int, valued("N", "How many times to rebuild.")] = 20,
    count: Annotated[int, valued("N", "The size of the top.", "-n")] = 10,
    vary: Annotated[
        Literal["documents", "seed"],
        valued("WHAT", "documents (and the seed), or seed alone.", case_sensitive=False),
    ] = "documents",
    plot: Plot = None,
    json: Json = False,
    **shared: Any,
) -> None:
    """Resample a corpus to see which of a word's neighbours stay."""
    spec, corpus = spec_and_corpus(spec, corpus)
    with show_progress() as listener:
        result = embzoo.stability(
            spec,
            corpus,
            words=words,
            runs=runs,
            topn=count,
            vary=vary,
            plot=plot,
            listener=listener,
            **shared,
        )
    return print_json(result) if json else _print_stability(result)


def _print_stability(result: "Stability") -> None:
    varied = "seeds" if result.vary == "seed" else f"resamples of {result.documents:,} documents"
    note(f"{result.runs} {varied}. Low and high bound a 95% interval.")
    for word in result.words:
        say("")
        counted = "" if word.count is None else f" ({word.count:,} times)"
        say(f"{word.word}{counted}: a run keeps {word.overlap:.0%} of its neighbours", style="bold")
        print_table(
            ["neighbour", "count", "cosine", "mean", "low", "high", f"runs in top {result.topn}"],
            [
                [n.word, n.count, n.cosine, n.mean, n.low, n.high, round(n.in_top * result.runs)]
                for n in word.neighbours
            ],
        )


@command("Study", "seed threads")
def drift(
    first: Annotated[str, model_argument("A", "A model: its id or name.")],
    second: Annotated[str, model_argument("B", "The model to compare it with.")],
    words: Annotated[
        list[str] | None, valued("WORD", "Show this word instead; may be repeated.", "--word")
    ] = None,
    count: Annotated[int, valued("N", "How many words to list.", "-n")] = 20,
    by: Annotated[
        Literal["both", "cosine", "overlap"],
        valued("MEASURE", "Rank by cosine, overlap or both.", case_sensitive=False),
    ] = "both",
    min_count: Annotated[int, valued("N", "Rank only words this frequent in both corpora.")] = 20,
    control: Annotated[
        bool | None,
        typer.Option(
            help="Measure chance by two builds on shuffled documents; "
            "by default, if the corpora are at hand and not large."
        ),
    ] = None,
    store: Annotated[str | None, valued("NAME", "Store B, aligned to A, under this name.")] = None,
    plot: Plot = None,
    json: Json = False,
    **shared: Any,
) -> None:
    """Align two models, and list the words that changed most."""
    with show_progress() as listener:
        result = embzoo.drift(
            first,
            second,
            words=words or (),
            topn=count,
            by=by,
            min_count=min_count,
            control=control,
            store=store,
            plot=plot,
            listener=listener,
            **shared,
        )
    if json:
        return print_json(result)
    _print_drift(result)
    if result.aligned:
        note(f"Stored {second}, aligned to {first}, as {store} ({result.aligned}).")


def _print_drift(result: "Drift") -> None:
    rows: list[list[object]] = []
    # As many neighbours as fit on the line, beside the longest word and the figures.
    room = min(screen_width(), 110) - max(len(change.word) for change in result.words) - 37
    for change in result.words:
        score = "rare" if change.score is None else f"{change.score:.1f}"
        figures: list[object] = [change.word + " *" * change.changed, score.rjust(5)]
        figures += [change.cosine, change.overlap]
        for count, near in zip(change.counts, change.neighbours, strict=True):
            listed = shorten(" ".join(near), max(room, 1), placeholder="", break_on_hyphens=False)
            rows.append([*figures, count, listed or near[0]])
            figures = [None] * len(figures)
    print_table(["word", "score", "cosine", "overlap", "count", "neighbours in A, then in B"], rows)
    note("", f"Of {result.shared:,} shared words, {result.judged:,} are frequent enough to score.")
    for title, typical in (("", result.typical), (" in the control", result.control)):
        if typical:
            note(f"Median{title}: cosine {typical.cosine:.2f}, overlap {typical.overlap:.2f}.")
    found = f"{result.changed:,} (*)" if result.changed else "none"
    note(f"Scores above {result.threshold:.1f}, which chance seldom reaches: {found}.")
