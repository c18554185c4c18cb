"""Names and tags: a file each, so that changing one cannot harm another."""

import re
from collections.abc import Iterable
from pathlib import Path
from unicodedata import normalize

from embzoo.errors import RegistryError
from embzoo.registry.home import ID, LATEST, NAMES, SCORES, TAGS, children, read_pointer

_LABEL = re.compile(r"\w[\w.+@=-]{0,99}")
_MAX_LABEL_BYTES = 200
_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[0-9¹²³])(\..*)?", re.IGNORECASE)


def check_label(label: str, kind: str) -> None:
    if not _LABEL.fullmatch(label) or len(label.encode()) > _MAX_LABEL_BYTES:
        raise RegistryError(
            f"{label[:200]!r} cannot be a {kind}. "
            "Use up to 100 letters, digits and . _ + @ = -, starting with a letter or digit."
        )


def check_new_label(label: str, kind: str, others: Iterable[str]) -> None:
    """Refuse a label that some system could not store, or would confuse with one of `others`."""
    check_label(label, kind)
    alike = [other for other in others if _as_disks_compare(other) == _as_disks_compare(label)]
    if label in alike:
        return
    if kind == "name" and (ID.fullmatch(label) or label == LATEST):
        problem = "it means a model already"
    elif label.endswith(".") or (kind == "name" and _DEVICE.fullmatch(label)):
        problem = "Windows cannot store it, and a registry must open on every system"
    elif alike:
        problem = f"a disk that ignores letter case cannot tell it from the {kind} {alike[0]!r}"
    else:
        return
    raise RegistryError(f"{label!r} cannot be a {kind}: {problem}. Choose another.")


def _as_disks_compare(label: str) -> str:
    return normalize("NFD", label.upper().casefold())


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
