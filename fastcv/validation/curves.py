"""Learning and validation curves, and their plots: fastcv computes, and scikit-learn draws."""

from collections.abc import Callable
from functools import wraps
from importlib.util import find_spec
from inspect import signature
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, indexable

from fastcv._compat import model_selection
from fastcv._compat.fitting import translate_train_sizes, validate_score_name
from fastcv._compat.inputs import validated_like
from fastcv.engine.grid import FitGrid, Fits
from fastcv.engine.observed import fit_grid
from fastcv.engine.parallel import Workers
from fastcv.engine.problem import Problem
from fastcv.engine.refit import fit_incrementally
from fastcv.metrics import check_scoring
from fastcv.validation.describe import NO_FOLDS, check_fits, describe
from fastcv.validation.traps import warn_of_sorted_classes
from fastcv_kernels import Array

DEFAULT_SIZES = np.linspace(0.1, 1.0, 5)
_TABLES = "train_score", "test_score", "fit_time", "score_time"


@validated_like(model_selection.learning_curve)
def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    train_sizes: Any = DEFAULT_SIZES,
    cv: Any = None,
    scoring: Any = None,
    exploit_incremental_learning: bool = False,
    n_jobs: int | None = None,
    pre_dispatch: Any = "all",
    verbose: int = 0,
    shuffle: bool = False,
    random_state: Any = None,
    error_score: Any = np.nan,
    return_times: bool = False,
    params: dict[str, Any] | None = None,
    checkpoint: Any = None,
) -> tuple[Array, ...]:
    """Score fits on ever more of each training set.

    The results are those of `sklearn.model_selection.learning_curve`.

    Parameters
    ----------
    estimator, X, y, groups, cv, scoring, n_jobs, pre_dispatch, verbose, error_score, params
        As in `cross_validate`, with one metric.
    checkpoint : path, optional
        A file that keeps each fit's scores, so that a later call makes only the missing fits. It
        cannot be used with `exploit_incremental_learning`.
    train_sizes : array-like, default=np.linspace(0.1, 1.0, 5)
        Numbers of rows or, as floats, shares of the first training set.
    exploit_incremental_learning : bool, default=False
        Whether each fold grows one model by `partial_fit`.
    shuffle : bool, default=False
        Whether each training set is shuffled before its first rows are taken.
    random_state : int, RandomState or None, default=None
        The seed for `shuffle`.
    return_times : bool, default=False
        Whether to add the fit and the score times.

    Returns
    -------
    sizes : ndarray
        The distinct numbers of rows.
    train_scores, test_scores, and on request fit_times, score_times : ndarray (sizes, folds)

    Examples
    --------
    >>> from fastcv import learning_curve
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> X, y = load_diabetes(return_X_y=True)
    >>> sizes, train, test = learning_curve(Ridge(), X, y, train_sizes=[50, 350])
    >>> test.mean(axis=1).round(2)
    array([0.13, 0.41])
    """
    is_incremental = bool(exploit_incremental_learning)
    if is_incremental and checkpoint is not None:
        raise ValueError("A checkpoint keeps no models, so it cannot resume partial_fit.")
    if is_incremental and not hasattr(estimator, "partial_fit"):
        raise ValueError(
            "exploit_incremental_learning=True needs partial_fit, which "
            f"{type(estimator).__name__} lacks."
        )
    problem = Problem(estimator, X, y, check_scoring(estimator, scoring), params or {})
    problem, splits = describe("learning_curve", problem, groups, cv, is_incremental=is_incremental)
    indexable(X, groups)
    if not (portions := splits.store()):
        raise IndexError(NO_FOLDS)
    sizes = translate_train_sizes(train_sizes, int(portions[0].training_sizes[0, 0]))
    if verbose:
        print(f"[learning_curve] Training set sizes: {sizes}")
    pairs = splits.pairs()
    if shuffle:
        rng = check_random_state(random_state)
        pairs = ((rng.permutation(train), test) for train, test in pairs)
    else:
        warn_of_sorted_classes(problem, portions, int(sizes[0]))
    grid = FitGrid(sizes=sizes.tolist(), on_training=True, error_score=error_score, verbose=verbose)
    workers = Workers(n_jobs, verbose, pre_dispatch)
    if is_incremental:
        tables = tuple(fit_incrementally(problem, grid, pairs, workers))
    else:
        splits = splits.like(pairs) if shuffle else splits
        fits = fit_grid(problem, splits, grid, workers, checkpoint)
        check_fits(fits, error_score)
        tables = _tables(fits, len(sizes))
    return sizes, *tables[: 4 if return_times else 2]


