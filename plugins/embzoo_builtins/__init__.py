"""The built-in stages. They register like any other plugin, and load kernels only when run."""

from embzoo.plugin import Stage, hookimpl
from embzoo.plugin.formats import VectorFormat
from embzoo.plugin.readers import Reader
from embzoo_builtins.associations import Cds, LogCount, Npmi, Pmi, Ppmi, Sppmi
from embzoo_builtins.factorizers.glove import Glove
from embzoo_builtins.factorizers.init import Init
from embzoo_builtins.factorizers.svd import Explicit, Svd
from embzoo_builtins.factorizers.word2vec import Cbow, CbowHs, Sghs, Sgns
from embzoo_builtins.formats.arrays import NumPy, Projector
from embzoo_builtins.formats.model2vec import Model2Vec, Model2VecMean
from embzoo_builtins.formats.word2vec import Csv, GloveText, Word2VecBinary, Word2VecText
from embzoo_builtins.postprocessors.folding import Fold
from embzoo_builtins.postprocessors.linear import AddContexts, Align, Eig, Nrm
from embzoo_builtins.postprocessors.retrofitting import Retrofit
from embzoo_builtins.postprocessors.subwords import Spelling
from embzoo_builtins.preprocessors.contexts import Adjacent, Docs, Following, Pairs
from embzoo_builtins.preprocessors.filters import Del, Min, Top
from embzoo_builtins.preprocessors.holdout import Holdout
from embzoo_builtins.preprocessors.phrases import Phrases
from embzoo_builtins.preprocessors.tokenizers import Split, Words
from embzoo_builtins.preprocessors.windows import Dyn, Harm, Sub, Win
from embzoo_builtins.readers.archives import Tar
from embzoo_builtins.readers.lines import Conllu, Subtitles
from embzoo_builtins.readers.markup import Html, Tei, WikiExtractor
from embzoo_builtins.readers.tables import Delimited, Excel, JsonLines, Parquet


@hookimpl
def embzoo_preprocessors() -> list[type[Stage]]:
    return [
        Holdout,
        Words,
        Split,
        Phrases,
        Min,
        Top,
        Del,
        Win,
        Dyn,
        Harm,
        Sub,
        Adjacent,
        Following,
        Docs,
        Pairs,
        Init,
    ]


@hookimpl
def embzoo_associations() -> list[type[Stage]]:
    return [Pmi, Ppmi, Sppmi, Npmi, LogCount, Cds]


@hookimpl
def embzoo_factorizers() -> list[type[Stage]]:
    return [Explicit, Svd, Sgns, Cbow, Sghs, CbowHs, Glove]


@hookimpl
def embzoo_postprocessors() -> list[type[Stage]]:
    return [Eig, AddContexts, Nrm, Fold, Retrofit, Spelling, Align]


@hookimpl(trylast=True)
def embzoo_readers() -> list[type[Reader]]:
    return [Tei, Html, WikiExtractor, Conllu, Subtitles, Tar, Excel, Parquet, JsonLines, Delimited]


@hookimpl(trylast=True)
def embzoo_formats() -> list[type[VectorFormat]]:
    return [
        NumPy,
        Projector,
        Model2VecMean,
        Model2Vec,
        Csv,
        GloveText,
        Word2VecBinary,
        Word2VecText,
    ]


@hookimpl
def embzoo_presets() -> dict[str, str]:
    return {
        "default": "del|win5|harm|sub-t=auto-draws16|adjacent|sppmi-k0.5|svd-d=auto-eig0.4"
        "|subwords1.25",
        "word2vec": "del|win5|dyn|sub-t=auto-rule=word2vec|sppmi-k5|cds|sgns-d=auto-epochs=auto",
        "glove": "del|win10|harm|glove-d=auto-epochs=auto|w+c",
        "items": "split|min1|following|logcount|svd-d300-cap",
        "vanilla": "win2|ppmi|svd-d=auto-eig0|nrm",
    }
