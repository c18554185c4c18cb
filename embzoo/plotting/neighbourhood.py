"""Words and their nearest neighbours in two dimensions."""

import os
from collections.abc import Sequence

import numpy as np

from embzoo.arrays import Floats
from embzoo.errors import QueryError
from embzoo.model.space import Space
from embzoo.plotting.figures import (
    COLOURS,
    MUTED,
    check_picture,
    label,
    label_points,
    new_figure,
    save,
)

MOST_WORDS = 300
_MAJORIZATIONS = 200


def plot_neighbourhood(
    model: Space, words: str | Sequence[str], path: str | os.PathLike[str], topn: int = 10
) -> None:
    """Draw each word among its `topn` neighbours."""
    check_picture(path)
    queries = list(dict.fromkeys([words] if isinstance(words, str) else words))
    if not 1 <= len(queries) * (min(topn, len(model)) + 1) <= MOST_WORDS:
        raise QueryError(
            f"A picture holds from 1 to {MOST_WORDS} words, neighbours included. "
            "Ask for fewer words or neighbours."
        )
    near = [word for query in queries for word, _ in model.most_similar(query, topn=topn)]
    shown = list(dict.fromkeys(queries + near))
    vectors = model.unit_rows(model.rows(shown))
    cosines = (vectors @ vectors.T).astype(np.float64)
    owners = cosines[: len(queries)].argmax(0)
    distances = np.sqrt(np.clip(2 - 2 * cosines, 0, None))
    points = flatten(distances)
    colours = [COLOURS[owner % len(COLOURS)] for owner in owners]

    width = max(6.5, 1.1 * len(shown) ** 0.5)
    with new_figure(width, 0.72 * width) as figure:
        axes = figure.subplots()
        for point, owner, colour in zip(points, owners, colours, strict=True):
            axes.plot(*np.transpose([point, points[owner]]), color=colour, alpha=0.13, lw=1)
        asked = np.arange(len(shown)) < len(queries)
        axes.scatter(points[:, 0], points[:, 1], c=colours, s=np.where(asked, 60, 20), zorder=3)
        axes.set_title("Neighbours of " + label(", ".join(queries), 55))
        figure.supxlabel(_caption(distances, points), color=MUTED, size=8)
        axes.set(xticks=[], yticks=[], xlabel="MDS dimension 1", ylabel="MDS dimension 2")
        axes.set_aspect("equal", "datalim")
        axes.margins(0.08)
        styles = [
            {"color": colour, "weight": "bold", "size": 12} if query else {}
            for query, colour in zip(asked, colours, strict=True)
        ]
        label_points(axes, points, shown, styles)
        save(figure, path)


def _caption(distances: Floats, points: Floats) -> str:
    """Two dimensions keep only some of the distances, so the picture says how much."""
    pairs = np.triu_indices(len(points), 1)
    true, drawn = distances[pairs], np.linalg.norm(points[:, None] - points, axis=2)[pairs]
    if len(points) <= 3 or not (true.std() and drawn.std()):
        return "Multidimensional scaling."
    return (
        "Multidimensional scaling. Distances on the page explain "
        f"{np.corrcoef(true, drawn)[0, 1] ** 2:.0%} of the variance of the true ones."
    )


def flatten(distances: Floats) -> Floats:
    """Points in the plane with nearly these distances: classical scaling, refined by SMACOF.

    Classical scaling alone piles up the words that differ only in the axes that it drops.
    """
    size = len(distances)
    centring = np.eye(size) - 1 / size
    values, axes = np.linalg.eigh(-centring @ distances**2 @ centring / 2)
    points: Floats = np.random.default_rng(0).normal(0, 1e-6, (size, 2))
    points += (axes * np.sqrt(values.clip(0)))[:, ::-1][:, :2]
    for _ in range(_MAJORIZATIONS):
        steps = points[:, None] - points
        ratios = distances / np.linalg.norm(steps, axis=2).clip(1e-12)
        points = (ratios[..., None] * steps).mean(1)
    return points
