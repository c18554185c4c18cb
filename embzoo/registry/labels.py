"""Names and tags: a file each, so that changing one cannot harm another."""

import re
from contextlib import suppress
from pathlib import Path

from embzoo.errors import RegistryError
from embzoo.model.folder import read_plain
from embzoo.model.manifest import ID_LENGTH, ID_PATTERN
from embzoo.registry.home import NAMES, SCORES, TAGS, children

LATEST = "latest"
ID = re.compile(ID_PATTERN)
_LABEL = re.compile(r"\w[\w.+@=-]{0,99}")
_MAX_LABEL_BYTES = 200


def check_label(label: str, kind: str) -> None:
    if not _LABEL.fullmatch(label) or len(label.encode()) > _MAX_LABEL_BYTES:
        raise RegistryError(
            f"{label[:200]!r} cannot be a {kind}. "
            "Use up to 100 letters, digits and . _ + @ = -, starting with a letter or digit."
        )


def check_name(name: str) -> None:
    check_label(name, "name")
    if ID.fullmatch(name) or name == LATEST:
        raise RegistryError(f"{name!r} cannot be a name: it means a model already. Choose another.")


def read_pointer(path: Path) -> str:
    """The id in a file, or nothing if it holds none."""
    with suppress(OSError, ValueError):
        if ID.fullmatch(model_id := read_plain(path, ID_LENGTH + 2).decode().strip()):
            return model_id
    return ""


def read_names(home: Path) -> dict[str, str]:
    """The id that each name stands for, whether or not that model is there."""
    names = sorted(entry.name for entry in children(home / NAMES))
    valid = (n for n in names if _LABEL.fullmatch(n) and not ID.fullmatch(n) and n != LATEST)
    return {name: to for name in valid if (to := read_pointer(home / NAMES / name))}


def tag_path(home: Path, model_id: str, tag: str) -> Path:
    check_label(tag, "tag")
    return home / TAGS / f"{model_id}.{tag}"


def suffixes(folder: Path) -> dict[str, list[str]]:
    """For each id, what follows it in the names of the files `<id>.<suffix>`."""
    found: dict[str, list[str]] = {}
    for name in sorted(e.name for e in children(folder) if e.is_file(follow_symlinks=False)):
        model_id, _, suffix = name.partition(".")
        if ID.fullmatch(model_id) and suffix and suffix.isprintable():
            found.setdefault(model_id, []).append(suffix)
    return found


def attachments(home: Path, parts: tuple[str, ...] = (NAMES, TAGS, SCORES)) -> dict[Path, str]:
    """The files that sit beside models, each with its model's id."""
    found: dict[Path, str] = {}
    for part in parts:
        if part == NAMES:
            found |= {home / NAMES / name: to for name, to in read_names(home).items()}
        else:
            for model_id, ends in suffixes(home / part).items():
                found |= {home / part / f"{model_id}.{end}": model_id for end in ends}
    return found
