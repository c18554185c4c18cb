"""Vectors from R, pandas, NumPy, model2vec, zip archives and Python; and sets of pairs."""

import json
import zipfile

import numpy as np
import pytest

import embzoo
from embzoo.errors import DataError, QueryError
from evalsets import model_of
from reading import write
from support import cli_json

WORDS = ["the", 'say "hi", now', "7", "café"]
VECTORS = np.arange(1, 13, dtype=np.float32).reshape(4, 3) / 8


def table(header, separator, quote='"', escaped='""', numbered="", decimal="."):
    rows = (
        numbered.format(n + 1)
        + separator.join(
            [
                quote + word.replace('"', escaped) + quote,
                *(str(v).replace(".", decimal) for v in row),
            ]
        )
        for n, (word, row) in enumerate(zip(WORDS, VECTORS, strict=True))
    )
    return "\r\n".join([*filter(None, [header]), *rows, ""])


def assert_whole(model):
    assert model.words == WORDS
    np.testing.assert_array_equal(model.vectors, VECTORS)


@pytest.mark.parametrize(
    "content",
    [
        table('"V1" "V2" "V3"', " ", escaped='\\"'),
        table("", " ", escaped='\\"'),
        table('"word" "X1" "X2" "X3"', " ", escaped='\\"', numbered='"{}" '),
        table('"","V1","V2","V3"', ","),
        table('"";"V1";"V2";"V3"', ";", decimal=","),
        table("word 0 1 2", " "),
        table(" 0 1 2", " "),
        table(",0,1,2", ","),
        table(",word,0,1,2", ",", numbered="{},"),
        table("\t0\t1\t2", "\t"),
        table("", ","),
    ],
)
@pytest.mark.parametrize("name", ["a.txt", "a.csv.gz"])
def test_tables_of_r_and_pandas(tmp_path, content, name):
    assert_whole(embzoo.import_vectors(write(tmp_path / name, content)))


def test_a_faulty_cell_is_named(tmp_path):
    with pytest.raises(DataError, match="line 3 has 'NA'"):
        embzoo.import_vectors(
            write(tmp_path / "a.csv", table(",0,1,2", ",").replace("0.625", "NA"))
        )


def test_from_python():
    import pandas as pd

    model = embzoo.import_vectors(WORDS, VECTORS.astype(float))
    assert_whole(model)
    given = [(WORDS, VECTORS), dict(zip(WORDS, VECTORS, strict=True)), pd.DataFrame(VECTORS, WORDS)]
    assert {embzoo.import_vectors(one).id for one in given} == {model.id}
    for words, vectors in [(WORDS[1:], VECTORS), (WORDS, VECTORS * np.nan), (VECTORS, None)]:
        with pytest.raises(DataError, match=r"row|words and an array"):
            embzoo.import_vectors(words, vectors)
    pytest.importorskip("gensim")
    assert embzoo.import_vectors(model.to_gensim()).id == model.id


@pytest.mark.parametrize("name", ["a.npz", "a.npy", "a.tsv", "a.tsv.gz", "folder"])
def test_what_is_exported_is_imported(tmp_path, name):
    model = embzoo.import_vectors(WORDS, VECTORS)
    other = tmp_path / "other"
    again = embzoo.import_vectors(model.export(tmp_path / name)[0], registry=other)
    assert again.words == WORDS and np.allclose(again.vectors, VECTORS)
    assert embzoo.Registry(other).discard_vectors(again.id)
    assert embzoo.rebuild(again.id, registry=other).identical
    assert embzoo.import_vectors(tmp_path / name, limit=2).words == WORDS[:2]


def test_sparse_rows_and_phrases_come_back(corpus_file, tmp_path):
    for spec, name in [("explicit", "a.npz"), ("phrases0.5|svd-d4", "folder")]:
        model = embzoo.build(spec, corpus_file)
        again = embzoo.import_vectors(model.export(tmp_path / name)[0])
        assert again.words == model.words and abs(again.vectors - model.vectors).max() < 1e-5


