import gzip

import numpy as np
import pytest

import embzoo
from embzoo.errors import BuildError, DataError
from embzoo.testing import check_plugin, sample_lines

embzoo_extras = pytest.importorskip("embzoo_extras", reason="needs embzoo-extras installed")
TEXT = [line.split() for line in sample_lines()]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("EMBZOO_HOME", str(tmp_path / "home"))


def pair_counts(words, weights):
    index, counts = {word: row for row, word in enumerate(words)}, np.zeros((len(words),) * 2)
    for line in TEXT:
        for distance, weight in enumerate(weights, 1):
            for left, right in zip(line, line[distance:], strict=False):
                counts[index[left], index[right]] += weight
    return counts + counts.T


def test_every_stage_keeps_the_contract():
    pytest.importorskip("rjieba"), pytest.importorskip("simplemma")
    check_plugin(embzoo_extras)


@pytest.mark.parametrize("alpha", [1, 0.75])
@pytest.mark.parametrize(
    ("measure", "formula"),
    [
        ("ttest", lambda both, chance, total: (both - chance) / np.sqrt(chance)),
        ("ttest-rule=church", lambda both, chance, total: (both - chance) / np.sqrt(both / total)),
        ("lmi", lambda both, chance, total: total * both * np.log(both / chance)),
        ("lmi-positive", lambda both, chance, total: total * both * np.log(both / chance).clip(0)),
    ],
)
def test_measures_follow_their_formulas_under_decay_and_cds(measure, formula, alpha):
    words = embzoo.build("min1|explicit", TEXT).words
    model = embzoo.build(f"min1|win3|decay0.5|{measure}|cds{alpha}|explicit", TEXT)
    counts = pair_counts([*words, "alone"], [1, 0.5, 0.25])[:-1, :-1]
    both, seen = counts / counts.sum(), counts > 0
    contexts = both.sum(0) ** alpha
    chance = np.outer(both.sum(1), contexts / contexts.sum())
    scores = model.vectors.toarray()
    scores = scores[:, scores.any(axis=0)]  # the word that stands alone is no context
    assert model.words == words and not scores[~seen].any()
    expected = formula(both[seen], chance[seen], counts.sum())
    np.testing.assert_allclose(scores[seen], expected, rtol=1e-3, atol=1e-4 * abs(expected).max())


def test_a_decay_of_one_is_the_plain_window():
    assert embzoo.explain("decay1").spec == embzoo.explain("win5").spec


@pytest.mark.parametrize("components", [0, 2])
def test_abtt_matches_a_plain_pca(components):
    vectors = embzoo.build("svd-d12", TEXT).vectors.astype(np.float64)
    centred = vectors - vectors.mean(axis=0)
    top = np.linalg.svd(centred, full_matrices=False)[2][:components]
    result = embzoo.build(f"svd-d12|abtt{components}", TEXT).vectors
    np.testing.assert_allclose(result, centred - centred @ top.T @ top, atol=1e-4)


def test_abtt_refuses_to_remove_everything():
    with pytest.raises(BuildError, match="fewer than 3 components"):
        embzoo.build("svd-d3|abtt", TEXT)


def dropped(stop):
    return set(embzoo.build("explicit", TEXT).words) - set(
        embzoo.build(f"{stop}|explicit", TEXT).words
    )


def test_the_english_list_drops_function_words_in_any_case():
    assert dropped("stop") == {"the", "The", "of", "and", "don't", "same", "some"}


@pytest.mark.parametrize(
    "content",
    [
        "of\ncafé\ndon't\n",
        "ｏｆ, café, don't.",
        "\ufeffOF\r\n\r\n cafe\u0301 \r\nDon’t",
        '# My list\n"of", "café";don\'t\n',
        " | A comment\nof | a preposition\ncafé\tdon't\r",
    ],
)
def test_a_list_means_the_same_however_it_is_typed(content, tmp_path):
    path = tmp_path / "list.txt.gz"
    path.write_bytes(gzip.compress(content.encode()))
    assert dropped(f"stop-words=[{path}]") == {"of", "café", "don't"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"the\nof and\n", "Line 2 .* several words"),
        (b"\n# nothing\n", "no words"),
        ("café".encode("cp1252"), "not UTF-8"),
        ("the".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_an_unclear_list_is_refused(content, message, tmp_path):
    (tmp_path / "list.txt").write_bytes(content)
    with pytest.raises(DataError, match=message):
        dropped(f"stop-words=[{tmp_path / 'list.txt'}]")


def test_chinese_is_segmented_in_the_corpus_and_in_queries():
    pytest.importorskip("rjieba")
    model = embzoo.build(
        "chinese|explicit", [{"text": "今天我们去北京大学学习Python，天气很好。"}] * 9
    )
    assert {"今天", "我们", "学习", "python"} <= set(model.words)
    assert model.tokenize("我们学习。") == ["我们", "学习"]


def test_lemmas_stand_for_their_forms():
    pytest.importorskip("simplemma")
    rows = [{"text": "Die Kinder gingen. Das Kind geht."}] * 3
    model = embzoo.build("lemma-lang=de|win1|explicit", rows)
    assert {"kind", "gehen"} <= set(model.words) and model.tokenize("Kindern") == ["kind"]
    with pytest.raises(embzoo.EmbzooError, match="no language"):
        embzoo.build("lemma-lang=xx|explicit", rows)
