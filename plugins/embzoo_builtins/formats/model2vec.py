"""A folder that model2vec and sentence-transformers load as a static embedding."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import numpy as np

from embzoo.plugin import DataError, Embedding, Encoder, Job, QueryError, read_text
from embzoo.plugin.formats import (
    Pooling,
    VectorFile,
    VectorFormat,
    default_tokenizer,
    filled,
    labelled_rows,
    warn,
)

_FINAL_SIGMA = r"(?<=\p{Cased}\p{Case_Ignorable}*)Σ(?!\p{Case_Ignorable}*\p{Cased})"
_OWN = "embzoo."
"""Starts the names of tensors that other readers ignore."""
_MODULE = {
    "idx": 0,
    "name": "0",
    "path": ".",
    "type": "sentence_transformers.models.StaticEmbedding",
}


class Model2Vec(VectorFormat):
    """Its rows are weighted so that their mean is what `embed` gives."""

    weighting: ClassVar[str] = "sif"
    name = "model2vec"
    suffixes: ClassVar[tuple[str, ...]] = ("",)
    files = frozenset({"config.json", "model.safetensors", "modules.json", "tokenizer.json"})

    def recognises(self, file: VectorFile) -> bool:
        return bool(self.suffixes) and (file.path.is_dir() or file.suffix == ".safetensors")

    def read(self, file: VectorFile, job: Job) -> Embedding:
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        folder = file.path if file.path.is_dir() else file.path.parent
        try:
            tokenizer = msgspec.json.decode(read_text(folder / "tokenizer.json", file.encoding))
            tensors = load_file(folder / "model.safetensors")
            vectors = tensors["embeddings" if "embeddings" in tensors else "embedding.weight"]
            vectors = vectors[tensors["mapping"]] if "mapping" in tensors else vectors
            vectors = vectors * tensors["weights"][:, None] if "weights" in tensors else vectors
            rows = _rows_of_words(tokenizer)
            vectors = vectors[list(rows.values())]
            if inverse := {
                n.removeprefix(_OWN): a for n, a in tensors.items() if n.startswith(_OWN)
            }:
                vectors = Pooling.restored(vectors, inverse)
            return labelled_rows(rows, vectors, str(folder), job)
        except (DataError, OSError, LookupError, TypeError, ValueError, SafetensorError) as error:
            raise DataError(
                f"{folder} is no whole model2vec folder, with model.safetensors and "
                f"tokenizer.json: {error}"
            ) from error

    def write(self, embedding: Embedding, path: Path) -> None:
        if rewriting := [stage["name"] for stage in embedding.text_stages[1:]]:
            raise DataError(
                f"The model's words were rewritten by {rewriting[0]}, which model2vec cannot run, "
                "so it would miss them in any text. Export in another format."
            )
        if embedding.subwords:
            warn(
                "model2vec has no subwords: it skips the words that the model lacks, where `embed` "
                "composes them. Texts of known words get the same vectors."
            )
        pooling = Pooling(embedding, self.weighting)
        extras = {_OWN + name: array.copy() for name, array in pooling.inverse().items()}
        _write(replace(embedding, vectors=pooling.table()), extras, Encoder(embedding), path)


class Model2VecMean(Model2Vec):
    """The word vectors as they are."""

    name = "model2vec-mean"
    suffixes = ()
    weighting = "mean"


def _rows_of_words(tokenizer: Any) -> dict[str, int]:
    """Without special tokens, or the second rows of phrases that an export has."""
    model, added = tokenizer["model"], tokenizer.get("added_tokens") or []
    rows = model["vocab"]
    rows = rows if isinstance(rows, dict) else {token: row for row, (token, _) in enumerate(rows)}
    rows = rows | {token["content"]: token["id"] for token in added}
    unwanted = {model.get("unk_token"), *(token["content"] for token in added if token["special"])}
    unwanted |= {token for token in rows if " " in token and token.replace(" ", "_") in rows}
    return {token: rows[token] for token in sorted(rows.keys() - unwanted, key=rows.__getitem__)}


def _write(embedding: Embedding, extras: dict[str, Any], encoder: Encoder, folder: Path) -> None:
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
        "normalizer": _normalizer(
            own.respellings() if own and by_words else None, encoder.caseless
        ),
        "pre_tokenizer": (
            {
                "type": "Split",
                "pattern": {"Regex": _portable(pattern)},
                "behavior": "Removed",
                "invert": True,
            }
            if pattern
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
    (folder / "model.safetensors").write_bytes(save({"embeddings": vectors} | extras))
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


def _portable(pattern: str) -> str:
    """The pattern with its Word_Break classes written out, as Oniguruma lacks them."""
    import regex

    characters = "".join(map(chr, range(0x20000)))

    @cache
    def ranges(name: str) -> str:
        runs = regex.finditer(f"{name}+", characters)
        return "".join(f"\\x{{{run.start():x}}}-\\x{{{run.end() - 1:x}}}" for run in runs)

    return re.sub(r"\\p\{WB=\w+\}", lambda found: ranges(found[0]), pattern)


def _normalizer(replacements: Mapping[str, str] | None, caseless: bool) -> dict[str, Any]:
    composing = [{"type": "NFC"}] * (replacements is not None)
    replacing = [
        {"type": "Replace", "pattern": {"String": old}, "content": new}
        for old, new in (replacements or {}).items()
    ]
    # Python lower-cases a sigma by its place in the word, and tokenizers does not.
    sigma = {"type": "Replace", "pattern": {"Regex": _FINAL_SIGMA}, "content": "ς"}
    lowering = [sigma, {"type": "Lowercase"}] * caseless
    return {"type": "Sequence", "normalizers": [*composing, *replacing, *lowering, *composing]}
