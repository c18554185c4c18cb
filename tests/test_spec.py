import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import embzoo
from embzoo.contracts.catalog import installed
from embzoo.errors import SpecError
from embzoo.spec.grammar import spell
from embzoo.spec.plan import plan, resolve


def option_values(option):
    if option.choices:
        return st.sampled_from(option.choices)
    if option.type is int:
        return st.integers(option.least, option.most)
    if option.type is float:
        low = option.least if option.above is None else option.above
        return st.floats(
            low, option.most, exclude_min=option.above is not None, allow_infinity=False
        )
    return st.booleans() if option.type is bool else st.text("ab1 /.-|=[é", max_size=9)


@st.composite
def stages(draw):
    declared = draw(st.sampled_from(installed().stages))
    return declared(**{name: draw(option_values(o)) for name, o in declared.options.items()})


@settings(max_examples=300)
@given(stages())
def test_parsing_undoes_printing(stage):
    assert resolve(spell(stage), installed()) == [stage]


@settings(max_examples=200)
@given(st.lists(stages(), max_size=4))
def test_a_canonical_form_is_its_own(written):
    try:
        planned = plan("|".join(map(spell, written)))
    except SpecError:
        return
    assert plan(planned.spec) == planned


FRAGMENTS = ["svd", "sub", "win", "@", "default", "|", "-", "=", "[", "]", "1e", "9", ".", "d", " "]


@settings(max_examples=500)
@given(st.text() | st.lists(st.sampled_from(FRAGMENTS)).map("".join))
def test_any_text_gives_a_plan_or_a_spec_error(text):
    with suppress(SpecError):
        assert plan(text).factorizer


def test_the_canonical_form_spells_out_every_default():
    assert plan("dyn|sub|sppmi-k5|cds|svd-eig0.5|w+c").spec == (
        "words|min5|win5|dyn|sub1e-5-rule=paper-draws1|sppmi-k5|cds0.75|svd-d300|eig0.5|w+c"
    )


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("svd", "words|min5|win5|ppmi|svd-d300|eig0.5"),
        ("svd-eig1", "svd|eig1"),
        (" CDS | Dyn |SUB1E-4-Clean", "sub0.0001-clean|dyn|cds-alpha=0.75"),
        ("svd|cds", "cds|svd"),
        ("del|min2", "min2|del"),
        ("top50|min5", "top50"),
        ("sppmi-k1|cds1", "ppmi"),
        ("normalize", "nrm-by=row"),
        ("dyn||svd|", "dyn|svd"),
        ("@vanilla|svd-d50|win4", "win4|svd-d50-eig0|nrm"),
        ("@vanilla|explicit", "win2|explicit|nrm"),
    ],
)
def test_specs_that_mean_the_same_have_one_form(one, other):
    assert plan(one).spec == plan(other).spec


def test_postprocessors_keep_their_order():
    assert plan("nrm|w+c").spec != plan("w+c|nrm").spec


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("", "empty"),
        ("ppmj", "Did you mean 'ppmi'"),
        ("svd-dim5", "no option 'dim'"),
        ("cds-0.75", "Write cds0.75"),
        ("dyn|harm", "both set the window weighting"),
        ("min2|min3", "both set"),
        ("svd-eig0|eig1", "both set"),
        ("svd|w+c|eig1", "must come before w\\+c"),
        ("nrm|svd", "cannot come before svd"),
        ("win0", "at least 1"),
        ("win2.5", "whole number"),
        ("svd-d1e9", "at most 10,000"),
        ("dyn3", "takes no number"),
        ("sub-rule=glove", "one of paper, word2vec"),
        ("@nope", "no preset"),
        ("win{2,5}", "sweep"),
        ("dyn|" * 5000, "10,000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_spec_names_its_fault(spec, message):
    with pytest.raises(SpecError, match=message):
        plan(spec)


@pytest.mark.parametrize("spec", ["explicit|w+c", "explicit|eig0", "svd|nrm|eig0"])
def test_an_impossible_combination_offers_one_that_works(spec):
    with pytest.raises(SpecError) as refusal:
        plan(spec)
    assert plan(re.search('This works: "(.*)"', str(refusal.value))[1]).factorizer


def test_explain_marks_defaults_and_cites_findings():
    explained = {stage.spec: stage for stage in embzoo.explain("sppmi-k5|svd").stages}
    assert explained["min5"].implied and not explained["svd-d300"].implied
    assert "hurts SVD" in explained["sppmi-k5"].finding
