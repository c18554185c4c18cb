"""The base of all stages. A stage class is a declaration; an instance holds resolved options."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, dataclass_transform

from embzoo.contracts.options import AUTO, CorpusSize, Option, Value, declared_options, option
from embzoo.errors import PluginError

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
    finding: ClassVar[str] = ""
    """What the literature found of this stage, for `embzoo explain`."""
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
        return {name: getattr(self, name) for name in self.options}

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
