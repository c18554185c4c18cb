"""Running text and token lists, against the obvious way to read them."""

import os
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import embzoo
from corpora import topic_lines
from embzoo.corpus import batches, encode
from embzoo.corpus.batches import MAX_TOKEN_BYTES
from embzoo.errors import CorpusError
from embzoo.io import files
from embzoo.runtime.job import Listener
from reading import PACKERS, content_hash, read, reference, texts, write

TEXT = "the café is open\nthe 東京 line\n\nlast one\n"
BLANKS = [chr(code) for code in range(0x3001) if chr(code).isspace()]
PARTS = st.sampled_from(["\n", "\r\n", "\r", " ", "\ufeff", "a", "é", "—", "😀", "\x01", "x" * 11])
ANY_TEXT = st.lists(PARTS | st.sampled_from(BLANKS), max_size=60).map("".join)


def use_batches_of(size, monkeypatch):
    for module in (encode, batches):
        monkeypatch.setattr(module, "BATCH_BYTES", size)
    monkeypatch.setattr(batches, "_NEAR_END", 7)


@settings(max_examples=250)
@given(
    ANY_TEXT,
    st.sampled_from(["line", "paragraph", "file"]),
    st.sampled_from([None, "utf-16"]),
    st.integers(1, 40),
)
def test_text_reads_the_same_in_batches_of_any_size(
    tmp_path, monkeypatch, text, unit, encoding, size
):
    use_batches_of(size, monkeypatch)
    text = text[: len(text) // 2] + "w" + text[len(text) // 2 :]
    path = write(tmp_path / "a.txt", text.encode(encoding or "utf-8"))
    documents, facts = read(path, unit=unit, encoding=encoding)
    assert documents == reference(text, unit)
    assert facts["counts"] == Counter(text.replace("\ufeff", " ").split())
    assert facts["documents"] == len(documents)


def test_exactly_pythons_whitespace_parts_tokens(tmp_path):
    codes = [code for code in range(1, 0x10100) if not 0xD800 <= code < 0xE000]
    text = " ".join(f"a{chr(code)}b" for code in codes)
    assert read(write(tmp_path / "a.txt", text))[0] == reference(text)


def test_chunks_that_share_a_start_or_an_end_stay_apart(tmp_path, monkeypatch):
    use_batches_of(4000, monkeypatch)
    words = [f"{'x' * a}{n}{'x' * b}" for a in range(18) for b in range(18) for n in range(30)]
    tokens = [*words, *np.random.default_rng(0).choice(words, 20_000).tolist()]
    path = write(tmp_path / "a.txt", " ".join(tokens))
    documents, facts = read(path, threads=8)
    assert documents == [[tokens]]
    assert facts["sha256"] == content_hash(path, threads=1)


@pytest.mark.parametrize("suffix", ["", *PACKERS])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_the_hash_ignores_compression_line_ends_and_byte_order_marks(tmp_path, suffix, end):
    plain = content_hash(write(tmp_path / "plain.txt", TEXT))
    first, rest = ("\ufeff" + part for part in TEXT.replace("\n", end).split(end, 1))
    parts = [write(tmp_path / f"{n}.txt{suffix}", part) for n, part in enumerate([first, rest])]
    assert content_hash(parts) == plain
    assert content_hash(write(tmp_path / f"joined{suffix}", first + end + rest)) == plain
    disguised = parts[1].rename(tmp_path / "no-suffix")
    assert content_hash([parts[0], disguised]) == plain


@pytest.mark.parametrize("unit", ["line", "paragraph", "file"])
def test_blank_space_at_the_edges_never_changes_the_hash(tmp_path, unit):
    forms = [f"{a}one two\nthree{b}" for a in ("", "\n \n") for b in ("", "\n", " \r\n\r\n")]
    assert len({content_hash(write(tmp_path / "a.txt", form), unit=unit) for form in forms}) == 1


def test_the_hash_follows_words_their_order_and_their_lines(tmp_path):
    forms = ["a b\nc", "a\nb c", "a b c", "b a\nc", "a b\nd", "a b\nc c"]
    assert len({content_hash(write(tmp_path / "a.txt", form)) for form in forms}) == len(forms)


def test_files_and_token_lists_give_one_model(tmp_path, corpus_file):
    packed = write(tmp_path / "a.xz", corpus_file.read_bytes().replace(b"\n", b"\r\n"))
    corpora = [corpus_file, packed, iter(topic_lines())]
    models = [embzoo.build("split|svd-d4", corpus, cache=False) for corpus in corpora]
    assert len({(model.id, model.vectors.tobytes()) for model in models}) == 1


def test_an_edit_is_seen_though_size_and_time_stay(tmp_path):
    path = write(tmp_path / "a.txt", "a b c\n")
    before, status = embzoo.build("min1|explicit", path), path.stat()
    os.utime(write(path, "a b d\n"), ns=(status.st_atime_ns, status.st_mtime_ns))
    assert (before.words, embzoo.build("min1|explicit", path).words) == ([*"abc"], [*"abd"])


def test_the_unit_is_recorded_and_never_served_from_anothers_cache(tmp_path):
    path = write(tmp_path / "a.txt", "a b\nc d\n\ne f\n")
    for unit, documents in [("line", 3), ("paragraph", 2), ("file", 1)]:
        corpus = embzoo.build("min1|explicit", path, unit=unit).manifest["corpus"]
        assert (corpus["unit"], corpus["documents"]) == (unit, documents)


def test_one_very_long_line_is_counted_in_full(tmp_path):
    ids = np.random.default_rng(0).integers(20, size=600_000)
    words = [f"w{n:02}" for n in range(20)]
    tokens = [words[n] for n in ids]
    counts = np.zeros((20, 20))
    for distance in (1, 2):
        np.add.at(counts, (ids[:-distance], ids[distance:]), 1)
    counts += counts.T
    expected = np.log(counts * counts.sum() / np.outer(counts.sum(0), counts.sum(0)))
    for corpus in (write(tmp_path / "a.txt", " ".join(tokens)), [tokens]):
        model = embzoo.build("split|win2|pmi|explicit", corpus, cache=False)
        order = [words.index(word) for word in model.words]
        assert np.allclose(model.vectors.toarray(), expected[np.ix_(order, order)], atol=1e-5)


@pytest.mark.parametrize("suffix", PACKERS)
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.9999])
def test_a_truncated_file_is_an_error_and_no_model(tmp_path, corpus_file, suffix, share):
    path = write(tmp_path / f"a.txt{suffix}", corpus_file.read_bytes())
    os.truncate(path, int(path.stat().st_size * share))
    with pytest.raises(CorpusError, match=f"a.txt{suffix}.*cut short"):
        embzoo.build("svd-d4", [corpus_file, path])
    assert embzoo.Registry().ids() == []


