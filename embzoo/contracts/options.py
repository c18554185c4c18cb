"""Typed options, declared once and used for parsing, validation and help."""

import dataclasses
import math
import sys
from collections.abc import Callable
from dataclasses import MISSING, dataclass
from numbers import Integral, Real
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple, TypeVar, cast, get_args, get_origin, get_type_hints

from embzoo.errors import PluginError, SpecError

Value = bool | int | float | str
T = TypeVar("T")
AUTO = "auto"
"""Stands for an option's number until the size of the corpus is known."""
_DEFAULT_TYPES: dict[type, type] = {bool: bool, int: Integral, float: Real, str: str}


class CorpusSize(NamedTuple):
    """The corpus after the corpus stages, from which `auto` chooses."""

    tokens: int
    words: int


def option(
    help: str,
    *,
    default: T | Any = MISSING,
    above: float | None = None,
    least: float | None = None,
    most: float | None = None,
    bare: bool = False,
    file: bool = False,
    auto: Callable[[CorpusSize], float] | None = None,
) -> T:
    """Declare an option of a stage. Without a default, a spec must give it.

    `above`, `least` and `most` bound a number. `bare` prints it straight after the stage's
    name, as in `win5`. `file` marks a path: the file's content then decides the model's id.
    `auto` chooses the number where a spec says `-name=auto`.
    """
    bounds = {"above": above, "least": least, "most": most}
    traits = {"help": help, "bare": bare, "file": file, "auto": auto} | bounds
    return cast(T, dataclasses.field(default=default, metadata=traits))


@dataclass(frozen=True)
class Option:
    """One option of a stage, as declared."""

    name: str
    type: type
    default: Value | None
    choices: tuple[str, ...] = ()
    help: str = ""
    above: float | None = None
    least: float | None = None
    most: float | None = None
    bare: bool = False
    file: bool = False
    auto: Callable[[CorpusSize], float] | None = None

    @property
    def numeric(self) -> bool:
        return self.type in (int, float)

    @property
    def accepts(self) -> str:
        """The allowed values, in words."""
        if self.choices:
            return "one of " + ", ".join(self.choices)
        noun = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
        bounds = {"above": self.above, "at least": self.least, "at most": self.most}
        limits = [f"{word} {bound:,}" for word, bound in bounds.items() if bound is not None]
        return ", ".join([noun[self.type], *limits]) + ", or auto" * bool(self.auto)

    def read(self, text: str | None, stage: str) -> Value:
        """The value that `text` spells; `None` stands for a flag written without one."""
        value = self._convert(text)
        if value is None:
            given = "but has no value" if text is None else f"not {text!r}"
            raise SpecError(f"The option {self.name} of {stage} must be {self.accepts}, {given}.")
        return value

    def _convert(self, text: str | None) -> Value | None:
        if self.type is bool:
            return {"true": True, "false": False}.get((text or "true").lower())
        if text is None:
            return None
        if self.choices:
            return next((choice for choice in self.choices if choice.lower() == text.lower()), None)
        if not self.numeric:
            return text
        if self.auto and text.lower() == AUTO:
            return AUTO
        try:
            number = float(text) + 0.0  # the sum turns -0.0 into 0.0
        except ValueError:
            return None
        in_bounds = (
            math.isfinite(number)
            and (self.above is None or number > self.above)
            and (self.least is None or number >= self.least)
            and (self.most is None or number <= self.most)
        )
        if not in_bounds or (self.type is int and not number.is_integer()):
            return None
        return int(number) if self.type is int else number


def declared_options(stage: type) -> dict[str, Option]:
    """The options of a stage class, from its fields and their annotations."""
    fields = dataclasses.fields(stage)
    # Only the fields are resolved: other annotations may name what only a type checker imports.
    annotated = SimpleNamespace(__annotations__={field.name: field.type for field in fields})
    module = sys.modules.get(stage.__module__)
    hints = get_type_hints(annotated, vars(module) if module else {}, {"Literal": Literal})
    options = {}
    for field in fields:
        hint = hints[field.name]
        choices = get_args(hint) if get_origin(hint) is Literal else ()
        kind = str if choices else hint
        if kind not in _DEFAULT_TYPES or not all(isinstance(choice, str) for choice in choices):
            raise PluginError(
                f"The option {field.name} of {stage.__name__} is annotated {hint}. "
                "Use bool, int, float, str or a Literal of strings."
            )
        if field.default is not MISSING and not isinstance(field.default, _DEFAULT_TYPES[kind]):
            raise PluginError(
                f"The option {field.name} of {stage.__name__} is annotated {kind.__name__}, "
                f"but its default is {field.default!r}. Make them agree."
            )
        default = None if field.default is MISSING else kind(field.default)
        options[field.name] = Option(field.name, kind, default, choices, **field.metadata)
    return options
