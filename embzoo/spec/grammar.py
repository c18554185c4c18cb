"""Reads and writes the text of a spec. It knows no stage by name."""

import re
from dataclasses import dataclass

from embzoo.contracts.declarations import OPTION_NAME, PRESET_NAME, STAGE_NAME
from embzoo.contracts.options import Value
from embzoo.contracts.stage import Stage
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
