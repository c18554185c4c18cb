"""What many tests need: the command line, and the public data."""

import json
import os
import subprocess
import sys
from pathlib import Path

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
