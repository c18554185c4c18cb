"""Commands that study a corpus through its models."""

from collections.abc import Callable
from textwrap import shorten
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import embzoo
from embzoo.cli.building import spec_and_corpus
from embzoo.cli.options import (
    BUILDING,
    TEXT,
    Corpora,
    Json,
    ModelRef,
    Plot,
    argument,
    command,
    model_argument,
    valued,
)
from embzoo.cli.output import note, print_json, print_table, say, screen_width
from embzoo.cli.progress import show_progress
from embzoo.display import cell, p_value

if TYPE_CHECKING:
    from embzoo.studies.contrast import Contrast
    from embzoo.studies.drift import Drift
    from embzoo.studies.stability import Stability

Cluster = Annotated[
    str | None, valued("COLUMN", "Documents that share its value, such as an author, count as one.")
]
MinCount = Annotated[int, valued("N", "The fewest occurrences in a group.")]
Words = Annotated[
    list[str] | None, valued("WORD", "Test only this word; may be repeated.", "--word")
]
_ROWS_SHOWN = 20


def _study(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    with show_progress() as listener:
        return function(*arguments, listener=listener, **options)


def _fitting(words: list[str], taken: int) -> str:
    """As many as fit on a line of which some columns are taken."""
    room = max(min(screen_width(), 120) - taken, 20)
    return shorten(" ".join(words), room, placeholder="", break_on_hyphens=False)


@command("Study", f"where seed {TEXT}")
def contrast(
    model: ModelRef,
    by: Annotated[str, valued("COLUMN_OR_CONDITION", 'The groups: party, or "year < 1950".')],
    words: Words = None,
    cluster: Cluster = None,
    count: Annotated[int | None, valued("N", "How many to list: 20, or all in JSON.", "-n")] = None,
    min_count: MinCount = 10,
    plot: Plot = None,
    json: Json = False,
    **shared: Any,
) -> None:
    """Test which words are used differently between groups of documents."""
    topn = count if count is not None or json or words or plot else _ROWS_SHOWN
    shared |= {"words": words or (), "cluster": cluster, "min_count": min_count, "topn": topn}
    result = _study(embzoo.contrast, model, by, plot=plot, **shared)
    return (
        print_json(result)
        if json
        else _print_contrast(result, count or len(words or ()) or _ROWS_SHOWN)
    )


def _print_contrast(result: "Contrast", count: int) -> None:
    rows: list[list[object]] = []
    words = result.words[:count]
    taken = max(len(w.word) for w in words) + max(len(g.name) for g in result.groups) + 36
    for word in words:
        figures: list[object] = [
            word.word + " *" * word.changed,
            word.effect,
            p_value(word.p),
            p_value(word.q),
        ]
        for name, near in word.neighbours.items():
            if near or word.p is None:
                rows.append(
                    [*figures, name, word.counts[name], _fitting(near, taken) or "(too few)"]
                )
                figures = [None] * len(figures)
    print_table(["word", "effect", "p", "q", "group", "count", "nearest words"], rows)
    sizes = ", ".join(f"{group.name} {group.clusters:,}" for group in result.groups[:10])
    note("", f"Clusters ({result.clustered_by}): {sizes}.")
    note(
        f"{result.changed:,} of {result.tested:,} words differ (*) at a false discovery rate of 5%."
    )


@command("Study", f"where seed {TEXT}")
def trend(
    model: ModelRef,
    by: Annotated[str, valued("COLUMN", "A column of numbers or dates.")],
    step: Annotated[float, valued("N", "The length of a period.")],
    word: Annotated[str, valued("WORD", "The word to follow.", "--word")],
    toward: Annotated[list[str] | None, valued("WORD", "Its nearness to this; repeatable.")] = None,
    cluster: Cluster = None,
    min_count: MinCount = 10,
    plot: Plot = None,
    json: Json = False,
    **shared: Any,
) -> None:
    """Follow a word's use over time."""
    shared |= {"toward": toward or (), "cluster": cluster, "min_count": min_count, "plot": plot}
    result = _study(embzoo.trend, model, by, step, word, **shared)
    if json:
        return print_json(result)
    names = list(result.periods[0].toward) or ["whole corpus"]
    rows = [
        [
            f"{period.start:.12g}",
            period.count,
            *(
                None if one.value is None else f"{one.value:5.2f} ± {one.high - one.value:.2f}"
                for one in list(period.toward.values()) or [period.similarity]
            ),
            _fitting(period.neighbours, 16 + 15 * len(names)),
        ]
        for period in result.periods
    ]
    print_table(["from", "count", *names, "nearest words"], rows)
    note("", f"Similarities with 95% intervals, over {result.clustered_by}.")
    if result.p is not None:
        note(f"For any difference between the periods, p is {cell(p_value(result.p))}.")


@command("Study", f"seed {TEXT}")
def bias(
    model: ModelRef,
    targets: Annotated[list[str], valued("LIST", "A file, or words with commas; once or twice.")],
    attributes: Annotated[list[str], valued("LIST", "The same; give it twice.")],
    runs: Annotated[int, valued("N", "Rebuilds for the intervals; 0 for none.")] = 20,
    cluster: Cluster = None,
    plot: Plot = None,
    json: Json = False,
    **shared: Any,
) -> None:
    """Test an association (WEAT), and place words between two poles."""
    from embzoo.studies.bias import read_words

    lists = [list(map(read_words, given)) for given in (targets, attributes)]
    result = _study(embzoo.bias, model, *lists, runs=runs, cluster=cluster, plot=plot, **shared)
    if json:
        return print_json(result)
    words = sorted(result.words, key=lambda word: -word.association)
    rows = [[w.word, "XY"[w.targets], w.association, *(w.interval or [None] * 2)] for w in words]
    print_table(["word", "list", "A − B", "low", "high"], rows)
    interval = (
        " (95% interval {:.2f} to {:.2f})".format(*result.interval) if result.interval else ""
    )
    say(
        "",
        f"Effect size {cell(result.effect) or 'undefined'}{interval}; "
        f"one-sided p {cell(p_value(result.p))}.",
    )


@command("Study", f"where {TEXT}")
def passages(
    model: ModelRef,
    word: Annotated[str, argument("WORD")],
    near: Annotated[str | None, valued("WORD", "Only uses with this word nearby.")] = None,
    count: Annotated[int | None, valued("N", "How many to show: 20, or all in JSON.", "-n")] = None,
    width: Annotated[int, valued("N", "The tokens on each side.")] = 10,
    json: Json = False,
    **shared: Any,
) -> None:
    """Show a word's uses in a model's text, with their metadata."""
    topn = _ROWS_SHOWN if count is None and not json else count
    found = _study(embzoo.passages, model, word, near=near, topn=topn, width=width, **shared)
    if json:
        return print_json(found)
    for passage in found:
        fields = (f"{k} {str(v)[:40]}" for k, v in passage.document.items() if v not in (None, ""))
        say(shorten(", ".join(fields), 100, placeholder=" …"), style="dim")
        say(f"  {passage.left} [{passage.word}] {passage.right}")


@command("Study", f"seed {BUILDING}")
def stability(
    words: Annotated[list[str], valued("WORD", "A word to study; may be repeated.", "--word")],
    spec: Annotated[str, model_argument("[SPEC_OR_MODEL]", "What to build again.")] = "@default",
    corpus: Corpora = None,
    moved: Annotated[
        list[str] | None, valued("PATH", "Where a model's text is now.", "--corpus")
    ] = None,
    runs: Annotated[int, valued("N", "How many times to rebuild.")] = 20,
    count: Annotated[int, valued("N", "The size of the top.", "-n")] = 10,
    vary: Annotated[
        Literal["documents", "seed"],
        valued("WHAT", "documents (and the seed), or seed alone.", case_sensitive=False),
    ] = "documents",
    cluster: Cluster = None,
    plot: Plot = None,
    json: Json = False,
    **shared: Any,
) -> None:
    """Resample a corpus to see which of a word's neighbours stay."""
    from embzoo.studies.resampling import model_named

    corpus = [*(corpus or ()), *(moved or ())] or None
    if spec is None or model_named(spec, shared["registry"]) is None:
        spec, corpus = spec_and_corpus(spec, corpus)
    shared |= {"words": words, "runs": runs, "topn": count, "vary": vary, "cluster": cluster}
    result = _study(embzoo.stability, spec, corpus, plot=plot, **shared)
    return print_json(result) if json else _print_stability(result)


def _print_stability(result: "Stability") -> None:
    varied = "seeds" if result.vary == "seed" else f"resamples of the {result.resampled}"
    note(f"{result.runs} {varied}. Low and high bound a 95% interval for the cosine.")
    for word in result.words:
        say("")
        counted = "" if word.count is None else f" ({word.count:,} times)"
        say(f"{word.word}{counted}: a run keeps {word.overlap:.0%} of its neighbours", style="bold")
        print_table(
            [
                "neighbour",
                "count",
                "cosine",
                "mean",
                "low",
                "high",
                f"runs in top {result.topn}",
                "lacking",
            ],
            [
                [
                    n.word,
                    n.count,
                    n.cosine,
                    n.mean,
                    n.low,
                    n.high,
                    round(n.in_top * result.runs),
                    n.lacking,
                ]
                for n in word.neighbours
            ],
        )


@command("Study", f"seed {TEXT}")
def drift(
    first: Annotated[str, model_argument("A", "A model: its id or name.")],
    second: Annotated[str, model_argument("B", "The model to compare it with.")],
    words: Words = None,
    count: Annotated[int, valued("N", "How many words to list.", "-n")] = 20,
    by: Annotated[
        Literal["both", "cosine", "overlap"],
        valued("MEASURE", "Without text, rank by cosine, overlap or both.", case_sensitive=False),
    ] = "both",
    min_count: Annotated[int, valued("N", "Rank only words this frequent in both corpora.")] = 20,
    cluster: Cluster = None,
    control: Annotated[
        bool | None,
        typer.Option(help="--no-control compares the vectors alone, and tests nothing."),
    ] = None,
    store: Annotated[str | None, valued("NAME", "Store B, aligned to A, under this name.")] = None,
    plot: Plot = None,
    json: Json = False,
    **shared: Any,
) -> None:
    """List the words whose use changed most between two models' texts."""
    given = shared.pop("corpus") or []
    shared |= {"corpora": [*given, *[given] * (len(given) > 1)], "cluster": cluster, "plot": plot}
    shared |= {"words": words or (), "topn": count, "by": by, "min_count": min_count}
    result = _study(embzoo.drift, first, second, control=control, store=store, **shared)
    if json:
        return print_json(result)
    _print_drift(result)
    if result.aligned:
        note(f"Stored {second}, aligned to {first}, as {store} ({result.aligned}).")


def _print_drift(result: "Drift") -> None:
    rows: list[list[object]] = []
    tested = result.clustered_by is not None
    taken = max((len(change.word) for change in result.words), default=0) + 45
    for change in result.words:
        figures: list[object] = [change.word + " *" * change.changed, change.score]
        figures += [*[p_value(change.q)] * tested, change.cosine, change.overlap]
        for count, near in zip(change.counts, change.neighbours, strict=True):
            rows.append([*figures, count, _fitting(near, taken)])
            figures = [None] * len(figures)
    headers = ["word", *(["effect", "q"] if tested else ["score"]), "cosine", "overlap", "count"]
    print_table([*headers, "neighbours in A, then in B"], rows)
    note("", f"Of {result.shared:,} shared words, {result.judged:,} are frequent enough to score.")
    note(f"Median: cosine {result.typical.cosine:.2f}, overlap {result.typical.overlap:.2f}.")
    if tested:
        note(
            f"{result.changed:,} changed (*) at a false discovery rate of 5%, over "
            f"{result.clustered_by}."
        )
