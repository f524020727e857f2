"""Compare a call with scikit-learn's, and make sure that it was not scikit-learn that answered."""

import warnings
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass
from functools import wraps
from unittest import mock

import numpy as np
import sklearn
from scipy import sparse
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR

import fastcv
from fastcv._compat.fitting import BaseSearchCV
from fastcv.engine import float32, probe as trial
from fastcv.engine.observed import ObservedFits
from fastcv.models import discrete_bayes, liblinear, logistic, solver, svm
from fastcv.models.linear import model as linear, sparse as sparse_ridge
from fastcv.models.trees import model as trees

_listeners, _raised = [], []

# Warnings of scikit-learn's traps, which it does not give itself.
ON_PURPOSE = "shuffle=True|column of another class|labels are recoded|Raise min_resources"

IS_BEFORE_1_10 = sklearn.__version__.startswith("1.9.")


@dataclass
class Outcome:
    value: object
    error: Exception | None
    warned: set[type]


def outcome(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for category in _raised:
            warnings.simplefilter("error", category)
        warnings.filterwarnings("ignore", ".* has a single value of")  # Only ours before 1.10,
        warnings.filterwarnings("ignore", ".* leaves a test fold empty")  # and this on purpose.
        warnings.filterwarnings("ignore", ".* use of fork")  # The reference starts no workers.
        warnings.filterwarnings("ignore", f"(?s).*({ON_PURPOSE})")
        # A weighted scaler's variance of a constant column may round below zero, to no effect.
        warnings.filterwarnings("ignore", "invalid value encountered in sqrt")
        try:
            value, error = call(), None
        except AssertionError:
            raise
        except Exception as raised:
            value, error = None, raised
    assert str(error) != "index is out of bounds", "NUMBA_BOUNDSCHECK caught a kernel."
    return Outcome(value, error, {warning.category for warning in caught})


@contextmanager
def raising(*categories):
    """Have `outcome` turn these warnings into errors."""
    _raised.extend(categories)
    try:
        yield
    finally:
        _raised.clear()


def seeded(call):
    """The `outcome` under a global seed, and the next draw after it."""
    np.random.seed(0)
    return outcome(call), np.random.rand()


def same_state(one, other):
    """Whether two generators are at the same point of the same stream."""
    return str(one.get_state(legacy=False)) == str(other.get_state(legacy=False))


def assert_same_pairs(ours, theirs):
    for own, expected in zip(ours, theirs, strict=True):
        for side, expected_side in zip(own, expected, strict=True):
            np.testing.assert_array_equal(side, expected_side, strict=True)


@contextmanager
def kernels_only():
    """Fail if scikit-learn's loop over folds runs."""

    def fallback(*arguments, **keywords):
        raise AssertionError("The splitter fell back on scikit-learn.")
        yield

    with (
        mock.patch.object(model_selection.BaseCrossValidator, "split", fallback),
        mock.patch.object(model_selection.BaseShuffleSplit, "split", fallback),
        mock.patch.object(model_selection.PredefinedSplit, "_split", fallback),
    ):
        yield


@contextmanager
def no_job_is_brief():
    """Have small data take the methods and the batches of large data."""
    with (
        mock.patch.object(solver, "BRIEF_SECONDS", 0),
        mock.patch.object(linear, "BRIEF_SECONDS", 0),
    ):
        yield


def assert_splits_alike(name, options, X, y=None, groups=None):
    """Two calls of `split` give the same pairs, warnings, error and generator state."""
    ours, theirs = (getattr(m, name)(**deepcopy(options)) for m in (fastcv, model_selection))
    for _ in range(2):
        expected = outcome(lambda: list(theirs.split(X, y, groups)))
        if expected.error is None:
            with kernels_only():
                found = outcome(lambda: list(ours.split(X, y, groups)))
            assert found.error is None, found.error
            assert_same_pairs(found.value, expected.value)
        else:
            found = outcome(lambda: list(ours.split(X, y, groups)))
            assert type(found.error) is type(expected.error), (found.error, expected.error)
        assert found.warned == expected.warned
    if isinstance(options.get("random_state"), np.random.RandomState):
        assert same_state(ours.random_state, theirs.random_state)


def last_step(estimator):
    return estimator[-1] if isinstance(estimator, Pipeline) else estimator


def innermost(estimator):
    """The last step, or that of the estimator inside a search."""
    last = last_step(estimator)
    return innermost(last.estimator) if isinstance(last, BaseSearchCV) else last


def tolerance_for(estimator, X=None):
    """The contract's: float32 and iterative solvers have more room."""
    if any(
        "float32" in str(kind).lower() for kind in getattr(X, "dtypes", [getattr(X, "dtype", "")])
    ):
        return 1e-4
    model = innermost(estimator)
    model = model.estimator if isinstance(model, OneVsRestClassifier) else model
    return (
        1e-6 if isinstance(model, LogisticRegression | SVC | SVR | LinearSVC | LinearSVR) else 1e-9
    )


@contextmanager
def counted_fits(estimator, method="fit"):
    """A list that grows by one at each real fit of the `innermost` estimator, in this process."""
    kind = type(innermost(estimator))
    fit, fits = getattr(kind, method), []

    @wraps(fit)
    def spy(self, *arguments, **keywords):
        fits.append(self)
        return fit(self, *arguments, **keywords)

    with mock.patch.object(kind, method, spy):
        yield fits


@contextmanager
def counted_refits(estimator):
    """As `counted_fits`, less the small fits that try a solver out."""

    def uncounted(module, name):
        real = getattr(module, name)

        def call(*arguments):
            before = len(fits)
            try:
                return real(*arguments)
            finally:
                del fits[before:]

        return mock.patch.object(module, name, call)

    with (
        counted_fits(estimator) as fits,
        uncounted(trial, "_fit"),
        uncounted(trees, "_grows_alike"),
        uncounted(liblinear, "_trains_as_expected"),
        uncounted(logistic, "fits_as_expected"),
        uncounted(svm, "follows_libsvm"),
        uncounted(sparse_ridge, "_solves_as_expected"),
        uncounted(discrete_bayes, "_counts_as_expected"),
        uncounted(float32, "measured_narrowing"),
    ):
        yield fits


def _counters(counts):
    return (counted_refits, counted_fits) if counts else 2 * [lambda estimator: nullcontext([])]


def assert_tests_alike(estimator, X, y, *, route, exact=False, counts=True, **keywords):
    """`permutation_test_score` agrees, by `route`. Returns the share of permutations refitted.

    Scores must be equal if `exact`, and on the refit route. Counting patches `fit`, which fastcv
    notices, and without `counts` the share is 0.
    """
    keywords.setdefault("n_permutations", 12)
    asked = {name: keywords.get(name) for name in ("groups", "cv", "scoring", "params")}
    if route is not None:
        explanation = fastcv.explain(estimator, X, y, **asked)
        assert explanation.route == route, explanation
    own, other = deepcopy(keywords), deepcopy(keywords) | {"n_jobs": 1}
    count_ours, count_theirs = _counters(counts)
    with count_ours(estimator) as our_fits:
        ours, our_draw = seeded(lambda: fastcv.permutation_test_score(estimator, X, y, **own))
    with count_theirs(estimator) as their_fits:
        theirs, their_draw = seeded(
            lambda: model_selection.permutation_test_score(estimator, X, y, **other)
        )
    assert type(ours.error) is type(theirs.error), (ours.error, theirs.error)
    if theirs.error is not None:
        return None
    exact, scoring = exact or route == "refit", keywords.get("scoring")
    _assert_same_results(ours, theirs, exact, scoring, tolerance_for(estimator, X))
    assert our_draw == their_draw or keywords.get("n_jobs", 1) != 1
    for name in ("random_state", "cv"):
        streams = [getattr(side.get(name), "random_state", side.get(name)) for side in (own, other)]
        assert not isinstance(streams[0], np.random.RandomState) or same_state(*streams)
    observed = len(their_fits) / (keywords["n_permutations"] + 1)
    return (len(our_fits) - observed) / (len(their_fits) - observed) if counts else 0


def _assert_same_results(ours, theirs, exact, scoring, tolerance):
    (score, null, pvalue), (their_score, their_null, their_pvalue) = ours.value, theirs.value
    np.testing.assert_array_equal(score, their_score, strict=True)
    if exact:
        np.testing.assert_array_equal(null, their_null, strict=True)
    else:
        # A loss has no scale but its own.
        assert_close(null, their_null, tolerance, 0 if "error" in str(scoring) else 1)
    if np.isnan([their_score, *their_null]).any():
        assert np.isnan(pvalue)
        assert ours.warned >= theirs.warned
    else:
        assert pvalue == their_pvalue
        assert ours.warned == theirs.warned


def assert_evaluations_alike(name, estimator, *data, route, exact=False, counts=True, **keywords):
    """A function that fits the real labelling agrees, by `route`.

    Returns how many real fits it made for each of scikit-learn's, or None if both raised.
    """
    own, other = deepcopy(keywords), deepcopy(keywords) | {"n_jobs": 1}
    count_ours, count_theirs = _counters(counts)
    with count_ours(estimator) as our_fits, counted_sweeps() as sweeps:
        ours, our_draw = seeded(lambda: getattr(fastcv, name)(estimator, *data, **own))
    with count_theirs(estimator) as their_fits:
        theirs, their_draw = seeded(
            lambda: getattr(model_selection, name)(estimator, *data, **other)
        )
    assert type(ours.error) is type(theirs.error), (ours.error, theirs.error)
    if theirs.error is not None:
        return None
    assert route is None or sweeps.called == (route == "solver"), sweeps
    assert ours.warned == theirs.warned, (ours.warned, theirs.warned)
    is_loss = "error" in str(keywords.get("scoring")) or name == "cross_val_predict"
    unit = 0 if is_loss and not is_classifier(estimator) else 1
    exact = exact or route == "refit"
    assert_same_values(ours.value, theirs.value, exact, unit, tolerance_for(estimator, data[0]))
    assert our_draw == their_draw or keywords.get("n_jobs", 1) != 1
    return len(our_fits) / max(1, len(their_fits))


@contextmanager
def counted_sweeps():
    """A mock that is called for each sweep on the solver route."""
    run, spy = ObservedFits.certifiers, mock.Mock()

    def certifiers(fits):
        for certifier in run(fits):
            spy()
            yield certifier

    with mock.patch.object(ObservedFits, "certifiers", certifiers):
        yield spy


def assert_same_values(ours, theirs, exact, unit=1, tolerance=1e-9):
    """Equal, or within `tolerance` of the values' scale, which is at least `unit`."""
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        for key in theirs.keys() - {"fit_time", "score_time", "estimator"}:
            is_share = key.endswith(("r2", "explained_variance"))
            assert_same_values(ours[key], theirs[key], exact, max(unit, is_share), tolerance)
    elif isinstance(theirs, list | tuple):
        for own, expected in zip(ours, theirs, strict=True):
            assert_same_values(own, expected, exact, unit, tolerance)
    elif sparse.issparse(theirs):
        assert_same_values(ours.toarray(), theirs.toarray(), exact, unit, tolerance)
    elif exact or theirs.dtype.kind != "f":
        np.testing.assert_array_equal(ours, theirs, strict=True)
    else:
        scale = np.abs(theirs[np.isfinite(theirs)])
        scale = max(unit, np.quantile(scale, 0.9) if scale.size else 0)
        assert_close(ours, theirs, tolerance, scale)


def assert_close(ours, theirs, tolerance, scale):
    """Each difference is within `tolerance` of its value's size plus `scale`."""
    np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance * scale, strict=True)
    differs = np.isfinite(theirs) & (ours != theirs)
    shares = abs(ours[differs] - theirs[differs]) / (abs(theirs[differs]) + scale)
    for found in _listeners:
        found.append(shares.max(initial=0))


@contextmanager
def differences():
    """A list of the largest difference that each `assert_close` finds."""
    _listeners.append(found := [])
    try:
        yield found
    finally:
        _listeners.pop()
