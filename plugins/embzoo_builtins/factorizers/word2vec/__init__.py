"""The word2vec family: four objectives over one blocked, batch-synchronous step."""

from typing import ClassVar

from embzoo.plugin import Association, Embedding, Form, Job, SpecError, option
from embzoo.plugin.dense import DenseFactorizer, dimensions_option, epochs_rule
from embzoo_builtins.references import MIKOLOV_MODELS, MIKOLOV_PHRASES


class Word2Vec(DenseFactorizer):
    revision = 2
    form = Form.SAMPLES
    continues = True
    averages_context: ClassVar[bool] = False
    """Whether the window's mean predicts the centre (CBOW), or the centre each neighbour."""

    d: int = dimensions_option(1)
    epochs: int = option(
        "Passes over the corpus.", default=5, least=1, most=100_000, auto=epochs_rule(22, 5)
    )
    lr: float = option("The first learning rate; it falls linearly to 0.", default=0.025, above=0)
    replicas: int = option(
        "Copies that train on shards of the text, and are merged.",
        default=1,
        least=1,
        most=256,
        implicit=True,
    )
    merges: int = option(
        "How often an epoch merges the replicas; the first epoch merges more often.",
        default=32,
        least=1,
        most=10_000,
        implicit=True,
    )

    def simplified(self) -> str | None:
        if self.replicas == 1 and "merges" in self.values:
            raise SpecError(f"Only replicas are merged. Add them: {self.name}-replicas8")
        return None

    def __post_init__(self) -> None:
        if self.replicas > 1:  # their tables change shape each round, and JAX would compile anew
            object.__setattr__(self, "backends", {"cpu": ("numba",)})
            object.__setattr__(self, "coordinates", True)

    def fit(self, association: Association, job: Job) -> Embedding:
        from embzoo.plugin.training import train
        from embzoo_builtins.factorizers.word2vec.objective import Objective
        from embzoo_builtins.factorizers.word2vec.replicas import ReplicaTrainer
        from embzoo_builtins.factorizers.word2vec.trainer import (
            InitialRows,
            Schedule,
            Word2VecTrainer,
        )

        self.check_memory(len(association.corpus.words), job)
        objective = Objective.of(association, self.averages_context, self.form is Form.PAIRS)
        schedule = Schedule.of(association, objective, self.epochs, self.lr, job)
        initial = InitialRows(association, objective, self.d, job.long_seed)
        trainer = (
            ReplicaTrainer(schedule, initial, self.replicas, self.merges, job)
            if self.replicas > 1
            else Word2VecTrainer(schedule, initial, job)
        )
        train(trainer, self.name, self.epochs, self.lr, job)
        return Embedding(association.corpus.words, *initial.finished(*trainer.tables()))


class Sgns(Word2Vec):
    """Train skip-gram with negative sampling: each word predicts its neighbours.

    sppmi-k sets the negative samples per pair, and cds the exponent of their distribution.
    """

    name = "sgns"
    reported_as = (
        "Skip-gram was trained by negative sampling, "
        "with {d} dimensions, {epochs} epochs and a learning rate of {lr}"
    )
    references = (MIKOLOV_PHRASES,)
    finding = (
        "It implicitly factorizes PMI − log k (Levy and Goldberg). A robust choice for any "
        "task, which gains from k > 1 and from cds (Levy, Goldberg and Dagan)."
    )


class Cbow(Word2Vec):
    """Train CBOW with negative sampling: the mean of a word's neighbours predicts it.

    As in word2vec, each neighbour receives the whole error, not its share of the mean.
    """

    name = "cbow"
    reported_as = (
        "CBOW was trained by negative sampling, "
        "with {d} dimensions, {epochs} epochs and a learning rate of {lr}"
    )
    references = (MIKOLOV_MODELS,)
    averages_context = True
    finding = "Quicker than skip-gram, and weaker on rare words (Mikolov et al.)."

    lr: float = option("The first learning rate; it falls linearly to 0.", default=0.05, above=0)


class Sghs(Sgns):
    """Train skip-gram with hierarchical softmax, over a Huffman tree of the words."""

    name = "sghs"
    reported_as = (
        "Skip-gram was trained with a hierarchical softmax, "
        "with {d} dimensions, {epochs} epochs and a learning rate of {lr}"
    )
    references = (MIKOLOV_MODELS,)
    form = Form.PAIRS
    provides = frozenset({"dense"})
    finding = "Mikolov et al. found it behind negative sampling on word analogies."


class CbowHs(Cbow):
    """Train CBOW with hierarchical softmax, over a Huffman tree of the words."""

    name = "cbowhs"
    reported_as = (
        "CBOW was trained with a hierarchical softmax, "
        "with {d} dimensions, {epochs} epochs and a learning rate of {lr}"
    )
    references = (MIKOLOV_MODELS,)
    form = Form.PAIRS
    provides = frozenset({"dense"})
    finding = "The first word2vec paper's CBOW."
