"""Marked-up text, treebanks, subtitles, archives and workbooks."""

import gzip
import io
import json
import tarfile
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import embzoo
import formats
from embzoo.errors import CorpusError, QueryError
from formats import TEI, archive, workbook
from reading import read, texts, write

WORD = st.text("abÉ語א1<>&'\".,", min_size=1, max_size=5).map("w{}".format)
LINE = st.lists(WORD, min_size=1, max_size=4).map(" ".join)
DOCUMENTS = st.lists(st.lists(LINE, min_size=1, max_size=3), min_size=1, max_size=3)
ROW = "{}\t{}\t{}\t_\t_\t_\t_\t_\t_\t_\n".format


@pytest.mark.parametrize("writer", formats.WRITERS)
@settings(max_examples=20)
@given(documents=DOCUMENTS)
def test_a_format_gives_the_plain_text(writer, documents):
    if writer is formats.wikiextractor:  # it drops what is left of <a> and <br>
        documents = [[line.replace("<", "") for line in lines] for lines in documents]
    with tempfile.TemporaryDirectory() as folder:
        options = {"unit": "file"} if writer is formats.tar else {}
        assert texts(writer(Path(folder), documents), **options) == list(map("\n".join, documents))


@pytest.mark.parametrize("writer", formats.WRITERS[:6])
def test_the_content_tells_a_format_under_any_name(writer, tmp_path):
    made = writer(tmp_path / "a", [["one two", "three"]])
    file = made if made.is_file() else next(f for f in made.rglob("*") if f.is_file())
    assert texts(write(tmp_path / "b.txt.gz", file.read_bytes())) == ["one two\nthree"]


def test_tei_keeps_the_author_s_text_and_the_header_as_metadata(tmp_path):
    header = (
        "<fileDesc><titleStmt><title>Rain</title><author>Ida <idno>7</idno></author></titleStmt>"
        '<sourceDesc><bibl><date when="{}-02-01"/></bibl></sourceDesc></fileDesc>'
    )
    body = (
        "<p>A <hi>gr</hi>eat<note>a note</note> <choice><sic>teh</sic><corr>the</corr></choice> "
        'govern<lb break="no"/>\nment<fw>12</fw> of mem-<lb/>\nbers<lb/>here</p>'
        "<l>one</l><l>two</l>"
    )
    for year in (1850, 1950):
        write(tmp_path / "a" / f"{year}.xml", TEI.format(header.format(year), body))
    write(tmp_path / "a" / "schema.xml", "<?xml version='1.0'?><schema>no</schema>")
    wanted = ["A great the government of members here\none\ntwo\na note"]
    assert (
        texts(tmp_path / "a", where="year < 1900 and author = 'Ida' and title = 'Rain'") == wanted
    )
    with pytest.raises(QueryError, match="Did you mean 'year'"):
        texts(tmp_path / "a", where="yaer = 1")


def test_entities_reach_neither_other_files_nor_all_memory(tmp_path):
    secret = write(tmp_path / "secret.txt", "secret")
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    for declared in (f'<!ENTITY e10 SYSTEM "{secret.as_uri()}">', f'<!ENTITY e0 "ha">{levels}'):
        path = write(tmp_path / "a.xml", f"<!DOCTYPE TEI [{declared}]>" + TEI.format("", "&e10;"))
        with pytest.raises(CorpusError, match=r"Line \d+ of .*a\.xml"):
            texts(path)
    path = write(tmp_path / "a.xml", '<!DOCTYPE TEI [<!ENTITY e "é">]>' + TEI.format("", "caf&e;"))
    assert texts(path) == ["café"]


def test_a_treebank_gives_words_or_lemmas(tmp_path):
    rows = ROW("1-2", "du", "_"), ROW(1, "de", "de"), ROW(2, "le", "le"), ROW("2.1", "no", "no")
    path = write(tmp_path / "a.conllu", f"# sent_id = 1\n{''.join(rows)}\n{ROW(1, 'vins', 'vin')}")
    assert texts(path) == ["de le", "vins"]
    assert texts(path, text_column="lemma") == ["de le", "vin"]
    assert texts(path, where="sent_id = 1") == ["de le"]


def test_a_cue_is_one_line_and_captions_that_roll_up_count_once(tmp_path):
    times = "00:00:01,000 --> 00:00:02,000"
    path = write(tmp_path / "a.srt", f"1\n{times}\n{{\\an8}}in\n1984\n2\n{times}\nso\n\non\n")
    assert texts(path) == ["in 1984\nso on"]
    times = times.replace(",", ".")
    cues = f"WEBVTT\n\n{times}\none<00:00:01.500><c> two</c>\n\n{times}\none two\nthree\n"
    assert texts(write(tmp_path / "a.vtt", cues)) == ["one two\nthree"]


