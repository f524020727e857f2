"""Compare a search with scikit-learn's."""

from copy import deepcopy

import numpy as np
from sklearn import model_selection
from sklearn.experimental import enable_halving_search_cv  # noqa: F401

import fastcv
from tests.parity import assert_close, counted_sweeps, seeded


def assert_searches_alike(name, model, grid, X, y, *, route, fit=None, tolerance=0, **options):
    """Returns fastcv's fitted search, or None if both raised. Ranks must always be equal."""

    def run(module, **changes):
        search = getattr(module, name)(model, grid, **deepcopy(options) | changes)
        return seeded(lambda: search.fit(X, y, **fit or {}))

    with counted_sweeps() as sweeps:
        ours, our_draw = run(fastcv)
    theirs, their_draw = run(model_selection, n_jobs=1)
    assert type(ours.error) is type(theirs.error), (ours.error, theirs.error)
    if theirs.error is not None:
        return None
    assert route is None or sweeps.called == (route == "solver")
    assert ours.warned == theirs.warned, (ours.warned, theirs.warned)
    assert our_draw == their_draw or options.get("n_jobs", 1) != 1
    ours, theirs = ours.value, theirs.value
    assert vars(ours).keys() - {"checkpoint"} == vars(theirs).keys()
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        found = ours.cv_results_[key]
        assert type(found) is type(expected)
        if key.startswith("param"):
            assert repr(found) == repr(expected)
        elif key.startswith(("split", "mean_t", "std_t")) and tolerance:
            means = theirs.cv_results_[key.replace("std_", "mean_")]
            scale = np.fmax(1, np.where(np.isfinite(means), np.abs(means), 0))
            assert_close(found / scale, expected / scale, tolerance / 2, 1)
        elif not key.endswith("_time"):
            np.testing.assert_array_equal(found, expected, strict=True, err_msg=key)
    assert getattr(ours, "best_index_", None) == getattr(theirs, "best_index_", None)
    if hasattr(theirs, "best_estimator_") and route == "refit":
        np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    return ours
