"""Makes plugins visible to embzoo without installing them in the environment."""

import os
import subprocess
import sys
import textwrap
from importlib.metadata import distributions
from types import ModuleType

import pytest

from embzoo.contracts.catalog import Catalog, Origin, installed
from embzoo.plugin import hookimpl

PRELUDE = "from dataclasses import replace\nimport numpy as np\nfrom embzoo.plugin import *\n"


@pytest.fixture(autouse=True)
def own_catalog():
    """What a test loads or registers is gone afterwards. A test module imports this to use it."""
    before = dict(vars(installed()))
    vars(installed()).update(vars(Catalog(installed().plugins)))
    yield
    vars(installed()).update(before)


def write_plugin(site, name, source=None):
    """What installing the package embzoo-NAME would leave in `site`. Returns its module's file."""
    info = site / f"embzoo_{name}-1.0.dist-info"
    info.mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: embzoo-{name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[embzoo]\n{name} = embzoo_{name}\n")
    module = site / f"embzoo_{name}" / "__init__.py"
    if source is not None:
        module.parent.mkdir(exist_ok=True)
        module.write_text(PRELUDE + textwrap.dedent(source), encoding="utf-8")
    return module


def built_ins():
    return Catalog([plugin for plugin in installed().plugins if plugin.origin.built_in])


def load_site(site, monkeypatch):
    """Load the plugins in `site` anew into this process's catalog, in place of any others."""
    monkeypatch.syspath_prepend(site)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    vars(installed()).update(vars(built_ins()))
    for package in sorted(distributions(path=[str(site)]), key=lambda package: package.name):
        for entry in package.entry_points:
            for name in [name for name in sys.modules if name.startswith(entry.module)]:
                del sys.modules[name]
            installed().load(entry)


def on_path(*folders):
    """The environment of a process that imports from these folders too."""
    inherited = filter(None, [os.environ.get("PYTHONPATH")])
    return {"PYTHONPATH": os.pathsep.join([*map(str, folders), *inherited])}


def pip_install(site):
    """The command that installs local packages into `site`, without the network."""
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check"]
    return [sys.executable, "-m", "pip", "install", "--quiet", *offline, "--target", str(site)]


def run(*command, env=None, **options):
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", env=os.environ | (env or {}), **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def add_hooks(package="script", marks=None, **hooks):
    """Add a plugin made of these hook functions to this process's catalog."""
    plugin = ModuleType(package)
    for name, function in hooks.items():
        setattr(plugin, name, hookimpl(**marks or {})(function))
    return installed().add(plugin, Origin(package, ""))
