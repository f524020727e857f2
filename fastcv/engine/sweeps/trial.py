"""One small real fit, before a solver takes a sweep."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array

from fastcv.engine.job import Job
from fastcv.engine.routes import Route, with_candidate
from fastcv.engine.sweeps.request import Request
from fastcv.rowsets import take_rows
from fastcv.solvers import trial_rows
from fastcv.trials import unseen
from fastcv_kernels import Array

# The second count of rows is for an estimator that fails on the first.
_ROWS, _COLUMNS = (32, 2048), 4


def trial_output(job: Job, route: Route, request: Request) -> dict[str, Array] | None:
    """The real estimator's outputs by method after a fit on some rows, or None if that fails.

    The fit gives any warning or error due to a deprecated parameter or to the form of the data,
    such as a column for a vector. The output shows the type and shape that predictions must have.
    """
    targets = route.families[0].data.targets
    for count in _ROWS:
        rows = trial_rows(targets.values[0], targets.n_classes, count)
        estimator = clone(with_candidate(job.estimator, request.candidates[0]))
        try:
            with unseen(but=(DataConversionWarning, FutureWarning)):
                return _fit(estimator, take_rows(job.X, rows), take_rows(job.y, rows), request)
        except Exception:  # The refit route will meet it too, and treat it as `error_score` says.
            continue
    return None


def _fit(estimator: Any, X: Any, y: Any, request: Request) -> dict[str, Array]:
    """The last step gets only a few columns, since its time may grow with their cube."""
    while type(estimator) is Pipeline:
        X = estimator[:-1].fit_transform(X, y) if len(estimator) > 1 else X
        estimator = estimator[-1]
    X = check_array(X)[:, :_COLUMNS]
    estimator.fit(X, y)
    return {own: np.asarray(getattr(estimator, own)(X)) for own in request.methods or ["predict"]}
