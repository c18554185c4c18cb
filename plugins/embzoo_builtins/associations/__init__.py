"""Stages that say how strongly a word goes with a context."""

from embzoo.plugin import Stage
from embzoo_builtins.associations.pmi import Npmi, Pmi, Ppmi, Sppmi
from embzoo_builtins.associations.smoothing import Cds

STAGES: list[type[Stage]] = [Pmi, Ppmi, Sppmi, Npmi, Cds]
