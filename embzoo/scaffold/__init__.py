"""Writes a new plugin package around one of the example stages."""

import os
import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from embzoo.contracts.catalog import installed
from embzoo.contracts.hooks import STAGE_HOOKS
from embzoo.errors import PluginError, did_you_mean

MAX_NAME_LENGTH = 40

_PYPROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "{package}"
version = "0.1.0"
description = "The {kind} {stage} for embzoo"
readme = "README.md"
requires-python = ">=3.11"
dependencies = ["embzoo", "numpy"]

[project.optional-dependencies]
test = ["pytest"]

[project.entry-points.embzoo]
{stage} = "{module}"

[tool.hatch.build.targets.wheel]
packages = ["{module}"]

[tool.pytest.ini_options]
pythonpath = ["."]
"""
_README = """\
# {package}

The {kind} `{stage}` for embzoo.

```sh
pip install -e ".[test]"
pytest
embzoo stages {stage}
embzoo build "{spec}"
```
"""
_TEST = """\
from embzoo.testing import check_plugin

import {module}


def test_every_stage_keeps_the_contract():
    check_plugin({module})
"""


@dataclass(frozen=True)
class NewPlugin:
    """A package that `new_plugin` wrote."""

    folder: str
    package: str
    module: str
    stage: str
    kind: str
    source: str
    """The file to edit."""
    spec: str
    """A spec that uses the stage."""


def new_plugin(folder: str | os.PathLike[str], kind: str = "postprocessor") -> NewPlugin:
    """Write an installable package with one working stage, named after its folder, and a test."""
    root, kind = Path(folder).expanduser(), _kind(kind)
    stage = _stage_name(root.absolute().name)
    module = f"embzoo_{stage}"
    _refuse_taken(root, stage, module)
    # Given a bare name, pip would look for a package to download.
    spelled = str(root) if root.is_absolute() else os.path.join(os.curdir, root)  # noqa: PTH118
    source = root / module / "__init__.py"
    made = NewPlugin(spelled, module.replace("_", "-"), module, stage, kind, str(source), stage)
    example = (Path(__file__).parent / "examples" / f"{kind}.py").read_text("utf-8")
    names = {"Example": stage.title().replace("_", "") + "Stage", '"example"': f'"{stage}"'}
    files = {
        source: re.sub('Example|"example"', lambda found: names[found[0]], example),
        root / "pyproject.toml": _PYPROJECT.format_map(vars(made)),
        root / "README.md": _README.format_map(vars(made)),
        root / "tests" / f"test_{stage}.py": _TEST.format_map(vars(made)),
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    return made


def _kind(typed: str) -> str:
    kind = re.sub(r"[-_ ]|s$", "", typed.lower())
    if kind not in STAGE_HOOKS:
        raise PluginError(
            f"There is no kind {typed!r}.{did_you_mean(typed, STAGE_HOOKS)} "
            f"The kinds are {', '.join(STAGE_HOOKS)}."
        )
    return kind


def _stage_name(typed: str) -> str:
    name = re.sub(r"[-_ ]+", "_", typed.lower()).removeprefix("embzoo_")
    if len(name) > MAX_NAME_LENGTH or not re.fullmatch(r"[a-z]+(_[a-z]+)*", name):
        offer = "_".join(re.findall("[a-z]+", name))[:MAX_NAME_LENGTH].rstrip("_") or "mystage"
        raise PluginError(
            f"A stage cannot be named {typed!r:.80}. Use up to {MAX_NAME_LENGTH} letters from a to "
            f"z and underscores, since a spec reads digits as an option: {offer}, for instance."
        )
    return name


def _refuse_taken(root: Path, stage: str, module: str) -> None:
    if root.exists() and not (root.is_dir() and all(p.name[0] == "." for p in root.iterdir())):
        raise PluginError(f"{root} exists already. Choose another name, or move it away.")
    for declared, origin in installed().origins.items():
        if stage in (declared.name, *declared.aliases):
            raise PluginError(f"{origin} has a stage named {stage!r} already. Choose another name.")
    if find_spec(module) is not None:
        raise PluginError(f"A module named {module} is installed already. Choose another name.")
