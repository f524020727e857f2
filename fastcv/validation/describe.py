"""Turn the arguments that all evaluations share into a problem and its splits."""

from dataclasses import replace
from typing import Any

from sklearn.base import is_classifier

from fastcv._compat.fitting import check_groups_routing_disabled, report_failed_fits
from fastcv.data.folds import aligned
from fastcv.engine.grid import Fits
from fastcv.engine.metadata import route_params
from fastcv.engine.problem import Problem
from fastcv.inner_folds import InnerFolds
from fastcv.splitters import check_cv
from fastcv.splitters.splits import Splits

NO_FOLDS = "cv gave no folds. An iterator of splits is empty after its first use."
_MOST_PERMUTATIONS = 2**31 - 1


def describe(
    caller: str,
    problem: Problem,
    groups: Any,
    cv: Any,
    *,
    is_incremental: bool | None = None,
    grid: Any = None,
) -> tuple[Problem, Splits]:
    """Check the data, and route `problem.fit_params`, which are still all of the caller's `params`.

    `is_incremental` is whether `partial_fit` will be called, or None for a caller that never does.
    `grid` has the values that candidates will give the estimator's parameters.
    """
    check_groups_routing_disabled(groups)
    X, y = aligned(problem.X, problem.y)
    splitter = check_cv(cv, y, classifier=is_classifier(problem.estimator))
    callees = {"fit": problem.estimator, "split": splitter, "score": problem.scorer}
    callees |= {"partial_fit": problem.estimator} if is_incremental is not None else {}
    routed = route_params(caller, problem.fit_params, groups, **callees)
    fit_params = routed.partial_fit if is_incremental else routed.fit
    inner_folds = InnerFolds.for_groups(groups, problem.estimator, grid)
    problem = Problem(problem.estimator, X, y, problem.scorer, fit_params, routed.score)
    return replace(problem, inner_folds=inner_folds), Splits(splitter, X, y, routed.split)


def check_fits(fits: Fits, error_score: Any) -> None:
    """Warn if some fits failed. Raise if all did, or there were none."""
    if not len(fits):
        raise IndexError(NO_FOLDS)
    if fits.errors:
        errors = [error for _, error in sorted(fits.errors.items())]
        report_failed_fits(errors, len(fits), error_score)


def require_few_enough(n_permutations: int) -> None:
    if n_permutations > _MOST_PERMUTATIONS:
        raise ValueError(
            f"n_permutations asks for {n_permutations:,} scores, and fastcv keeps at most "
            f"{_MOST_PERMUTATIONS:,}. 10,000 are enough for a p-value of 0.0001."
        )
