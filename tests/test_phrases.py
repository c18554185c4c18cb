import math
from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import embzoo
from corpora import topic_lines
from embzoo.errors import SpecError
from support import association_of


def join_once(lines, score, threshold, least):
    words = Counter(word for line in lines for word in line)
    size, scores = words.total(), {}
    for (a, b), n in Counter(pair for line in lines for pair in pairwise(line)).items():
        ratio = size / words[a] / words[b]
        if n >= least:
            scores[a, b] = (
                (n - least) * ratio
                if score == "mikolov"
                else math.log(n * ratio) / math.log(size / n)
            )
    result = []
    for line in lines:
        result.append([])
        while line:
            length = 2 if scores.get(tuple(line[:2]), -1) > threshold else 1
            result[-1].append("_".join(line[:length]))
            line = line[length:]
    return result


@given(
    lines=st.lists(
        st.lists(st.sampled_from(["a", "b", "c", "a_b", "d"]), min_size=1, max_size=20),
        min_size=1,
        max_size=9,
    ),
    scoring=st.sampled_from([("mikolov", 0.5123), ("npmi", 0.1123)]),
    least=st.integers(1, 3),
    passes=st.integers(1, 3),
)
def test_joining_equals_the_obvious_version(lines, scoring, least, passes):
    score, threshold = scoring
    spec = f"phrases{threshold}-score={score}-min{least}-passes{passes}|min1|sgns"
    for_embzoo = lines
    for _ in range(passes):
        lines = join_once(lines, score, threshold, least)
    with association_of(spec, for_embzoo) as (association, _):
        corpus = association.corpus
        assert [corpus.words[t] if t >= 0 else None for t in corpus.tokens] == [
            word for line in lines for word in (*line, None)
        ]
    assert dict(zip(corpus.words, corpus.counts, strict=True)) == Counter(
        w for line in lines for w in line
    )


@pytest.mark.parametrize("method", ["svd-d8", "explicit", "sgns-d8", "glove-d8"])
def test_phrases_work_before_every_factorizer_and_are_listed(method):
    lines = [
        [*line, "new", "york"] if n % 30 == 0 else line for n, line in enumerate(topic_lines())
    ]
    model = embzoo.build(f"phrases|{method}", lines)
    assert "new_york" in model and "york" not in model
    assert [(p.word, p.occurrences, round(p.score)) for p in model.phrases] == [
        ("new_york", 50, 326)
    ]


def test_npmi_stays_in_range_when_a_phrase_is_also_a_literal_word():
    lines = [["new", "york", "city"], *[["new_york", "city"]] * 5, *topic_lines(20)]
    model = embzoo.build("phrases0.1-score=npmi-min1-passes2|min1|explicit", lines)
    assert model.phrases and all(-1 <= phrase.score <= 1 for phrase in model.phrases)


def test_each_score_has_its_own_threshold_and_min_follows():
    assert "phrases0.5-passes1-score=npmi-min5|min5" in embzoo.explain("phrases-score=npmi").spec
    with pytest.raises(SpecError, match="at most 1"):
        embzoo.explain("phrases100-score=npmi")
