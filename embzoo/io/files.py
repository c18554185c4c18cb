"""Opens any input: on disk, in a zip archive or on a pipe, compressed or not."""

import hashlib
import io
import lzma
import os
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

from embzoo.errors import FileError

STDIN = "standard input"
PACKINGS = (".gz", ".bz2", ".xz", ".zst")
ENCODING_REMEDY = (
    "Name its encoding with --encoding, such as cp1252, utf-16 or utf-16-le; "
    "or take out what is no text."
)
MAX_CHARACTERS = 200_000_000
"""Of a file that is read whole, such as a test set or a lexicon."""
_LARGE_XZ_BYTES = 1 << 22
_BLOCK_BYTES = 1 << 20


def unpacked_name(name: str) -> str:
    """A file's name without the suffix of its compression."""
    return name.rpartition(".")[0] if name.lower().endswith(PACKINGS) else name


def suffix_of(name: str) -> str:
    """The suffix that tells what a file holds, in lower case."""
    _, dot, suffix = unpacked_name(name).rpartition("/")[2].rpartition(".")
    return dot + suffix.lower() if dot else ""


@dataclass(frozen=True)
class OpenFile:
    name: str
    encoding: str | None
    """The one that the user named."""
    stream: io.BufferedReader
    """The unpacked bytes."""
    raw: IO[bytes]
    size: int | None

    def lines(self) -> Iterator[str]:
        """The decoded lines with their ends, without byte order marks."""
        with io.TextIOWrapper(self.stream, self.encoding or "utf-8", newline="") as text:
            for line in text:
                if "\0" in line:
                    raise UnicodeError("it holds NUL characters")
                yield line.lstrip("\ufeff") or "\n"

    @property
    def share_read(self) -> float:
        if not self.size:
            return 0.0
        return 1.0 if self.raw.closed else min(self.raw.tell() / self.size, 1.0)


@dataclass(frozen=True)
class InputFile:
    name: str
    path: str | None
    """The file itself or its archive. `None` for standard input."""
    size: int | None = None
    """`None` for a pipe, which can be read only once."""
    member: zipfile.ZipInfo | None = None
    open_archive: Callable[[str], zipfile.ZipFile] = zipfile.ZipFile

    @classmethod
    def at(cls, path: str | os.PathLike[str], unzip: bool = False) -> "InputFile":
        """The file at a path or, with `unzip`, the only file in the zip archive there."""
        name = os.fspath(path)
        try:
            size = os.stat(name).st_size  # noqa: PTH116
            if not (unzip and name.lower().endswith(".zip")):
                # /dev/stdin may be a regular file, and yet not open at its start a second time.
                is_pipe = not os.path.isfile(name) or name.startswith(("/dev/stdin", "/dev/fd/"))  # noqa: PTH113
                return cls(name, name, None if is_pipe else size)
            with zipfile.ZipFile(name) as archive:
                files = (member for member in archive.infolist() if not member.is_dir())
                members = [m for m in files if not m.filename.startswith("__MACOSX/")]
        except (OSError, ValueError, zipfile.BadZipFile) as error:
            raise unreadable(name, error) from error
        if len(members) != 1:
            raise FileError(
                f"{name} holds {len(members)} files, not one: "
                f"{', '.join(m.filename for m in members[:5])}. "
                "Unpack it, and give the one that you want."
            )
        return cls(f"{name}/{members[0].filename}", name, members[0].file_size, members[0])

    @property
    def is_packed(self) -> bool:
        return self.name.lower().endswith(PACKINGS)

    @contextmanager
    def open(
        self, encoding: str | None = None, threads: int = 1, remedy: str = ENCODING_REMEDY
    ) -> Iterator[OpenFile]:
        """Any failure to read or decode the file, while it is open, becomes a `FileError`."""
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
                yield OpenFile(self.name, encoding, cast(io.BufferedReader, stream), raw, self.size)
        except UnicodeError as error:
            raise FileError(
                f"{self.name} is not {encoding or 'UTF-8'} text: "
                f"{getattr(error, 'reason', error)}. {remedy}"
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


def read_text(
    path: str | os.PathLike[str], encoding: str | None = None, remedy: str = "Save it as UTF-8."
) -> str:
    """A whole file as text, with LF for every line end. `remedy` ends the error for bad bytes."""
    check_encoding(encoding)
    with InputFile.at(path, unzip=True).open(encoding, remedy=remedy) as file:
        decoded = io.TextIOWrapper(file.stream, encoding or "utf-8")
        if "\0" in (text := decoded.read(MAX_CHARACTERS + 1)):
            raise UnicodeError("it holds NUL characters")
    if len(text) > MAX_CHARACTERS:
        raise FileError(f"{path} is too long: the limit is {MAX_CHARACTERS:,} characters.")
    return text.lstrip("\ufeff")


def check_encoding(encoding: str | None) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), "utf-8" if encoding is None else encoding)
    except (LookupError, ValueError) as error:
        raise FileError(f"There is no text encoding {encoding!r}. Try cp1252 or utf-16.") from error


def unpacked_blocks(path: Path, unzip: bool = True) -> Iterator[bytes]:
    """What a file holds, in blocks. A zip archive must hold one file."""
    with InputFile.at(path, unzip).open() as file:
        while block := file.stream.read(_BLOCK_BYTES):
            yield block


def content_hash(path: Path, algorithm: str = "sha256", unzip: bool = False) -> str:
    """The hash of what a file holds once it is decompressed."""
    digest = hashlib.new(algorithm, usedforsecurity=False)
    for block in unpacked_blocks(path, unzip):
        digest.update(block)
    return digest.hexdigest()


def unreadable(name: str, error: Exception) -> FileError:
    if isinstance(error, OSError) and error.strerror:
        return FileError(f"Cannot read {name}: {error.strerror}. Mend that, or leave it out.")
    return FileError(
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
