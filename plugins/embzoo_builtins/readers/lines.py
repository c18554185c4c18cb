"""Readers of formats that part sentences or cues by empty lines: CoNLL-U and subtitles."""

import html
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from embzoo.plugin import CorpusError
from embzoo.plugin.readers import OpenFile, Reader

_COLUMNS = {"text": "form", "form": "form", "lemma": "lemma"}
_CUE_TAG = re.compile(r"</?[a-zA-Z\d][^<>]{0,200}>")
_NO_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b")
_FAULTY_CUE = re.compile(r"(?m)^\s*\d+:\d\d[:.,]|\A\d+\s*\n\d")


def _blocks(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """The runs of lines that are not empty, each with the number of its first."""
    number = 1
    for is_empty, run in groupby(lines, str.isspace):
        block = list(run)
        if not is_empty:
            yield number, block
        number += len(block)


class Conllu(Reader):
    """The syntactic words of a treebank, or with `--text-column lemma` their lemmas.

    A document starts at each `# newdoc`; before the first, each sentence is one.
    """

    name = "conllu"
    suffixes = (".conllu", ".conllup")

    def recognises(self, head: bytes) -> bool:
        return bool(re.match(rb"(?:#.*\n|\s)*+1(-\d+)?(\t[^\t\n]+){9}\r?\n", head))

    def read(self, file: OpenFile, text_column: str | None) -> Iterator[dict[str, Any]]:
        if (field := _COLUMNS.get((text_column := text_column or "text").lower())) is None:
            raise CorpusError(
                f"For {file.name}, --text-column is form or lemma, not {text_column!r}."
            )
        record: dict[str, Any] = {}
        sentences: list[str] = []
        in_document = False
        for comments, sentence in _sentences(file, field):
            starts = "newdoc" in comments or "newdoc id" in comments
            if starts or not in_document:
                if sentences:
                    yield record | {text_column: "\n".join(sentences)}
                record = {re.sub(r"^(newdoc |meta::)", "", k): v for k, v in comments.items() if v}
                sentences, in_document = [], starts
            sentences.append(sentence)
        if sentences:
            yield record | {text_column: "\n".join(sentences)}


def _sentences(file: OpenFile, field: str) -> Iterator[tuple[dict[str, Any], str]]:
    from conllu.parser import DEFAULT_FIELDS, parse_comment_line

    columns = list(DEFAULT_FIELDS)
    for first, block in _blocks(file.lines()):
        comments, words = dict[str, Any](), []
        # The library's parser of word lines is slow, and lets a short one pass.
        for number, line in enumerate(block, first):
            if line[0] == "#":
                comments |= dict(parse_comment_line(line))
                columns = (comments.pop("global.columns", None) or "").lower().split() or columns
            elif len(cells := line.split("\t")) != len(columns) or field not in columns:
                raise CorpusError(
                    f"Line {number} of {file.name} does not have the {len(columns)} columns of "
                    f"CoNLL-U, parted by tabs: {line.strip()[:60]!r}. Mend it, or fetch it again."
                )
            elif cells[0].isdigit():  # neither a range nor an empty node
                word = cells[columns.index(field)].rstrip()
                words.append(cells[columns.index("form")] if word == "_" else word)
        yield {k: v for k, v in comments.items() if k != "text"}, " ".join(words)


class Subtitles(Reader):
    """SRT and WebVTT. A file is a document, and each cue a line of it."""

    name = "subtitles"
    suffixes = (".srt", ".vtt")

    def recognises(self, head: bytes) -> bool:
        return bool(re.match(rb"WEBVTT\b|\s*\d+\s+\d+:\d\d:\d\d[,.]\d+ *-->", head))

    def read(self, file: OpenFile, text_column: str | None) -> Iterator[dict[str, Any]]:
        from pysubs2 import SSAFile

        format = "vtt" if file.head.lstrip().startswith(b"WEBVTT") else "srt"
        cues = _cues(file)
        events = SSAFile.from_string("\n\n".join(cues.values()), format).events
        if len(events) != len(cues):
            faulty = (at for at, cue in cues.items() if len(SSAFile.from_string(cue, format)) != 1)
            raise _faulty_cue(file, next(faulty, 1))
        texts = [html.unescape(_CUE_TAG.sub("", event.plaintext)).split("\n") for event in events]
        if format == "vtt" and re.search(rb"<\d\d:\d\d[:.]", file.head):  # captions that roll up
            rows = (row for row, _ in groupby(r.strip() for t in texts for r in t if r.strip()))
            texts = [[row] for row in rows]
        yield {"text": "\n".join(map(" ".join, texts))}


def _cues(file: OpenFile) -> dict[int, str]:
    """Each cue from its times on, by line. The library would take names and notes for speech."""
    cues: dict[int, str] = {}
    for number, block in _blocks(file.text().splitlines(keepends=True)):
        starts = [at for at, line in enumerate(block) if "-->" in line]
        stops = [start - block[start - 1].strip().isdigit() for start in starts[1:]]
        for start, stop in zip(starts, [*stops, len(block)], strict=False):
            cues[number + start] = "".join(block[start:stop]).rstrip()
        if not starts and not _NO_CUE.match(text := "".join(block)):
            if not cues or _FAULTY_CUE.search(text):
                raise _faulty_cue(file, number)
            cues[next(reversed(cues))] += f"\n{text.rstrip()}"  # after an empty line in a cue
    # An empty tag keeps the library from taking a number that ends the text for the next cue's.
    return {
        line: f"{cue}{{}}" if cue[-1].isdigit() and "\n" in cue else cue
        for line, cue in cues.items()
    }


def _faulty_cue(file: OpenFile, line: int) -> CorpusError:
    return CorpusError(
        f"Line {line} of {file.name} starts no cue with times such as "
        "00:00:01,000 --> 00:00:02,500. Mend it, or fetch the file again."
    )
