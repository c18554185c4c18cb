"""Starting from a stored model."""

from embzoo.plugin import Floats, Initialization, option


class Init(Initialization):
    """Train on from a stored model, in its space, and keep its words.

    A word that occurs n times in the new text and m times in the parent's takes the share
    weight · n / (weight · n + m) of its vector from the new text.
    """

    name = "init"
    reported_as = "Training started from the model {model}, with the new text at weight {weight}"
    finding = "Plain further training makes a model forget its first corpus."

    weight: float = option(
        "How much the new text counts; 0 adds only the new words.", default=1, least=0, most=10**6
    )

    def shares(self, old: Floats, new: Floats) -> Floats:
        return self.weight * new / (self.weight * new + old.clip(1))  # type: ignore[no-any-return]
