"""The built-in stages. They register like any other plugin, and load kernels only when run."""

from embzoo.plugin import Stage, hookimpl
from embzoo_builtins import associations, factorizers, postprocessors, preprocessors


@hookimpl
def embzoo_preprocessors() -> list[type[Stage]]:
    return preprocessors.STAGES


@hookimpl
def embzoo_associations() -> list[type[Stage]]:
    return associations.STAGES


@hookimpl
def embzoo_factorizers() -> list[type[Stage]]:
    return factorizers.STAGES


@hookimpl
def embzoo_postprocessors() -> list[type[Stage]]:
    return postprocessors.STAGES


@hookimpl
def embzoo_presets() -> dict[str, str]:
    return {
        "default": "del|win5|harm|sub1e-4-draws16|sppmi-k0.5|svd-d300-eig0.4",
        "word2vec": "del|win5|dyn|sub1e-3-rule=word2vec|sppmi-k5|cds|sgns",
        "glove": "del|win10|harm|glove|w+c",
        "vanilla": "win2|ppmi|svd-eig0|nrm",
    }
