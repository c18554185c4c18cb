"""Stages between the text and its pairs."""

from embzoo.plugin import Stage
from embzoo_builtins.preprocessors.phrases import Phrases
from embzoo_builtins.preprocessors.subsampling import Sub
from embzoo_builtins.preprocessors.tokenizers import Split, Words
from embzoo_builtins.preprocessors.vocabulary import Del, Min, Top
from embzoo_builtins.preprocessors.windows import Dyn, Harm, Win

STAGES: list[type[Stage]] = [Words, Split, Phrases, Min, Top, Del, Win, Dyn, Harm, Sub]
