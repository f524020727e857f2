"""Run a case on both sides, and hold it to the parity contract."""

from contextlib import ExitStack, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from unittest import mock

import numpy as np
from sklearn import model_selection

import fastcv
from fastcv.routes import listening
from tests import parity
from tests.differential.entry_points import SEARCHES
from tests.search.alike import assert_searches_alike

# What scikit-learn lacks is compared with its own refit route, by these fields.
FIELDS = {
    "cv_report": ("scores", "pooled_score"),
    "out_of_fold": ("predictions", "folds"),
    "permutation_test": ("score", "null_scores", "pvalue"),
    "permutation_map": ("scores", "null_scores", "pvalues", "pvalues_corrected"),
    "TunedThresholdClassifierCV": ("best_threshold_", "best_score_"),
}


@dataclass
class Verdict:
    """`kind` is the route, or "error" if both sides raised."""

    kind: str
    tolerance: float
    difference: float


def judge(case):
    """The route is "solver" only if a solver's answer stood for at least one fit."""
    tolerance = parity.tolerance_for(case.estimator, case.X)
    if _names_a_missing_row(case) and _is_refused(case):
        return Verdict("error", tolerance, 0)
    with (
        listening(routes := []),
        parity.differences() as differences,
        parity.raising(*case.raised),
        parity.no_job_is_brief() if case.as_if_large else nullcontext(),
        _through_install(case.name) if case.is_installed else nullcontext(),
    ):
        found = _compare(case, tolerance)
    route = "solver" if "solver" in dict(routes) else "refit"
    return Verdict("error" if found is None else route, tolerance, np.max(differences, initial=0))


def _compare(case, tolerance):
    """Return None if both sides raised."""
    data, keywords = (case.estimator, case.X, case.y), dict(case.keywords)
    options = {"route": None, "exact": _counts(case), "counts": False}
    if case.name in FIELDS:
        return _compare_fields(case, tolerance)
    if case.name == "permutation_test_score":
        return parity.assert_tests_alike(*data, **options, **keywords)
    if case.name not in SEARCHES:
        return parity.assert_evaluations_alike(case.name, *data, **options, **keywords)
    fit = keywords.pop("params", {}) | {k: keywords.pop(k) for k in keywords.keys() & {"groups"}}
    options = {"fit": fit, "route": None, "tolerance": 0 if _counts(case) else tolerance}
    grid = keywords.pop("param_grid")
    return assert_searches_alike(case.name, data[0], grid, *data[1:], **options, **keywords)


def _compare_fields(case, tolerance):
    def call(accelerate, module):
        keywords, function = deepcopy(case.keywords), getattr(module, case.name, None)
        function = function or getattr(fastcv, case.name)
        with fastcv.config_context(accelerate=accelerate):
            if isinstance(function, type):
                return function(case.estimator, **keywords).fit(case.X, case.y)
            return function(case.estimator, case.X, case.y, **keywords)

    ours, _ = parity.seeded(partial(call, "always", fastcv))
    theirs, _ = parity.seeded(partial(call, "never", model_selection))
    assert type(ours.error) is type(theirs.error), (ours.error, theirs.error)
    if theirs.error is not None:
        return None
    for field in FIELDS[case.name]:
        found, expected = (np.asarray(getattr(side.value, field)) for side in (ours, theirs))
        if expected.dtype == object:  # Among objects, NumPy takes two NaNs for a mismatch.
            found, expected = found.astype(str), expected.astype(str)
        exact = _counts(case) or "pvalue" in field
        parity.assert_same_values(found, expected, exact, 1, tolerance)
    return ours.value


def _through_install(name):
    """Have the comparison's call of `fastcv.<name>` enter by scikit-learn's function."""
    real = getattr(fastcv, name)

    def call(*arguments, **keywords):
        with mock.patch.object(fastcv, name, real), ExitStack() as stack:
            fastcv.install()
            stack.callback(fastcv.uninstall)
            return getattr(model_selection, name)(*arguments, **keywords)

    return mock.patch.object(fastcv, name, call)


def _names_a_missing_row(case):
    n, cv = np.shape(case.X)[0], case.keywords["cv"]
    return isinstance(cv, list) and any(
        len(side) != n if side.dtype == bool else np.any((side >= n) | (side < -n))
        for pair in cv
        for side in pair
    )


def _is_refused(case):
    """With the one error that fastcv has for such splits, whatever the container."""
    keywords, call = dict(case.keywords), getattr(fastcv, case.name)
    if case.name == "GridSearchCV":
        params = keywords.pop("params", {})
        found = parity.outcome(
            lambda: call(case.estimator, **keywords).fit(case.X, case.y, **params)
        )
    else:
        found = parity.outcome(lambda: call(case.estimator, case.X, case.y, **keywords))
    return isinstance(found.error, ValueError if case.name == "cross_val_predict" else IndexError)


def _counts(case):
    """Whether the results count or rank, and so must be equal."""
    own_scoring = getattr(case.estimator, "scoring", None)  # A search's `score` uses it.
    names = np.atleast_1d(case.keywords.get("scoring", case.keywords.get("method")) or own_scoring)
    is_continuous = any(str(own).startswith(("neg_", "predict_", "decision")) for own in names)
    return parity.is_classifier(case.estimator) and not is_continuous
