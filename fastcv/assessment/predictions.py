"""`out_of_fold`."""

import warnings
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.base import is_classifier

from fastcv._compat import model_selection
from fastcv._compat.inputs import StrOptions, num_samples, on_host, validated_like
from fastcv.assessment.checks.leaks import future_in_training, shared_groups
from fastcv.assessment.dataset import Dataset
from fastcv.assessment.design import Design
from fastcv.assessment.fitting import require_rows, with_weights
from fastcv.assessment.held_out import HeldOut
from fastcv.engine.grid import FitGrid, Fits
from fastcv.engine.metadata import route_grouped
from fastcv.engine.observed import fit_grid
from fastcv.engine.parallel import Workers
from fastcv.engine.problem import Problem
from fastcv.inner_folds import InnerFolds, follow_study
from fastcv.splitters import GroupTimeSeriesSplit
from fastcv_kernels import Array

_METHODS = "predict_proba", "decision_function", "predict"
_COLUMN = ["array-like", str, Integral, None]


@dataclass(frozen=True, eq=False, repr=False)
class OutOfFold:
    """The result of `out_of_fold`.

    Attributes
    ----------
    predictions : ndarray
        Each row's output from the fit that held it out, or NaN if no fold tests it. A row that is
        tested several times has the mean of its outputs, or the most frequent of its classes.
    folds : ndarray of int
        The fold that tests each row, or -1. If some row is tested several times, there is a column
        for each time.
    test_predictions : ndarray or None
        The output for `X_test`, averaged in the same way over all the folds' models.
    method : str
        The estimator's method that gave them.
    classes : ndarray or None
        A classifier's classes, in the order of the columns of probabilities.
    """

    predictions: Array
    folds: Array
    test_predictions: Array | None
    method: str
    classes: Array | None

    def __repr__(self) -> str:
        is_tested = self.folds.reshape(len(self.folds), -1)[:, 0] >= 0
        new = "" if self.test_predictions is None else f", {len(self.test_predictions):,} new rows"
        return (
            f"OutOfFold({self.method}, {is_tested.sum():,} of {len(is_tested):,} rows tested in "
            f"{self.folds.max() + 1:,} folds{new})"
        )


@validated_like(
    model_selection.cross_val_predict,
    y=_COLUMN[:3],
    **dict.fromkeys(("groups", "time", "sample_weight"), _COLUMN),
    method=[StrOptions({*_METHODS}), None],
    X_test=["array-like", "sparse matrix", None],
)
def out_of_fold(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    time: Any = None,
    cv: Any = 5,
    method: str | None = None,
    X_test: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    params: dict[str, Any] | None = None,
) -> OutOfFold:
    """Predict each row with a model that has not seen it, and new rows with all those models.

    Unlike `cross_val_predict`, it takes folds that leave rows untested or test them twice. It warns
    if they split some of the `groups`, or train on rows that are later in `time`.

    Parameters
    ----------
    estimator, X, y, groups, sample_weight, n_jobs, params
        As in `cv_report`. Every `cv` inside the estimator respects `groups` and `time`.
    time : array-like or column name, optional
        The time of each row. With it, a number for `cv` means a `GroupTimeSeriesSplit`.
    cv : int, splitter or iterable of (train, test) pairs, default=5
        As in `cv_report`, apart from that.
    method : {"predict_proba", "decision_function", "predict"}, optional
        The default is the first of these that a classifier has, and "predict" for other models.
    X_test : array-like, sparse matrix or data frame, optional
        New rows for every fold's model to predict. Of a data frame, the columns of `X` are used.

    Returns
    -------
    OutOfFold

    Examples
    --------
    >>> from fastcv import out_of_fold
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = [[day] for day in range(6)], [2 * day for day in range(6)]
    >>> found = out_of_fold(LinearRegression(), X, y, time=range(6), cv=2, X_test=[[10]])
    >>> found.predictions.round(), found.folds, found.test_predictions.round()
    (array([nan, nan,  4.,  6.,  8., 10.]), array([-1, -1,  0,  0,  1,  1]), array([20.]))
    """
    data = Dataset.of(X, y, groups, time, sample_weight=sample_weight)
    has_classes = is_classifier(estimator)
    if time is not None and (cv is None or isinstance(cv, Integral)):
        cv = GroupTimeSeriesSplit(5 if cv is None else int(cv))
    require_rows(design := Design.of(data, cv, has_classes=has_classes))
    for finding in (*shared_groups(design), *future_in_training(design)):
        if finding.severity == "problem":
            warnings.warn(str(finding), UserWarning, stacklevel=3)
    offered = (name for name in _METHODS if has_classes and hasattr(estimator, name))
    method = method or next(offered, "predict")
    routed = route_grouped(
        "out_of_fold", with_weights(estimator, data, params), data.groups, fit=estimator
    )
    grid = FitGrid(
        methods=[method], has_codes=False, new_rows=_like(data.X, X_test), error_score="raise"
    )

    def attempt(inner_folds: InnerFolds | None) -> Fits:
        problem = Problem(estimator, data.X, data.y, None, routed.fit, inner_folds=inner_folds)
        return fit_grid(problem, design.splits, grid, Workers(n_jobs))

    fits, inner_folds = follow_study(estimator, design.structure, attempt)
    for unfollowed in inner_folds.unfollowed.values():
        warnings.warn(str(unfollowed), UserWarning, stacklevel=3)
    found = HeldOut.blank(design).filled(fits.predictions)
    if method not in found.outputs:
        raise TypeError(f"out_of_fold needs {method} to give one array, as it does for one target.")
    averaged = None
    if new := fits.columns.get("new_outputs"):
        rows = np.tile(np.arange(count := num_samples(X_test)), len(new))
        outputs = {method: np.concatenate([*map(on_host, new)])}
        averaged = replace(found, rows=rows, outputs=outputs).by_row(method, count)
    folds = _folds_by_row(found, data.n_rows)
    return OutOfFold(found.by_row(method, data.n_rows), folds, averaged, method, found.classes)


def _like(X: Any, X_test: Any) -> Any:
    """The new rows, with the columns that X has."""
    if not all(map(nw.dependencies.is_into_dataframe, (X, X_test))):
        return X_test
    wanted = nw.from_native(X, eager_only=True).columns
    given = nw.from_native(X_test, eager_only=True)
    if missing := [name for name in wanted if name not in given.columns]:
        raise ValueError(f"X_test lacks the column {missing[0]!r} of X.")
    return given.select(nw.col(wanted)).to_native()


def _folds_by_row(found: HeldOut, n_rows: int) -> Array:
    counts, order = np.bincount(found.rows, minlength=n_rows), np.argsort(found.rows, kind="stable")
    rows, folds = found.rows[order], np.full((n_rows, counts.max()), -1)
    folds[rows, np.arange(len(rows)) - (counts.cumsum() - counts)[rows]] = found.folds[order]
    return folds[:, 0] if counts.max() == 1 else folds
