"""embzoo as a scikit-learn transformer. Needs the extra `sklearn`."""

import pickle
import tempfile
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from embzoo.arrays import Array
from embzoo.building import DEFAULT_SPEC, build
from embzoo.model.model import Model
from embzoo.model.pooling import Weighting
from embzoo.model.terms import as_list
from embzoo.registry.registry import RegistryLike
from embzoo.studies.resampling import model_named


class Embedder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns texts, or lists of tokens, into vectors.

    `spec` is a spec, which `fit` builds on its texts, or a stored model, which is used as it is.
    Nothing is stored unless `registry` is given.
    """

    def __init__(
        self,
        spec: str | Model = DEFAULT_SPEC,
        *,
        weighting: Weighting = "sif",
        seed: int = 0,
        threads: int | None = None,
        registry: RegistryLike = None,
    ) -> None:
        self.spec, self.weighting, self.seed = spec, weighting, seed
        self.threads, self.registry = threads, registry

    def fit(self, texts: Any, y: object = None) -> Self:
        if (model := model_named(self.spec, self.registry)) is None:
            rows: Any = [
                {"text": text} if isinstance(text, str) else list(text) for text in _texts(texts)
            ]
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                home, is_stored = self.registry or folder, self.registry is not None
                model = build(
                    str(self.spec), rows, seed=self.seed, threads=self.threads, cache=is_stored,
                    registry=home,
                )  # fmt: skip
                model = pickle.loads(pickle.dumps(model))  # which then needs no file
        self.model_ = model
        return self

    def transform(self, texts: Any) -> Any:
        check_is_fitted(self)
        return self.model_.embed(_texts(texts), self.weighting)

    def get_feature_names_out(self, input_features: object = None) -> Array:
        check_is_fitted(self)
        return np.array([f"embedder{n}" for n in range(self.model_.vectors.shape[1])], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def _texts(given: Any) -> list[Any]:
    """A missing value is an empty text."""
    if isinstance(given, str):
        raise ValueError("Give a list of texts, not one string.")
    return [
        t if isinstance(t, str) or np.iterable(t) else "" if _is_missing(t) else str(t)
        for t in as_list(given)
    ]


def _is_missing(value: Any) -> bool:
    return value is None or str(value) in ("nan", "<NA>")
