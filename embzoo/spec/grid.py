"""Expands the braces of a grid into specs."""

import math
import re
from itertools import product
from typing import TypeAlias

from embzoo.errors import SpecError
from embzoo.spec.grammar import MAX_SPEC_LENGTH

MAX_COMBINATIONS = 10_000
MAX_DEPTH = 20
# The text of an option, `=[...]`, is taken as it is, whatever braces and commas it holds.
_TEXT = r"(?<=[={,])\[(?:(?![={,]\[).)*?\](?=-[a-z]|\s*(?:[|,{}]|\Z))"
_TOKEN = re.compile(_TEXT + r"|[{},=]|[^{},=]+", re.IGNORECASE | re.DOTALL)

_Sequence: TypeAlias = list["str | list[_Sequence]"]
"""Pieces of text, and lists of alternatives."""


def expand(grid: str) -> list[str]:
    """Every spec of a grid, once, with the last alternatives changing fastest."""
    if len(grid) > MAX_SPEC_LENGTH:
        raise SpecError(f"A grid may have {MAX_SPEC_LENGTH:,} characters, not {len(grid):,}.")
    tree = _parse(grid)
    if (count := _count(tree)) > MAX_COMBINATIONS:
        size = f"{count:,}" if count < 10**15 else f"about 10^{len(str(count)) - 1}"
        raise SpecError(
            f"The grid has {size} combinations, and a sweep takes at most {MAX_COMBINATIONS:,}. "
            "Split it into several sweeps; they share the cache and the report."
        )
    return list(dict.fromkeys(map(_without_empty_stages, _spell(tree))))


def _parse(grid: str) -> _Sequence:
    open_braces: list[list[_Sequence]] = [[[]]]
    for token in _TOKEN.findall(grid):
        alternatives = open_braces[-1]
        if token == "{":
            if len(open_braces) > MAX_DEPTH:
                raise SpecError(f"Braces may nest {MAX_DEPTH} deep. Flatten the grid.")
            open_braces.append([[]])
            alternatives[-1].append(open_braces[-1])
        elif token not in (",", "}"):
            alternatives[-1].append(token.strip())
        elif len(open_braces) == 1:
            raise SpecError(f"The grid has a {token!r} outside braces. Write choices as {{a,b}}.")
        elif token == ",":
            alternatives.append([])
        else:
            open_braces.pop()
    if len(open_braces) > 1:
        raise SpecError("The grid has a '{' that is never closed. Add the '}'.")
    return open_braces[0][0]


def _count(sequence: _Sequence) -> int:
    return math.prod(sum(map(_count, part)) for part in sequence if not isinstance(part, str))


def _spell(sequence: _Sequence) -> list[str]:
    choices = (
        [part] if isinstance(part, str) else [text for option in part for text in _spell(option)]
        for part in sequence
    )
    return list(map("".join, product(*choices)))


def split_stages(spec: str) -> list[str]:
    """The text of each stage."""
    stages = [""]
    for token in _TOKEN.findall(spec):
        first, *rest = [token] if token.startswith("[") else token.split("|")
        stages[-1] += first
        stages += rest
    return [stage.strip() for stage in stages if stage.strip()]


def _without_empty_stages(spec: str) -> str:
    return "|".join(split_stages(spec))
