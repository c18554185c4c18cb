"""From the names that a user gives to the files that make up a corpus."""

import glob
import os
import re
import shlex
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import compress, pairwise
from pathlib import Path

from embzoo.contracts.catalog import installed
from embzoo.corpus.batches import TEXTS_REMEDY
from embzoo.errors import CorpusError
from embzoo.io.files import (
    STDIN,
    InputFile,
    Member,
    is_ignored,
    listed,
    suffix_of,
    unpacked_name,
    unreadable,
    zip_members,
)
from embzoo.io.tables import ArchiveReader, Reader

_NOT_TEXT = re.compile(
    r"\.(pdf|docx?|xlsx?|pptx?|od[pst]|rtf|epub|mobi|jpe?g|png|gif|bmp|tiff?|webp|heic|ico|"
    r"mp[34]|wav|flac|mov|avi|mkv|tar|tgz|7z|rar|npy|npz|pkl|pickle|pt|safetensors|sqlite3?|db|"
    r"exe|dll|so|pyc|lnk)"
)
_NOT_PROSE = re.compile(
    r"\.(html?|svg|css|js|py|ipynb|sh|bat|r|ya?ml|toml|ini|cfg|log|bak|orig|te?mp|swp|part|"
    r"crdownload|lock|md5|sha1|sha256|crc|url|bin|vec|model|zip)"
)
_AUXILIARY = re.compile(r"\.xls[xm]"), re.compile(r"\.x?html?")
_MOST_MATCHES_LISTED = 1000
_MOST_ARCHIVES_OPEN = 8
_ARCHIVE_REMEDY = "Unpack it and name the files you mean."


@dataclass
class Found:
    """The files to read, in order, and the stray ones beside them."""

    files: list[InputFile] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    paths: list[str] = field(default_factory=list)
    """The names as given, made absolute, with a pattern's matches in its place if they are few."""
    repeated: list[str] = field(default_factory=list)
    _archives: Callable[[str], zipfile.ZipFile] = field(
        default_factory=lambda: lru_cache(_MOST_ARCHIVES_OPEN)(zipfile.ZipFile)
    )

    def drop_repeats(self) -> None:
        """Keep the first of files that were reached twice: by name, in a folder or by a link."""
        real = cache(os.path.realpath)
        first: dict[object, InputFile] = {}
        for file in self.files:
            folder, base = os.path.split(path := file.path or "")
            path = real(path) if os.path.islink(path) else os.path.join(real(folder), base)  # noqa: PTH114, PTH118
            place = os.path.normcase(path), file.member and file.member.name
            if first.setdefault(place, file) is not file:
                self.repeated.append(file.name)
        self.files = list(first.values())

    def add(self, given: str) -> None:
        name = os.path.expanduser(given)  # noqa: PTH111
        if name == "-":
            self.files.append(InputFile(STDIN, None))
        elif os.path.isdir(name):  # noqa: PTH112
            self._add_all(name, self._walk(name, frozenset()), _folder_remedy(name))
        elif os.path.exists(name):  # noqa: PTH110
            self._add_named(name)
        else:
            matches = self._add_matches(name)
            if len(matches) > _MOST_MATCHES_LISTED:
                self.paths.append(str(Path(glob.escape(str(Path.cwd())), name)))
            else:
                self.paths += [str(Path(path).absolute()) for path in matches]
            return
        self.paths.append(name if name == "-" else str(Path(name).absolute()))

    def add_members(self, archive: InputFile, members: Iterable[Member]) -> None:
        """Add the files of an archive that a reader has opened."""
        self._add_all(archive.name, self._members(archive, members), _ARCHIVE_REMEDY)

    def _add_named(self, name: str) -> None:
        if _NOT_TEXT.fullmatch(suffix_of(name)) and not reader_for(suffix_of(name)):
            raise CorpusError(
                f"{name} is a {suffix_of(name)} file, which embzoo does not read. "
                "Unpack it, or export it as text or CSV."
            )
        if name.lower().endswith(".zip"):
            self._add_all(name, self._zipped(name), _ARCHIVE_REMEDY)
        else:
            self.files.append(InputFile.at(name))

    def _add_matches(self, pattern: str) -> list[str]:
        is_pattern = re.search(r"[*?[]", pattern) and "\0" not in pattern
        matches = glob.glob(pattern, recursive=True) if is_pattern else []  # noqa: PTH207
        if not matches:
            raise CorpusError(
                f"There is no file or folder {'that matches ' if is_pattern else ''}"
                f"{pattern[:200]!r}.{_hint(pattern)}"
            )
        before, asked = len(self.files), suffix_of(pattern)
        for name in sorted(matches, key=_order):
            if os.path.isdir(name):  # noqa: PTH112
                if "**" not in pattern:  # which has matched the folder's files already
                    self.files += self._walk(name, frozenset())
            else:
                self.files += self._entry(name, asked)
        if not any(kind.fullmatch(asked) for kind in _AUXILIARY):
            self.files[before:] = self._without_auxiliary(self.files[before:])
        self._check_some(pattern, self.files[before:])
        return list(dict.fromkeys(str(file.path) for file in self.files[before:]))

    def _add_all(self, name: str, found: Iterable[InputFile], remedy: str) -> None:
        """Add the files of a folder or an archive, if it is plain that all are meant."""
        files = sorted(found, key=lambda file: _order(file.name))
        self._check_some(name, files)
        for first, second in pairwise(files):
            if unpacked_name(first.name) == unpacked_name(second.name):
                raise CorpusError(f"{first.name} and {second.name} seem to be copies. {remedy}")
        files = self._without_auxiliary(files)
        kinds = {is_tabular(file): file.name for file in files if not is_archive(file)}
        if len(kinds) > 1:
            raise CorpusError(
                f"{name} holds both text ({kinds[False]}) and tables ({kinds[True]}). {remedy}"
            )
        self.files += files

    def _without_auxiliary(self, files: list[InputFile]) -> list[InputFile]:
        """A workbook beside texts, or the odd web page among many, is about the corpus."""
        is_workbook, is_page = (
            [bool(kind.fullmatch(file.suffix)) for file in files] for kind in _AUXILIARY
        )
        has_text = any(not (is_tabular(file) or is_archive(file)) for file in files)
        are_few = 5 * sum(is_page) < len(files) - sum(is_workbook)
        auxiliary = [
            (a and has_text) or (b and are_few) for a, b in zip(is_workbook, is_page, strict=True)
        ]
        self.left_out += [file.name for file in compress(files, auxiliary)]
        return [
            file for file, is_auxiliary in zip(files, auxiliary, strict=True) if not is_auxiliary
        ]

    def _check_some(self, name: str, files: list[InputFile]) -> None:
        if not files:
            strays = f" These were left out: {listed(self.left_out)}." if self.left_out else ""
            raise CorpusError(
                f"{name} holds no text files or tables.{strays} Name a file to have it read."
            )

    def _walk(self, folder: str, above: frozenset[str]) -> Iterator[InputFile]:
        real = os.path.realpath(folder)
        if real in above:
            return
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: _order(entry.name))
            for entry in entries:
                if entry.is_dir() and not is_ignored(entry.name):
                    yield from self._walk(entry.path, above | {real})
                else:
                    yield from self._entry(entry.path)
        except OSError as error:
            raise unreadable(error.filename or folder, error) from error

    def _entry(self, name: str, asked: str = "") -> Iterator[InputFile]:
        """A file that was not named itself. A pattern may have asked for its suffix."""
        base = os.path.basename(name)  # noqa: PTH119
        if base.lower().endswith(".zip") and not base.startswith("."):
            yield from self._zipped(name)
        elif _is_stray(base, asked) or _is_unfit(file := InputFile.at(name), asked):
            self.left_out.append(name)
        else:
            yield file

    def _zipped(self, path: str) -> Iterator[InputFile]:
        return self._members(InputFile(path, path), zip_members(path, self._archives))

    def _members(self, archive: InputFile, members: Iterable[Member]) -> Iterator[InputFile]:
        for member in sorted(members, key=lambda member: _order(member.name)):
            file = InputFile.within(archive.name, archive.path, member)
            if is_ignored(member.name) or _is_stray(member.name) or _is_unfit(file):
                self.left_out.append(file.name)
            else:
                yield file


