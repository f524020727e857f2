"""What is to be evaluated."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np

from fastcv.data.folds import count_rows, take_labels
from fastcv.inner_folds import InnerFolds
from fastcv_kernels import Array


@dataclass(frozen=True)
class ErrorPolicy:
    """How labellings are treated. The defaults are those of `permutation_test_score`.

    Attributes
    ----------
    is_lenient : bool
        Whether a labelling that cannot be scored gets NaN in silence, and a scorer may give a dict.
    reuses_clone : bool
        Whether one clone is fitted on all of a labelling's folds in turn.
    keeps_counts : bool
        Whether each target goes to exactly one row. Not so where groups of unequal size trade.
    keeps_index : bool
        Whether a pandas index stays with its rows. In scikit-learn it moves with the labels, so a
        step that aligns y with X by index undoes the permutation, or fails.
    """

    is_lenient: bool = False
    reuses_clone: bool = True
    keeps_counts: bool = True
    keeps_index: bool = False

    @property
    def forgiven(self) -> tuple[type[Exception], ...]:
        """The errors that a labelling may be to blame for. Any other could be the machine's."""
        return (ValueError, ArithmeticError, IndexError) if self.is_lenient else ()


@dataclass(frozen=True)
class Problem:
    """An unfitted estimator, its data and its scorer, with keywords for `fit` and the scorer.

    Attributes
    ----------
    scored_groups : int32[n] or None
        Each row's group, to score one mean prediction for each group in a test set.
    inner_folds : InnerFolds or None
        What the `cv`s inside the estimator get, if any needs the groups or the times.
    """

    estimator: Any
    X: Any
    y: Any
    scorer: Any
    fit_params: dict[str, Any] = field(default_factory=dict)
    score_params: dict[str, Any] = field(default_factory=dict)
    scored_groups: Array | None = None
    policy: ErrorPolicy = field(default_factory=ErrorPolicy)
    inner_folds: InnerFolds | None = None

    def fitting(self, estimator: Any, y: Any, train: Any = None) -> AbstractContextManager[None]:
        """The block in which a clone is fitted on the `train` rows of X and y, or on all rows."""
        return self.inner_folds.bound(estimator, y, train) if self.inner_folds else nullcontext()

    def permuted_y(self, order: Array) -> Any:
        """y with the target of row order[i] in row i."""
        rows = slice(None) if self.policy.keeps_index else None
        return take_labels(self.y, order.astype(np.intp), rows)

    @property
    def fit_seconds(self) -> float:
        """A low guess at scikit-learn's time for one fit and score, from the size of X alone."""
        return 6e-4 + 1e-8 * float(prod(getattr(self.X, "shape", None) or [count_rows(self.X)]))