@validated_like(model_selection.validation_curve)
def validation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    param_name: str,
    param_range: Any,
    groups: Any = None,
    cv: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    pre_dispatch: Any = "all",
    verbose: int = 0,
    error_score: Any = np.nan,
    params: dict[str, Any] | None = None,
    checkpoint: Any = None,
) -> tuple[Array, Array]:
    """Score the estimator under each value of one parameter.

    The scores are those of `sklearn.model_selection.validation_curve`. As there, a fit that fails
    gets `error_score` with no warning.

    Parameters
    ----------
    estimator, X, y, groups, cv, scoring, n_jobs, pre_dispatch, verbose, error_score, params
        As in `cross_validate`, with one metric.
    checkpoint : path, optional
        A file that keeps each fit's scores, so that a later call makes only the missing fits.
    param_name : str
    param_range : array-like

    Returns
    -------
    train_scores, test_scores : ndarray (values, folds)

    Examples
    --------
    >>> from fastcv import validation_curve
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> X, y = load_diabetes(return_X_y=True)
    >>> train, test = validation_curve(Ridge(), X, y, param_name="alpha", param_range=[0.1, 1])
    >>> test.mean(axis=1).round(2)
    array([0.48, 0.41])
    """
    problem = Problem(estimator, X, y, check_scoring(estimator, scoring), params or {})
    values = list(param_range)
    problem, splits = describe("validation_curve", problem, groups, cv, grid={param_name: values})
    indexable(X, groups)
    candidates = [{param_name: value} for value in values]
    grid = FitGrid(candidates, on_training=True, error_score=error_score, verbose=verbose)
    fits = fit_grid(problem, splits, grid, Workers(n_jobs, verbose, pre_dispatch), checkpoint)
    if not len(fits):
        raise IndexError(NO_FOLDS if candidates else "param_range is empty.")
    train, test, *_ = _tables(fits, len(candidates))
    return train, test


def _tables(fits: Fits, n_points: int) -> tuple[Array, ...]:
    return tuple(fits.columns[key].reshape(-1, n_points).T for key in _TABLES)


def _from_estimator(parent: Any, curve: Callable[..., Any]) -> Any:
    """Make a class method with the parent's signature, whose arguments go to `curve` or `plot`."""

    @wraps(parent.from_estimator.__func__, assigned=("__name__",))
    def from_estimator(cls: Any, *arguments: Any, **keywords: Any) -> Any:
        """Compute the curve and plot it. Each argument is as in the curve's function or `plot`.

        `fit_params` is the function's `params`.
        """
        if not (validate_score_name and find_spec("matplotlib")):
            return parent.from_estimator.__func__(cls, *arguments, **keywords)
        call = signature(parent.from_estimator).bind(*arguments, **keywords)
        call.apply_defaults()
        given = dict(call.arguments)
        given["params"] = given.pop("fit_params")
        name = validate_score_name(given.pop("score_name"), given["scoring"], given["negate_score"])
        options = {key: given.pop(key) for key in given.keys() & signature(curve).parameters}
        *sizes, train, test = curve(**options)
        if sizes:  # Only a learning curve returns its horizontal axis.
            axis = {"train_sizes": sizes[0]}
        else:
            values = np.asarray(options["param_range"])
            axis = {"param_name": options["param_name"], "param_range": values}
        return cls(train_scores=train, test_scores=test, score_name=name, **axis).plot(**given)

    return classmethod(from_estimator)


class LearningCurveDisplay(model_selection.LearningCurveDisplay):
    """scikit-learn's plot of a learning curve, whose `from_estimator` calls `learning_curve`.

    It needs matplotlib, which the `plot` extra installs.
    """

    from_estimator = _from_estimator(model_selection.LearningCurveDisplay, learning_curve)


class ValidationCurveDisplay(model_selection.ValidationCurveDisplay):
    """scikit-learn's plot of a validation curve, whose `from_estimator` calls `validation_curve`.

    It needs matplotlib, which the `plot` extra installs.
    """

    from_estimator = _from_estimator(model_selection.ValidationCurveDisplay, validation_curve)
