"""GloVe: weighted least squares on the logarithms of the counts."""

from embzoo.plugin import Association, Embedding, Form, Job, option
from embzoo.plugin.dense import DenseFactorizer, dimensions_option, epochs_rule
from embzoo_builtins.references import PENNINGTON


class Glove(DenseFactorizer):
    """Fit w·c + biases to the logarithm of each count, weighing rare pairs less.

    It trains by GloVe's AdaGrad, with one accumulator for each vector.
    """

    name = "glove"
    reported_as = "GloVe was trained with {d} dimensions, {epochs} epochs and x_max = {xmax}"
    references = (PENNINGTON,)
    form = Form.COUNTS
    rectangular = continues = True
    finding = "With the same design choices, SGNS beat it on every task (Levy, Goldberg and Dagan)."

    d: int = dimensions_option(2.5)
    epochs: int = option(
        "Passes over the counts.", default=15, least=1, most=100_000, auto=epochs_rule(18, 15)
    )
    xmax: float = option("The count from which a pair has full weight.", default=10, above=0)
    alpha: float = option("The exponent of the weight below xmax.", default=0.75, least=0, most=4)
    lr: float = option("The learning rate.", default=0.05, above=0)

    def fit(self, association: Association, job: Job) -> Embedding:
        from embzoo.plugin.training import train
        from embzoo_builtins.factorizers.glove.trainer import GloveTrainer, Settings

        self.check_memory(max(association.counts.shape), job)
        settings = Settings(self.d, self.xmax, self.alpha, self.lr)
        trainer = GloveTrainer(association.counts, settings, association.start, job)
        train(trainer, self.name, self.epochs, self.lr, job)
        return Embedding(association.corpus.words, *trainer.vectors())
