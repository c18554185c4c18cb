"""Reading test sets, as they are published and as people save them."""

import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from embzoo.errors import DataError
from embzoo.evaluation.sets import load_suite, named_sets, suites
from embzoo.evaluation.task import Policy
from evalsets import write

PAIRS = [("cat", "dog"), ("sun", "moon"), ("car", "idea")]
RATINGS = [7.5, 6.0, 0.25]
QUESTIONS = [("man", "king", "woman", "queen"), ("go", "went", "see", "saw")]
CHOICES = [("big", "large", "red", "slow"), ("quick", "fast", "tall", "wet")]


def read(path, **options):
    return load_suite([path], Policy(), **options).sets[0]


@pytest.mark.parametrize(
    "text",
    [
        "cat\tdog\t7.5\nsun\tmoon\t6\ncar\tidea\t0.25\n",
        "cat dog 7.5\r\nsun  moon 6.0\r\n\r\ncar\tidea .25",
        "cat dog 7,5\rsun moon 6\rcar idea 0,25\r",
        "\ufeffWord 1,Word 2,Human (mean)\ncat,dog,7.5\nsun,moon,6\ncar,idea,0.25\n,,\n",
        "My pairs;;\n\nWort;Partner;Wert\ncat;dog;7,5\nsun;moon;6\ncar;idea;0,25\n",
        '# made up\n"cat", "dog", "7,5"\n"sun", "moon", "6"\n"car", "idea", "0,25"\n',
        "Pairs of 2024\nword1 word2 sim\ncat dog 7.5\nsun moon 6\ncar idea 0.25\n",
        ",word1,word2,sd,score\n0,cat,dog,1,7.5\n1,sun,moon,2,6\n2,car,idea,1,0.25\n",
        "score\tleft\tright\n7.5\tcat\tdog\n6\tsun\tmoon\n0.25\tcar\tidea\n",
        "1\tcat\tdog\t7.5\n2\tsun\tmoon\t6\n3\tcar\tidea\t0.25\n",
        "cat-n dog-n 7.5\nsun-n moon-v 6\ncar-j idea-n 0.25\n",
        "cat\tdog\t7.5\t7\t8\nsun\tmoon\t6\t6\t5\t7\ncar\tidea\t0.25\t0\n",
        "cat\tdog\tN\t7.5\tSYN\nsun\tmoon\tN\t6\tNONE\ncar\tidea\tN\t0.25\tNONE\n",
    ],
)
def test_layouts_of_similarity(tmp_path, text):
    found = read(write(tmp_path / "pairs.txt", text))
    assert (found.task.name, found.items.words, found.items.ratings) == (
        "similarity",
        PAIRS,
        RATINGS,
    )


@pytest.mark.parametrize(
    ("text", "sections"),
    [
        ("man king woman queen\ngo went see saw\n", None),
        (": royal\nman king woman queen\n\n: past tense\ngo went see saw", ["royal", "past tense"]),
        ("Analogies\nA;A*;B;B*\nman;king;woman;queen\ngo;went;see;saw\n", None),
        (
            ",type,word1,word2,word3,target\n0,N,man,king,woman,queen\n1,V,go,went,see,saw",
            ["N", "V"],
        ),
        ("N\tman\tking\twoman\tqueen\nN\tgo\twent\tsee\tsaw\n", ["N", "N"]),
    ],
)
def test_layouts_of_analogies(tmp_path, text, sections):
    found = read(write(tmp_path / "questions.txt", text))
    assert (found.task.name, found.items.words, found.items.sections) == (
        "analogy",
        QUESTIONS,
        sections,
    )


def test_layouts_of_synonyms(tmp_path):
    blocks = "1.\tbig\na.\tred\nb.\tlarge\nc.\tslow\n\n2.\tquick\na.\ttall\nb.\twet\nc.\tfast\n"
    questions = write(tmp_path / "toefl.qst", blocks)
    with pytest.raises(DataError, match="without their answers"):
        read(questions)
    key = write(tmp_path / "key.txt", "1\t(a,b,c)\t2\tb\n\n2\t(a,b,c)\t3\tc\n")
    assert read(f"{questions},{key}").items.words == CHOICES
    key.rename(tmp_path / "toefl.ans")
    table = write(
        tmp_path / "t.csv", "word,a,b,c,answer\nbig,red,large,slow,B\nquick,tall,wet,fast,fast"
    )
    for path in (questions, table):
        assert (read(path).task.name, read(path).items.words) == ("synonyms", CHOICES)
    write(tmp_path / "toefl.ans", ",Answer,ID,note\n0,c,2,hard\n1,b,1.0,easy\n")
    assert read(questions).items.words == CHOICES
    write(tmp_path / "toefl.ans", "1\tb\n")
    with pytest.raises(DataError, match=r"line 6: the answer .* missing"):
        read(questions)


