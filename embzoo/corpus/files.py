"""One file of a corpus: on disk, in a zip archive or on a pipe, compressed or not."""

import io
import lzma
import shutil
import subprocess
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from embzoo.corpus.textfiles import ENCODING_REMEDY
from embzoo.data import PACKINGS
from embzoo.errors import CorpusError

STDIN = "standard input"
_LARGE_XZ_BYTES = 1 << 22


def unpacked_name(name: str) -> str:
    """A file's name without the suffix of its compression."""
    return name.rpartition(".")[0] if name.lower().endswith(PACKINGS) else name


def suffix_of(name: str) -> str:
    """The suffix that tells what a file holds, in lower case."""
    _, dot, suffix = unpacked_name(name).rpartition("/")[2].rpartition(".")
    return dot + suffix.lower() if dot else ""


@dataclass(frozen=True)
class OpenFile:
    stream: io.BufferedReader
    """The unpacked bytes."""
    raw: IO[bytes]
    size: int | None

    @property
    def share_read(self) -> float:
        if not self.size:
            return 0.0
        return 1.0 if self.raw.closed else min(self.raw.tell() / self.size, 1.0)


@dataclass(frozen=True)
class CorpusFile:
    name: str
    path: str | None
    """The file itself or its archive. `None` for standard input."""
    size: int | None = None
    """`None` for a pipe, which can be read only once."""
    member: zipfile.ZipInfo | None = None
    open_archive: Callable[[str], zipfile.ZipFile] = zipfile.ZipFile

    @property
    def is_packed(self) -> bool:
        return self.name.lower().endswith(PACKINGS)

    @contextmanager
    def open(self, encoding: str | None = None, threads: int = 1) -> Iterator[OpenFile]:
        """Any failure to read or decode the file, while it is open, becomes a `CorpusError`."""
        from xopen import xopen

        try:
            with ExitStack() as stack:
                if self.is_packed and self.size == 0:
                    raise EOFError("it is empty")
                if self._suits_xz_program(threads):
                    raw: IO[bytes] = stack.enter_context(Path(self.name).open("rb", buffering=0))
                    stream = stack.enter_context(_unpacked_by_xz(raw, threads))
                else:
                    raw = stack.enter_context(self._open_raw())
                    stream = stack.enter_context(xopen(raw, "rb", threads=0))
                yield OpenFile(cast(io.BufferedReader, stream), raw, self.size)
        except UnicodeError as error:
            raise CorpusError(
                f"{self.name} is not {encoding or 'UTF-8'} text: "
                f"{getattr(error, 'reason', error)}. {ENCODING_REMEDY}"
            ) from error
        except Exception as error:
            if not _is_about_the_file(error):
                raise
            raise unreadable(self.name, error) from error

    def _suits_xz_program(self, threads: int) -> bool:
        is_large = self.name.endswith(".xz") and (self.size or 0) >= _LARGE_XZ_BYTES
        return is_large and threads > 1 and not self.member and bool(shutil.which("xz"))

    def _open_raw(self) -> IO[bytes]:
        if self.member:
            try:
                return self.open_archive(str(self.path)).open(self.member)
            except (RuntimeError, ValueError) as error:  # a password, or an unknown compression
                raise zipfile.BadZipFile(error) from error
        if self.path is None:
            return open(sys.stdin.fileno(), "rb", closefd=False)
        return open(self.path, "rb")  # noqa: PTH123


def unreadable(name: str, error: Exception) -> CorpusError:
    if isinstance(error, OSError) and error.strerror:
        return CorpusError(f"Cannot read {name}: {error.strerror}. Mend that, or leave it out.")
    return CorpusError(
        f"Cannot read {name}: {str(error).rstrip('.')}. "
        "It may be cut short or damaged: fetch or write it again."
    )


def _is_about_the_file(error: Exception) -> bool:
    known = (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile)
    # Which of these libraries xopen uses depends on what is installed.
    library = type(error).__module__.lower()
    return isinstance(error, known) or any(name in library for name in ("zstd", "igzip", "zlib"))


@contextmanager
def _unpacked_by_xz(raw: IO[bytes], threads: int) -> Iterator[IO[bytes]]:
    """The xz program unpacks blocks in parallel. xopen's pipe to it can miss a truncation."""
    command = ["xz", "--decompress", "--stdout", f"--threads={threads}"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=raw, stdout=pipe, stderr=pipe) as process:
        assert process.stdout and process.stderr
        yield process.stdout
        complaint = process.stderr.read()
    if process.returncode:
        raise EOFError(complaint.decode(errors="replace").rpartition(": ")[2].strip())
