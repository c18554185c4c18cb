"""Commands for plugin authors."""

import shlex
from typing import Annotated

import typer

import embzoo
from embzoo.cli import options
from embzoo.cli.output import note, print_json, print_table, say

app = typer.Typer()


@app.command(rich_help_panel="Plugins")
def plugins(json: options.Json = False, registry: options.RegistryDir = None) -> None:
    """List the installed plugins, what each adds, and any that failed to load."""
    found = embzoo.plugins()
    if json:
        return print_json(found)
    rows = []
    for plugin in found:
        presets = [f"@{name}" for name in plugin.presets]
        tasks = [f"{name} (task)" for name in plugin.tasks]
        adds = ", ".join([*plugin.stages, *presets, *tasks])
        status = "ok" if not plugin.errors else "error" if adds else "failed"
        rows.append((plugin.package, plugin.version, status, adds or "nothing"))
    print_table(["plugin", "version", "status", "adds"], rows)
    note_plugin_errors()


@app.command(rich_help_panel="Plugins")
def new_plugin(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="The stage's name, and the folder to create.")
    ],
    kind: Annotated[
        str,
        typer.Option(
            "--kind", metavar="KIND", help="preprocessor, association, factorizer or postprocessor."
        ),
    ] = "postprocessor",
    json: options.Json = False,
    registry: options.RegistryDir = None,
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
