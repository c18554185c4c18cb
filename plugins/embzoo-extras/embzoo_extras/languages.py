"""A segmenter for Chinese and a lemmatiser, each on a library that is an optional extra."""

import re
from functools import cache
from importlib import import_module
from types import ModuleType

from embzoo.plugin import Corpus, CorpusStage, Job, SpecError, Tokenizer, option
from embzoo.plugin.formats import default_tokenizer

_WORDS_CHECKED = 200
_HAN = re.compile("([\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]+)")


def _library(name: str, extra: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise SpecError(
            f"{extra} needs {name}. Install the extra: embzoo-extras[{extra}]"
        ) from error


@cache
def _cutters() -> tuple[ModuleType, Tokenizer]:
    return _library("rjieba", "chinese"), default_tokenizer()


class Chinese(Tokenizer):
    """Segment Chinese with jieba's dictionary and HMM. Other scripts are cut as by words."""

    name = "chinese"

    def tokenize(self, chunk: str) -> list[str]:
        return list(filter(None, self.punctuated(chunk)))

    def punctuated(self, chunk: str) -> list[str]:
        jieba, others = _cutters()
        return [
            word
            for at, run in enumerate(_HAN.split(chunk))
            if run
            for word in (jieba.cut(run) if at % 2 else others.punctuated(run))
        ]


class Lemma(CorpusStage):
    """Replace each word by its lemma in simplemma's dictionaries, without regard to context.

    A word in lower case gets a lemma in lower case.
    """

    name = "lemma"
    seeded = False
    coins_words = True

    lang: str = option("The language, as an ISO 639-1 code such as de.", default="en")

    def apply(self, corpus: Corpus, job: Job) -> Corpus:
        simplemma, language = _library("simplemma", self.name), self.lang.lower()
        common = [word for word in corpus.words[:_WORDS_CHECKED] if word.isalpha()]
        try:
            known = sum(simplemma.is_known(word, lang=language) for word in ["a", *common])
        except ValueError as error:
            raise SpecError(
                f"simplemma has no language {self.lang!r}. Give a code, as in lemma-lang=de."
            ) from error
        if len(common) > _WORDS_CHECKED // 2 and known < len(common) / 2:
            job.listener.noted(
                f"Most common words are not in the dictionary of {language!r}. Set lemma-lang."
            )

        def rewrite(word: str) -> list[str]:
            lemma: str = simplemma.lemmatize(word, lang=language) if word.strip() else word
            return [lemma.lower() if word.islower() else lemma]

        return corpus.map_words(rewrite)