def reader_for(suffix: str) -> type[Reader] | None:
    """The first reader, in the hook's order, that claims a suffix."""
    for reader in installed().readers.values():
        if suffix in reader.suffixes:
            return reader  # type: ignore[no-any-return]
    return None


def recognising_reader(head: bytes, tabular: bool = False) -> type[Reader] | None:
    """The first reader that claims a file by its start. Tabular ones only if they are asked for."""
    readers = installed().readers.values()
    return next((r for r in readers if tabular >= r.tabular and r().recognises(head)), None)


def is_tabular(file: InputFile) -> bool:
    return getattr(reader_for(file.suffix), "tabular", False)


def is_archive(file: InputFile) -> bool:
    return (reader := reader_for(file.suffix)) is not None and issubclass(reader, ArchiveReader)


def _is_unfit(file: InputFile, asked: str = "") -> bool:
    """Whether a file that was not named itself is a pipe, or XML that no reader takes."""
    if file.size is None or not file.suffix == ".xml" != asked or reader_for(file.suffix):
        return file.size is None
    with file.open() as opened:
        return not recognising_reader(opened.head)


def _hint(name: str) -> str:
    """What may have been meant by a name that is no path."""
    if re.fullmatch(r"[^\s|]*[/.*][^\W\d][^\s|]*", name):
        return ""
    if re.fullmatch(r"@\S+|\S*[-|]\S*", name):
        return " If that is a spec, put it before the corpus."
    return f" {TEXTS_REMEDY}"


def _is_stray(base: str, asked: str = "") -> bool:
    suffix = suffix_of(base)
    unfit = _NOT_TEXT.fullmatch(suffix) or (suffix != asked and _NOT_PROSE.fullmatch(suffix))
    return bool((unfit and not reader_for(suffix)) or is_ignored(base))


def _order(name: str) -> tuple[list[str], str]:
    """The same order on every system, in folders and in archives, compressed or not."""
    return unpacked_name(name).replace(os.sep, "/").split("/"), name


def _folder_remedy(folder: str) -> str:
    pattern = shlex.quote(str(Path(glob.escape(folder), "**", "*.txt")))
    return f"Choose the files with a pattern, such as {pattern}."
