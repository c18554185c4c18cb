"""What many tests need: the command line, and the public data."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from embzoo.corpus.sources import find_source
from embzoo.pipeline.builder import open_builder
from embzoo.pipeline.recipe import make_recipe
from embzoo.pipeline.runner import Runner
from embzoo.pipeline.steps import Steps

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
    with open_builder(find_source(corpus), cache=False, **resources) as builder:
        recipe, text = make_recipe(spec, "tokens"), builder.text
        keys, steps = recipe.keys(text.facts["sha256"]), Steps(builder.job)
        yield (
            Runner(recipe, keys, lambda: text.chunks, builder.cache, steps).association(),
            builder.job,
        )
