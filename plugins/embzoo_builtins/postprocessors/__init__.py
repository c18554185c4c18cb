"""Stages that change finished vectors."""

from embzoo.plugin import Stage
from embzoo_builtins.postprocessors.contexts import AddContexts
from embzoo_builtins.postprocessors.eigenvalues import Eig
from embzoo_builtins.postprocessors.folding import Fold
from embzoo_builtins.postprocessors.normalize import Nrm
from embzoo_builtins.postprocessors.retrofitting import Retrofit

STAGES: list[type[Stage]] = [Eig, AddContexts, Nrm, Fold, Retrofit]
