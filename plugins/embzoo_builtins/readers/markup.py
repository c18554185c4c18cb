"""Readers of TEI, HTML and WikiExtractor's files."""

import html
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from embzoo.plugin import CorpusError
from embzoo.plugin.readers import MAX_CHARACTERS, OpenFile, Reader, mark_line_end_hyphens
from embzoo_builtins.readers.tables import json_records

_PROLOG = rb"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)*+"
_TEI_START = re.compile(rb"(?s)" + _PROLOG + rb"<(\w+:)?(TEI|teiCorpus)\b")
_HTML_START = re.compile(rb"(?is)\s*<!doctype html|" + _PROLOG + rb"<(html|head|body)[\s>]")
_WIKI_START = re.compile(rb'\s*<doc id="|\{"id": [^\n]{0,80}"url": [^\n]*"title": ')
_BREAK = "\u2029"  # the paragraph separator
_NO_BREAK = "\u2060\u2060"  # for a line break within a word
_BLOCK_BYTES = 1 << 16
_TEI_BLOCKS = {
    "p", "ab", "l", "lg", "head", "div", "item", "cell", "row", "speaker", "stage", "sp",
    "note", "label", "trailer", "closer", "opener", "dateline", "signed", "salute", "byline",
    "titlePart", "docAuthor", "docImprint", "castItem", "bibl", "epigraph", "u", "s", "text",
}  # fmt: skip
_TEI_FIELDS = {
    "title": ["titleStmt/title"],
    "author": ["titleStmt/author", "sourceDesc//author"],
    "date": [
        "creation//date",
        "correspAction/date",
        "bibl[@type='firstEdition']//date",
        "sourceDesc//date",
    ],
}
_HTML_BLOCKS = {
    "p", "br", "hr", "div", "li", "dt", "dd", "td", "th", "caption", "figcaption", "h1", "h2",
    "h3", "h4", "h5", "h6", "blockquote", "pre", "section", "article", "aside", "header",
    "footer", "main", "address", "summary", "option", "button", "label", "ul", "ol", "dl",
    "table", "form",
}  # fmt: skip
_HTML_HIDDEN = (
    "head", "title", "script", "style", "noscript", "template", "svg", "nav", "rt", "rp",
)  # fmt: skip


class Tei(Reader):
    """A document for each <TEI> element, with its header's title, author and date."""

    name = "tei"
    suffixes = (".tei",)
    binary = True

    def recognises(self, head: bytes) -> bool:
        return bool(_TEI_START.match(head))

    def read(self, file: OpenFile, text_column: str | None) -> Iterator[dict[str, Any]]:
        from lxml import etree

        # libxml2 limits how far the internal entities expand.
        parser = etree.XMLPullParser(
            tag=("{*}TEI", "{*}TEI.2"), encoding=file.encoding, resolve_entities="internal",
            no_network=True, remove_comments=True, remove_pis=True,
        )  # fmt: skip
        size = 0
        try:
            while block := file.stream.read(_BLOCK_BYTES):
                if (size := size + len(block)) > MAX_CHARACTERS:
                    raise CorpusError(f"{file.name} has a <TEI> of over {MAX_CHARACTERS:,} bytes.")
                parser.feed(block)
                for _, element in parser.read_events():
                    yield _tei_record(element)
                    element.clear()
                    size = 0
            parser.close()
        except etree.XMLSyntaxError as error:
            raise CorpusError(
                f"Line {error.lineno} of {file.name} is not XML that can be read: {error.msg}. "
                "Mend it; entities must be declared in the file itself."
            ) from error


def _tei_record(document: Any) -> dict[str, Any]:
    from lxml import etree

    for element in document.iter(etree.Element):
        element.tag = element.tag.rpartition("}")[2]
    record = {"id": document.get("{http://www.w3.org/XML/1998/namespace}id")}
    etree.strip_elements(document, "idno", with_tail=False)
    for field, paths in _TEI_FIELDS.items():
        found = (e for path in paths for e in document.iterfind(f"teiHeader//{path}"))
        record[field] = next(filter(None, map(_tei_value, found)), None)
    year = re.search(r"\d{4}", record["date"] or "")
    # Of an editor's alternatives, the corrected and regular reading stays.
    for unread in document.xpath("text//choice/*[self::sic or self::orig or self::abbr]"):
        unread.tag = "del"
    etree.strip_elements(document, "teiHeader", "del", "rdg", "fw", "figDesc", with_tail=False)
    for text in document.iterfind("text"):
        for note in list(text.iter("note")):  # which would interrupt its sentence
            etree.SubElement(text, "p").text = "".join(note.itertext())
            note.clear(keep_tail=True)
            note.tag = "pb"
    for element in document.iter("lb", "pb", "cb", "w", "pc"):
        if element.get("break") == "no":
            element.text = _NO_BREAK
        elif element.tag in ("w", "pc"):
            element.tail = f" {element.tail or ''}"
        elif not (element.tail or "").lstrip(" ").startswith("\n"):
            element.text = "\n" if element.tag == "lb" else ""
    text = _text(document.iterfind("text"), _TEI_BLOCKS)
    return {"text": text, **record, "year": year and int(year[0])}


