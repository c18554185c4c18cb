"""Opens any input: on disk, in a zip archive or on a pipe, compressed or not."""

import hashlib
import io
import lzma
import os
import re
import shutil
import subprocess
import sys
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from embzoo.errors import EncodingError, FileError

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
HEAD_BYTES = 1 << 16
_IGNORED = re.compile(
    r"\..*|__macosx|__pycache__|_success|_(common_)?metadata|~\$.*|.*~|#.*#|icon\r|makefile|"
    r"(readme|licen[cs]e|copying|changelog|(md5|sha\d+)sums)(\.\w+)?"
)
_NOT_DATA = (".json", ".md", ".pdf", ".html", ".py", ".sh", ".log")
_SHOWN = 5


def unpacked_name(name: str) -> str:
    """A file's name without the suffix of its compression."""
    return name.rpartition(".")[0] if name.lower().endswith(PACKINGS) else name


def suffix_of(name: str) -> str:
    """The suffix that tells what a file holds, in lower case."""
    _, dot, suffix = unpacked_name(name).rpartition("/")[2].rpartition(".")
    return dot + suffix.lower() if dot else ""


def is_ignored(path: str) -> bool:
    """Whether a relative path is hidden, a backup, a README or the like, or lies in such."""
    return any(map(_IGNORED.fullmatch, path.lower().removeprefix("./").split("/")))


def listed(names: list[str], shown: int = _SHOWN) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more


class Member(NamedTuple):
    """A file in an archive."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]


def zip_members(path: str, open_zip: Callable[[str], Any] = zipfile.ZipFile) -> list[Member]:
    def opened(member: zipfile.ZipInfo) -> Any:
        try:
            return open_zip(path).open(member)
        except (RuntimeError, ValueError) as error:  # a password, or an unknown compression
            raise zipfile.BadZipFile(error) from error

    try:
        files = [
            member for member in open_zip(path).infolist() if not member.filename.endswith("/")
        ]
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile) as error:
        raise unreadable(path, error) from error
    return [Member(file.filename, file.file_size, partial(opened, file)) for file in files]


@dataclass(frozen=True)
class OpenFile:
    name: str
    encoding: str | None
    """The one that the user named."""
    stream: io.BufferedReader
    """The unpacked bytes."""
    raw: IO[bytes]
    size: int | None

    @cached_property
    def head(self) -> bytes:
        """The first 64 KB, in UTF-8 if an encoding was named, and without a byte order mark."""
        head = self.stream.peek(HEAD_BYTES)[:HEAD_BYTES]
        head = head.decode(self.encoding, "replace").encode() if self.encoding else head
        return head.removeprefix(b"\xef\xbb\xbf")

    def text(self) -> str:
        """The whole file, with LF for every line end."""
        with io.TextIOWrapper(self.stream, self.encoding or "utf-8") as decoded:
            if "\0" in (text := decoded.read(MAX_CHARACTERS + 1)):
                raise UnicodeError("it holds NUL characters")
        if len(text) > MAX_CHARACTERS:
            raise FileError(f"{self.name} is too long: the limit is {MAX_CHARACTERS:,} characters.")
        return text.lstrip("\ufeff")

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
    member: Member | None = None

    @classmethod
    def at(
        cls, path: str | os.PathLike[str], unzip: bool = False, member: str | None = None
    ) -> "InputFile":
        """The file at a path or, with `unzip`, a member or the only data of the zip file there."""
        name = os.fspath(path)
        try:
            size = os.stat(name).st_size  # noqa: PTH116
        except (OSError, ValueError) as error:
            raise unreadable(name, error) from error
        if unzip and name.lower().endswith(".zip"):
            return cls.within(name, name, _chosen(name, zip_members(name), member))
        # /dev/stdin may be a regular file, and yet not open at its start a second time.
        is_pipe = not os.path.isfile(name) or name.startswith(("/dev/stdin", "/dev/fd/"))  # noqa: PTH113
        return cls(name, name, None if is_pipe else size)

    @classmethod
    def within(cls, archive: str, path: str | None, member: Member) -> "InputFile":
        return cls(f"{archive}/{member.name.removeprefix('./')}", path, member.size, member)

    @cached_property
    def suffix(self) -> str:
        return suffix_of(self.name)

    @property
    def is_packed(self) -> bool:
        return self.name.lower().endswith(PACKINGS)

    @contextmanager
    def open(
        self,
        encoding: str | None = None,
        threads: int = 1,
        remedy: str = ENCODING_REMEDY,
        unpack: bool = True,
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
                    stream = stack.enter_context(xopen(raw, "rb", threads=0)) if unpack else raw
                buffered = io.BufferedReader(cast(Any, stream), HEAD_BYTES)
                yield OpenFile(self.name, encoding, buffered, raw, self.size)
        except UnicodeError as error:
            raise EncodingError(
                f"{self.name} is not {encoding or 'UTF-8'} text: "
                f"{getattr(error, 'reason', error)}. {remedy}"
            ) from error
        except Exception as error:
            if not _is_about_the_file(error):
                raise
            raise unreadable(self.name, error) from error

    def blocks(self) -> Generator[bytes]:
        """The unpacked bytes."""
        with self.open() as file:
            while block := file.stream.read(_BLOCK_BYTES):
                yield block

    def _suits_xz_program(self, threads: int) -> bool:
        is_large = self.name.endswith((".xz", ".txz")) and (self.size or 0) >= _LARGE_XZ_BYTES
        return is_large and threads > 1 and not self.member and bool(shutil.which("xz"))

    def _open_raw(self) -> IO[bytes]:
        if self.member:
            return self.member.open()
        if self.path is None:
            return open(sys.stdin.fileno(), "rb", closefd=False)
        return open(self.path, "rb")  # noqa: PTH123


def _chosen(archive: str, members: list[Member], name: str | None) -> Member:
    data = [m for m in members if not is_ignored(m.name) and suffix_of(m.name) not in _NOT_DATA]
    if name is None:  # a matrix comes with a list of its words
        matrices = [m for m in data if suffix_of(m.name) == ".npy"]
        found = (matrices if len(data) <= 2 else []) or data or members
    else:
        found = [m for m in members if m.name == name]
        found = found or [m for m in members if m.name.endswith(f"/{name}")]
    if len(found) == 1:
        return found[0]
    problem = f"{len(found)} files" + (", not one" if name is None else f" named {name!r}")
    raise FileError(
        f"{archive} holds {problem}. It has: {listed([m.name for m in data or members], 20)}. "
        "Unpack the one that you want or, for vectors, name it with --member."
    )


def read_text(
    path: str | os.PathLike[str], encoding: str | None = None, remedy: str = "Save it as UTF-8."
) -> str:
    """A whole file as text, with LF for every line end. `remedy` ends the error for bad bytes."""
    check_encoding(encoding)
    with InputFile.at(path, unzip=True).open(encoding, remedy=remedy) as file:
        return file.text()


def check_encoding(encoding: str | None) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), "utf-8" if encoding is None else encoding)
    except (LookupError, ValueError) as error:
        raise FileError(f"There is no text encoding {encoding!r}. Try cp1252 or utf-16.") from error


def unpacked_blocks(path: Path, unzip: bool = True) -> Iterator[bytes]:
    """What a file holds, in blocks. A zip archive must hold one file."""
    return InputFile.at(path, unzip).blocks()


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
