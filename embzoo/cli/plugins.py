"""Commands that describe specs, stages and plugins, and that start a new plugin."""

import shlex
import sys
from typing import TYPE_CHECKING, Annotated, Any

import embzoo
from embzoo.cli.options import Json, argument, command, flag, valued
from embzoo.cli.output import note, print_json, print_table, say

if TYPE_CHECKING:
    from embzoo.spec.explain import StageInfo


@command("Build")
def explain(
    spec: Annotated[str, argument("SPEC", "Stages joined by |, or a preset.")],
    json: Json = False,
    **_: Any,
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


@command("Build")
def stages(
    name: Annotated[str | None, argument("[NAME]", "One stage, to see its options.")] = None,
    package: Annotated[str | None, valued("NAME", "Only the stages from this package.")] = None,
    markdown: Annotated[bool, flag("--markdown", "Print a reference page.")] = False,
    json: Json = False,
    **_: Any,
) -> None:
    """List the stages and presets, or describe one stage."""
    from embzoo.spec.explain import stage_reference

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


@command("Plugins")
def plugins(json: Json = False, **_: Any) -> None:
    """List the installed plugins, what each adds, and any that failed to load."""
    found = embzoo.plugins()
    if json:
        return print_json(found)
    rows = []
    for plugin in found:
        presets = [f"@{name}" for name in plugin.presets]
        nouns = ("task", "reader", "format", "command")
        others = [f"{name} ({noun})" for noun in nouns for name in getattr(plugin, f"{noun}s")]
        adds = ", ".join([*plugin.stages, *presets, *others])
        status = "ok" if not plugin.errors else "error" if adds else "failed"
        rows.append((plugin.package, plugin.version, status, adds or "nothing"))
    print_table(["plugin", "version", "status", "adds"], rows)
    note_plugin_errors()


@command("Plugins")
def new_plugin(
    name: Annotated[str, argument("NAME", "The stage's name, and the folder to create.")],
    kind: Annotated[
        str, valued("KIND", "preprocessor, association, factorizer or postprocessor.", "--kind")
    ] = "postprocessor",
    json: Json = False,
    **_: Any,
) -> None:
    """Write an installable package with a working stage and its tests."""
    from embzoo.scaffold import new_plugin

    made = new_plugin(name, kind)
    if json:
        return print_json(made)
    folder, with_tests = shlex.quote(made.folder), shlex.quote(f"{made.folder}[test]")
    note(f"Wrote {made.package}, with the {made.kind} {made.stage} in {made.source}. Next:")
    say(f"pip install -e {with_tests}", f"pytest {folder}", f'embzoo build "{made.spec}"')


def note_plugin_errors() -> None:
    errors = [error for plugin in embzoo.plugins() for error in plugin.errors]
    note(*dict.fromkeys(errors), style="red")