def test_a_large_xz_file_is_read_in_full_or_refused(tmp_path, corpus_file, monkeypatch):
    monkeypatch.setattr(files, "_LARGE_XZ_BYTES", 1)
    path = write(tmp_path / "a.xz", corpus_file.read_bytes())
    assert content_hash(path) == content_hash(corpus_file)
    os.truncate(path, path.stat().st_size - 1)
    with pytest.raises(CorpusError, match="cut short"):
        read(path)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["b.txt", "b.csv"])
def test_another_encoding_must_be_named(tmp_path, encoding, name):
    text = "text\nthe cafe’s open" if encoding == "cp1252" else "text\nplain ascii"
    path = write(tmp_path / name, text.encode(encoding))
    assert texts(path, encoding=encoding)[-1] == text.partition("\n")[2]
    with pytest.raises(CorpusError, match=f"{name} is not UTF-8.*--encoding"):
        read([write(tmp_path / "a.txt", "fine"), path, tmp_path / "a.txt"])


def test_a_faulty_byte_is_located(tmp_path):
    path = write(tmp_path / "a.txt", b"some words\n" * 200_000 + b"caf\xe9\n")
    with pytest.raises(CorpusError, match=r"0xE9 at offset 2,200,003, after .*caf'"):
        read(path)


def test_the_locale_and_the_composition_of_letters_do_not_matter(tmp_path):
    composed = embzoo.build("min1|explicit", write(tmp_path / "a.txt", "café au lait\nthé vert"))
    path = write(tmp_path / "é.txt", "cafe\u0301 au lait\nthe\u0301 vert")
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-X", "importtime", "-m", "embzoo", "build", "min1|explicit", path]
    done = subprocess.run(command, env=os.environ | plain, capture_output=True, check=True)
    decomposed = embzoo.load("latest")
    assert decomposed.id != composed.id and decomposed.words == composed.words
    assert (decomposed.vectors != composed.vectors).nnz == 0
    assert b"pandas" not in done.stderr and b"pyarrow" not in done.stderr


