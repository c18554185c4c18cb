import warnings
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from embzoo.artifacts.embedding import Embedding
from embzoo.errors import DataError, EmbzooError, QueryError, UnknownWordError
from embzoo.model.space import Space
from embzoo.plotting import figures
from embzoo.plotting.figures import label_points
from embzoo.plotting.neighbourhood import flatten, plot_neighbourhood

WORDS = ["tax", r"$\frac$", "<script>&", "税金", "कर", "_hidden", "bell\x07", "long" * 500]
SPACE = Space(Embedding(WORDS, np.random.default_rng(0).normal(size=(8, 5)).astype(np.float32)))


def texts(svg):
    return {node.text for node in ElementTree.fromstring(svg).iterfind(".//{*}text")}


@pytest.mark.parametrize(
    ("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_the_suffix_sets_the_format_and_drawing_leaves_no_trace(tmp_path, name, start):
    before, contents = dict(matplotlib.rcParams.copy()), set()
    for _ in range(2):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            plot_neighbourhood(SPACE, "tax", tmp_path / name)
        assert not [warning for warning in caught if warning.category is UserWarning]
        contents.add((tmp_path / name).read_bytes())
    [content] = contents
    assert content.startswith(start)
    assert dict(matplotlib.rcParams.copy()) == before


def test_no_other_picture_is_replaced(tmp_path):
    (tmp_path / "photo.png").write_bytes(b"\x89PNG mine")
    with pytest.raises(EmbzooError, match="exists"):
        plot_neighbourhood(SPACE, "tax", tmp_path / "photo.png")
    assert (tmp_path / "photo.png").read_bytes() == b"\x89PNG mine"


def test_words_stay_text(tmp_path):
    plot_neighbourhood(SPACE, ["tax", WORDS[1]], tmp_path / "a.svg")
    shown = texts((tmp_path / "a.svg").read_bytes())
    assert shown >= {*WORDS[:6], r"bell\x07", ("long" * 10)[:39] + "…"}


def test_inline_svg_is_one_element():
    with figures.new_figure(2, 2) as figure:
        figure.suptitle("</svg>$5 or $6")
        svg = figures.inline_svg(figure)
    assert svg.startswith("<svg")
    assert texts(svg) == {"</svg>$5 or $6"}


def test_crowded_names_do_not_overlap():
    points = np.random.default_rng(0).normal(size=(40, 2))
    points[:6] = 0
    with figures.new_figure(6, 5) as figure:
        axes = figure.subplots()
        axes.scatter(*points.T)
        label_points(axes, points, [f"word{n}" for n in range(40)], [{}] * 40)
        boxes = [text.get_window_extent() for text in axes.texts]
    assert len(boxes) == 40
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_flat_distances_are_kept():
    distances = pdist(np.random.default_rng(0).normal(size=(12, 2)))
    assert pdist(flatten(squareform(distances))) == pytest.approx(distances, abs=1e-4)


@pytest.mark.parametrize("size", [1, 3])
def test_a_lone_word_or_identical_ones_are_drawn(tmp_path, size):
    space = Space(Embedding(WORDS[:size], np.ones((size, 2), np.float32)))
    plot_neighbourhood(space, "tax", tmp_path / "a.svg")
    assert texts((tmp_path / "a.svg").read_bytes()) >= set(WORDS[:size])


def test_mistakes_are_named_and_nothing_is_written(tmp_path, monkeypatch):
    (tmp_path / "folder.png").mkdir()
    for error, message, words, name in [
        (DataError, r"Use \.png, \.svg or \.pdf", "tax", "a"),
        (DataError, "no folder", "tax", "missing/a.png"),
        (DataError, "Cannot write", "tax", "folder.png"),
        (UnknownWordError, "no vector for 'taxx'", "taxx", "a.png"),
        (QueryError, "A picture holds", list(map(str, range(99))), "a.png"),
    ]:
        with pytest.raises(error, match=message):
            plot_neighbourhood(SPACE, words, tmp_path / name)
    monkeypatch.setattr(figures, "find_spec", lambda _: None)
    with pytest.raises(EmbzooError, match=r"embzoo\[plot\]"):
        plot_neighbourhood(SPACE, "tax", tmp_path / "a.png")
    assert [path.name for path in tmp_path.iterdir()] == ["folder.png"]
