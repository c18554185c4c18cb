"""The report as one HTML page with SVG plots, with no script and nothing to fetch."""

from collections.abc import Mapping
from importlib.resources import files
from importlib.util import find_spec

import numpy as np

from embzoo.display import cell
from embzoo.errors import EmbzooError
from embzoo.plotting.figures import (
    COLOURS,
    INK,
    MUTED,
    inline_svg,
    label,
    new_figure,
    require_matplotlib,
)
from embzoo.studies.report import tables
from embzoo.studies.report.tables import Comparison
from embzoo.studies.report.tuning import ANY_METHOD


def page(comparisons: list[tables.Comparison]) -> str:
    require_matplotlib()
    if find_spec("jinja2") is None:
        raise EmbzooError("The page needs jinja2. Install it: pip install 'embzoo[plot]'")
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["cell"] = cell
    charts = {chart.__name__: chart for chart in (spread_chart, gain_chart, measures_chart)}
    template = files(__package__).joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(
        comparisons=comparisons, tables=tables, charts=charts, colours=method_colours(comparisons)
    )


_WIDTH = 8.6
_MOST_GAINS = 60
_MOST_PANELS = 24
_PANELS_ACROSS = 4


def method_colours(comparisons: list[Comparison]) -> dict[str, str]:
    methods = sorted({setting.method for one in comparisons for setting in one.settings})
    return {method: COLOURS[place % len(COLOURS)] for place, method in enumerate(methods)}


def spread_chart(comparison: Comparison, colours: Mapping[str, str]) -> str:
    """Every setting of each method, and what cross-validation makes of them."""
    lead = comparison.lead
    tuned = [b for b in comparison.best if b.measure == lead and b.method != ANY_METHOD]
    if not tuned:
        return ""
    with new_figure(_WIDTH, 1.1 + 0.55 * len(tuned)) as figure:
        axes, random = figure.subplots(), np.random.default_rng(0)
        for row, best in enumerate(tuned):
            own = [s.scores[lead] for s in comparison.settings if s.method == best.method]
            heights = row + 0.12 + random.uniform(-0.14, 0.14, len(own))
            axes.scatter(np.array(own, float), heights, 16, colours[best.method], alpha=0.6, lw=0)
            if best.interval:
                axes.plot(best.interval, [row - 0.2] * 2, color=INK, lw=1.2)
            if best.cross_validated is not None:
                axes.plot(best.cross_validated, row - 0.2, "D", color=INK, ms=5)
        axes.set_yticks(range(len(tuned)), [label(best.method) for best in tuned])
        axes.set(xlabel=label(lead), ylim=(len(tuned) - 0.5, -0.6))
        axes.grid(axis="x")
        return inline_svg(figure)


def gain_chart(comparison: Comparison, colours: Mapping[str, str]) -> str:
    """The mean gain from each change, with its range, and a mark for each method."""
    changes: dict[str, list[tuple[str, float, float, float]]] = {}
    for gain in sorted(comparison.gains, key=lambda gain: -abs(gain.mean)):
        if gain.measure == comparison.lead:
            changes.setdefault(gain.change, []).append(
                (gain.method, gain.mean, gain.least, gain.most)
            )
    shown = sorted(list(changes)[:_MOST_GAINS], key=lambda c: -np.mean([g[1] for g in changes[c]]))
    if not shown:
        return ""
    with new_figure(_WIDTH, 1.2 + sum(0.16 + 0.11 * len(changes[c]) for c in shown)) as figure:
        axes, marks, ticks, height = figure.subplots(), {}, [], 0.0
        for change in shown:
            ticks.append(height + (len(changes[change]) - 1) / 2)
            for method, mean, least, most in sorted(changes[change]):
                axes.plot([least, most], [height] * 2, color=colours[method], alpha=0.45, lw=2)
                (marks[method],) = axes.plot(mean, height, "o", color=colours[method], ms=4.5)
                height += 1
            height += 1.5
        axes.axvline(0, color=MUTED, lw=0.8)
        axes.set_yticks(ticks, [label(change, 64) for change in shown])
        axes.set(xlabel=f"change in {label(comparison.lead)}", ylim=(height - 1.2, -1.3))
        axes.grid(axis="x")
        names = sorted(marks)
        handles = [marks[name] for name in names]
        figure.legend(handles, list(map(label, names)), loc="outside upper right", ncols=7)
        return inline_svg(figure)


def measures_chart(comparison: Comparison, colours: Mapping[str, str]) -> str:
    """A panel for each measure, with each method's cross-validated score and its interval."""
    tuned = [b for b in comparison.best if b.interval and b.method != ANY_METHOD]
    methods = list(dict.fromkeys(best.method for best in tuned))
    measures = list(dict.fromkeys(best.measure for best in tuned))[:_MOST_PANELS]
    if len(methods) < 2 or len(measures) < 2:
        return ""
    across = min(len(measures), _PANELS_ACROSS)
    down = -(-len(measures) // across)
    with new_figure(_WIDTH, down * (0.75 + 0.19 * len(methods))) as figure:
        grid = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
        panels = dict(zip(measures, grid, strict=False))
        for best in tuned:
            if axes := panels.get(best.measure):
                row, colour = methods.index(best.method), colours[best.method]
                axes.plot(best.interval, [row, row], color=colour, alpha=0.45, lw=2)
                axes.plot(best.cross_validated, row, "o", color=colour, ms=4.5)
        for measure, axes in panels.items():
            axes.set_title(label(measure, 22), fontsize=9.5)
            axes.set_yticks(range(len(methods)), [label(method, 16) for method in methods])
            axes.set_ylim(len(methods) - 0.4, -0.6)
            axes.locator_params(axis="x", nbins=4)
            axes.grid(axis="x")
        for axes in grid[len(measures) :]:
            axes.set_visible(False)
        return inline_svg(figure)
