"""Named data: found in $EMBZOO_DATA, or downloaded once from a pinned address. Always checked."""

import glob
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from embzoo.errors import DataError

PACKINGS = (".gz", ".bz2", ".xz", ".zst")
_BLOCK_BYTES = 1 << 20


def unpacked_blocks(path: Path, unzip: bool = True) -> Iterator[bytes]:
    """What a file holds, compressed or not, in blocks. A zip archive must hold one file."""
    from xopen import xopen

    try:
        zipped = unzip and path.suffix.lower() == ".zip"
        with _open_only_member(path) if zipped else xopen(path, "rb", threads=0) as file:
            while block := file.read(_BLOCK_BYTES):
                yield block
    except (DataError, MemoryError):
        raise
    except Exception as error:  # each decompressor that xopen may pick has errors of its own
        if isinstance(error, OSError) and error.errno:
            raise DataError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
        raise DataError(
            f"Cannot unpack {path}: {error}. It is cut short or damaged; get a new copy."
        ) from error


def content_hash(path: Path, algorithm: str = "sha256", unzip: bool = False) -> str:
    """The hash of what a file holds once it is decompressed."""
    digest = hashlib.new(algorithm, usedforsecurity=False)
    for block in unpacked_blocks(path, unzip):
        digest.update(block)
    return digest.hexdigest()


def _open_only_member(path: Path) -> IO[bytes]:
    from zipfile import ZipFile

    with ZipFile(path) as archive:  # the open member keeps the file open
        names = [n for n in archive.namelist() if n[-1:] != "/" and not n.startswith("__MACOSX/")]
        if len(names) != 1:
            raise DataError(
                f"{path} holds {len(names)} files, not one: {', '.join(names[:5])}. "
                "Unpack it, and give the one that you want."
            )
        return archive.open(names[0])


@dataclass(frozen=True)
class NamedFile:
    """A public file that embzoo knows by name and does not ship."""

    filename: str
    url: str
    """Where it is published, compressed or not."""
    sha256: str
    """The hash of the unpacked content. `md5:...` serves where only that is published."""

    def fetch(self, tell: Callable[[str], object] = lambda _: None) -> Path:
        """A local copy that `xopen` reads. `tell` hears of a download."""
        from platformdirs import user_cache_path

        kept = user_cache_path("embzoo", appauthor=False) / self.filename
        local = self._find_local()
        if local is not None and local.suffix != ".zip":
            return local
        if kept.is_file() and self._matches(kept):
            return kept
        if local is None:
            tell(f"Downloading {self.filename} from {self.url}.")
        try:
            kept.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
                packed, draft = local or self._download(Path(scratch)), Path(scratch, "unpacked")
                with draft.open("wb") as target:
                    target.writelines(unpacked_blocks(packed))
                if not self._matches(draft):
                    raise DataError("its hash differs from that of the published file.")
                return draft.replace(kept)
        except (OSError, DataError) as error:
            cause = error if isinstance(error, DataError) else f"{type(error).__name__}."
            raise DataError(
                f"Cannot get {self.filename} from {local or self.url}: {cause} "
                "Put a copy in a folder and set EMBZOO_DATA to it."
            ) from error

    def _find_local(self) -> Path | None:
        folder = os.environ.get("EMBZOO_DATA")
        for packing in ("", *PACKINGS, ".zip") if folder else ():
            found = Path(str(folder)).expanduser().rglob(glob.escape(self.filename + packing))
            if paths := sorted(path for path in found if path.is_file()):
                if right := next(filter(self._matches, paths), None):
                    return right
                raise DataError(
                    f"{paths[0]} is not the published {self.filename}: its hash differs. "
                    "Give it by path, or move it out of $EMBZOO_DATA."
                )
        return None

    def _matches(self, path: Path) -> bool:
        algorithm, _, expected = self.sha256.rpartition(":")
        return content_hash(path, algorithm or "sha256", unzip=True) == expected

    def _download(self, folder: Path) -> Path:
        import pooch

        target = folder / f"download{Path(urlsplit(self.url).path).suffix}"
        pooch.HTTPDownloader()(self.url, str(target), None)
        return target
