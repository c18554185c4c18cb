"""Cuts new text into a model's words, as its corpus was cut."""

import string
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache

from embzoo.contracts.roles import Tokenizer
from embzoo.corpus.phrase import Phrase
from embzoo.errors import QueryError, SpecError
from embzoo.model.manifest import StageRecord

_REMEMBERED_CHUNKS = 1 << 17


def recorded_tokenizer(stages: Sequence[StageRecord]) -> Tokenizer | None:
    """The tokenizer of a manifest's stages. Imported vectors have none."""
    from embzoo.contracts.catalog import installed

    if not stages or stages[0]["kind"] != Tokenizer.kind:
        return None
    first = stages[0]
    try:
        stage = installed().stage(first["name"])(**first["options"])
    except (SpecError, TypeError) as error:
        raise QueryError(
            f"The model's text was cut by the stage {first['name']}, which is not installed. "
            f"Install {first['package']} {first['version']}, or give lists of tokens."
        ) from error
    return stage if isinstance(stage, Tokenizer) else None


def default_tokenizer() -> Tokenizer:
    """The tokenizer that a spec implies for text."""
    from embzoo.spec.plan import plan

    return next(stage for stage in plan("@default").stages if isinstance(stage, Tokenizer))


class Wording:
    """A tokenizer and phrases, with the vocabulary that they lead to."""

    def __init__(
        self,
        index: Mapping[str, int],
        phrases: Iterable[Phrase],
        find_tokenizer: Callable[[], Tokenizer | None],
    ) -> None:
        self._index = index
        self._find_tokenizer = find_tokenizer
        self._passes: dict[int, dict[tuple[str, str], str]] = {}
        for phrase in sorted(phrases, key=lambda phrase: phrase.round):
            self._passes.setdefault(phrase.round, {})[phrase.left, phrase.right] = phrase.word

    @cached_property
    def tokenizer(self) -> Tokenizer | None:
        return self._find_tokenizer()

    @cached_property
    def caseless(self) -> bool:
        """Whether the vocabulary has no capitals, as after `fold`."""
        everything = "".join(self._index)
        return everything == everything.lower()

    def words(self, text: str | Sequence[str]) -> list[str]:
        """The words of a text, or of a list of tokens, with phrases joined; known or not."""
        if isinstance(text, str):
            cut = self._cut
            lines = text.replace("\r", "\n").split("\n")
            tokens = [[word for chunk in line.split() for word in cut(chunk)] for line in lines]
        elif isinstance(text, Iterable) and all(isinstance(token, str) for token in text):
            tokens = [list(text)]
        else:
            raise QueryError(f"A text is a string or a list of strings, not {text!r:.40}.")
        for joins in self._passes.values():
            tokens = [_join(line, joins) for line in tokens]
        words = [word for line in tokens for word in line]
        return [word.lower() for word in words] if self.caseless else words

    @cached_property
    def _cut(self) -> Callable[[str], list[str]]:
        tokenize = (self.tokenizer or default_tokenizer()).tokenize

        def guess(chunk: str) -> list[str]:
            chunk = chunk.lower() if self.caseless else chunk
            known = (w for w in (chunk, chunk.strip(string.punctuation)) if w in self._index)
            return [word] if (word := next(known, None)) else tokenize(chunk)

        return lru_cache(_REMEMBERED_CHUNKS)(tokenize if self.tokenizer else guess)


def _join(tokens: list[str], joins: Mapping[tuple[str, str], str]) -> list[str]:
    """One pass, greedy from the left. A token just joined starts no other join."""
    joined: list[str] = []
    free = False
    for token in tokens:
        if free and (phrase := joins.get((joined[-1], token))) is not None:
            joined[-1], free = phrase, False
        else:
            joined.append(token)
            free = True
    return joined
