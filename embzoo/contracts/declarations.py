"""Reads what a plugin declares, and refuses a declaration that could not work."""

import inspect
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from inspect import isabstract
from typing import Any, get_args

import pluggy

from embzoo.artifacts.embedding import Part
from embzoo.contracts import hooks
from embzoo.contracts.roles import (
    ROLES,
    CorpusStage,
    Factorizer,
    PostProcessor,
    Tokenizer,
    WordFilter,
    role_of,
)
from embzoo.contracts.stage import Form, Stage
from embzoo.errors import PluginError, SpecError, did_you_mean

STAGE_NAME = r"[a-z][a-z_+]*"
OPTION_NAME = r"[a-z][a-z_]*"
PRESET_NAME = r"[a-z][a-z0-9_-]*"


def named(hook: str, returned: Any) -> list[tuple[str, Any]]:
    """What one implementation of a hook returned, checked, with the name of each thing."""
    noun = hooks.NOUNS[hook]
    if noun == "preset":
        for name, spec in dict(returned).items():
            if not (_matches(PRESET_NAME, name) and isinstance(spec, str)):
                raise PluginError(
                    f"The preset {name!r} must be a lower-case name, without the @, for a spec as "
                    "text."
                )
        return list(dict(returned).items())
    if not isinstance(returned, Iterable):
        raise PluginError(f"{hook} must return a list, not {returned!r}.")
    things = list(returned)
    if noun == "command":
        return [(function.__name__.replace("_", "-"), function) for function in things]
    for thing in things:
        if noun != "stage":
            if not (isinstance(thing, type) and hasattr(thing, "name")) or isabstract(thing):
                raise PluginError(
                    f"{hook} must return classes with a name and all their methods, not {thing!r}."
                )
            continue
        check_declaration(thing)
        if (right := hooks.STAGE_HOOKS[thing.kind]) != hook:
            raise PluginError(f"{hook} returns {thing.name}, which belongs in {right}.")
    return [(n, thing) for thing in things for n in (thing.name, *getattr(thing, "aliases", ()))]


@cache
def _check_class(stage: type[Stage]) -> None:
    for faults in (_name_faults, _option_faults, _method_faults, _role_faults):
        for fault in faults(stage):
            raise PluginError(f"The stage class {stage.__name__} {fault}.")


def check_declaration(stage: Any) -> None:
    """Refuse anything but a stage class that a spec can name and a build can run."""
    if not (isinstance(stage, type) and issubclass(stage, ROLES)):
        roles = ", ".join(role.__name__ for role in ROLES)
        raise PluginError(f"{stage!r} is no stage. Give a class that extends one of {roles}.")
    _check_class(stage)


def refuse_stray_hooks(plugin: object, manager: pluggy.PluginManager) -> None:
    known = list(vars(manager.hook))
    for name in dir(plugin):
        if name.startswith(f"{hooks.PROJECT}_") and inspect.isroutine(getattr(plugin, name)):
            marks = manager.parse_hookimpl_opts(plugin, name)
            if marks is None and name in known:
                raise PluginError(f"{name} is not marked as a hook. Put @hookimpl above it.")
            if marks is not None and (marks.get("specname") or name) not in known:
                offer = did_you_mean(name, known) or f" The hooks are {', '.join(known)}."
                raise PluginError(f"There is no hook {name}.{offer}")


def _name_faults(stage: type[Stage]) -> Iterator[str]:
    if not hasattr(stage, "name"):
        yield f'has no name. Add name = "{stage.__name__.lower()}"'
    if not isinstance(stage.aliases, tuple | list):
        yield f"must list its aliases in a tuple, not {stage.aliases!r}"
    for name in (stage.name, *stage.aliases):
        if not _matches(STAGE_NAME, name):
            yield (
                f"is named {name!r}, which a spec cannot spell. Use a to z, _ and +: "
                "digits and dashes begin the options"
            )
    if not isinstance(stage.revision, int):
        yield f"must have a whole number as its revision, not {stage.revision!r}"


def _option_faults(stage: type[Stage]) -> Iterator[str]:
    role = role_of(stage)
    reserved = {*dir(role), *Stage.__annotations__}
    for place, (name, option) in enumerate(stage.options.items()):
        if name in reserved:
            yield (
                f"has an option {name}, which hides {role.__name__}.{name}. "
                "Rename it, or drop the annotation if it is not meant as an option"
            )
        if not _matches(OPTION_NAME, name):
            yield f"has an option {name}, which a spec cannot spell. Use a to z and _"
        if option.bare and (place or not option.numeric):
            yield f"marks {name} as bare, but only a number that is the first option can be"
        if option.auto and not (
            option.numeric and role not in (Tokenizer, WordFilter, CorpusStage)
        ):
            yield (
                f"gives {name} a rule for auto, but only a number after the corpus stages can "
                "have one"
            )
        if (option.file or option.model) and option.type is not str:
            yield f"marks {name} as a file or a model, so it must be annotated str"
        if option.default is not None:
            try:
                option.read(str(option.default), stage.name)
            except SpecError:
                yield f"gives {name} the default {option.default!r}, which is not {option.accepts}"


def _method_faults(stage: type[Stage]) -> Iterator[str]:
    role = role_of(stage)
    for name in sorted({*role.__abstractmethods__, *getattr(stage, "__abstractmethods__", ())}):
        wanted = list(inspect.signature(getattr(role, name, getattr(stage, name))).parameters)
        method = getattr(stage, name)
        try:
            if inspect.isfunction(inspect.getattr_static(stage, name)):
                inspect.signature(method).bind(*wanted)
        except TypeError:
            method = None
        if method is None or getattr(method, "__isabstractmethod__", False):
            yield f"must define {name}({', '.join(wanted)})"


def _role_faults(stage: type[Stage]) -> Iterator[str]:
    parts: dict[str, object] = {}
    if issubclass(stage, PostProcessor):
        parts = {"needs": stage.needs, "spends": stage.spends}
    elif issubclass(stage, Factorizer):
        parts = {"provides": stage.provides}
        if not isinstance(stage.form, Form):
            yield f"must have a member of Form as its form, not {stage.form!r}"
        if not isinstance(stage.implies, tuple | list):
            yield f"must list what it implies in a tuple, not {stage.implies!r}"
        if not _are_backends(stage.backends):
            yield 'must map "cpu" or "gpu" to tuples of back ends, as in {"cpu": ("numpy",)}'
    for attribute, value in parts.items():
        if not (isinstance(value, frozenset | set) and value <= set(get_args(Part))):
            yield f"must set {attribute} to a frozenset of some of {', '.join(get_args(Part))}"


def _are_backends(backends: object) -> bool:
    return isinstance(backends, Mapping) and all(
        device in ("cpu", "gpu") and isinstance(names, tuple | list) and names
        for device, names in backends.items()
    )


def _matches(pattern: str, name: object) -> bool:
    return isinstance(name, str) and re.fullmatch(pattern, name) is not None
