"""Commands that look into the registry."""

import typer

import embzoo
from embzoo.cli import options
from embzoo.cli.output import note, print_json, print_table, say

app = typer.Typer()


@app.command("list", rich_help_panel="Registry")
def list_models(json: options.Json = False, registry: options.RegistryDir = None) -> None:
    """List the stored models, newest first."""
    store = embzoo.Registry(registry)
    names = {model_id: name for name, model_id in store.names().items()}
    rows = [
        {
            "id": model.id,
            "name": names.get(model.id),
            "created": model.manifest["created"][:16].replace("T", " "),
            "spec": model.spec,
        }
        for model in store.find()
    ]
    if json:
        print_json(rows)
    elif rows:
        print_table(list(rows[0]), [list(row.values()) for row in rows])
    else:
        note(f"There are no models in {store.home}. Make one: embzoo build")


@app.command(rich_help_panel="Registry")
def show(
    model: options.ModelRef, json: options.Json = False, registry: options.RegistryDir = None
) -> None:
    """Show how a model was made."""
    manifest = embzoo.load(model, registry=registry).manifest
    if json:
        return print_json(manifest)
    simple = ("id", "created", "spec", "spec_as_typed", "seed", "device", "backend", "threads")
    fields = dict(manifest)
    rows = [(key, str(fields[key])) for key in simple]
    for key in ("corpus", "vectors", "versions"):
        section = fields[key]
        if isinstance(section, dict):
            rows.append((key, ", ".join(f"{name} {value}" for name, value in section.items())))
    print_table(["", ""], rows)
    say("")
    print_table(
        ["step", "seconds", "peak MB", "cache"],
        [
            (s["name"], s["seconds"], s["peak_memory"] >> 20, "reused" if s["cached"] else "")
            for s in manifest["steps"]
        ],
    )
