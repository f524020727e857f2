"""Cross-validated scores."""

from typing import Any

import numpy as np

from fastcv._compat import model_selection
from fastcv._compat.inputs import validated_like
from fastcv.engine.grid import FitGrid
from fastcv.engine.observed import fit_grid
from fastcv.engine.parallel import Workers
from fastcv.engine.problem import Problem
from fastcv.metrics import check_scoring
from fastcv.validation.describe import check_fits, describe
from fastcv.validation.predictions import in_row_order, require_partition
from fastcv_kernels import Array

_METHODS = "predict", "predict_proba", "predict_log_proba", "decision_function"


@validated_like(model_selection.cross_validate)
def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: Any = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: Any = np.nan,
    return_predictions: bool | str = False,
    checkpoint: Any = None,
) -> dict[str, Any]:
    """Fit an estimator on each training set, and score it on the test set.

    The results are those of `sklearn.model_selection.cross_validate`. `explain` says whether a
    solver makes the fits.

    Parameters
    ----------
    estimator : estimator
        Cloned, never fitted itself.
    X : array-like, sparse matrix or data frame
    y : array-like, optional
    groups : array-like, optional
        For the splitter, and for any splitter inside the estimator that needs them. With metadata
        routing on, give them in `params`.
    scoring : str, callable, list, tuple or dict, optional
        One scorer or its name, or several. The default is the estimator's `score`. The names are
        scikit-learn's, "pearson_r" and "spearman_r".
    cv : int, splitter or iterable of (train, test) pairs, optional
        See `check_cv`.
    n_jobs : int, optional
        How many joblib workers refit the estimator. Solvers follow the `threads` setting.
    verbose : int, default=0
        From 1, report the progress or the route; from 2, each fit; from 3, its scores.
    params : dict, optional
        Keywords for `fit`, sliced by fold where they have a value for each row. With metadata
        routing on, they go to the estimator, splitter and scorer that request them.
    pre_dispatch : int or str, default="2*n_jobs"
        How many tasks joblib prepares ahead.
    return_train_score, return_estimator, return_indices : bool, default=False
        Whether to add those results. Fitted estimators come only from the refit route.
    error_score : number or "raise", default=nan
        The score of a fit or a metric that fails, with a warning. If all fits fail, it raises.
    return_predictions : bool or str, default=False
        True, or the name of a method as in `cross_val_predict`, adds each row's prediction from the
        fit that held it out. The splits must test each row exactly once.
    checkpoint : path, optional
        A file that keeps each fit's scores, so that a later call makes only the missing fits. It
        keeps no estimators or predictions.

    Returns
    -------
    dict
        "fit_time", "score_time" and "test_score" (or "test_<name>" for each metric) have an entry
        for each fold. On the solver route, a time is the fold's share of its batch. Requests
        add "train_score", "estimator", "indices" and "predictions" (NaN where the fit failed).

    Examples
    --------
    >>> from fastcv import cross_validate
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> X, y = load_diabetes(return_X_y=True)
    >>> results = cross_validate(Ridge(), X, y, cv=3, return_predictions=True)
    >>> results["test_score"].round(2), results["predictions"].shape
    (array([0.37, 0.42, 0.44]), (442,))
    """
    method = _method_for(return_predictions)
    if checkpoint is not None and (method or return_estimator):
        raise ValueError(
            "A checkpoint keeps only scores, so it cannot return estimators or predictions."
        )
    scorer = check_scoring(estimator, scoring, raise_exc=error_score == "raise")
    problem = Problem(estimator, X, y, scorer, params or {})
    problem, splits = describe("cross_validate", problem, groups, cv)
    if return_indices:
        splits = splits.like(pairs := list(splits.pairs()))
    if method:
        require_partition(splits, "return_predictions")
    grid = FitGrid(
        on_training=return_train_score,
        keeps_estimators=return_estimator,
        methods=[method] if method else [],
        error_score=error_score,
        verbose=verbose,
    )
    fits = fit_grid(problem, splits, grid, Workers(n_jobs, verbose, pre_dispatch), checkpoint)
    check_fits(fits, error_score)
    # scikit-learn's order of keys: the times and the estimators, the indices, and then the scores.
    score_prefixes = "test_", "train_"
    results = {key: fits.columns[key] for key in fits.columns if not key.startswith(score_prefixes)}
    if return_indices:
        results["indices"] = dict(zip(("train", "test"), zip(*pairs, strict=True), strict=True))
    results |= fits.columns
    if method:
        results["predictions"] = in_row_order(fits.predictions, splits.n_rows, method)
    return results


@validated_like(model_selection.cross_val_score)
def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: Any = "2*n_jobs",
    error_score: Any = np.nan,
    checkpoint: Any = None,
) -> Array:
    """Return one metric's score on each test set.

    The scores are those of `sklearn.model_selection.cross_val_score`, and the parameters are as in
    `cross_validate`.

    Examples
    --------
    >>> from fastcv import cross_val_score
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> cross_val_score(Ridge(), *load_diabetes(return_X_y=True), cv=3).round(2)
    array([0.37, 0.42, 0.44])
    """
    scorers = {"score": check_scoring(estimator, scoring)}
    splitting = {"groups": groups, "cv": cv}
    fitting = {"params": params, "error_score": error_score, "checkpoint": checkpoint}
    workers = {"n_jobs": n_jobs, "verbose": verbose, "pre_dispatch": pre_dispatch}
    results = cross_validate(estimator, X, y, scoring=scorers, **splitting, **fitting, **workers)
    return results["test_score"]  # type: ignore[no-any-return]


def _method_for(wanted: Any) -> str | None:
    if isinstance(wanted, bool | np.bool_):
        return "predict" if wanted else None
    if not (isinstance(wanted, str) and wanted in _METHODS):
        raise ValueError(
            f"return_predictions must be True, False or one of {_METHODS}, got {wanted!r}."
        )
    return wanted
