"""More stages for embzoo, written against its public plugin API alone."""

from embzoo.plugin import Stage, hookimpl
from embzoo_extras.abtt import AllButTheTop
from embzoo_extras.decay import Decay
from embzoo_extras.languages import Chinese, Lemma
from embzoo_extras.measures import Lmi, TTest
from embzoo_extras.stopwords import Stop


@hookimpl
def embzoo_preprocessors() -> list[type[Stage]]:
    return [Chinese, Lemma, Stop, Decay]


@hookimpl
def embzoo_associations() -> list[type[Stage]]:
    return [TTest, Lmi]


@hookimpl
def embzoo_postprocessors() -> list[type[Stage]]:
    return [AllButTheTop]
