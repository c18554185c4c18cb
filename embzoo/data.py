"""Named data: found in $EMBZOO_DATA, or downloaded once from a pinned address. Always checked."""

import glob
import os
from dataclasses import dataclass
from pathlib import Path

from embzoo.errors import DataError
from embzoo.hashing import content_hash

_PACKINGS = ("", ".gz", ".bz2", ".xz", ".zst")


@dataclass(frozen=True)
class NamedFile:
    """A public file that embzoo knows by name and does not ship."""

    filename: str
    url: str
    sha256: str
    """The hash of the unpacked content."""

    def fetch(self) -> Path:
        """A local copy, compressed or not."""
        if folder := os.environ.get("EMBZOO_DATA"):
            for packing in _PACKINGS:
                for path in sorted(Path(folder).rglob(glob.escape(self.filename + packing))):
                    if content_hash(path) != self.sha256:
                        raise DataError(
                            f"{path} is not the published {self.filename}: its hash differs. "
                            "Give it by path, or move it out of $EMBZOO_DATA."
                        )
                    return path
        return self._download()

    def _download(self) -> Path:
        import pooch

        try:
            return Path(
                pooch.retrieve(self.url, self.sha256, self.filename, pooch.os_cache("embzoo"))
            )
        except (OSError, ValueError) as error:
            raise DataError(
                f"Cannot download {self.filename} from {self.url} ({type(error).__name__}). "
                "Put a copy in a folder and set EMBZOO_DATA to it."
            ) from error
