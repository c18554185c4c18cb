"""Public corpora that are known by name: found in $EMBZOO_DATA or downloaded once, and checked."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from embzoo.compute.job import Job
from embzoo.corpus.files import PACKINGS
from embzoo.corpus.filesource import file_source
from embzoo.corpus.finding import Found
from embzoo.corpus.source import BATCH_BYTES, Lines, Source
from embzoo.errors import CorpusError, DataError


@dataclass(frozen=True)
class NamedCorpus:
    """A zip archive of one text. Only the text's hash is published, not the archive's."""

    name: str
    url: str
    md5: str

    def source(self) -> Source:
        """Fetches nothing until it is read, so a wrong spec fails first."""

        def read(job: Job) -> Iterator[Lines]:
            path = self._local() or self._download(job)
            return file_source([str(path)], {}).read(job)

        description = {"source": "named", "paths": [self.name]}
        return Source("text", description, read, lambda: [self.name, self.md5])

    def _local(self) -> Path | None:
        folder = os.environ.get("EMBZOO_DATA")
        for suffix in ("", ".zip", *PACKINGS) if folder else ():
            for path in filter(Path.is_file, sorted(Path(str(folder)).rglob(self.name + suffix))):
                if not self._is_intact(path):
                    raise DataError(
                        f"{path} is not the published {self.name}: its hash differs. "
                        "Give it by path, or move it out of $EMBZOO_DATA."
                    )
                return path
        return None

    def _download(self, job: Job) -> Path:
        import pooch

        path = Path(pooch.os_cache("embzoo"), f"{self.name}.zip")
        if path.exists() and self._is_intact(path):
            return path
        job.listener.noted(f"Downloading {self.name} from {self.url}.")
        draft = job.scratch / path.name
        remedy = "Put a copy in a folder and set EMBZOO_DATA to it."
        try:
            pooch.HTTPDownloader()(self.url, str(draft), None)
        except OSError as error:
            raise DataError(
                f"Cannot download {self.name} from {self.url} ({type(error).__name__}). {remedy}"
            ) from error
        if not self._is_intact(draft):
            raise DataError(f"{self.url} is not the published {self.name} any more. {remedy}")
        path.parent.mkdir(parents=True, exist_ok=True)
        arriving = path.with_suffix(f".{os.getpid()}")
        shutil.move(draft, arriving)
        return arriving.replace(path)

    def _is_intact(self, path: Path) -> bool:
        digest, found = hashlib.md5(usedforsecurity=False), Found()
        try:
            found.add(str(path))
            for file in found.files:
                with file.open() as opened:
                    while block := opened.stream.read(BATCH_BYTES):
                        digest.update(block)
        except CorpusError:
            return False
        return digest.hexdigest() == self.md5


NAMED = {
    "text8": NamedCorpus(
        "text8", "https://mattmahoney.net/dc/text8.zip", "3bea1919949baf155f99411df5fada7e"
    )
}
