"""Help as plain sections. Typer's own shows Python's types, and takes long to import."""

from inspect import cleandoc
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

_PANELS = ("Build", "Query", "Vectors", "Compare", "Study", "Registry", "Plugins")


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(str(p.metavar) for p in self.params if _is_argument(p))]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_help(self, ctx, formatter, {})

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except typer.BadParameter as error:
            missing = not error.message and _is_argument(error.param)
            if missing and self.params[0].metavar == "MODEL":
                error.message = "A model comes first, such as `latest`."
            raise


class Group(TyperGroup):
    def get_command(self, ctx: Any, name: str) -> Any:
        return super().get_command(ctx, name) or _plugin_commands().get(name)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {panel: [] for panel in _PANELS}
        commands = {**self.commands, **_plugin_commands(), **self.commands}
        widest = max(map(len, commands))
        for name, command in commands.items():
            summary = (command.help or "").partition("\n\n")[0]
            sections[_panel(command)].append((name.ljust(widest), summary))
        _write_help(self, ctx, formatter, sections)


def _plugin_commands() -> dict[str, Any]:
    from importlib.metadata import entry_points

    # Loading the plugins would double the time that help takes.
    if all(entry.module.startswith("embzoo_builtins") for entry in entry_points(group="embzoo")):
        return {}
    from embzoo.contracts.catalog import installed

    app = typer.Typer(rich_markup_mode=None)
    for name, function in installed().commands.items():
        app.command(name, rich_help_panel="Plugins")(function)
    return dict(typer.main.get_group(app).commands)


def _write_help(
    command: Any, ctx: Any, formatter: Any, sections: dict[str, list[tuple[str, str]]]
) -> None:
    command.format_usage(ctx, formatter)
    formatter.write_paragraph()
    formatter.write_text(cleandoc(command.help))
    for param in sorted(command.get_params(ctx), key=lambda param: not _is_argument(param)):
        text = param.help or ""
        if type(param.default) in (str, int):
            text += f" Default: {param.default}."
        if _is_argument(param):
            if text:
                sections.setdefault("Arguments", []).append((param.metavar.strip("[]."), text))
        else:
            names = ", ".join([*sorted(param.opts, key=len), *param.secondary_opts])
            usage = f"{names} {param.metavar or ''}".strip()
            sections.setdefault(_panel(param), []).append((usage, text))
    for title, rows in sections.items():
        with formatter.section(title):
            formatter.write_dl(rows)


def _is_argument(param: Any) -> bool:
    return getattr(param, "param_type_name", None) == "argument"


def _panel(item: object) -> str:
    return getattr(item, "rich_help_panel", None) or "Options"