@pytest.mark.parametrize(
    ("spec", "text"), [("split", "<unk> a </s> <UNK>"), ("words", "हिन्दी น้ำ كَتَبَ")]
)
def test_special_tokens_and_combining_marks_are_ordinary(tmp_path, spec, text):
    model = embzoo.build(f"{spec}|min1|explicit", write(tmp_path / "a.txt", text))
    assert set(model.words) == set(text.split())


@pytest.mark.parametrize("before", [0, 5, 600_000])
def test_the_token_limit_is_exact_wherever_the_token_lies(tmp_path, before):
    start, longest = "a " * before, "x" * MAX_TOKEN_BYTES
    assert read(write(tmp_path / "a.txt", f"{start}{longest} b"))[1]["counts"][longest] == 1
    for corpus in (write(tmp_path / "a.txt", f"{start}{longest}x b"), [[longest + "x"]]):
        with pytest.raises(CorpusError, match="more than 1,048,576 bytes"):
            read(corpus)


def test_an_endless_token_is_refused_early():
    with pytest.raises(CorpusError, match="more than 1,048,576 bytes"):
        read("/dev/zero")


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_progress_follows_the_bytes_of_one_file(tmp_path, monkeypatch, suffix):
    use_batches_of(1 << 15, monkeypatch)
    shares, listener = [], Listener()
    listener.advanced = lambda share, _: shares.append(share)
    text = np.random.default_rng(0).bytes(1 << 21).hex(" ", 64)
    read(write(tmp_path / f"a.txt{suffix}", text), listener=listener)
    assert shares == sorted(shares) and shares[-1] == 1 and max(np.diff([0, *shares])) < 0.4


@given(st.lists(st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=15))))
def test_token_lists_are_kept_as_given(monkeypatch, lists):
    use_batches_of(20, monkeypatch)
    monkeypatch.setattr(batches, "_TOKENS_PER_PIECE", 3)
    lists = [*lists, ["new york", " "]]
    assert read(lists)[0] == [[list(filter(None, tokens))] for tokens in lists if any(tokens)]


def test_any_kind_of_sequence_holds_tokens():
    def reusing():
        buffer = []
        for word in "de":
            buffer[:] = [word]
            yield buffer

    assert texts([("a",), np.array(["b", "b"]), map(str.lower, "C")]) == ["a", "b b", "c"]
    assert texts(reusing()) == ["d", "e"]


@pytest.mark.parametrize(
    ("corpus", "message"),
    [
        (["the cat", "a dog"], "for t in texts"),
        (["cat", "dog"], "for t in texts"),
        (["is it a cat?", "a dog"], "for t in texts"),
        ([["cat"], "a dog"], r"'a dog' where a list of tokens belongs.*for t in texts"),
        ([b"the cat"], "where a list of tokens belongs"),
        ([["cat"], None], "None where a list"),
        ([{"cat", "dog"}], "where a list of tokens belongs"),
        ([["cat", None]], "None among its tokens"),
        ([[1, 2]], r"1 among its tokens.*str\(\)"),
        ([[["cat"]]], r"\['cat'\] among its tokens"),
        ([["a\0b"]], "NUL"),
        ([["\ud83d"]], "surrogate"),
        ([[], [""]], "empty"),
        ("", "no file or folder"),
        (7, "A corpus is a path"),
        ([__file__, ["cat"]], "mixes paths"),
    ],
)
def test_a_mistake_in_python_names_the_fix(corpus, message):
    with pytest.raises(CorpusError, match=message):
        read(corpus)
