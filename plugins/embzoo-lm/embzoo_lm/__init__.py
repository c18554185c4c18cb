"""The language models that word2vec was measured against. JAX loads only when one runs."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING

from embzoo.plugin import (
    Array,
    Association,
    Embedding,
    Factorizer,
    Floats,
    Form,
    Ints,
    Job,
    LanguageModel,
    Stage,
    hookimpl,
    option,
)
from embzoo_lm import kneser_ney

if TYPE_CHECKING:
    from embzoo_lm.networks import Network


class Ngram(Factorizer):
    """Count an n-gram language model, with interpolated Kneser-Ney smoothing.

    A word's vector is its sparse row of next-word probabilities.
    """

    name = "ngram"
    reported_as = "A {order}-gram model was estimated with interpolated Kneser-Ney smoothing"
    finding = "The baseline that neural language models are measured against."
    form = Form.TOKENS
    provides = frozenset()
    seeded = False

    order: int = option("The length of an n-gram.", default=4, least=2, most=10, bare=True)

    def fit(self, association: Association, job: Job) -> Embedding:
        arrays = kneser_ney.estimate(association.corpus, self.order, job)
        rows = kneser_ney.next_word_rows(arrays, job)
        return Embedding(association.corpus.words, rows, language_model=LanguageModel(arrays))

    def log_probabilities(self, arrays: Mapping[str, Array], tokens: Ints) -> Floats:
        return kneser_ney.log_probabilities(arrays, self.order, tokens)


class NeuralModel(Factorizer):
    """Predicts each word from those before it on its line, by a sampled softmax."""

    revision = 2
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
        counts, state = association.corpus.counts, trainer.state()
        arrays = {name: state[name] for name in ("inputs", "outputs", "hidden")}
        model = LanguageModel(arrays | {"unigrams": counts / counts.sum()})
        return Embedding(association.corpus.words, *trainer.vectors(), language_model=model)

    def log_probabilities(self, arrays: Mapping[str, Array], tokens: Ints) -> Floats:
        from embzoo_lm.scoring import log_probabilities

        return log_probabilities(self.network(), arrays, tokens)


class Nnlm(NeuralModel):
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


class Rnnlm(NeuralModel):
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
    return [Ngram, Nnlm, Rnnlm]
