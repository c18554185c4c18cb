"""Help as plain sections. Typer's own shows Python's types, and takes long to import."""

from inspect import cleandoc
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup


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
    def format_help(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        widest = max(map(len, self.commands))
        for name, command in self.commands.items():
            summary = (command.help or "").partition("\n\n")[0]
            sections.setdefault(_panel(command), []).append((name.ljust(widest), summary))
        _write_help(self, ctx, formatter, sections)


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
