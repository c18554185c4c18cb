"""Writes documents, each a list of lines, in every format that a reader takes."""

import io
import json
import tarfile
from html import escape

from reading import write

TEI = '<TEI xmlns="http://www.tei-c.org/ns/1.0"><teiHeader>{}</teiHeader><text>{}</text></TEI>'


def paragraphs(lines):
    return "".join(f"<p>{escape(line).replace(' ', chr(10), 1)}</p>" for line in lines)


def tei(folder, documents):
    each = "".join(TEI.format("<title>no</title>", paragraphs(lines)) for lines in documents)
    return write(folder / "a.xml", f'<?xml version="1.0"?>\n<teiCorpus>{each}</teiCorpus>')


def html(folder, documents):
    for n, lines in enumerate(documents):
        page = f"<html><head><title>no</title></head><script>no()</script>{paragraphs(lines)}"
        write(folder / f"{n:04}.html", page)
    return folder


def conllu(folder, documents):
    def sentence(line):
        words = enumerate(line.split(), 1)
        rows = (f"{n}\t{word}\tno\tNOUN\t_\tGender=Fem\t0\troot\t_\t_\n" for n, word in words)
        return f"# text = no\n{''.join(rows)}\n"

    each = (f"# newdoc id = {n}\n" + "".join(map(sentence, d)) for n, d in enumerate(documents))
    return write(folder / "a.conllu", "".join(each))


def srt(folder, documents):
    for n, lines in enumerate(documents):
        times = "00:00:01,000 --> 00:00:02,000"
        cues = (
            f"{at}\r\n{times}\r\n<i>{escape(text)}</i>\r\n\r\n" for at, text in enumerate(lines, 1)
        )
        write(folder / f"{n:04}.srt", "\ufeff" + "".join(cues))
    return folder


def vtt(folder, documents):
    for n, lines in enumerate(documents):
        times = "00:01.000 --> 00:02.000 align:start"
        cues = (f"NOTE no\n\nname\n{times}\n<v No>{escape(text)}\n\n" for text in lines)
        write(folder / f"{n:04}.vtt", "WEBVTT - no\n\n" + "".join(cues))
    return folder


def wikiextractor(folder, documents):
    each = (
        f'<doc id="{n}" url="http://a?curid={n}" title="No "{n}"">\nNo "{n}"\n\n'
        + escape("\n".join(lines))
        + "\n</doc>\n"
        for n, lines in enumerate(documents)
    )
    write(folder / "AA" / "wiki_00", "".join(each))
    return folder


def json_array(folder, documents):
    rows = [{"n": n, "text": "\n".join(lines)} for n, lines in enumerate(documents)]
    return write(folder / "a.json", json.dumps(rows, indent=1))


def workbook(path, **sheets):
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def excel(folder, documents):
    rows = [[n, "\n".join(lines)] for n, lines in enumerate(documents)]
    return workbook(folder / "a.xlsx", One=[["My title"], [], ["n", "text"], *rows])


def archive(path, members, mode="w:gz"):
    with tarfile.open(path, mode) as tar:
        for name, content in members.items():
            data, member = (
                content.encode() if isinstance(content, str) else content,
                tarfile.TarInfo(name),
            )
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return path


def tar(folder, documents):
    members = {f"./a/{n:04}.txt": "\n".join(lines) for n, lines in enumerate(documents)}
    return archive(folder / "a.tar.gz", dict(reversed(members.items())))


WRITERS = [tei, html, conllu, srt, vtt, wikiextractor, json_array, excel, tar]
