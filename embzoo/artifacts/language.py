"""What a language model keeps in order to score text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
import numpy as np

from embzoo.arrays import Array
from embzoo.artifacts.corpus import TextStage
from embzoo.errors import RegistryError

_PREFIX, _HEADER = "lm_", "language_model"


class Header(msgspec.Struct):
    stage: TextStage
    """The factorizer, which scores."""
    words: list[str]
    has_holes: bool
    """Whether unknown words took up a position in the corpus."""


@dataclass(frozen=True, eq=False)
class LanguageModel:
    """Arrays that only their factorizer understands. No post-processor changes them."""

    arrays: Mapping[str, Array]
    """Their names are of lower-case letters and underscores."""
    _header: Array = field(default_factory=lambda: np.zeros(0, np.uint8))

    def labelled(self, header: Header) -> "LanguageModel":
        return LanguageModel(self.arrays, np.frombuffer(msgspec.json.encode(header), np.uint8))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return LanguageModel, (self.arrays, self._header)

    @cached_property
    def header(self) -> Header:
        try:
            return msgspec.json.decode(self._header.tobytes(), type=Header)
        except ValueError as error:
            raise RegistryError("The language model is damaged. Run embzoo rebuild.") from error

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.header.words)}

    def to_arrays(self) -> dict[str, Array]:
        return {_HEADER: self._header} | {_PREFIX + n: array for n, array in self.arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "LanguageModel | None":
        own = {n.removeprefix(_PREFIX): a for n, a in arrays.items() if n.startswith(_PREFIX)}
        return cls(own, arrays[_HEADER]) if _HEADER in arrays else None
