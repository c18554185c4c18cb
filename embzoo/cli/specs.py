"""Commands that describe specs and stages."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

import embzoo
from embzoo.cli import options
from embzoo.cli.output import print_json, print_table, say
from embzoo.cli.plugins import note_plugin_errors

if TYPE_CHECKING:
    from embzoo.spec.explain import StageInfo

app = typer.Typer()


@app.command(rich_help_panel="Build")
def explain(
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="Stages joined by |, or a preset.")],
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """Say what each stage of a spec does, and what is known of it."""
    explanation = embzoo.explain(spec)
    if json:
        return print_json(explanation)
    say(explanation.spec, "", style="bold")
    rows = [
        (stage.spec + " (implied)" * stage.implied, f"{stage.does} {stage.finding}".strip())
        for stage in explanation.stages
    ]
    print_table(["", ""], rows)


@app.command(rich_help_panel="Build")
def stages(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="One stage, to see its options.")
    ] = None,
    package: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only the stages from this package.")
    ] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a reference page.")] = False,
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """List the stages and presets, or describe one stage."""
    from embzoo.spec.reference import stage_reference

    found = embzoo.stages(name, package=package)
    if json:
        print_json(found)
    elif markdown:
        sys.stdout.buffer.write(stage_reference(name, package=package).encode())
    elif name is None:
        _list_stages(found, package)
    else:
        _show_stage(found[0])
    note_plugin_errors()


def _list_stages(found: "list[StageInfo]", package: str | None) -> None:
    from embzoo.contracts.catalog import installed

    rows = [(stage.name, stage.kind, stage.package, stage.summary) for stage in found]
    print_table(["stage", "kind", "from", "what it does"], rows)
    presets = installed().presets
    named = [(f"@{name}", presets.origins[name].package, spec) for name, spec in presets.items()]
    if named := [row for row in named if package in (None, row[1])]:
        say("")
        print_table(["preset", "from", "spec"], named)


def _show_stage(stage: "StageInfo") -> None:
    names = ", ".join([stage.name, *stage.aliases])
    say(f"{names} ({stage.kind} from {stage.package} {stage.version})", style="bold")
    for paragraph in [*stage.description.split("\n\n"), stage.finding, " ".join(stage.rules)]:
        if paragraph:
            say("", " ".join(paragraph.split()))
    if stage.options:
        say("")
        print_table(
            ["option", "default", "accepts", "meaning"],
            [(o.name, o.shown_default, o.accepts, o.help) for o in stage.options],
        )
