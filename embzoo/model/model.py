"""A stored model: the class that most users meet."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from embzoo.arrays import Floats
from embzoo.contracts.roles import Tokenizer
from embzoo.corpus.phrase import Phrase
from embzoo.errors import DataError, RegistryError
from embzoo.model.embedding import Embedding
from embzoo.model.folder import WORDS, read_embedding, read_manifest
from embzoo.model.space import Space
from embzoo.model.wording import recorded_tokenizer


class Model(Space):
    """A model in a registry. Its arrays are memory-mapped when first used."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder)

    def __repr__(self) -> str:
        return f"<Model {self.id} {self.spec}>"

    @property
    def id(self) -> str:
        return self.manifest["id"]

    @property
    def spec(self) -> str:
        """The canonical spec."""
        return self.manifest["spec"]

    @property
    def home(self) -> Path:
        """The folder of its registry."""
        return self.folder.parent.parent

    @property
    def has_vectors(self) -> bool:
        """False if only the manifest was kept."""
        return (self.folder / WORDS).exists()

    @cached_property
    def embedding(self) -> Embedding:
        if not self.has_vectors:
            raise RegistryError(
                f"The model {self.id} is stored without its vectors. "
                f"Bring them back: embzoo rebuild {self.id}"
            )
        return read_embedding(self.folder, self.manifest)

    @property
    def contexts(self) -> Floats | None:
        """The context vectors, where the method has them."""
        return self.embedding.contexts

    @property
    def singular_values(self) -> Floats | None:
        return self.embedding.singular_values

    @property
    def phrases(self) -> tuple[Phrase, ...]:
        """The phrases that were joined, pass by pass and best first."""
        return self.embedding.phrases

    def export(
        self,
        path: str | os.PathLike[str],
        format: str | None = None,
        *,
        escape: bool = False,
        overwrite: bool = False,
    ) -> list[Path]:
        """Write the vectors for another tool, and give the paths made.

        The suffix tells the format, unless `format` is "word2vec", "word2vec-binary", "glove",
        "numpy", "projector" or "model2vec". A key that the format cannot hold is refused, or
        percent-encoded if `escape` is true. What is at `path` is replaced only if `overwrite` is.
        """
        from embzoo.model.exports.exporting import export

        return export(self, Path(path), format, escape, overwrite)

    def to_gensim(self) -> Any:
        """A copy as gensim's `KeyedVectors`, with the words' counts where they are known."""
        from embzoo.model.exports.tables import filled

        try:
            from gensim.models import KeyedVectors
        except ImportError as error:
            raise DataError("to_gensim needs gensim. Install it: pip install gensim") from error
        vectors = filled(self.embedding)
        keyed = KeyedVectors(vectors.shape[1])
        keyed.vectors = vectors.copy()
        keyed.index_to_key, keyed.key_to_index = list(self.words), dict(self.index)
        if self.embedding.counts is not None:
            keyed.expandos["count"] = self.embedding.counts.copy()
        return keyed

    def _tokenizer(self) -> Tokenizer | None:
        return recorded_tokenizer(self.manifest["stages"])
