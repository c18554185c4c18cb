"""The whole hook surface. A hook returns declarations and runs nothing."""

from collections.abc import Iterable, Mapping
from typing import Any

import pluggy

from embzoo.contracts.stage import Kind, Stage

PROJECT = "embzoo"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)

STAGE_HOOKS: Mapping[Kind, str] = {
    "preprocessor": "embzoo_preprocessors",
    "association": "embzoo_associations",
    "factorizer": "embzoo_factorizers",
    "postprocessor": "embzoo_postprocessors",
}


@hookspec
def embzoo_preprocessors() -> Iterable[type[Stage]]:
    """Tokenizers, word filters and other corpus stages, and window stages."""
    raise NotImplementedError


@hookspec
def embzoo_associations() -> Iterable[type[Stage]]:
    """Measures and smoothings."""
    raise NotImplementedError


@hookspec
def embzoo_factorizers() -> Iterable[type[Stage]]:
    """Factorizers."""
    raise NotImplementedError


@hookspec
def embzoo_postprocessors() -> Iterable[type[Stage]]:
    """Post-processors."""
    raise NotImplementedError


@hookspec
def embzoo_tasks() -> Iterable[Any]:
    """Evaluation tasks: subclasses of `embzoo.plugin.tasks.Task`."""
    raise NotImplementedError


@hookspec
def embzoo_presets() -> Mapping[str, str]:
    """Specs by name, without the `@`."""
    raise NotImplementedError
