"""Out-of-fold predictions."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import LabelEncoder

from fastcv._compat import model_selection
from fastcv._compat.inputs import (
    get_namespace_and_device,
    is_foreign_array,
    move_to,
    on_host,
    validated_like,
)
from fastcv.engine.grid import FitGrid, Response
from fastcv.engine.observed import fit_grid
from fastcv.engine.parallel import Workers
from fastcv.engine.problem import Problem
from fastcv.splitters.splits import Splits
from fastcv.validation.describe import NO_FOLDS, describe
from fastcv.validation.traps import warn_of_recoded_classes
from fastcv_kernels import Array


@validated_like(model_selection.cross_val_predict)
def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: Any = "2*n_jobs",
    method: str = "predict",
) -> Any:
    """Predict each row with the model that was fitted while it was held out.

    The predictions are those of `sklearn.model_selection.cross_val_predict`.

    Parameters
    ----------
    estimator, X, y, groups, cv, n_jobs, verbose, params, pre_dispatch
        As in `cross_validate`. The splits must test each row exactly once.
    method : {"predict", "predict_proba", "predict_log_proba", "decision_function"}
        The last three give a column for each class of `y`, in sorted order. A class that a training
        fold lacks gets the lowest possible value there, with a warning.

    Returns
    -------
    array, sparse matrix or list of arrays
        What the method gives, in the order of the rows.

    Examples
    --------
    >>> from fastcv import LeaveOneOut, cross_val_predict
    >>> from sklearn.linear_model import LinearRegression
    >>> cross_val_predict(LinearRegression(), [[0], [1], [2]], [0, 1, 4], cv=LeaveOneOut()).round(9)
    array([-2.,  2.,  2.])
    """
    problem = Problem(estimator, X, y, None, params or {})
    problem, splits = describe("cross_val_predict", problem, groups, cv)
    require_partition(splits, "cross_val_predict")
    problem = replace(problem, y=_as_fitted(problem.y, problem.X, method))
    if y is not None and method != "predict":
        warn_of_recoded_classes(estimator, y, problem.y, method)
    grid = FitGrid(methods=[method], verbose=min(verbose, 1))
    fits = fit_grid(problem, splits, grid, Workers(n_jobs, verbose, pre_dispatch))
    return in_row_order(fits.predictions, splits.n_rows, method)


def require_partition(splits: Splits, caller: str) -> None:
    """Store the splits, and raise unless they test each row exactly once."""
    try:
        portions = splits.store()
    except IndexError as error:
        raise ValueError(f"{caller} only works for partitions of the rows: {error}") from error
    if not portions:
        raise ValueError(NO_FOLDS)
    if not portions[0].is_partition or len(portions) > 1:
        tested = np.concatenate([folds.test.rows[0] for folds in portions])
        if (wrong := np.flatnonzero(np.bincount(tested, minlength=splits.n_rows) != 1)).size:
            raise ValueError(
                f"{caller} only works for partitions, which test each row once, but cv tests row "
                f"{wrong[0]} {np.count_nonzero(tested == wrong[0])} times. Use a K-fold splitter."
            )


def in_row_order(pieces: list[Response], n_rows: int, method: str) -> Any:
    """Join `Fits.predictions`. The rows of a fit that failed, or failed to predict, get NaN."""
    places, done, parts = np.empty(n_rows, np.intp), 0, []
    for _, rows, outputs in pieces:
        values = outputs[method]
        places[rows] = -1 if values is None else np.arange(done, done + len(rows))
        if values is not None:
            parts.append(values)
            done += len(rows)
    if not parts:
        return np.full(n_rows, np.nan)
    if isinstance(parts[0], list) and method != "predict":  # One array for each output.
        return [_join_and_reorder(list(arrays), places) for arrays in zip(*parts, strict=True)]
    return _join_and_reorder(parts, places)


def _join_and_reorder(parts: list[Any], places: Array) -> Any:
    """Stack the folds' predictions, and take the rows at `places`. A place of -1 gives NaN."""
    is_lost = places < 0
    if sparse.issparse(parts[0]):
        joined = sparse.vstack(parts, format=parts[0].format)
        if is_lost.any():
            joined = sparse.vstack([joined, np.full((1, joined.shape[1]), np.nan)], format="csr")
        return joined[places]
    xp, _, device = get_namespace_and_device(parts[0])
    joined = xp.concat(parts)
    if is_lost.any():
        if isinstance(joined, np.ndarray) and joined.dtype.kind != "f":
            joined = joined.astype(np.float64 if joined.dtype.kind in "iu" else object)
        elif not isinstance(joined, np.ndarray) and not xp.isdtype(joined.dtype, "real floating"):
            joined = xp.astype(joined, xp.float32)
        gap = xp.full((1, *joined.shape[1:]), np.nan, dtype=joined.dtype, device=device)
        joined, places = xp.concat([joined, gap]), np.where(is_lost, joined.shape[0], places)
    return xp.take(joined, xp.asarray(places, device=device), axis=0)


def _as_fitted(y: Any, X: Any, method: str) -> Any:
    """Encode the classes as ranks if `method` has a column for each, and move y to X's device."""
    if y is not None and method != "predict":
        y = y if is_foreign_array(y) else np.asarray(y)
        if y.ndim == 1:
            y = LabelEncoder().fit_transform(y)
        elif y.ndim == 2:
            y = np.apply_along_axis(LabelEncoder().fit_transform, 0, on_host(y))
    xp, _, device = get_namespace_and_device(X)
    return move_to(y, xp=xp, device=device)
