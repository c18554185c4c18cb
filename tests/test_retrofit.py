"""Retrofitting against its closed form, and lexicons as people write them."""

import gzip
import hashlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import embzoo
from embzoo.errors import DataError, EmbzooError, SpecError
from embzoo_builtins.postprocessors.retrofitting import read_lexicon
from vector_files import model_of, unit

LEXICON = "a b c\nb a\nc d é\né é a\n"
WORDS = ["a", "b", "c", "d", "é"]


def random_model(folder, words):
    vectors = np.random.default_rng(0).normal(size=(len(words), 40)).tolist()
    return model_of(folder, dict(zip(words, vectors, strict=True)))


def retrofit(model, folder, lexicon, options="", filename="lexicon.txt"):
    (folder / filename).write_bytes(lexicon.encode() if isinstance(lexicon, str) else lexicon)
    return embzoo.apply(model, f"retrofit-lexicon=[{folder / filename}]{options}")


def moved(model, child):
    changed = ~np.isclose(child.vectors, unit(model.vectors), atol=1e-6).all(1)
    assert child.words == model.words
    return {word for word, change in zip(model.words, changed, strict=True) if change}


@pytest.mark.parametrize("alpha", [1, 0.5])
def test_it_converges_to_the_linear_systems_solution(tmp_path, alpha):
    model = random_model(tmp_path, WORDS)
    # d heads no line, so it is its own only neighbour.
    links = [[0, 1, 1, 0, 0], [1, 0, 0, 0, 0], [0, 0, 0, 1, 1], [0, 0, 0, 1, 0], [1, 0, 0, 0, 1]]
    adjacency = links / np.sum(links, 1, keepdims=True)
    system = np.eye(5) - adjacency / (alpha + 1)
    solution = np.linalg.solve(system, unit(model.vectors) * alpha / (alpha + 1))
    child = retrofit(model, tmp_path, LEXICON, f"-alpha{alpha}-iterations50")
    np.testing.assert_allclose(child.vectors, solution, atol=1e-6)


def test_the_manifest_holds_hash_and_coverage(tmp_path):
    model = random_model(tmp_path, WORDS)
    child = retrofit(model, tmp_path, "a b unknown\nunknown c\n")
    digest = hashlib.sha256(b"a b unknown\nunknown c\n").hexdigest()
    assert child.manifest["stages"][-1]["files"] == {"lexicon": digest}
    facts = child.manifest["steps"][-1]["facts"]
    assert (facts["coverage"], facts["lexicon_words"], facts["lexicon_words_known"]) == (0.2, 4, 3)
    assert retrofit(model, tmp_path, "a c\n").id != child.id


SAME = {
    "repeated-heads": "a b\nb a a\nc d\na c b\né é a\nc é\nd\n",
    "windows": "\ufeff" + LEXICON.replace("\n", " \r\n\r\n"),
    "tabs": LEXICON.replace(" ", "\t"),
    "comment": "# a b, c and d\n" + LEXICON,
    "upper-case": LEXICON.upper(),
    "decomposed": LEXICON.replace("é", "e\u0301"),
    "sheet.csv": '"a","b","c"\nb,a,\nc,d,é\né,é,a\n,,\n',
    "semicolons.csv": LEXICON.replace(" ", "; "),
    "typed": "a: b, c\nb: a\nc: d, é\né: é, a\n",
    "typed-pairs": "a: b\na: c\nb: a\nc: d\nc: é\né: é, a\n",
    "tab-then-commas": "a\tb,c\nb\ta\nc\td,é\né\té,a\n",
    "packed.gz": gzip.compress(LEXICON.encode()),
}


@pytest.mark.parametrize("filename", SAME)
def test_every_spelling_gives_the_same_vectors(tmp_path, filename):
    model = random_model(tmp_path, WORDS)
    child = retrofit(model, tmp_path, SAME[filename], filename=filename)
    np.testing.assert_array_equal(child.vectors, retrofit(model, tmp_path, LEXICON).vectors)


def test_case_is_kept(tmp_path):
    model = random_model(tmp_path, ["Polish", "polish", "shine", "PARIS", "Paris", "Czech", "é"])
    assert moved(model, retrofit(model, tmp_path, "e\u0301 shine\nshine é\n")) == {"é", "shine"}
    child = retrofit(model, tmp_path, "polish shine\nPolish Czech\n")
    expected = (unit(model[["polish", "Polish"]]) + unit(model[["shine", "Czech"]])) / 2
    np.testing.assert_allclose(child[["polish", "Polish"]], expected, atol=1e-6)
    assert moved(model, retrofit(model, tmp_path, "polish shine\nparis czech\n")) == {
        "polish",
        "Paris",
    }
    assert moved(model, retrofit(model, tmp_path, "czech shine\nCzech\nshine Paris\n")) == {"shine"}


@pytest.mark.parametrize(
    ("lexicon", "message"),
    [
        ("x y\nz a\n", "links no two words.* 1 of its 4"),
        ("a a\n", "links no two"),
        ("", "links no two"),
        (LEXICON.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_useless_lexicon_is_an_error(tmp_path, lexicon, message):
    with pytest.raises(DataError, match=message):
        retrofit(random_model(tmp_path, WORDS), tmp_path, lexicon)


@pytest.mark.parametrize("packing", [".gz", ".bz2"])
def test_a_broken_packed_lexicon_is_our_error(tmp_path, packing):
    damaged = gzip.compress(LEXICON.encode())[:12] + b"\xff" * 40
    with pytest.raises(EmbzooError, match="lexicon"):
        retrofit(random_model(tmp_path, WORDS), tmp_path, damaged, filename=f"lexicon{packing}")


def test_contexts_cannot_be_added_afterwards(corpus_file, tmp_path):
    child = retrofit(embzoo.build("svd-d4", corpus_file), tmp_path, "t0w0 t1w0\n")
    with pytest.raises(SpecError, match="before retrofit"):
        embzoo.apply(child, "w+c")


@given(st.binary() | st.text(' \n\r\t,;:"#ab\0').map(str.encode))
def test_any_bytes_give_entries_or_our_error(tmp_path, content):
    (tmp_path / "any").write_bytes(content)
    with suppress(DataError):
        assert all(entry and all(entry) for entry in read_lexicon(tmp_path / "any"))


@pytest.mark.parametrize(("name", "pair"), [("ppdb", "happy glad"), ("framenet", "walk run")])
def test_named_lexicons(data, tmp_path, name, pair):
    model = random_model(tmp_path, pair.split())
    child = embzoo.apply(model, f"retrofit-lexicon={name}")
    assert child.similarity(*model.words) > model.similarity(*model.words) + 0.3


def test_a_damaged_lexicon_is_a_clear_error(tmp_path):
    (tmp_path / "lexicon.xz").write_bytes(b"\xfd7zXZ\0" + b"damaged" * 9)
    with pytest.raises(DataError, match="cut short or damaged"):
        embzoo.build(f"svd|retrofit-lexicon=[{tmp_path / 'lexicon.xz'}]")
