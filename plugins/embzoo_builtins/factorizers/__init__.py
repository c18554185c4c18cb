"""Stages that turn an association into vectors."""

from embzoo.plugin import Stage
from embzoo_builtins.factorizers.explicit import Explicit
from embzoo_builtins.factorizers.svd import Svd

STAGES: list[type[Stage]] = [Explicit, Svd]
