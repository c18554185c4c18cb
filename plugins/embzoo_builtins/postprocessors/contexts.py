"""Adding context vectors."""

from dataclasses import replace

from embzoo.plugin import Embedding, Job, PostProcessor


class AddContexts(PostProcessor):
    """Add each word's context vector to its word vector."""

    name = "w+c"
    slot = "sum of word and context vectors"
    needs = frozenset({"contexts"})
    finding = (
        "From GloVe. It makes words that occur together similar too, "
        "and helps or hurts by task (Levy, Goldberg and Dagan)."
    )

    def apply(self, embedding: Embedding, job: Job) -> Embedding:
        return replace(embedding, vectors=embedding.vectors + embedding.contexts)
