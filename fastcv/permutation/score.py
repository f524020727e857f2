"""scikit-learn's permutation test."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.utils import check_random_state

from fastcv._compat import model_selection
from fastcv._compat.fitting import check_groups_routing_disabled
from fastcv._compat.inputs import is_foreign_array, num_samples, validated_like
from fastcv.data.folds import aligned
from fastcv.data.labels import Labels, encode
from fastcv.engine.costs import repays_kernels
from fastcv.engine.metadata import route_params
from fastcv.engine.null_scores import evaluate
from fastcv.engine.parallel import Workers
from fastcv.engine.permutations import Permutations
from fastcv.engine.problem import Problem
from fastcv.inner_folds import InnerFolds
from fastcv.metrics import check_scoring
from fastcv.splitters import check_cv
from fastcv.splitters.plans import Splitting
from fastcv.splitters.splits import Splits
from fastcv.validation.describe import NO_FOLDS, require_few_enough
from fastcv_kernels import Array

# From this function's frame to the user's, past the decorator's.
_CALLER = 3
_UNDEFINED = (
    "The metric is undefined on some test folds, as R2 is on one row and AUC on one class. Use "
    "larger folds or another metric."
)


@validated_like(model_selection.permutation_test_score)
def permutation_test_score(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = None,
    n_permutations: int = 100,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
    scoring: Any = None,
    params: dict[str, Any] | None = None,
) -> tuple[float, Array, float]:
    """Ask how often shuffled targets get a cross-validated score as good as the real ones.

    The permutations, scores and p-value are those of
    `sklearn.model_selection.permutation_test_score`, except that a NaN score makes the p-value
    NaN. `explain` says whether a solver fits the permutations in batches.

    Parameters
    ----------
    estimator : estimator
        Cloned, never fitted itself.
    X : array-like, sparse matrix or data frame
    y : array-like
    groups : array-like, optional
        Targets are shuffled only within each group, and the splitter gets the groups too. With
        metadata routing on, give the splitter its groups in `params`.
    cv : int, splitter or iterable of (train, test) pairs, optional
        See `check_cv`. Each permutation is split anew.
    n_permutations : int, default=100
    n_jobs : int, optional
        How many joblib workers refit the estimator. Solvers follow the `threads` setting.
    random_state : int, RandomState or None, default=0
        The seed of the permutations.
    verbose : int, default=0
        If positive, report the route and the number of fallbacks. joblib gets it too.
    scoring : str or callable, optional
        A scorer or its name. The default is the estimator's `score`.
    params : dict, optional
        Keywords for `fit`, sliced by fold where they have a value for each row. With metadata
        routing on, they go to the estimator, splitter and scorer that request them.

    Returns
    -------
    score : float
        The mean score over the folds, for the real targets.
    permutation_scores : ndarray of shape (n_permutations,)
    pvalue : float
        (1 + the permutations that score at least `score`) / (1 + n_permutations).

    Examples
    --------
    >>> from fastcv import permutation_test_score
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> X, y = load_diabetes(return_X_y=True)
    >>> score, null, pvalue = permutation_test_score(Ridge(), X, y, n_permutations=9_999)
    >>> print(f"R2 {score:.3f}, best by chance {null.max():.3f}, p = {pvalue}")
    R2 0.410, best by chance 0.024, p = 0.0001
    """
    check_groups_routing_disabled(groups)
    require_few_enough(int(n_permutations))
    X, y, groups = aligned(X, y, groups)
    splitter = check_cv(cv, y, classifier=is_classifier(estimator))
    scorer = check_scoring(estimator, scoring)
    rng = check_random_state(random_state)
    callees = {"fit": estimator, "split": splitter, "score": scorer}
    routed = route_params("permutation_test_score", params, groups, **callees)
    inner_folds = InnerFolds.for_groups(groups, estimator)
    problem = Problem(estimator, X, y, scorer, routed.fit, routed.score, inner_folds=inner_folds)
    n_fits = n_permutations * Splits(splitter, X, y, routed.split).expected
    compiled = repays_kernels(problem, n_fits)
    within = None
    if groups is not None and num_samples(groups):
        within = encode(groups, "groups", compiled=compiled)

    splitting = Splitting(splitter, X, routed.split, compiled)
    evaluation = evaluate(problem, splitting, rng, Workers(n_jobs, verbose))
    if within is not None and _has_one_label_per_group(y, within, compiled):
        warnings.warn(
            "Every group has a single value of `y`, so shuffling within groups changes nothing and "
            "this p-value says nothing. Such data need labels exchanged between groups, which is "
            "the job of permutation_test.",
            UserWarning,
            stacklevel=_CALLER,
        )
    n_rows = len(y) if within is None else num_samples(X)
    permutations = Permutations(n_rows, within, rng, compiled=compiled)
    null = evaluation.scores(permutations, int(n_permutations))
    score = evaluation.observed.scores[0]

    if np.isnan(score) or np.isnan(null).any():
        warnings.warn(
            f"The p-value is NaN, because the real score is {score} and {np.isnan(null).sum():,} "
            f"of the {len(null):,} permuted scores are NaN. "
            + (_UNDEFINED if evaluation.observed.n_folds else NO_FOLDS),
            UndefinedMetricWarning,
            stacklevel=_CALLER,
        )
        return score, null, np.float64("nan")
    return score, null, (np.count_nonzero(null >= score) + 1) / np.float64(len(null) + 1)


def _has_one_label_per_group(y: Any, groups: Labels, compiled: bool) -> bool:
    if y is None or is_foreign_array(y):
        return False
    try:
        labels = encode(y, "y", compiled=compiled)
    except (TypeError, ValueError):  # A y that only the estimator understands.
        return False
    return groups.first_stray(labels) is None
