"""A post-processor for embzoo."""

from dataclasses import replace

from embzoo.plugin import Embedding, Job, PostProcessor, Stage, hookimpl, option


class Example(PostProcessor):
    """Subtract the mean vector."""

    name = "example"

    share: float = option("How much of it to subtract.", default=1, least=0, most=1, bare=True)

    def apply(self, embedding: Embedding, job: Job) -> Embedding:
        vectors = embedding.vectors  # read-only: make a new array
        return replace(embedding, vectors=vectors - self.share * vectors.mean(axis=0))


@hookimpl
def embzoo_postprocessors() -> list[type[Stage]]:
    return [Example]
