"""Run a case on both sides, and hold it to the parity contract."""

from dataclasses import dataclass
from unittest import mock

import numpy as np

import fastcv
from fastcv.engine.certify_permutations import PermutationCertifier
from tests import parity
from tests.search.alike import assert_searches_alike


@dataclass
class Verdict:
    """`kind` is the route, or "error" if both sides raised."""

    kind: str
    tolerance: float
    difference: float


def judge(case):
    data, keywords = (case.estimator, case.X, case.y), dict(case.keywords)
    tolerance = parity.tolerance_for(case.estimator, case.X)
    if _names_a_missing_row(case) and _is_refused(case):
        return Verdict("error", tolerance, 0)
    with (
        parity.counted_sweeps() as sweeps,
        parity.differences() as differences,
        parity.raising(*case.raised),
        mock.patch.object(
            PermutationCertifier, "work", autospec=True, side_effect=PermutationCertifier.work
        ) as batches,
    ):
        if case.name == "permutation_test_score":
            found = parity.assert_tests_alike(*data, route=None, exact=_counts(case), **keywords)
        elif case.name == "GridSearchCV":
            fit = keywords.pop("params", {}) | {
                k: keywords.pop(k) for k in keywords.keys() & {"groups"}
            }
            grid, options = keywords.pop("param_grid"), {"fit": fit, "route": None}
            options["tolerance"] = 0 if _counts(case) else tolerance
            found = assert_searches_alike(
                case.name, data[0], grid, *data[1:], **options, **keywords
            )
        else:
            options = {"route": None, "exact": _counts(case)}
            found = parity.assert_evaluations_alike(case.name, *data, **options, **keywords)
    route = "solver" if sweeps.called or batches.called else "refit"
    return Verdict("error" if found is None else route, tolerance, np.max(differences, initial=0))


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
    names = np.atleast_1d(case.keywords.get("scoring", case.keywords.get("method")))
    is_continuous = any(str(own).startswith(("neg_", "predict_", "decision")) for own in names)
    return parity.is_classifier(case.estimator) and not is_continuous
