"""The stage reference, as Markdown, from the declarations."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from embzoo.contracts.catalog import installed
from embzoo.spec.explain import StageInfo, stages

_HEADINGS = {
    "preprocessor": "Preprocessors",
    "association": "Associations",
    "factorizer": "Factorizers",
    "postprocessor": "Post-processors",
}
_MARKUP = re.compile(r"[\\*<>\[\]|]")


def stage_reference(name: str | None = None, *, package: str | None = None) -> str:
    """A page that describes what `stages` lists for the same arguments, and its presets."""
    found = stages(name, package=package)
    command = " ".join(filter(None, ["embzoo stages", name, package and f"--package {package}"]))
    blocks = ["# Stages", f"`{command} --markdown` writes this page from the declarations."]
    for kind, group in groupby(found, lambda stage: stage.kind):
        of_kind = list(group)
        rows = [(f"`{stage.name}`", _text(stage.summary)) for stage in of_kind]
        blocks += [f"## {_HEADINGS[kind]}", _table(["Stage", "What it does"], rows)]
        for stage in of_kind:
            blocks += _section(stage)
    presets = installed().presets
    rows = [
        (f"`@{preset}`", "`" + spec.replace("|", r"\|") + "`")
        for preset, spec in presets.items()
        if name is None and package in (None, presets.origins[preset].package)
    ]
    if rows:
        blocks += ["## Presets", _table(["Preset", "Spec"], rows)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _section(stage: StageInfo) -> Iterator[str]:
    yield f"### {', '.join([stage.name, *stage.aliases])}"
    yield _text(stage.description)
    yield _text(stage.finding)
    if stage.options:
        rows = [
            (f"`{option.name}`", *map(_text, (option.shown_default, option.accepts, option.help)))
            for option in stage.options
        ]
        yield _table(["Option", "Default", "Accepts", "Meaning"], rows)
    yield _text(" ".join(stage.rules))


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join("| " + " | ".join(line).replace("\n", " ") + " |" for line in lines)


def _text(prose: str) -> str:
    """Prose that Markdown shows as written. What stands in backticks is code already."""
    pieces = re.split(r"(`[^`|]*`)", prose)
    pieces[::2] = [_MARKUP.sub(r"\\\g<0>", piece) for piece in pieces[::2]]
    return "".join(pieces)
