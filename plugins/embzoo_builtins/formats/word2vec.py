"""word2vec's and GloVe's formats. A file is read in one pass, into a memory-mapped embedding."""

import codecs
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

from embzoo.plugin import DataError, Embedding, Job
from embzoo.plugin.formats import VectorFile, VectorFormat, filled, note_duplicates
from embzoo_builtins.formats.arrays import open_packed, row_batches, text_lines
from embzoo_builtins.formats.layouts import (
    BINARY,
    CSV,
    GLOVE,
    MAX_DIMENSIONS,
    TEXT,
    FileLayout,
    find_layout,
)
from embzoo_builtins.formats.rows import (
    ParsedRows,
    ParseError,
    binary_rows,
    longest_line,
    shown,
    table_rows,
    text_rows,
    whole_lines,
)


class Word2VecText(VectorFormat):
    """It is tried last, and tells the formats of its family apart by their content."""

    name = TEXT
    suffixes: ClassVar[tuple[str, ...]] = (".txt", ".vec")
    forbidden = r"[ \t-\r]|\A\ufeff|\A\Z"
    packable = True

    def recognises(self, file: VectorFile) -> bool:
        return self.name == TEXT

    def read(self, file: VectorFile, job: Job) -> Embedding:
        return _Reading(**asdict(file)).read(job)

    def write(self, embedding: Embedding, path: Path) -> None:
        vectors = filled(embedding)
        with open_packed(path) as file:
            file.write(b"%d %d\n" % vectors.shape)
            file.writelines(text_lines(vectors, b" ", embedding.words))


class Word2VecBinary(Word2VecText):
    name = BINARY
    suffixes = (".bin",)

    def write(self, embedding: Embedding, path: Path) -> None:
        vectors = filled(embedding)
        with open_packed(path) as file:
            file.write(b"%d %d\n" % vectors.shape)
            for batch in row_batches(vectors):
                rows = zip(embedding.words[batch], vectors[batch], strict=True)
                file.write(b"".join(b"%b %b\n" % (word.encode(), row.data) for word, row in rows))


class GloveText(Word2VecText):
    name = GLOVE
    suffixes = (".glove",)

    def write(self, embedding: Embedding, path: Path) -> None:
        with open_packed(path) as file:
            file.writelines(text_lines(filled(embedding), b" ", embedding.words))


class Csv(Word2VecText):
    """A table with a word and its values in each row, as R and pandas write it."""

    name = CSV
    suffixes = (".csv",)

    def write(self, embedding: Embedding, path: Path) -> None:
        raise DataError("Vectors are not exported as CSV. Use a .tsv, .txt or .npz file.")


class _Reading(VectorFile):
    @property
    def _recoded(self) -> bool:
        """Whether spaces and digits differ from ASCII, so that more than keys needs decoding."""
        return " ".encode(self.encoding) != b" "

    def read(self, job: Job) -> Embedding:
        """Of equal keys, the first stays."""
        digest, unit, source = hashlib.sha256(), "line", self.input.blocks()
        try:
            blocks = _hashed(source, digest)
            if self._recoded:
                text = codecs.iterdecode(blocks, self.encoding, self.unicode_errors)
                blocks = map(str.encode, text)
            head = _head(blocks)
            layout = find_layout(head, self.format, self.suffix == ".bin")
            unit = "row" if layout.format == BINARY else "line"
            batches = _batches(chain([head[layout.start :]], blocks), layout, self.limit, job)
            embedding = self._gather(batches, layout, job)
        except ParseError as error:
            raise DataError(
                f"Cannot import {self.input.name}: {unit} {error.place} {error.what}."
            ) from None
        except UnicodeError as error:
            raise DataError(f"{self.path} is not {self.encoding}. Change --encoding.") from error
        finally:
            source.close()
        job.facts["format"] = layout.format
        job.facts.update({} if self.limit else {"sha256": digest.hexdigest()})
        return embedding

    def _gather(self, batches: Iterable[ParsedRows], layout: FileLayout, job: Job) -> Embedding:
        words: dict[str, None] = {}
        repeated: dict[str, None] = {}
        spool, seen = job.spool("f4"), 0
        last = 0 if layout.format == BINARY else layout.first_line - 1
        for rows in batches:
            if layout.rows is not None and seen + len(rows.keys) > layout.rows:
                what = f"is past the {layout.rows:,} rows that the header promises; correct that"
                raise ParseError(rows.places[layout.rows - seen], what)
            fresh = []
            for place, key in zip(rows.places, rows.keys, strict=True):
                word, last = self._decode(place, key), place
                fresh.append(word not in words)
                (words if fresh[-1] else repeated)[word] = None
            spool.append(rows.vectors if all(fresh) else rows.vectors[fresh])
            seen += len(fresh)
            job.progress(seen / layout.rows if layout.rows else 0, f"{seen:,} rows")
        vectors = spool.finish().reshape(len(words), layout.width)
        if layout.rows is not None and seen < min(layout.rows, self.limit or layout.rows):
            raise ParseError(
                last,
                f"ends the file, but the header promises {layout.rows:,} rows and there are "
                f"{seen:,}. Get the whole file, or correct the header",
            )
        note_duplicates(seen, seen - len(words), list(repeated), job)
        return Embedding(list(words), vectors)

    def _decode(self, place: int, key: bytes) -> str:
        encoding = "utf-8" if self._recoded else self.encoding
        try:
            return key.decode(encoding, self.unicode_errors)
        except UnicodeError:
            raise ParseError(
                place,
                f"has the key {shown(key)}, which is not {encoding}. Name the encoding with "
                "--encoding, or load it anyway with --unicode-errors replace",
            ) from None


def _hashed(blocks: Iterable[bytes], digest: Any) -> Iterator[bytes]:
    for block in blocks:
        digest.update(block)
        yield block


def _head(blocks: Iterator[bytes]) -> bytes:
    """Enough of a file to hold its header and first row."""
    head = b""
    for block in blocks:
        head += block
        if head.lstrip().count(b"\n") > 2 or len(head) > longest_line(MAX_DIMENSIONS):
            break
    return head


def _batches(
    blocks: Iterable[bytes], layout: FileLayout, limit: int | None, job: Job
) -> Iterator[ParsedRows]:
    if layout.format == BINARY:
        return binary_rows(blocks, layout.width, limit)
    if layout.returns_only:
        blocks = (block.replace(b"\r", b"\n") for block in blocks)
    lines = whole_lines(blocks, layout.first_line, layout.width, limit)
    if table := layout.table:
        return job.map(lambda batch: table_rows(*batch, layout.width, table), lines)
    return job.map(lambda batch: text_rows(*batch, layout.width), lines)
