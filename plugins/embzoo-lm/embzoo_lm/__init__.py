"""The neural language models that word2vec was measured against. JAX loads only when one runs."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from embzoo.plugin import Association, Embedding, Factorizer, Form, Job, Stage, hookimpl, option

if TYPE_CHECKING:
    from embzoo_lm.networks import Network


class LanguageModel(Factorizer):
    """Predicts each word from those before it on its line, by a sampled softmax."""

    form = Form.TOKENS
    provides = frozenset({"dense", "contexts"})
    backends = {"cpu": ("jax",), "gpu": ("jax",)}

    d: int = option("Dimensions, and hidden units.", default=100, least=1, most=2048)
    epochs: int = option("Passes over the corpus.", default=5, least=1, most=100_000)
    lr: float = option("The first learning rate of the word vectors.", default=0.2, above=0)
    samples: int = option(
        "Noise words that stand for the whole softmax.", default=128, least=1, most=16_384
    )

    @abstractmethod
    def network(self) -> "Network": ...

    def fit(self, association: Association, job: Job) -> Embedding:
        from embzoo.plugin.training import train
        from embzoo_lm.trainer import LanguageModelTrainer

        trainer = LanguageModelTrainer(self, association.corpus, job)
        train(trainer, self.name, self.epochs, self.lr, job)
        return Embedding(association.corpus.words, *trainer.vectors())


class Nnlm(LanguageModel):
    """Train a feed-forward language model: the last few words, side by side, predict the next.

    Their vectors feed one tanh layer. The word vectors are the input layer's, and the context
    vectors the output layer's.
    """

    name = "nnlm"
    finding = "Bengio et al.'s model. CBOW is what is left of it without the hidden layer."

    history: int = option("Words to look back on.", default=4, least=1, most=32)

    def network(self) -> "Network":
        from embzoo_lm.networks import FeedForward

        return FeedForward(self.history)


class Rnnlm(LanguageModel):
    """Train a recurrent language model: the line so far, as one state, predicts the next word.

    The state is one tanh layer (an Elman network). The word vectors are the input layer's, and
    the context vectors the output layer's.
    """

    name = "rnnlm"
    finding = "Mikolov et al. found analogies in its vectors before word2vec."

    bptt: int = option("Tokens that an error travels back at most.", default=16, least=1, most=256)

    def network(self) -> "Network":
        from embzoo_lm.networks import Recurrent

        return Recurrent(self.bptt)


@hookimpl
def embzoo_factorizers() -> list[type[Stage]]:
    return [Nnlm, Rnnlm]
