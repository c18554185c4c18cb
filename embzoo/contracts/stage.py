"""The base of all stages. A stage class is a declaration; an instance holds resolved options."""

import dataclasses
import inspect
import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass
from enum import Enum
from numbers import Integral, Real
from pathlib import Path
from types import SimpleNamespace
from typing import (
    Any,
    ClassVar,
    Literal,
    NamedTuple,
    Self,
    TypeVar,
    cast,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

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
    model: bool = False,
    implicit: bool = False,
    auto: Callable[[CorpusSize], float] | None = None,
) -> T:
    """Declare an option of a stage. Without a default, a spec must give it.

    `above`, `least` and `most` bound a number. `bare` prints it straight after the stage's
    name, as in `win5`. `file` marks a path: the file's content then decides the model's id.
    `model` marks a stored model, which the stage finds in `job.models`.
    `implicit` leaves the default out of canonical specs and ids, so a new option changes none.
    `auto` chooses the number where a spec says `-name=auto`.
    """
    bounds = {"above": above, "least": least, "most": most}
    traits = {"help": help, "bare": bare, "file": file, "model": model, "implicit": implicit}
    return cast(T, dataclasses.field(default=default, metadata=traits | bounds | {"auto": auto}))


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
    model: bool = False
    implicit: bool = False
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


Kind = Literal["preprocessor", "association", "factorizer", "postprocessor"]


class Form(Enum):
    """The view of the corpus that a factorizer learns from."""

    SCORES = "a matrix of association scores"
    SAMPLES = "pairs and negative samples drawn from the text"
    COUNTS = "pair counts alone"
    PAIRS = "pairs drawn from the text, with no measure"
    TOKENS = "the running text alone"


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(option,))
class Stage:
    """One step of a spec. Subclass a role from `embzoo.plugin`; its fields become options."""

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]] = ()
    revision: ClassVar[int] = 1
    """Raise it when the same options give other vectors than before."""
    seeded: ClassVar[bool] = True
    """Whether it draws random numbers. If not, all seeds share its result."""
    finding: ClassVar[str] = ""
    """What the literature found of this stage, for `embzoo explain`."""
    reported_as: ClassVar[str] = ""
    """A sentence for a paper's methods, without its full stop. `{name}` stands for an option."""
    references: ClassVar[tuple[str, ...]] = ()
    """Each in the form `Authors (year). Title. Venue.`"""
    slot: ClassVar[str | None] = None
    """A spec holds at most one stage of each slot."""
    default_for: ClassVar[Mapping[Form | str, str]] = {}
    """When this stage is implied, and how: a form, "text" or "tokens", mapped to its spelling."""

    kind: ClassVar[Kind]
    rank: ClassVar[int]
    """Where the role stands in a canonical spec."""
    options: ClassVar[Mapping[str, Option]]

    def __init_subclass__(cls) -> None:
        written = cls.__doc__
        dataclass(cls, frozen=True, kw_only=True)
        cls.__doc__ = written  # a dataclass makes one up
        cls.options = declared_options(cls)

    @classmethod
    def description(cls) -> str:
        return inspect.cleandoc(cls.__doc__ or "")

    @classmethod
    def summary(cls) -> str:
        return " ".join(cls.description().partition("\n\n")[0].split())

    @property
    def values(self) -> dict[str, Value]:
        return {
            name: getattr(self, name)
            for name, declared in self.options.items()
            if not (declared.implicit and getattr(self, name) == declared.default)
        }

    @property
    def automatic(self) -> list[str]:
        """The options that are still `auto`."""
        return [
            n for n, declared in self.options.items() if declared.auto and getattr(self, n) == AUTO
        ]

    def sized(self, size: CorpusSize) -> Self:
        """The stage with a number for each `auto`."""
        chosen: dict[str, Any] = {}
        for name in self.automatic:
            declared = self.options[name]
            assert declared.auto is not None
            chosen[name] = declared.read(str(declared.auto(size)), self.name)
        return type(self)(**self.values | chosen) if chosen else self

    def serves(self, form: Form) -> bool:
        """Whether a factorizer that learns from `form` can honour this stage."""
        return True

    def admits(self, other: "Stage") -> bool:
        """Whether another stage has any meaning in a spec with this one."""
        return True

    def repaired(self, form: Form) -> Self | None:
        """The nearest options that serve `form`, to suggest; `None` suggests leaving it out."""
        return None

    def simplified(self) -> str | None:
        """A plainer spec that means the same ("" if the stage does nothing), if there is one."""
        return None

    def locate(self, option: str) -> Path:
        """The file that a file option stands for."""
        return Path(getattr(self, option)).expanduser()

    def fault(self, deed: str) -> PluginError:
        """The error that blames this stage for breaking its contract."""
        return PluginError(
            f"The stage {self.name} {deed}. Mend it in {type(self).__module__}, "
            "tell its author, or leave it out of the spec."
        )
