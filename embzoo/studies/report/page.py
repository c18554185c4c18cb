"""The report as one HTML page, with no script and nothing to fetch."""

from importlib.resources import files
from importlib.util import find_spec

from embzoo.display import cell
from embzoo.errors import EmbzooError
from embzoo.plotting.figures import require_matplotlib
from embzoo.studies.report import charts, tables


def page(comparisons: list[tables.Comparison]) -> str:
    require_matplotlib()
    if find_spec("jinja2") is None:
        raise EmbzooError("The page needs jinja2. Install it: pip install 'embzoo[plot]'")
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["cell"] = cell
    template = files(__package__).joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(
        comparisons=comparisons,
        tables=tables,
        charts=charts,
        colours=charts.method_colours(comparisons),
    )