def _tei_value(element: Any) -> str:
    names = [part.text or "" for tag in ("surname", "forename") for part in element.iter(tag)]
    value = ", ".join(names[:2]) or element.get("when") or "".join(element.itertext())
    return " ".join(value.split())


class Html(Reader):
    """A page as one document, without its scripts, styles and navigation."""

    name = "html"
    suffixes = (".html", ".htm", ".xhtml")

    def recognises(self, head: bytes) -> bool:
        return bool(_HTML_START.match(head))

    def read(self, file: OpenFile, text_column: str | None) -> Iterator[dict[str, Any]]:
        from lxml import etree

        parser = etree.HTMLParser(
            encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
        )
        page = etree.fromstring(file.text().encode() or b" ", parser)
        for error in parser.error_log.filter_from_fatals() if page is not None else ():
            raise CorpusError(f"Line {error.line} of {file.name} cannot be read: {error.message}")
        if page is not None:
            title = " ".join((page.findtext(".//title") or "").split())
            record = {"title": title or None, "language": page.get("lang")}
            for name in ("author", "date"):
                record[name] = page.xpath(f"string(//meta[@name='{name}']/@content)") or None
            etree.strip_elements(page, *_HTML_HIDDEN, with_tail=False)
            yield {"text": _text([page], _HTML_BLOCKS), **record}


def _text(elements: Iterable[Any], blocks: Collection[str]) -> str:
    """A line for each block. Line breaks in the source are only wrapping."""
    from lxml import etree

    pieces = []
    for root in elements:
        for event, element in etree.iterwalk(root, ("start", "end")):
            pieces.append(_BREAK if element.tag in blocks else "")
            pieces.append((element.text if event == "start" else element.tail) or "")
    unbroken = (part.strip().removesuffix("-") for part in "".join(pieces).split(_NO_BREAK))
    text = mark_line_end_hyphens("".join(unbroken).encode()).decode()
    return text.replace("\r", " ").replace("\n", " ").replace(_BREAK, "\n")


class WikiExtractor(Reader):
    """Articles between <doc> and </doc>, or as JSON. The text in them is not escaped as XML is."""

    name = "wikiextractor"

    def recognises(self, head: bytes) -> bool:
        return bool(_WIKI_START.match(head))

    def read(self, file: OpenFile, text_column: str | None) -> Iterator[dict[str, Any]]:
        if file.head.startswith(b"{"):
            yield from json_records(file.name, file.lines())
            return
        fields: dict[str, str] | None = None
        lines: list[str] = []
        number = 0
        for line in file.lines():
            number += 1
            if fields is None and line.startswith("<doc "):
                pairs = re.findall(r'(\w+)="(.*?)"(?= \w+="|\s*>\s*$)', line)
                fields = {name: html.unescape(value) for name, value in pairs}
            elif fields is not None and line.rstrip() == "</doc>":
                titled = bool(lines) and html.unescape(lines[0].strip()) == fields.get("title")
                text = html.unescape("".join(lines[titled:]))
                yield {**fields, "text": _LEFT_OVER.sub("", text)}
                fields, lines = None, []
            elif fields is not None and not line.startswith("<doc id="):
                lines.append(line)
            elif line.strip():
                break
        else:
            if fields is None:
                return
        raise CorpusError(
            f"Line {number} of {file.name} lies outside <doc> and </doc>, or in one that does not "
            "end. The file may be cut short: extract it again."
        )


_LEFT_OVER = re.compile(r"</?(a|ref|br|nowiki|templatestyles|\w+include|poem)\b[^<>\n]{0,999}>")
