"""Reads and writes the text of a spec, and expands a grid. It knows no stage by name."""

import math
import re
from dataclasses import dataclass
from itertools import product
from typing import TypeAlias

from embzoo.contracts.declarations import OPTION_NAME, PRESET_NAME, STAGE_NAME
from embzoo.contracts.stage import Stage, Value
from embzoo.errors import SpecError

MAX_SPEC_LENGTH = 10_000
OMIT = "no-"
"""Before the name of a stage, leaves it out of a preset."""
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?"
_BOUNDARY = r"(?=-[a-z]|\s*\||\s*\Z)"
_WORD = r"[^-|\[\]{},\s]+"
_FLAGS = re.IGNORECASE | re.DOTALL | re.ASCII

_PRESET = re.compile(f"@{PRESET_NAME}", _FLAGS)
_OMISSION = re.compile(f"{OMIT}{STAGE_NAME}", _FLAGS)
_HEAD = re.compile(rf"({STAGE_NAME})({_NUMBER})?", _FLAGS)
_OPTION = re.compile(
    rf"-({OPTION_NAME})(?:({_NUMBER})|=(-?{_NUMBER}){_BOUNDARY}|=\[(.*?)\]{_BOUNDARY}|=({_WORD}))?",
    _FLAGS,
)
_SEPARATOR = re.compile(r"\s*(?:\|\s*|\Z)")
_DASHED_NUMBER = re.compile(rf"[-=\s]+({_NUMBER})", _FLAGS)


@dataclass(frozen=True)
class Term:
    """A stage or preset as written: a name, its main number and its options."""

    name: str
    number: str | None = None
    options: tuple[tuple[str, str | None], ...] = ()


def parse(spec: str) -> list[Term]:
    """Split a spec into terms. Empty stages vanish."""
    if len(spec) > MAX_SPEC_LENGTH:
        raise SpecError(f"A spec may have {MAX_SPEC_LENGTH:,} characters, not {len(spec):,}.")
    spec = spec.strip()
    terms, at = [], 0
    while at < len(spec):
        start = at
        if plain := _PRESET.match(spec, at) or _OMISSION.match(spec, at):
            terms.append(Term(plain[0].lower()))
            at = plain.end()
        elif head := _HEAD.match(spec, at):
            options, at = [], head.end()
            while found := _OPTION.match(spec, at):
                value = next((text for text in found.groups()[1:] if text is not None), None)
                options.append((found[1].lower(), value))
                at = found.end()
            terms.append(Term(head[1].lower(), head[2], tuple(options)))
        separator = _SEPARATOR.match(spec, at)
        if separator is None:
            raise _unreadable(spec[start:at], spec[at:].partition("|")[0].rstrip())
        at = separator.end()
    return terms


def _unreadable(read: str, rest: str) -> SpecError:
    if read.lower().startswith(OMIT):
        remedy = f"Write {read}, without options."
    elif read and not read[-1].isdigit() and (dashed := _DASHED_NUMBER.match(rest)):
        remedy = f"Write {read}{dashed[1]}. A negative number needs the form -option=-{dashed[1]}."
    elif rest.startswith("{"):
        remedy = "Braces list alternatives for `embzoo sweep`; a build takes one spec."
    else:
        remedy = (
            "Join stages with |, and write each as a name, then options: "
            "-key5, -key=value, -key=[any text] or -flag."
        )
    return SpecError(f"Cannot read {read + rest!r} in the spec. {remedy}")


def spell(stage: Stage) -> str:
    """A stage with every option spelled out: the inverse of `parse`."""
    text = stage.name
    for name, value in stage.values.items():
        declared = stage.options[name]
        spelled = _spell_value(value)
        if isinstance(value, bool):
            text += f"-{name}" if value else f"-{name}=false" if declared.default else ""
        elif isinstance(value, str) or value < 0:
            text += f"-{name}={spelled}"
        else:
            text += spelled if declared.bare and text == stage.name else f"-{name}{spelled}"
    return text


def _spell_value(value: Value) -> str:
    if isinstance(value, str):
        return value if re.fullmatch(_WORD, value) else f"[{value}]"
    if isinstance(value, float) and 0 < abs(value) <= 1e-3:
        mantissa = next(
            text for digits in range(17) if float(text := f"{value:.{digits}e}") == value
        )
        return mantissa.replace("e-0", "e-")
    return repr(value + 0).removesuffix(".0")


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


def without_stage(spec: str, name: str) -> str:
    is_named = re.compile(rf"{re.escape(name)}(?![a-z_+])", _FLAGS).match
    return "|".join(stage for stage in split_stages(spec) if not is_named(stage))


def _without_empty_stages(spec: str) -> str:
    return "|".join(split_stages(spec))