def test_keys_that_look_like_numbers_or_comments_are_words(tmp_path):
    found = read(write(tmp_path / "items.txt", "1001 007 3.5\n1002 7 1\n"))
    assert found.items.words == [("1001", "007"), ("1002", "7")]
    found = read(write(tmp_path / "tags.txt", "#cats\t#dogs\t3\n#sun\tmoon\t1\n"))
    assert found.items.words == [("#cats", "#dogs"), ("#sun", "moon")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is no test set"),
        ("<html>\n<p>Not found</p>\n</html>", "is no test set"),
        ("a\tb\t1\nc\td\thigh\ne\tf\t3\n", "line 2: the rating 'high' is no number"),
        ("a\tb\tNA\nc\td\t2\ne\tf\t3\n", "line 1: the rating 'NA' is no number"),
        ("a\tb\t#DIV/0!\nc\td\t2\ne\tf\t3\n", "line 1: the rating '#DIV/0!' is no number"),
        ("type,word1,word2,target\nN,k,l,m\nN,o,p,q\n", "is no test set"),
        ("a\tb\t\nc\td\t2\ne\tf\t3\n", "line 1: the rating '' is no number"),
        ("a\tb\t1\nc\t\t2\ne\tf\t3\n", "line 2: a word is missing"),
        ("a\tb\t1.5\nc\td\t1,200\ne\tf\t3\n", "line 2: the comma in the rating is ambiguous"),
        ("a,b,7,5\nc,d,6\ne,f,0,25\n", "line 1: the comma in the rating is ambiguous"),
        ("word1,word2,ann,bob\na,b,1,2\nc,d,2,2\n", "Name the one to use `score`"),
        ("k l m n\no p q\nr s t u\n", "line 2: this is not a question"),
        ("k l m n\nnew york p q r\nr s t u\n", "line 2: this is not a question"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        read(write(tmp_path / "set.txt", text))


def test_encodings_and_compression(tmp_path):
    text, path = "café\tthé\t1\nété\thiver\t2\n", tmp_path / "set.txt"
    (tmp_path / "set.txt.gz").write_bytes(gzip.compress(text.encode()))
    packed = read(tmp_path / "set.txt.gz")
    assert (packed.name, packed.items.words[0]) == ("set", ("café", "thé"))
    for encoding in ("utf-16", "cp1252"):
        path.write_text(text, encoding)
        with pytest.raises(DataError, match="--set-encoding"):
            read(path)
        assert read(path, encoding=encoding).sha256 == packed.sha256


def test_an_overlong_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("embzoo.io.files.MAX_CHARACTERS", 100)
    with pytest.raises(DataError, match="too long"):
        read(write(tmp_path / "set.txt", "a b 1\n" * 20))


def test_own_files_never_take_the_name_of_another_set(tmp_path):
    (tmp_path / "b").mkdir()
    paths = [tmp_path / "men.txt", tmp_path / "=My Set.csv", tmp_path / "b" / "my set.txt"]
    for place, path in enumerate(paths):
        write(path, f"a b 1\nc d {place}\n")
    men, first, second = (one.name for one in load_suite(paths, Policy()).sets)
    assert (men[:4], first, second[:7]) == ("men_", "my_set", "my_set_")


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(DataError, match="Did you mean 'simlex'"):
        read("simlx")


def test_published_layouts_agree(data):
    folder = data / "evalsets"
    for name, *files in [
        ("ws353", "ws353.txt", "wordsim353.tsv", "wordsim353_combined.csv"),
        ("rare", "luong_rare.txt", "rw.txt"),
        ("msr", "msr.txt", "msr.csv"),
        ("msr_scc", "msr_scc_questions.csv"),
    ]:
        assert {read(folder / file).sha256 for file in files} == {read(name).sha256}
    lemmas = read(folder / "MEN_dataset_lemma_form_full").items
    assert (lemmas.words[0], lemmas.ratings[0], len(lemmas.words)) == (
        ("sun", "sunlight"),
        50,
        3000,
    )
    assert len(set(read(folder / "msr.csv").items.sections)) == 16


def test_named_sets_have_their_published_sizes(data):
    sets = {one.name: one.items for one in load_suite(named_sets(), Policy()).sets}
    sizes = [len(sets[name].words) for name in suites()["paper"]]
    assert sizes == [203, 252, 3000, 287, 2034, 999, 19544, 8000]
    assert (sets["simlex"].ratings[0], sets["simverb"].ratings[0]) == (1.58, 6.81)
    assert len(set(sets["google_phrases"].sections)) == 5
    assert sets["msr_scc"].words[0][1] == "residing"


PIECES = ["word1", "word2", "score", "a", "b", "answer", "question", "___", "cat"]
PIECES += ["7,5", "1", "1.", "a.", "b.", "1e999", *'²:#",;|']


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*PIECES, *" \t\n\r" * 4]), max_size=50).map("".join).map(str.encode)
    | st.lists(st.lists(st.sampled_from(PIECES), min_size=2, max_size=5).map("\t".join))
    .map("\n".join)
    .map(str.encode)
    | st.binary()
)
def test_any_file_gives_items_or_our_error(tmp_path, content):
    (tmp_path / "set").write_bytes(content)
    try:
        items = read(tmp_path / "set").items
    except DataError as error:
        assert "set" in str(error)
    else:
        assert items.words and all(map(all, items.words))
        assert items.ratings is None or len(items.ratings) == len(items.words)


WORDS = st.text("klmnéя'-", min_size=1, max_size=6).map("x{}".format)


@given(
    st.lists(st.tuples(WORDS, WORDS, st.integers(-99, 99).map(lambda n: n / 4)), min_size=1),
    st.sampled_from("\t ,;"),
    st.sampled_from(["", "word1{0}word2{0}score\n"]),
)
def test_written_pairs_come_back(tmp_path, rows, delimiter, header):
    rows = [("first", "pair", 0.5), *rows]
    text = header.format(delimiter) + "".join(delimiter.join(map(str, r)) + "\n" for r in rows)
    items = read(write(tmp_path / "set.txt", text)).items
    assert [(*pair, r) for pair, r in zip(items.words, items.ratings, strict=True)] == rows


def test_the_german_sets_and_the_halves_of_google_have_their_items(data):
    suite = load_suite(["german", "google_sem", "google_syn"], Policy())
    assert {one.name: len(one.items.words) for one in suite.sets} == {
        "de_simlex": 999,
        "de_ws353_rel": 252,
        "de_schm280": 280,
        "de_google": 18_552,
        "google_sem": 8869,
        "google_syn": 10_675,
    }
