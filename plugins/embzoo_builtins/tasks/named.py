"""The public test sets that named.toml lists."""

import tomllib
from pathlib import Path
from typing import Any

from embzoo.plugin import NamedFile
from embzoo.plugin.tasks import NamedSet

_SETS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def named_sets(task: str) -> tuple[NamedSet, ...]:
    def file(path: str, sha256: str, filename: str = "") -> NamedFile:
        url = f"https://raw.githubusercontent.com/{path}"
        return NamedFile(filename or path.rpartition("/")[2], url, sha256)

    def field(value: Any) -> Any:
        return file(**value) if type(value) is dict else (*value,) if type(value) is list else value

    entries = _SETS[task].items()
    return tuple(NamedSet(name, **{k: field(v) for k, v in own.items()}) for name, own in entries)
