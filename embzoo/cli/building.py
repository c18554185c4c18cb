"""The build command."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import embzoo
from embzoo.cli import options
from embzoo.cli.output import note, print_json, say
from embzoo.cli.progress import show_progress
from embzoo.errors import SpecError

if TYPE_CHECKING:
    from embzoo.model.model import Model

app = typer.Typer()


@app.command(rich_help_panel="Build")
def build(
    spec: Annotated[
        str, typer.Argument(metavar="[SPEC]", help="Stages joined by |, or a preset.")
    ] = "@default",
    corpus: options.Corpora = None,
    name: options.Name = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    device: options.Device = "auto",
    backend: options.Backend = None,
    memory: options.Memory = None,
    scheduler: options.Scheduler = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Recompute every stage.")] = False,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = None,
    unit: options.Unit = None,
    where: options.Where = None,
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """Build a model from a spec and a corpus."""
    spec, corpus = spec_and_corpus(spec, corpus)
    with show_progress() as listener:
        model = embzoo.build(
            spec,
            corpus,
            name=name,
            seed=seed,
            threads=threads,
            device=device,
            backend=backend,
            memory=memory,
            scheduler=scheduler,
            cache=not no_cache,
            registry=registry,
            listener=listener,
            text_column=text_column,
            encoding=encoding,
            unit=unit,
            where=where,
        )
    if listener.reused:
        note(f"Reused from the cache: {', '.join(dict.fromkeys(listener.reused))}.")
    present(model, json, registry)


def present(model: Model, json: bool, registry: Path | None) -> None:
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


def spec_and_corpus(first: str, rest: list[str] | None) -> tuple[str, list[str] | None]:
    """What the arguments `[SPEC] [CORPUS]...` mean."""
    if _is_corpus(first):
        return "@default", [first, *(rest or [])]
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
