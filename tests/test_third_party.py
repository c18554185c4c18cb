"""A third party's design choice means the same to every method, with no change to the core."""

import numpy as np
import pytest

import embzoo
from plugin_support import load_site, own_catalog, write_plugin  # noqa: F401
from support import ROOT


@pytest.fixture(autouse=True)
def extras(own_catalog, tmp_path, monkeypatch):  # noqa: F811
    write_plugin(tmp_path, "extras")
    monkeypatch.syspath_prepend(ROOT / "plugins" / "embzoo-extras")
    load_site(tmp_path, monkeypatch)


@pytest.mark.parametrize("method", ["svd-d8", "sgns-d8-epochs1", "glove-d8-epochs1"])
def test_a_third_party_window_changes_every_method_alike(method, corpus_file):
    def vectors(weighting):
        return embzoo.build(f"win2|{weighting}|{method}", corpus_file).vectors

    # Over two distances, a decay of 0.5 has the weights of the built-in 1 / d.
    assert np.array_equal(vectors("decay0.5"), vectors("harm"))
    assert not np.allclose(vectors("decay0.5"), vectors(""), atol=1e-4)
    assert not np.allclose(vectors("decay0.5"), vectors("decay0.1"), atol=1e-4)


def test_a_third_party_measure_gets_cds(corpus_file):
    def scores(spec):
        return embzoo.build(f"{spec}|explicit", corpus_file).vectors.toarray()

    # LMI is the count times PMI, so smoothing must shift it by the count times PMI's shift.
    plain, pmi = scores("lmi"), scores("pmi")
    clear = abs(pmi) > 0.1
    expected = plain[clear] / pmi[clear] * scores("pmi|cds")[clear]
    np.testing.assert_allclose(scores("lmi|cds")[clear], expected, rtol=1e-3, atol=1e-3)
    assert not np.allclose(plain[clear], expected, rtol=0.01)
