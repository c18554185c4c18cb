"""A stored model: the class that most users meet."""

from functools import cached_property
from pathlib import Path

from embzoo.arrays import Floats
from embzoo.corpus.phrase import Phrase
from embzoo.errors import RegistryError
from embzoo.model.embedding import Embedding
from embzoo.model.folder import WORDS, read_embedding, read_manifest
from embzoo.model.space import Space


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
