"""Commands that describe specs and stages."""

from typing import Annotated

import typer

import embzoo
from embzoo.cli import options
from embzoo.cli.output import print_json, print_table, say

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
    json: options.Json = False,
    registry: options.RegistryDir = None,
) -> None:
    """List the stages and presets, or describe one stage."""
    from embzoo.contracts.catalog import installed

    found = embzoo.stages(name)
    if json:
        return print_json(found)
    if name is None:
        rows = [(stage.name, stage.kind, stage.package, stage.summary) for stage in found]
        print_table(["stage", "kind", "from", "what it does"], rows)
        say("")
        print_table(["preset", "spec"], [(f"@{n}", s) for n, s in installed().presets.items()])
        return
    stage = found[0]
    say(
        f"{', '.join([stage.name, *stage.aliases])} ({stage.kind} from {stage.package})",
        style="bold",
    )
    say(*stage.description.splitlines(), *(["", stage.finding] if stage.finding else []))
    if stage.options:
        say("")
        print_table(
            ["option", "default", "accepts", "meaning"],
            [
                (o.name, "required" if o.default is None else str(o.default), o.accepts, o.help)
                for o in stage.options
            ],
        )
