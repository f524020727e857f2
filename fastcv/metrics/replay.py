"""Let any scorer score predictions that have been made already."""

from collections.abc import Callable
from typing import Any

from sklearn.base import BaseEstimator

from fastcv._compat.scorers import scorer_parts
from fastcv_kernels import Array

_RESPONSES = "predict", "predict_proba", "decision_function"

_NO_MODEL = (
    "Pooled predictions come from several fits, so their scorer cannot read X or the model. Name a "
    "metric, or use make_scorer."
)


def methods_read(scorer: Any, estimator: Any) -> list[str]:
    """The estimator's methods whose output the scorer reads, or may read."""
    if not (parts := scorer_parts(scorer)):
        return [method for method in _RESPONSES if hasattr(estimator, method)]
    wanted = [parts[3]] if isinstance(parts[3], str) else parts[3]
    # A meta-estimator may gain methods when it is fitted.
    return [method for method in wanted if hasattr(estimator, method)][:1] or list(wanted)


class NoFeatures:
    """A placeholder for X. A scorer that reads features fails on it instead of scoring wrongly."""

    def __init__(self, count: int) -> None:
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, key: Any) -> Any:
        raise TypeError(_NO_MODEL)


class Replay(BaseEstimator):
    """An estimator whose methods give stored outputs."""

    def __init__(self, outputs: dict[str, Array], classes: Any) -> None:
        self.outputs, self.classes, self.classes_ = outputs, classes, classes
        for method in outputs:
            setattr(self, method, self._method(method))

    def score(self, *data: Any, **keywords: Any) -> Any:
        raise TypeError(_NO_MODEL)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes is None else "classifier"
        return tags

    def _method(self, name: str) -> Callable[[Any], Array]:
        outputs = self.outputs

        def method(X: Any) -> Array:
            if not isinstance(X, NoFeatures):
                raise TypeError("Only the held-out rows have stored predictions.")
            return outputs[name]

        method.__name__ = name
        return method
