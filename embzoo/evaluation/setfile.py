"""A test set's file as lines and as a table, however it was saved."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from embzoo.errors import DataError, warn
from embzoo.io.files import is_ignored, read_text, suffix_of, unpacked_name
from embzoo.io.tables import find_separator, trimmed_cells

MAX_TITLE_ROWS = 10
MAX_FILES = 1000
_SAMPLE_LINES = 200
_EMPTY = re.compile(r'[\s,;|"\x1a]*|"?#([\s#].*)?|```\w*|"?\d+"?([,;]"*){2,}')
_PADDING = ' \t,;|"'


class Line(NamedTuple):
    number: int
    text: str


class Row(NamedTuple):
    line: int
    cells: list[str]
    section: str

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class SetFile:
    """A text file without its empty lines and `# comments`. A folder's files are its sections."""

    def __init__(self, path: Path, encoding: str | None = None, answers: Path | None = None):
        self.path = path
        self._encoding = encoding
        self._answers = answers
        remedy = "Save it as UTF-8 text or CSV, or name its encoding with --set-encoding."
        self.lines: list[Line] = []
        self._starts: dict[int, Path] = {}
        for file in _files_in(path) if path.is_dir() else [path]:
            before = self.lines[-1].number if self.lines else 0
            self._starts[before] = file
            if file != path:
                self.lines.append(Line(before, f": {Path(unpacked_name(file.name)).stem}"))
            texts = normalize("NFC", read_text(file, encoding, remedy)).split("\n")
            lines = enumerate(texts, before + 1)
            self.lines += [Line(n, text.rstrip()) for n, text in lines if not _is_empty(text)]

    def error(self, line: int, message: str) -> DataError:
        before = max((start for start in self._starts if start < line), default=0)
        return DataError(f"{self._starts[before]}, line {line - before}: {message}")

    def answers(self) -> "SetFile":
        """The file of answers: the one given, or the one beside this with a matching name."""
        name = self.path.name.replace("question", "answer").replace(".qst", ".ans")
        beside = self.path.with_name(name)
        if self._answers is None and (beside == self.path or not beside.is_file()):
            raise DataError(
                f"{self.path} holds questions without their answers. "
                "Give both files, joined by a comma: --set QUESTIONS,ANSWERS"
            )
        return SetFile(self._answers or beside, self._encoding)

    @cached_property
    def delimiter(self) -> str | None:
        """What parts the cells of most lines; `None` for whitespace."""
        lines = [text for _, text in self.lines[:_SAMPLE_LINES] if not _section(text)]
        is_wide = 2 * sum(len(line.split()) > 2 for line in lines) > len(lines)
        return find_separator(lines, 3) or (None if is_wide else find_separator(lines, 2))

    @cached_property
    def rows(self) -> list[Row]:
        """The lines cut into cells. A line `: name` is no row, but names the section below it."""
        rows, section = [], ""
        for number, text in self.lines:
            if name := _section(text):
                section = name
            else:
                rows.append(Row(number, trimmed_cells(text, self.delimiter), section))
        return rows

    def header(self, fits: Callable[[list[str]], object]) -> tuple[list[str], list[Row]]:
        """The column names and the rows below them, or no names and all rows.

        Names are lower-cased, without spaces and punctuation. `fits` tells whether a row near the
        top holds them; what is above it is a title.
        """
        for place, row in enumerate(self.rows[:MAX_TITLE_ROWS]):
            names = [re.sub(r"[^\w*']|_", "", cell.lower()) for cell in row.cells]
            if fits(names) and not (place and row.section):
                return names, [r for r in self.rows[place + 1 :] if r.cells != row.cells]
        return [], self.rows

    def below_title(self, rows: list[Row], start: int) -> list[Row]:
        """The rows from `start` on. Those above are a title, unless a section has begun."""
        start = next((at for at, row in enumerate(rows[:start]) if row.section), start)
        if start:
            lines = ", ".join(str(row.line) for row in rows[:start])
            warn(f"{self.path}: taken as a title or header, not as items: line {lines}.")
        return rows[start:]


def find_columns(names: list[str], patterns: Iterable[str]) -> list[int] | None:
    """The first column whose name matches each pattern, or `None` if one is missing."""
    places: Mapping[str, int] = {name: names.index(name) for name in names[:1000]}
    found = [next((at for n, at in places.items() if re.fullmatch(p, n)), -1) for p in patterns]
    return None if -1 in found else found


def _files_in(folder: Path) -> list[Path]:
    files = (file for file in folder.rglob("*") if suffix_of(file.name) in (".txt", ".csv", ".tsv"))
    found = sorted(
        islice(
            (f for f in files if not is_ignored(f.relative_to(folder).as_posix())), MAX_FILES + 1
        )
    )
    if not 0 < len(found) <= MAX_FILES:
        raise DataError(f"{folder} must hold 1 to {MAX_FILES:,} .txt, .csv or .tsv files.")
    return found


def _is_empty(text: str) -> bool:
    return bool(_EMPTY.fullmatch(text.strip()))


def _section(text: str) -> str:
    found = re.fullmatch(r":(?: +(\w[^\t]*)|([\w-]+))", text.strip(_PADDING))
    return found[1] or found[2] if found else ""