@pytest.mark.parametrize(
    ("name", "content", "place"),
    [
        ("a.xml", TEI.format("", "<p>one\n\n</l>"), "Line 3"),
        ("a.xml", TEI.format("", "\n<p>one</p>")[:-9], "Line 2"),
        ("a.html", "<div>" * 3000 + "one", "Line 1"),
        ("a.conllu", ROW(1, "a", "a") + "2\tb\tb", "Line 2"),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\none\n\n2\n00:00:0", "Line 5"),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\none\n\n2\n00:00:03,000 --> 0\nb", "Line 6"),
        ("wiki_00", '<doc id="1" title="a">\none\n</doc>\n<doc id="2" title="b">\ntwo', "Line 5"),
        ("a.json", '[{"text": "one two"}, {"text": "thr', "after item 1"),
        ("a.xlsx", "PK\3\4 no workbook", "damaged"),
        ("a.tar", "no archive" * 100, "at its start"),
    ],
)
def test_damage_is_named_and_stores_nothing(tmp_path, name, content, place):
    with pytest.raises(CorpusError, match=place) as raised:
        embzoo.build("min1|explicit", write(tmp_path / name, content))
    assert name in str(raised.value) and not embzoo.Registry().ids()


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ('<mediawiki xmlns="x"><page><text>&lt;ref&gt;', "WikiExtractor"),
        ('<?xml version="1.0"?>\n<corpus>one', "Extract its text"),
        ('<corpus>\n<s id="1">one two</s>', "Extract its text"),
        (r"{\rtf1\ansi one", "pandoc"),
    ],
)
def test_other_markup_is_refused(tmp_path, content, advice):
    for name in ("a.xml", "a.txt"):
        with pytest.raises(CorpusError, match=advice):
            texts(write(tmp_path / name, content))
    assert len(texts(write(tmp_path / "a.txt", "<s> a <unk> </s>\n<s> b </s>"))) == 2


def test_an_archive_is_read_like_its_folder(tmp_path):
    members = {"b/2.txt.gz": gzip.compress(b"two"), "a/1.txt": "one", "README": "no", "a.png": "no"}
    path = archive(tmp_path / "a.tgz", members | {"../3.txt": "no"})
    for name, content in members.items():
        write(tmp_path / "folder" / name, gzip.decompress(content) if "gz" in name else content)
    for corpus in (path, tmp_path / "folder"):
        assert texts(corpus) == ["one", "two"]
        assert (
            texts(corpus, where="folder = 'b'") == texts(corpus, where="file like '2%'") == ["two"]
        )
    assert not (tmp_path.parent / "3.txt").exists()


def test_an_archive_s_links_are_not_followed_and_its_end_is_checked(tmp_path):
    path = archive(tmp_path / "a.tar", {"1.txt": "one", "2.txt": "two"}, "w")
    with tarfile.open(path, "a") as tar:
        link = tarfile.TarInfo("3.txt")
        link.type, link.linkname = tarfile.SYMTYPE, str(write(tmp_path / "secret.txt", "secret"))
        tar.addfile(link)
    assert texts(path) == ["one", "two"]
    with pytest.raises(CorpusError, match=r"after 1\.txt"):
        texts(write(tmp_path / "cut.tar", path.read_bytes()[:1024]))
    with tarfile.open(path, "w") as tar:
        member = tarfile.TarInfo("1.txt")
        member.pax_headers = {"comment": "x" * 100_000}
        tar.addfile(member, io.BytesIO())
    with pytest.raises(CorpusError, match="header of over"):
        texts(path)


def test_one_error_lists_the_files_of_another_encoding(tmp_path):
    members = {f"{n}.txt": f"café {n}".encode("cp1252") if n % 2 else b"tea" for n in range(6)}
    path = archive(tmp_path / "a.tar.gz", members)
    with pytest.raises(CorpusError, match=r"3 files.*1\.txt.*3\.txt.*5\.txt.*--encoding"):
        texts(path)
    assert texts(path, encoding="cp1252")[:2] == ["tea", "café 1"]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "value",
    [
        ["a b", "c d"],
        [{"text": "a b"}, {"text": "c d"}],
        {"data": [{"text": "a b"}, {"text": "c d"}]},
    ],
)
def test_json_as_people_save_it(tmp_path, value, indent):
    assert texts(write(tmp_path / "a.json", json.dumps(value, indent=indent))) == ["a b", "c d"]


def test_a_list_of_paragraphs_is_text_and_a_basket_is_not(tmp_path):
    rows = [{"text": ["It rained all day.", "Nobody came."]}]
    assert read(rows)[0] == [[["It", "rained", "all", "day."], ["Nobody", "came."]]]
    basket = ["RED HANGING HEART LIGHT HOLDER", "New York"]
    assert read([{"text": basket}] * 3)[0] == [[basket]] * 3


def test_every_sheet_with_the_column_is_read(tmp_path):
    about = [["Name", "Role"], ["Ida Berg", "typed it all in"]]
    sheets = {f"Y{n}": [["id", "Body"], [n, f"text of year {n}"]] for n in (1, 2)}
    path = workbook(tmp_path / "a.xlsx", About=about, **sheets)
    assert texts(path, text_column="body") == ["text of year 1", "text of year 2"]
    assert texts(path, text_column="body", where="sheet = 'Y2' and id = 2") == ["text of year 2"]
    with pytest.raises(CorpusError, match=r"--text-column.*About has Name"):
        texts(path)
    write(tmp_path / "a.txt", "one")
    assert texts(tmp_path) == ["one"]


@pytest.mark.parametrize(
    ("name", "commonest"),
    [
        ("FRA00101_Adam.xml", {"de", "la", "le", "et", "l"}),
        ("fr_sequoia-ud-dev.conllu.gz", {"de", "la", "le", "et", "l"}),
        ("tr_imst-ud-dev.conllu.gz", {"bir", "ve", "bu"}),
        ("he_iahltwiki-ud-dev.conllu.gz", {"ה", "ב", "של"}),
    ],
)
def test_real_samples_give_words_of_their_language(data, name, commonest):
    words = embzoo.build("explicit", data / "formats" / name).words
    assert commonest <= set(words[:12]) and not {"p", "gender", "sing", "noun"} & set(words)
