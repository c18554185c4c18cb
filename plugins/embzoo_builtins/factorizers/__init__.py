"""Stages that turn an association into vectors."""

from embzoo.plugin import Stage
from embzoo_builtins.factorizers.explicit import Explicit
from embzoo_builtins.factorizers.glove import Glove
from embzoo_builtins.factorizers.svd import Svd
from embzoo_builtins.factorizers.word2vec import Cbow, CbowHs, Sghs, Sgns

STAGES: list[type[Stage]] = [Explicit, Svd, Sgns, Cbow, Sghs, CbowHs, Glove]
