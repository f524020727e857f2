"""The insides of scikit-learn's trees and of its gradient boosting."""

from copy import copy
from typing import Any

from fastcv._compat import optional

_BOOSTING = "sklearn.ensemble._gb"

Tree = optional("sklearn.tree._tree.Tree")
NODE_DTYPE = optional("sklearn.tree._tree.NODE_DTYPE")
random_sample_mask = optional(f"{_BOOSTING}._random_sample_mask")
set_huber_delta = optional(f"{_BOOSTING}.set_huber_delta")
update_leaves = optional(f"{_BOOSTING}._update_terminal_regions")
_first_predictions = optional(f"{_BOOSTING}._init_raw_predictions")


def start_boosting(estimator: Any, y: Any, weights: Any, n_classes: int) -> tuple[Any, Any]:
    """The loss, and the prediction for any row before the first stage, of shape [1, outputs]."""
    model = copy(estimator)
    model.n_classes_, model.n_trees_per_iteration_ = n_classes, n_classes if n_classes > 2 else 1
    model._loss = model._get_loss(weights)
    model._init_state()
    if model.init_ == "zero":
        return model._loss, [[0.0] * model.n_trees_per_iteration_]
    model.init_.fit(y[:, None], y, weights)
    return model._loss, _first_predictions(y[:1, None], model.init_, model._loss, n_classes > 0)


def set_generator(boosting: Any, rng: Any) -> None:
    """Give a fitted model the generator with which a warm start would go on."""
    boosting._rng = rng
