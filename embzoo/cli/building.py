"""Commands that make models, and that export them."""

import os
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import embzoo
from embzoo.cli.options import (
    BUILDING,
    READING,
    Corpora,
    Json,
    ModelRef,
    Spec,
    argument,
    command,
    flag,
    valued,
)
from embzoo.cli.output import note, print_json, say
from embzoo.cli.progress import show_progress
from embzoo.errors import SpecError

if TYPE_CHECKING:
    from embzoo.model.model import Model


@command("Build", f"name seed {BUILDING}")
def build(
    spec: Spec = None,
    corpus: Corpora = None,
    no_cache: Annotated[bool, flag("--no-cache", "Recompute every stage.")] = False,
    json: Json = False,
    **shared: Any,
) -> None:
    """Build a model from a spec and a corpus."""
    spec, corpus = spec_and_corpus(spec, corpus)
    with show_progress() as listener:
        model = embzoo.build(spec, corpus, cache=not no_cache, listener=listener, **shared)
    if listener.reused:
        note(f"Reused from the cache: {', '.join(dict.fromkeys(listener.reused))}.")
    present(model, json, shared["registry"])


def present(model: "Model", json: bool, registry: Path | None) -> None:
    """End a command that made a model: its id or manifest, and what to try next."""
    if json:
        print_json(model.manifest)
        return
    size = model.manifest["vectors"]
    note(model.spec, f"{size['words']:,} words, {size['dimensions']:,} dimensions. Its id:")
    say(model.id, style="bold")
    common = model.words[len(model) // 50 :][:100]
    word = next((word for word in common if word.isalpha() and len(word) > 3), "WORD")
    home = ["--registry", str(registry)] if registry else []
    note("Try: " + shlex.join(["embzoo", "similar", "latest", word, *home]))


def spec_and_corpus(first: str | None, rest: list[str] | None) -> tuple[str, list[str] | None]:
    """What the arguments `[SPEC] [CORPUS]...` mean."""
    if first is None or _is_corpus(first):
        note(
            'No spec given, so using "@default". PowerShell drops a preset that has no quotes.'
            if os.name == "nt"
            else "No spec given, so using @default."
        )
        return "@default", corpus_or_demo(None if first is None else [first, *(rest or [])])
    return first, corpus_or_demo(rest)


def corpus_or_demo(corpus: list[str] | None) -> list[str] | None:
    if not corpus:
        note("No corpus given, so using the demo: the State of the Union addresses.")
    return corpus or None


def _is_corpus(argument: str) -> bool:
    """Whether the first argument is a corpus, and the spec was left out."""
    try:
        embzoo.explain(argument)
    except SpecError:
        from embzoo.corpus.sources import is_named

        like_path = re.fullmatch(r"-|[^|=]*([/*]|\.[A-Za-z])[^|=]*", argument)
        return bool(like_path) or is_named(argument) or os.path.exists(argument)  # noqa: PTH110
    return False


@command("Vectors", "name threads", name="import")
def import_vectors(
    file: Annotated[str, argument("FILE", "Compressed or not; or a model2vec folder.")],
    format: Annotated[
        str | None, valued("F", "csv, or one that export has; else the file tells.")
    ] = None,
    encoding: Annotated[str, valued("NAME", "The keys' encoding.")] = "utf-8",
    unicode_errors: Annotated[
        str, valued("HOW", "For bad bytes in a key: strict, replace or ignore.")
    ] = "strict",
    limit: Annotated[int | None, valued("N", "Read only the first N rows.")] = None,
    member: Annotated[str | None, valued("NAME", "The file to read in a zip archive.")] = None,
    json: Json = False,
    **shared: Any,
) -> None:
    """Store vectors from word2vec, GloVe, fastText, R, NumPy or model2vec as a model."""
    with show_progress() as listener:
        shared |= {"format": format, "encoding": encoding, "unicode_errors": unicode_errors}
        model = embzoo.import_vectors(file, limit=limit, member=member, listener=listener, **shared)
    present(model, json, shared["registry"])


@command("Vectors")
def export(
    model: ModelRef,
    file: Annotated[Path, argument("FILE", "Add .gz or .xz to compress.")],
    format: Annotated[
        str | None,
        valued(
            "F",
            "By default the suffix tells: word2vec (.txt, .vec), word2vec-binary (.bin), glove "
            "(.glove), numpy (.npz, .npy), projector (.tsv) or model2vec (a folder).",
        ),
    ] = None,
    escape: Annotated[
        bool, flag("--escape", "Percent-encode what the format forbids in a key.")
    ] = False,
    force: Annotated[bool, flag("--force", "Replace FILE if it exists.")] = False,
    json: Json = False,
    **shared: Any,
) -> None:
    """Write a model's vectors for another tool."""
    loaded = embzoo.load(model, **shared)
    paths = [str(path) for path in loaded.export(file, format, escape=escape, overwrite=force)]
    if json:
        return print_json({"id": loaded.id, "paths": paths})
    say(*paths)


@command("Vectors", f"threads memory {READING}")
def embed(
    model: ModelRef,
    corpus: Annotated[
        list[str], argument("CORPUS...", "Files, folders, patterns, or - for stdin.")
    ],
    out: Annotated[Path, valued("FILE", "A .parquet, .csv or .npy file.")],
    toward: Annotated[
        list[str] | None, valued("WORDS", "Write the cosine with these instead; repeatable.")
    ] = None,
    weighting: Annotated[
        Literal["sif", "mean"], valued("NAME", "sif, or the plain mean.", case_sensitive=False)
    ] = "sif",
    force: Annotated[bool, flag("--force", "Replace FILE if it exists.")] = False,
    json: Json = False,
    **shared: Any,
) -> None:
    """Write a vector for each document, with its metadata."""
    shared |= {"toward": toward or (), "weighting": weighting, "overwrite": force}
    with show_progress() as listener:
        done = embzoo.embed(model, corpus, out, listener=listener, **shared)
    return print_json(done) if json else say(*done.paths)


@command("Vectors", "name threads scheduler")
def apply(
    model: ModelRef,
    spec: Annotated[str, argument("SPEC", "Post-processors joined by |.")],
    json: Json = False,
    **shared: Any,
) -> None:
    """Apply post-processors to a stored model, making a child model."""
    with show_progress() as listener:
        child = embzoo.apply(model, spec, listener=listener, **shared)
    present(child, json, shared["registry"])
