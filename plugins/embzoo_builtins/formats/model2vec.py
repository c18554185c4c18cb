"""A folder that model2vec and sentence-transformers load as a static embedding."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from embzoo.plugin import DataError, Embedding, Encoder, QueryError
from embzoo.plugin.formats import VectorFormat, default_tokenizer, filled

_FINAL_SIGMA = r"(?<=\p{Cased}\p{Case_Ignorable}*)Σ(?!\p{Case_Ignorable}*\p{Cased})"
_MODULE = {
    "idx": 0,
    "name": "0",
    "path": ".",
    "type": "sentence_transformers.models.StaticEmbedding",
}


class Model2Vec(VectorFormat):
    name = "model2vec"
    suffixes = ("",)
    files = frozenset({"config.json", "model.safetensors", "modules.json", "tokenizer.json"})

    def write(self, embedding: Embedding, path: Path) -> None:
        if rewriting := [stage["name"] for stage in embedding.text_stages[1:]]:
            raise DataError(
                f"The model's words were rewritten by {rewriting[0]}, which model2vec cannot run, "
                "so it would miss them in any text. Export in another format."
            )
        _write(embedding, Encoder(embedding), path)


def _write(embedding: Embedding, encoder: Encoder, folder: Path) -> None:
    """The tokenizer has the pattern of the model's own; else it cuts words, or at whitespace."""
    from safetensors.numpy import save

    try:
        own = encoder.tokenizer
    except QueryError:  # its plugin is gone, so it is as unknown as that of imported vectors
        own = None
    tokenize = (own or default_tokenizer()).tokenize
    pattern = own.word_regex if own else None
    if pattern is None and tokenize("a,b") != ["a,b"]:
        pattern = default_tokenizer().word_regex
    by_words = pattern is not None
    vocabulary = {word: row for row, word in enumerate(embedding.words)}
    spelled = _spelled_phrases(embedding, vocabulary, encoder.caseless)
    whole = [*spelled, *(_uncut_keys(embedding.words, tokenize) if by_words else ())]
    unknown = "[UNK]"
    while unknown in vocabulary:
        unknown = f"[{unknown}]"
    vocabulary |= {key: row for row, key in enumerate([*spelled, unknown], len(vocabulary))}

    vectors = filled(embedding)
    zeros = np.zeros_like(vectors[:1])
    vectors = np.concatenate([vectors, vectors[list(spelled.values())], zeros])
    traits = {"single_word": True, "normalized": True}
    traits |= {"lstrip": False, "rstrip": False, "special": False}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [{"id": vocabulary[key], "content": key} | traits for key in whole],
        "normalizer": _normalizer(by_words and own is not None, encoder.caseless),
        "pre_tokenizer": (
            {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Removed", "invert": True}
            if by_words
            else {"type": "WhitespaceSplit"}
        ),
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": unknown},
    }
    config: dict[str, Any] = {
        "model_type": "model2vec",
        "hidden_dim": vectors.shape[1],
        "normalize": False,
    }
    config["max_length"] = None  # model2vec would read only the first 512 tokens
    folder.mkdir()
    (folder / "model.safetensors").write_bytes(save({"embeddings": vectors}))
    for name, content in {"tokenizer": tokenizer, "config": config, "modules": [_MODULE]}.items():
        (folder / f"{name}.json").write_bytes(msgspec.json.encode(content))


def _spelled_phrases(embedding: Embedding, rows: dict[str, int], caseless: bool) -> dict[str, int]:
    """The row of each phrase under its words with spaces, which is how text holds it."""
    spelling: dict[str, str] = {}
    for phrase in sorted(embedding.phrases, key=lambda phrase: phrase.round):
        parts = (spelling.get(part, part) for part in (phrase.left, phrase.right))
        spelling.setdefault(phrase.word, " ".join(parts))
    if caseless:
        spelling = {word.lower(): text.lower() for word, text in spelling.items()}
    return {
        text: rows[word] for word, text in spelling.items() if word in rows and text not in rows
    }


def _uncut_keys(words: list[str], tokenize: Callable[[str], list[str]]) -> list[str]:
    """Keys such as `u.s.` and `well-known`, which must be found before the text is cut."""
    unusual = (word for word in words if word.strip() and not word.isalnum())
    return [word for word in unusual if tokenize(word) not in ([word], [word.lower()])]


def _normalizer(composed: bool, caseless: bool) -> dict[str, Any]:
    steps: list[dict[str, Any]] = []
    if caseless:  # Python lower-cases a sigma by its place in the word, and tokenizers does not
        steps += [
            {"type": "Replace", "pattern": {"Regex": _FINAL_SIGMA}, "content": "ς"},
            {"type": "Lowercase"},
        ]
    if composed:
        steps += [
            {"type": "Replace", "pattern": {"String": "\u2019"}, "content": "'"},
            {"type": "Replace", "pattern": {"Regex": "[\u00ad\ufeff]"}, "content": ""},
            {"type": "NFC"},
        ]
    return {"type": "Sequence", "normalizers": steps}
