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
        "default": "del|win5|harm|sub-t=auto-draws16|sppmi-k0.5|svd-d=auto-eig0.4",
        "word2vec": "del|win5|dyn|sub-t=auto-rule=word2vec|sppmi-k5|cds|sgns-d=auto-epochs=auto",
        "glove": "del|win10|harm|glove-d=auto-epochs=auto|w+c",
        "vanilla": "win2|ppmi|svd-d=auto-eig0|nrm",
    }
