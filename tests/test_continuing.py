"""Training on from a stored model."""

import re

import numpy as np
import pytest

import embzoo
from corpora import topic_lines
from embzoo.artifacts.embedding import unit
from embzoo.errors import CorpusError, RegistryError, SpecError
from reading import write
from support import cli_json

OLD = topic_lines(2000)
# Topic 0 alone, with one of its words under a new name.
NEW = [[w.replace("t0w3", "fresh") for w in line] for line in OLD[:1500] if line[0][:3] == "t0w"]


def working_spec(error):
    return re.findall(r'"([^"]+)"', str(error.value))


def parent_of(kind):
    if kind != "imported":
        return embzoo.build(f"dyn|{kind}", OLD)
    source = embzoo.build("svd-d16", OLD)
    return embzoo.import_vectors(source.words, 50 * source.vectors)


@pytest.mark.parametrize("method", ["sgns", "cbow", "sghs", "cbowhs", "glove"])
@pytest.mark.parametrize("kind", ["sgns-d16", "svd-d16", "glove-d16|w+c", "imported"])
def test_a_child_keeps_its_parents_space_and_places_new_words_in_it(kind, method):
    parent = parent_of(kind)
    half = [line for line in OLD[:600] if line[0][:3] in ("t1w", "t2w", "t3w")]
    child = embzoo.build(f"init-model={parent.id}|dyn|{method}-d=auto-epochs30", NEW + half)
    assert set(parent.words) < set(child.words) and child.manifest["parent"] == parent.id
    seen = {word for line in NEW + half for word in line}
    unseen = [word for word in parent.words if word not in seen]
    assert unseen and np.array_equal(child[unseen], parent[unseen])
    cosines = (unit(child[parent.words]) * unit(parent.vectors)).sum(1)
    assert np.median(cosines) > 0.85 and (cosines < 0.99999).any()
    means = [unit(parent[[w for w in parent if w[:3] == f"t{n}w"]]).mean(0) for n in range(6)]
    assert (unit(np.array(means)) @ child["fresh"]).argmax() == 0
    assert (child.contexts is not None) == (kind == "sgns-d16" and method == "sgns")
    if kind == "imported":
        assert child.counts is None
    else:
        assert child.count("t0w0") == parent.count("t0w0") + sum(
            one.count("t0w0") for one in NEW + half
        )
        assert (np.diff(child.counts) <= 0).all()


@pytest.mark.parametrize("method", ["sgns", "glove"])
def test_the_back_ends_agree_and_weight_says_how_far_words_move(method):
    parent = parent_of("sgns-d16")

    def child(weight, **options):
        spec = f"init-model={parent.id}-weight{weight}|{method}-d16"
        return embzoo.build(spec, NEW + OLD[:300], **options)

    moves = [abs(child(weight)[parent.words] - parent.vectors).mean() for weight in (0, 1, 100)]
    assert moves[0] == 0 < 2 * moves[1] < moves[2] and "fresh" in child(0)
    cosines = (unit(child(1).vectors) * unit(child(1, backend="jax").vectors)).sum(1)
    assert np.median(cosines) > 0.99


def test_lineage_ids_and_rebuilds_follow_the_parents_content(tmp_path):
    files = [
        write(tmp_path / f"{n}.txt", "\n".join(map(" ".join, t))) for n, t in enumerate([OLD, NEW])
    ]
    parent = embzoo.build("sgns-d16", files[0], name="base")
    child = embzoo.build("init-model=[base]|sgns-d16", files[1])
    assert f"init-model={parent.id}" in child.spec
    assert (
        embzoo.build(f"sgns-d16|init-model=[{parent.save(tmp_path / 'p')}]", files[1]).id
        == child.id
    )
    registry, last = embzoo.Registry(), embzoo.apply(child, "nrm")
    registry.name(embzoo.build("sgns-d16", files[0], seed=1).id, "base")
    assert embzoo.build("init-model=[base]|sgns-d16", files[1]).id != child.id
    assert [one["id"] for one in cli_json("show", last.id)["lineage"]] == [child.id, parent.id]
    registry.discard_vectors(child.id, last.id)
    with pytest.raises(RegistryError, match="never be rebuilt"):
        registry.remove(parent.id)
    assert embzoo.rebuild(last.id).identical and embzoo.rebuild(child.id).identical


def test_a_mismatch_gives_the_spec_that_works():
    parent = embzoo.build("words-cased|svd-d16", OLD)
    for spec, cause in (
        ("sgns", "16 dimensions"),
        ("@glove", "words-cased"),
        ("@default", "svd cannot"),
    ):
        with pytest.raises(SpecError, match=cause) as error:
            embzoo.build(f"init-model=[{parent.id}]|{spec}", NEW)
        offered = working_spec(error)[0]
        assert ("align-model" in offered) == (spec == "@default")
        assert "fresh" in embzoo.build(offered, OLD + NEW)
    with pytest.raises(SpecError, match="sparse"):
        embzoo.build(f"@word2vec|init-model={embzoo.build('explicit', OLD).id}", NEW)
    with pytest.raises(CorpusError, match="knows no word"):
        embzoo.build(f"words-cased|@word2vec|init-model={parent.id}", [["a", "b"]] * 9)


def test_the_new_text_gets_the_parents_phrases_and_keeps_its_rare_words():
    parent = embzoo.build("phrases10|sgns-d8", [[*line, "new", "york"] for line in OLD[::10]] + OLD)
    text = [*NEW, ["t5w1", "new", "york", "once"]]
    child = embzoo.build(f"init-model={parent.id}|sgns-d8", text)
    assert child.count("new_york") == parent.count("new_york") + 1 and "once" not in child
    assert child.tokenize("new york") == ["new_york"]
