"""Named data: found in $EMBZOO_DATA, or downloaded once from a pinned address. Always checked."""

import glob
import os
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from embzoo.errors import DataError
from embzoo.io.files import PACKINGS, content_hash, unpacked_blocks

_RETRIES, _BACKOFF_SECONDS, _TIMEOUT_SECONDS = 4, 0.5, 30
_SECONDS_BETWEEN_REPORTS = 5


def _say(message: str) -> None:
    print(message, file=sys.stderr)


@dataclass(frozen=True)
class NamedFile:
    """A public file that embzoo knows by name and does not ship."""

    filename: str
    url: str
    """Where it is published, compressed or not."""
    sha256: str
    """The hash of the unpacked content. `md5:...` serves where only that is published."""

    def fetch(self, tell: Callable[[str], object] = _say) -> Path:
        """A local copy that `xopen` reads. `tell` hears how a download goes."""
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
                packed, draft = (
                    local or self._download(Path(scratch), tell),
                    Path(scratch, "unpacked"),
                )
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

    def _download(self, folder: Path, tell: Callable[[str], object]) -> Path:
        from requests import Session
        from requests.adapters import HTTPAdapter, Retry

        target = folder / f"download{Path(urlsplit(self.url).path).suffix}"
        retry = Retry(
            _RETRIES, connect=1, backoff_factor=_BACKOFF_SECONDS, raise_on_status=False,
            status_forcelist=(429, 500, 502, 503, 504), respect_retry_after_header=False,
        )  # fmt: skip
        with Session() as session, target.open("wb") as file:
            session.mount(self.url, HTTPAdapter(max_retries=retry))
            response = session.get(self.url, stream=True, timeout=_TIMEOUT_SECONDS)
            if not response.ok:
                raise DataError(f"the server answered {response.status_code} {response.reason}.")
            told = time.monotonic()
            for block in response.iter_content(1 << 16):
                file.write(block)
                if time.monotonic() - told > _SECONDS_BETWEEN_REPORTS:
                    tell(f"Downloaded {file.tell() / 1e6:,.0f} MB of {self.filename}.")
                    told = time.monotonic()
        return target