def test_a_matrix_beside_a_list_of_words(tmp_path):
    np.save(tmp_path / "a.npy", VECTORS.astype(np.float16))
    with pytest.raises(DataError, match=r"a\.words\.txt"):
        embzoo.import_vectors(tmp_path / "a.npy")
    write(tmp_path / "vocab.txt", "\r\n".join(f"{word} 5" for word in WORDS))
    assert_whole(embzoo.import_vectors(tmp_path / "a.npy"))
    np.save(tmp_path / "a.npy", np.array([{}]))
    with pytest.raises(DataError, match="pickles are never loaded"):
        embzoo.import_vectors(tmp_path / "a.npy")


def test_members_of_a_zip_archive(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        for name, content in {"README": "no", "meta.json": "{}", "v/50.txt": "a 1 2"}.items():
            archive.writestr(name, content)
    assert embzoo.import_vectors(path).words == ["a"]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("v/100.txt", "b 1 2\nc 3 4")
    with pytest.raises(DataError, match=r"v/50\.txt, v/100\.txt.*--member"):
        embzoo.import_vectors(path)
    manifest = cli_json("import", path, "--member", "100.txt", "--limit", 1)
    assert embzoo.load().words == ["b"] and embzoo.rebuild(manifest["id"]).identical


@pytest.mark.parametrize("name", ["a.txt", "a.bin"])
def test_a_limit_reads_no_further(tmp_path, name):
    [path] = embzoo.import_vectors(list("abcd"), VECTORS).export(tmp_path / name)
    path.write_bytes(path.read_bytes()[:-7])
    assert embzoo.import_vectors(path, limit=3).words == list("abc")
    with pytest.raises(DataError, match="above 0"):
        embzoo.import_vectors(path, limit=0)


@pytest.mark.parametrize("key", ["/c/en/{}", "{}_NOUN"])
def test_keys_with_a_prefix_or_tag_are_pointed_out(tmp_path, key):
    model = model_of(tmp_path, {key.format(w): [1, n] for n, w in enumerate(["queen", "king"])})
    with pytest.raises(KeyError, match=key.format("queen")):
        model["queen"]
    with pytest.raises(QueryError, match=key.format("queen")):
        embzoo.evaluate(model, write(tmp_path / "set.txt", "queen king 3\nking man 1\n"))


@pytest.fixture
def grid(tmp_path):
    """a3 is to b3 as a5 is to b5."""
    rows = np.hstack([np.tile(np.eye(12), (2, 1)), np.eye(2).repeat(12, 0)])
    return embzoo.import_vectors([f"{side}{n}" for side in "ab" for n in range(12)], rows)


def test_a_folder_of_bats_files(grid, tmp_path):
    write(
        tmp_path / "bats" / "1" / "I01 [right].txt", "".join(f"a{n}\tb{n}/zz\n" for n in range(12))
    )
    write(tmp_path / "bats" / "2" / "L01.txt", "a0\tb0\na1\tb7/b1\n")
    write(tmp_path / "bats" / "metadata.json", json.dumps({}))
    scores = embzoo.evaluate(grid, tmp_path / "bats")[0]
    assert scores["items"] == 12 * 11 + 2 and list(scores["sections"]) == ["I01 [right]", "L01"]
    assert scores["sections"]["I01 [right]"] == {"score": 1, "coverage": 1}
    write(tmp_path / "bats" / "2" / "L01.txt", "a0\tb0\n\na1\n")
    with pytest.raises(DataError, match=r"L01\.txt, line 3"):
        embzoo.evaluate(grid, tmp_path / "bats")


@pytest.mark.parametrize("header", ["", "word1,word2\n"])
def test_sets_as_spreadsheets_save_them(grid, tmp_path, header):
    pairs = write(tmp_path / "a.csv", header + "".join(f"a{n},b{n}\n" for n in range(12)))
    assert embzoo.evaluate(grid, pairs)[0]["score"] == 1
    rated = ",word1,word2,similarity\n" + "".join(f"{n},a0,b{n},{n}\n" for n in range(12))
    assert embzoo.evaluate(grid, write(tmp_path / "b.csv", rated + "12,,,\n"))[0]["items"] == 12
