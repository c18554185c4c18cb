"""A model's manifest as people read it."""

from collections.abc import Mapping
from typing import Any

from embzoo.cli.output import print_table, say
from embzoo.display import cell

_HASH_SHOWN = 16
_ITEMS_SHOWN = 30


def field_cell(field: str, value: object) -> str:
    """A field's value in a table. An option's number is shown as a spec would have it."""
    if isinstance(value, float) and not field.startswith(("score.", "coverage.")):
        return f"{value:g}"
    return cell(str(value) if field == "seed" and value is not None else value)


def print_model(model: Mapping[str, Any]) -> None:
    """`model` is what `Registry.describe` gives."""
    size, files = model["vectors"], model["files"].values()
    vectors = f"{size['words']:,} words, {size['dimensions']:,} dimensions"
    vectors += "".join(f", {part}" for part in size["parts"])
    stored = f"{sum(file['bytes'] for file in files) / 1e6:,.1f} MB"
    vectors += f"; {stored}" if model["has_vectors"] else "; not stored, see embzoo rebuild"
    packages = {f"{s['package']} {s['version']}": None for s in model["stages"]}
    packages |= {f"{name} {version}": None for name, version in model["versions"].items()}
    say(model["id"], style="bold")
    lines = [
        ("names", ", ".join(model["names"])),
        ("tags", ", ".join(model["tags"])),
        ("created", model["created"][:19].replace("T", " ") + " UTC"),
        ("spec", model["spec"]),
        ("as typed", model["spec_as_typed"] if model["spec_as_typed"] != model["spec"] else ""),
        ("corpus", _facts(model["corpus"] or {})),
        ("imported", _facts(model.get("imported", {}))),
        *((stage["name"], _facts(stage["files"])) for stage in model["stages"]),
        ("vectors", vectors),
        ("run", _facts({key: model[key] for key in ("seed", "device", "backend", "threads")})),
        *(("parent", _relative(one)) for one in model["lineage"][:1]),
        *(("ancestor", _relative(one)) for one in model["lineage"][1:]),
        *(("child", _relative(one)) for one in model["children"]),
        ("versions", ", ".join(packages)),
        ("folder", model["folder"]),
    ]
    print_table(["", ""], [line for line in lines if line[1]])
    if model["steps"]:
        say("")
        print_table(["step", "seconds", "peak MB", "facts"], map(_step, model["steps"]))
        say(*(note for step in model["steps"] for note in step.get("notes", ())))
    if model["scores"]:
        say("")
        headers = ["set", "metric", "score", "coverage"]
        print_table(headers, [[score[key] for key in headers] for score in model["scores"]])


def _relative(model: Mapping[str, Any]) -> str:
    return f"{model['id']}  {model['spec_as_typed'] or model['spec'] or '(not in this registry)'}"


def _step(step: Mapping[str, Any]) -> tuple[str, ...]:
    cost = f"{step['seconds']:.2f}", f"{step['peak_memory'] / 1e6:,.0f}"
    cost = ("cached", "") if step["cached"] else cost
    return step["name"], cost[0].rjust(7), cost[1].rjust(7), _facts(step["facts"])


def _facts(facts: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name.replace('_', ' ')} {_fact(name, value)}"
        for name, value in facts.items()
        if value is not None and name not in ("cache_key", "relative_paths", "reader")
    )


def _fact(name: str, value: object) -> str:
    if isinstance(value, dict):
        return f"({_facts(value)})"
    if isinstance(value, list):
        half = _ITEMS_SHOWN // 2
        shown = value if len(value) <= _ITEMS_SHOWN else [*value[:half], "...", *value[-half:]]
        return " ".join(_fact(name, item) for item in shown)
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:,.0f}"
    return field_cell(name, value)[: _HASH_SHOWN if name == "sha256" else None]
