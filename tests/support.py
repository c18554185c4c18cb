"""What many tests need: the command line, and the public data."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from embzoo.building import store
from embzoo.corpus.sources import find_source
from embzoo.hashing import key_of
from embzoo.pipeline import operations
from embzoo.pipeline.executor import Node, open_executor
from embzoo.pipeline.graph import Build, inherited, lay_out, read_text_of
from embzoo.pipeline.recipe import Binder, make_recipe
from embzoo.registry.registry import Registry

ROOT = Path(__file__).parent.parent


def data_folder():
    folder = Path(os.environ.get("EMBZOO_DATA", ""))
    return folder if (folder / "evalsets").is_dir() else None


def run_cli(*arguments, check=True, env=None, **options):
    """Run the real command in a process of its own."""
    done = subprocess.run(
        [sys.executable, "-m", "embzoo", *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | (env or {}),
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


def cli_json(*arguments, **options):
    return json.loads(run_cli(*arguments, "--json", **options).stdout)


def cli_error(*arguments, **options):
    """The message of a command that must fail."""
    done = run_cli(*arguments, check=False, **options)
    assert done.returncode != 0, done.stdout
    return done.stderr


@contextmanager
def association_of(spec, corpus, **resources):
    """What a factorizer would be given: the association and a job."""
    with open_executor(Registry(), cache=False, **resources) as executor:
        recipe = make_recipe(spec, "tokens", Binder())
        factors = lay_out(recipe, read_text_of(find_source(corpus), executor), executor).shared[-1]
        inputs = executor.run(Node(None, lambda steps, *values: values, factors.inputs)).value
        yield operations.associate(factors.compute.args[0], executor.job, *inputs), executor.job


def store_child(parent, embedding, key, registry=None):
    """Any embedding, stored as if a post-processor had made it of `parent`."""
    origin = {name: parent.manifest[name] for name in ("spec", "spec_as_typed", "stages")}
    origin |= inherited(parent.manifest) | {"parent": parent.id}
    with open_executor(Registry(registry or parent.home)) as executor:
        node = Node(key_of(parent.id, key), lambda steps: embedding)
        return executor.registry.announce(store(executor, Build(node, origin)))
