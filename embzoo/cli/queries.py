"""Commands that ask a model about words."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import embzoo
from embzoo.cli.options import Json, ModelRef, Plot, argument, command, valued
from embzoo.cli.output import note, print_json, print_table
from embzoo.errors import check_count

if TYPE_CHECKING:
    from embzoo.model.model import Model

Count = Annotated[int, valued("N", "How many answers to give.", "-n")]
Candidates = Annotated[Path | None, valued("FILE", "Answer only with its words, one on each line.")]


@command("Query")
def similar(
    model: ModelRef,
    words: Annotated[list[str], argument("WORD...")],
    count: Count = 10,
    candidates: Candidates = None,
    min_count: Annotated[int, valued("N", "Answer only with words this frequent.")] = 0,
    plot: Plot = None,
    json: Json = False,
    **shared: Any,
) -> None:
    """List the nearest neighbours of each word."""
    loaded = embzoo.load(model, **shared)
    words, allowed = loaded.respell(words, note), _read_candidates(candidates, loaded)
    if min_count:
        common = loaded.frequent(min_count)
        allowed = common if allowed is None else list(filter(set(common).__contains__, allowed))
    terms = [word if word in loaded else loaded.vector(word) for word in words]
    if unseen := [word for word in dict.fromkeys(words) if word not in loaded]:
        note(*(f"{word!r} is not in the model, so its spelling stands for it." for word in unseen))
    answers = loaded.neighbours(terms, count, candidates=allowed)
    rows = [
        (word, near, cosine, loaded.count(near))
        for word, best in zip(words, answers, strict=True)
        for near, cosine in best
    ]
    if plot is not None:
        from embzoo.model.space import Space
        from embzoo.plotting.neighbourhood import plot_neighbourhood

        shown = Space(loaded.embedding.with_unseen(unseen))
        if allowed is not None or unseen:
            shown = shown.restricted([*words, *(row[1] for row in rows)])
        plot_neighbourhood(shown, words, plot, count)
        note(f"Drew {plot}.")
    fields = ["query", "word", "cosine", "count"]
    if json:
        return print_json([dict(zip(fields, row, strict=True)) for row in rows])
    part = slice(int(len(words) == 1), 3 if loaded.counts is None else 4)
    print_table(fields[part], [[*row][part] for row in rows])


@command("Query")
def analogy(
    model: ModelRef,
    a: Annotated[str, argument("A")],
    a2: Annotated[str, argument("A2")],
    b: Annotated[str, argument("B")],
    count: Count = 10,
    objective: Annotated[
        Literal["3cosadd", "3cosmul"], valued("NAME", "3cosadd or 3cosmul.", case_sensitive=False)
    ] = "3cosadd",
    candidates: Candidates = None,
    json: Json = False,
    **shared: Any,
) -> None:
    """A is to A2 as B is to what?"""
    loaded = embzoo.load(model, **shared)
    allowed = _read_candidates(candidates, loaded)
    a, a2, b = loaded.respell([a, a2, b], note)
    answers = loaded.analogy(a, a2, b, count, objective, candidates=allowed)
    if json:
        return print_json([{"word": word, "score": score} for word, score in answers])
    print_table(["word", "score"], answers)


@command("Query")
def phrases(
    model: ModelRef,
    count: Annotated[int | None, valued("N", "Only the best N of each pass.", "-n")] = None,
    json: Json = False,
    **shared: Any,
) -> None:
    """List the phrases that a model joined, best first in each pass."""
    if count is not None:
        check_count(count, "phrase")
    joined = embzoo.load(model, **shared).phrases
    passes = sorted({phrase.round for phrase in joined})
    rows = [row for number in passes for row in [p for p in joined if p.round == number][:count]]
    if json:
        print_json([row._asdict() for row in rows])
    elif rows:
        cells = [(row.word, row.score, row.occurrences, row.round) for row in rows]
        print_table(["phrase", "score", "occurrences", "pass"], cells)
    else:
        note("The model has no phrases. Build one with the stage `phrases` in its spec.")


def _read_candidates(path: Path | None, model: "Model") -> list[str] | None:
    from embzoo.io.files import read_text

    if path is None:
        return None
    return [
        line if line in model else line.strip()
        for line in read_text(path).split("\n")
        if line.strip()
    ]
