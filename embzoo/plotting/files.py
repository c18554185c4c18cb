"""Writes a picture or a report. It may replace an earlier one, but no file of the user's."""

import os
from pathlib import Path

from embzoo.errors import DataError

_BYTES_SEARCHED = 1 << 25


def check_target(path: str | os.PathLike[str], mark: bytes) -> Path:
    """Call it before any long work. `mark` is what every file of the kind to be written holds."""
    path = Path(path).expanduser()
    if not path.parent.is_dir():
        raise DataError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")
    if path.is_file():
        with path.open("rb") as file:
            content = file.read(_BYTES_SEARCHED)
        if content and mark not in content:
            raise DataError(
                f"{path} exists, and is not an earlier result of this kind. "
                "Give a new name, or delete the file."
            )
    return path


def write_result(path: str | os.PathLike[str], content: bytes, mark: bytes) -> None:
    try:
        check_target(path, mark).write_bytes(content)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error
