"""Finding a corpus: folders, patterns, archives, pipes and names."""

import hashlib
import os
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import embzoo
from embzoo.corpus.sources import NAMED, find_source
from embzoo.errors import CorpusError, DataError, QueryError
from reading import PACKERS, content_hash, read, texts, write
from support import cli_json

FILES = {"a.txt.gz": "one", "a.txt.a": "two", "b/c.md": "three", "b.txt": "four", "wiki_00": "five"}
STRAYS = [".DS_Store", ".git/HEAD", "paper.PDF", "Thumbs.db", "README.md", "b.txt~", "b/x.html"]


@pytest.fixture
def folder(tmp_path):
    for name, text in (FILES | dict.fromkeys(STRAYS, "stray")).items():
        write(tmp_path / "texts" / name, text)
    return tmp_path / "texts"


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_a_folder_is_read_in_order_and_its_strays_are_reported(folder):
    (folder / "b" / "loop").symlink_to(folder)
    os.mkfifo(folder / "pipe")
    assert texts(folder) == list(FILES.values())
    source = find_source(folder)
    assert len(source.description["left_out"]) == len(STRAYS) + 1
    assert ".DS_Store" in source.notes[0]
    assert texts(folder / "README.md") == ["stray"]


def test_a_zip_archive_reads_as_its_folder_does(folder, tmp_path):
    members = {f"t/{name}": (folder / name).read_bytes() for name in [*STRAYS, *reversed(FILES)]}
    archive = zipped(tmp_path / "a.zip", members)
    assert content_hash(archive) == content_hash(folder) == content_hash(tmp_path / "*.zip")
    os.truncate(archive, archive.stat().st_size // 2)
    with pytest.raises(CorpusError, match="cut short"):
        read(archive)


def test_many_compressed_files_keep_their_order(tmp_path):
    for number, suffix in enumerate([*PACKERS, ""] * 6):
        write(tmp_path / f"{number:02}.txt{suffix}", f"{number}")
    assert texts(tmp_path, threads=3, unit="file") == list(map(str, range(30)))


def test_patterns(folder):
    assert texts(folder / "**") == texts(folder / "*") == list(FILES.values())
    assert texts([folder / "**" / "*.html", folder / "?.txt"]) == ["stray", "four"]
    assert find_source(folder / "?.txt").description["paths"] == [str(folder / "b.txt")]
    assert texts(write(folder / "[1].txt", "literal")) == ["literal"]


@pytest.mark.parametrize(
    ("name", "content", "given", "message"),
    [
        ("meta.csv", "a,b", "", r"both text .* and tables .*\*\.txt"),
        ("b.txt.xz", "four", "", "seem to be copies"),
        ("blob", b"\x00\x01", "", "blob is not UTF-8"),
        ("scan.txt", "%PDF-1.4 all ascii", "", "scan.txt is not plain text but a PDF"),
        ("rows", '{"text": "a b"}', "", "JSON.*--text-column"),
        ("x", "", "paper.PDF", "does not read"),
        ("x", "", "*.rst", "no file or folder that matches"),
        ("e/.hidden", "", "e", "holds no text files.*hidden"),
    ],
)
def test_what_may_not_be_the_corpus_is_refused(folder, name, content, given, message):
    write(folder / name, content)
    with pytest.raises(CorpusError, match=message):
        read(folder / given)


def test_a_pipe_is_read_once_and_never_cached(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    for text in ("a b c", "a b d"):
        writer = threading.Thread(target=pipe.write_text, args=[text], daemon=True)
        writer.start()
        assert embzoo.build("min1|explicit", pipe).words == text.split()


def test_standard_input_trains_as_fully_as_a_file(corpus_file, tmp_path):
    spec = "split|sgns-d8-epochs3"
    piped = cli_json("build", spec, "-", input=corpus_file.read_text())
    assert (piped["corpus"]["source"], piped["corpus"]["paths"]) == ("stdin", ["-"])
    lists = (line.split() for line in corpus_file.read_text().splitlines())
    for corpus in (corpus_file, lists):
        model = embzoo.build(spec, corpus, registry=tmp_path / "other", cache=False)
        assert (model.id, model.manifest["files"]) == (piped["id"], piped["files"])


def test_a_compressed_table_arrives_by_process_substitution():
    reader, writer = os.pipe()
    os.write(writer, PACKERS[".gz"](b"id;body\n1;a b\n"))
    os.close(writer)
    assert texts(f"/dev/fd/{reader}", text_column="body") == ["a b"]
    os.close(reader)


def test_the_command_passes_on_the_reading_options(tmp_path):
    path = write(tmp_path / "a.csv", "n,a,b\n1,x y,é f\n2,z z,g h\n".encode("cp1252"))
    options = {"text_column": "b", "encoding": "cp1252", "where": "n < 2"}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    manifest = cli_json("build", "min1|explicit", path, *flags)
    assert options.items() <= manifest["corpus"].items()
    assert embzoo.load(manifest["id"]).words == ["f", "é"]


def test_the_demo_corpus_has_years_presidents_and_parties():
    documents, facts = read(None, where="president = 'Lincoln'")
    assert len(documents) == 4 and len(documents[0]) > 1
    assert facts["sha256"] == content_hash(None, where="year between 1861 and 1864")
    assert read(None, where="party = 'Federalist'")[1]["documents"] == 4
    with pytest.raises(CorpusError, match=r"documents matches.*1790"):
        read(None, where="year < 1700")
    with pytest.raises(QueryError, match="Did you mean 'year'"):
        find_source(None, where="yeer > 1")


@pytest.mark.parametrize(
    ("corpus", "option", "value", "message"),
    [
        (None, "unit", "file", "does not apply to the demo"),
        (None, "text_column", "text", "--text-column does not apply"),
        ([["a"]], "encoding", "utf-8", "does not apply to token lists"),
        ([["a"]], "where", "a > 1", "does not apply"),
        ([{"text": "a"}], "unit", "line", "does not apply to a table"),
        ("text8", "where", "a > 1", "does not apply to text8"),
        ("a.txt", "where", "a > 1", "a.txt is plain text"),
        ("a.txt", "text_column", "body", "no column 'body'"),
        ("a.csv", "unit", "line", "each row is a document"),
        ("a.parquet", "encoding", "cp1252", "always UTF-8"),
        ("a.txt", "unit", "paragraphs", "Did you mean 'paragraph'"),
        ("a.txt", "encoding", "klingon", "no text encoding"),
        ("a.txt", "encoding", "hex", "no text encoding"),
    ],
)
def test_an_option_that_cannot_apply_is_an_error(
    tmp_path, monkeypatch, corpus, option, value, message
):
    monkeypatch.chdir(tmp_path)
    for name in ("a.txt", "a.csv", "a.parquet"):
        write(tmp_path / name, "text\nsome words\n")
    with pytest.raises(CorpusError, match=message):
        find_source(corpus, **{option: value})


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder on a loopback server, which stands in for the home of text8."""
    folder = tmp_path / "served"
    folder.mkdir()
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    url, md5 = f"http://127.0.0.1:{server.server_port}/text8.zip", hashlib.md5(b"a b").hexdigest()
    monkeypatch.setitem(NAMED, "text8", replace(NAMED["text8"], url=url, sha256=f"md5:{md5}"))
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path / "downloads")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("EMBZOO_DATA", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)
    yield folder
    server.shutdown()
    server.server_close()


def test_text8_is_downloaded_once_and_checked(served, tmp_path):
    with pytest.raises(DataError, match=r"Cannot get text8.*EMBZOO_DATA"):
        read("text8")
    zipped(served / "text8.zip", {"text8": "not it"})
    with pytest.raises(DataError, match="hash differs"):
        read("text8")
    zipped(served / "text8.zip", {"text8": "a b"})
    write(tmp_path / "downloads" / "text8", "a damaged copy")
    assert texts("text8") == ["a b"]
    (served / "text8.zip").unlink()
    assert texts(["text8"]) == ["a b"]


def test_a_local_text8_comes_first(served, tmp_path):
    copy = write(tmp_path / "data" / "deep" / "text8.xz", "a b")
    assert texts("text8") == ["a b"]
    write(copy, "not it")
    with pytest.raises(DataError, match="hash differs"):
        read("text8")
    write(tmp_path / "text8", "my own")
    assert texts("text8") == ["my own"]
