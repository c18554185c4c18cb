"""A stored model: the class that most users meet."""

import os
from pathlib import Path
from typing import Any

from embzoo.arrays import Floats
from embzoo.artifacts.corpus import Phrase
from embzoo.artifacts.embedding import Embedding
from embzoo.errors import DataError, RegistryError
from embzoo.model.folder import MODELS, WORDS, read_embedding, read_manifest
from embzoo.model.manifest import Manifest
from embzoo.model.space import Space


class Model(Space):
    """A model in a registry, or in a folder of its own. Its arrays are mapped when first used."""

    def __init__(
        self, folder: Path, manifest: Manifest | None = None, embedding: Embedding | None = None
    ) -> None:
        self.folder = folder
        self.manifest = manifest or read_manifest(folder)
        self._held = embedding

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the vectors, so that it loads where the registry is absent."""
        return Model, (self.folder, self.manifest, self.embedding if self.has_vectors else None)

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
    def home(self) -> Path | None:
        """The folder of its registry, if it is in one."""
        stored = self.folder.parts[-2:] == (MODELS, self.id) and self.folder.exists()
        return self.folder.parent.parent if stored else None

    @property
    def has_vectors(self) -> bool:
        """False if only the manifest was kept."""
        return self._held is not None or (self.folder / WORDS).exists()

    @property
    def embedding(self) -> Embedding:
        if self._held is None:
            self._held = self._read()
        return self._held

    @property
    def contexts(self) -> Floats | None:
        """The context vectors, where the method has them: a row for each of `context_words`."""
        return self.embedding.contexts

    @property
    def context_words(self) -> list[str] | None:
        """The label of each row of `contexts` or, in a sparse model, of each column."""
        embedding = self.embedding
        square = not embedding.dense and embedding.vectors.shape[1] == len(self)
        return embedding.context_words or (
            self.words if square or "contexts" in embedding.parts else None
        )

    @property
    def singular_values(self) -> Floats | None:
        return self.embedding.singular_values

    @property
    def phrases(self) -> tuple[Phrase, ...]:
        """The phrases that were joined, pass by pass and best first."""
        return self.embedding.phrases

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the whole model to a folder, which `embzoo.load` opens without any registry.

        Only a saved model is ever replaced, and another one only if `overwrite` is true.
        """
        from embzoo.model.formats import save

        return save(self.embedding, self.manifest, Path(folder), overwrite)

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
        from embzoo.model.formats import export

        return export(self.embedding, Path(path), format, escape, overwrite)

    def to_gensim(self) -> Any:
        """A copy as gensim's `KeyedVectors`, with the words' counts where they are known."""
        from embzoo.model.formats import filled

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

    def _read(self) -> Embedding:
        if not self.folder.exists():
            raise RegistryError(f"The model {self.id} has been removed from {self.folder.parent}.")
        if not self.has_vectors:
            raise RegistryError(
                f"The model {self.id} is stored without its vectors. "
                f"Bring them back: embzoo rebuild {self.id}"
            )
        embedding = read_embedding(self.folder, self.manifest)
        if "imported" in self.manifest and "zero_rows" not in self.manifest["imported"]:
            return embedding.keep(embedding.vectors.any(axis=1))  # release 0.1 stored such rows
        return embedding
