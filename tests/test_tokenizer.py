"""What `words` takes for a word, and where phrases stop."""

from dataclasses import replace

import numpy as np
import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

import embzoo
from embzoo.errors import CorpusError
from embzoo.model.encoder import Encoder
from embzoo.plugin import CorpusStage, Embedding
from embzoo_builtins.preprocessors.tokenizers import Words
from plugin_support import own_catalog  # noqa: F401

WHOLE = [
    "don't", "o'clock", "aujourd'hui", "all's", "c'mon", 'ארה"ב', "ארה״ב", "צ׳יפס", "col·legi",
    "བོད་སྐད་", "covid-19", "sku-104-b", "c++", "c#", "c++11", "😀", "👍🏽", "👨\u200d👩\u200d👧",
    "🇫🇷", "3.14", "1,000", "u.s.a", "new_york", "istanbul'da",
]  # fmt: skip
CUT = {
    "L’église d'eau qu'il dell'arte qu'aujourd'hui": (
        "l église d eau qu il dell arte qu aujourd'hui"
    ),
    "İki I\u0307ki İstanbul ﬁrst soft\xadware": "iki iki istanbul first software",
    "well-known 1990-1995 end.Next a:b": "well known 1990 1995 end next a b",
    "(C++), wow😀😀 ©": "c++ wow 😀 😀",
    'R&amp;D one<br />two caf&eacute; it&#39;s <a href="http://a.b/c">link</a>': (
        "r d one two café it's link"
    ),
}


def cut(text, **options):
    return [word for chunk in text.split() for word in Words(**options).tokenize(chunk)]


def test_words_that_stay_whole():
    assert cut(" ".join(WHOLE)) == cut(" ".join(f"({word})," for word in WHOLE)) == WHOLE


@pytest.mark.parametrize("text", CUT)
def test_words_that_are_cut_or_respelled(text):
    assert cut(text) == CUT[text].split()


def test_the_dotless_i():
    assert cut("ILIK İki", dotless=True) == ["ılık", "iki"]
    assert cut("İki", cased=True) == ["İki"]


@given(st.text("bgžßжאב'\"·,;!?()", max_size=10))
def test_boundaries_are_unicode_s(text):
    theirs = [part.rstrip("'") for part in regex.split(r"(?wV1)\b", text)]
    assert cut(text) == [part for part in theirs if regex.search(r"\p{L}", part)]


@settings(max_examples=500)
@given(st.text("aÉl1'-.,+#&<😀語_ ", max_size=12) | st.text("alB'.-,", max_size=9))
def test_marking_punctuation_changes_no_word(text):
    for chunk in text.split():
        assert list(filter(None, Words().punctuated(chunk))) == Words().tokenize(chunk)


@pytest.mark.parametrize("before", ["", "split|", "min2|", "top99|upper|"])
def test_no_phrase_spans_punctuation_but_windows_do(before):
    @embzoo.register
    class Upper(CorpusStage):
        name = "upper"

        def apply(self, corpus, job):
            return corpus.map_words(lambda word: [word.upper()])

    rows = [{"text": f"gold, silver a{n} new york city b{n} apples. Pears"} for n in range(30)]
    model = embzoo.build(f"{before}phrases1-passes2|win1|explicit", rows)
    assert {phrase.word.lower() for phrase in model.phrases} == {
        "new_york",
        "york_city",
        "new_york_city",
    }
    assert len(model.tokenize("new york city")) == 1 and len(model.tokenize("new, york")) == 2
    [gold], [silver] = model.tokenize("gold,"), model.tokenize("silver")
    assert model[gold][model.context_words.index(silver)] > 0


@pytest.mark.parametrize("line", ["今天我们去公园看花，天气很好。", "วันนี้เราไปสวนสาธารณะเพื่อดูดอกไม้"])
def test_text_without_spaces_is_refused(line):
    with pytest.raises(CorpusError, match=r"@default\|chinese"):
        embzoo.build("explicit", [{"text": line}] * 9)
    for text in ("今天 我们 去 公园 看 花", f"{line} " + "mostly english words " * 9):
        assert embzoo.build("explicit", [{"text": text}] * 9).words


def test_a_model_of_the_earlier_rules_finds_its_own_words():
    words = ["l'église", "église", "covid", "19", "u", "s", "c", "i\u0307ki", "ﬁrst"]
    stage = {"name": "words", "options": {"cased": False}, "package": "embzoo", "revision": 1}
    stages = (stage | {"after_round": 0, "repeatable": True},)
    embedding = replace(Embedding(words, np.eye(len(words))), text_stages=stages)
    [found] = Encoder(embedding).tokenize(["«L’église» COVID-19, U.S. İki ﬁrst d'église"])
    assert found == ["l'église", "covid", "19", "u", "s", "i\u0307ki", "ﬁrst", "d", "église"]


def test_model2vec_cuts_alike(tmp_path):
    tokenizers = pytest.importorskip("tokenizers")
    text = " ".join([*WHOLE, *list(CUT)[:4]])
    model = embzoo.build("min1|svd-d2", [{"text": text}])
    [folder] = model.export(tmp_path / "out")
    theirs = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert theirs.encode(text).tokens == model.tokenize(text)
