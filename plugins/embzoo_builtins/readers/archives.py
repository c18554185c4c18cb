"""The reader of tar archives. Members are never written under their own names."""

import io
import os
import shutil
import tarfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

from embzoo.plugin import CorpusError
from embzoo.plugin.readers import ArchiveReader, Member, OpenFile

MAX_MEMBERS = 2_000_000
MAX_HEADER_BYTES = 1 << 16
MAX_EXPANSION = 1000
"""How many times its own size an archive may unpack to, beyond `_FREE_BYTES`."""
_FREE_BYTES = 1 << 28


class Tar(ArchiveReader):
    """It is unpacked to one scratch file, so that members can be read in order of name."""

    name = "tar"
    suffixes = (".tar", ".tgz", ".tbz2", ".txz")

    def members(self, file: OpenFile, scratch: Path) -> Iterator[Member]:
        limit = _FREE_BYTES + MAX_EXPANSION * (file.size or shutil.disk_usage(scratch.parent).free)
        with scratch.open("wb") as copy:
            while block := file.stream.read(1 << 20):
                if copy.write(block) and copy.tell() > limit:
                    raise CorpusError(
                        f"{file.name} unpacks to over {MAX_EXPANSION:,} times its size."
                    )
        place = "at its start"
        try:
            with _Headers(scratch) as headers, tarfile.TarFile(fileobj=headers) as archive:
                for count, member in enumerate(archive):
                    place = f"at or after {member.name}"
                    if member.issparse() or count >= MAX_MEMBERS:
                        raise tarfile.ReadError(f"a sparse file, or over {MAX_MEMBERS:,} members")
                    if member.isreg():  # a link could point anywhere
                        opener = partial(_opened, scratch, member.offset_data, member.size)
                        yield Member(member.name, member.size, opener)
                headers.seek(archive.offset)
                # tarfile takes a damaged header for the end.
                if headers.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                    raise tarfile.ReadError("the archive does not end as it should")
        except (tarfile.TarError, RecursionError, ValueError) as error:
            raise OSError(f"{error}, {place}") from error


class _Headers(io.FileIO):
    """tarfile would read an extended header of any declared size into memory."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or not 0 <= size <= MAX_HEADER_BYTES:
            raise tarfile.ReadError(f"a header of over {MAX_HEADER_BYTES:,} bytes")
        return super().read(size)


class _Range(io.RawIOBase):
    """Part of a file, with a position of its own, so that threads can read members side by side."""

    def __init__(self, path: Path, start: int, size: int) -> None:
        self._file, self._start, self._size = path.open("rb", buffering=0), start, size
        self._file.seek(start)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        base = (self._start, self._file.tell(), self._start + self._size)[whence]
        return self._file.seek(max(base + offset, self._start)) - self._start

    def readinto(self, buffer: Any, /) -> int:
        return self._file.readinto(memoryview(buffer)[: max(self._size - self.tell(), 0)]) or 0

    def close(self) -> None:
        self._file.close()
        super().close()


def _opened(path: Path, start: int, size: int) -> IO[bytes]:
    return io.BufferedReader(_Range(path, start, size))
