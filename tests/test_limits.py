"""Jobs at and past the stated limits."""

from itertools import islice

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge, RidgeClassifier

import fastcv
from fastcv.models import budget
from tests.parity import (
    assert_evaluations_alike,
    assert_same_pairs,
    assert_tests_alike,
    counted_sweeps,
    kernels_only,
)

FOLDS = 70_000
RNG = np.random.default_rng(0)
GROUPS = RNG.permutation(2 * FOLDS) // 2
X = RNG.normal(size=(len(GROUPS), 2))
Y = X[:, 0] + RNG.normal(size=len(X))


@pytest.mark.parametrize("options", [{}, {"shuffle": True, "random_state": 0}])
@pytest.mark.parametrize("name", ["KFold", "StratifiedKFold", "GroupKFold"])
def test_splitting_into_more_folds_than_16_bits_hold(name, options):
    """A fold id that wrapped round would put more rows in the first folds."""
    groups = GROUPS if name == "GroupKFold" else None

    def first_pairs(module):
        splitter = getattr(module, name)(FOLDS, **options)
        return list(islice(splitter.split(X, np.zeros(len(X)), groups), 3))

    with kernels_only():
        found = first_pairs(fastcv)
    assert_same_pairs(found, first_pairs(model_selection))


@pytest.mark.parametrize("model", [Ridge(), RidgeClassifier()])
def test_fitting_more_folds_than_16_bits_hold(model):
    y, cv = (Y, Y > 0)[isinstance(model, RidgeClassifier)], fastcv.LeaveOneGroupOut()
    scoring = "neg_mean_squared_error" if y is Y else "accuracy"
    with counted_sweeps() as sweeps:
        scores = fastcv.cross_val_score(model, X, y, groups=GROUPS, cv=cv, scoring=scoring)
    assert sweeps.called
    some = [0, 255, 256, 65_535, 65_536, 66_000, FOLDS - 1]
    pairs = [(np.flatnonzero(k != GROUPS), np.flatnonzero(k == GROUPS)) for k in some]
    expected = model_selection.cross_val_score(model, X, y, cv=pairs, scoring=scoring)
    assert len(scores) == FOLDS
    np.testing.assert_allclose(scores[some], expected, rtol=1e-9)


def test_matrices_past_the_budget_are_never_made():
    assert fastcv.explain(KernelRidge(), X[:5000], Y[:5000]).route == "solver"
    explanation = fastcv.explain(KernelRidge(), X, Y)
    assert explanation.route == "refit"
    assert "its budget for these data is 2.0 GiB" in explanation.reason


def test_a_job_past_the_budget_is_refitted(monkeypatch):
    monkeypatch.setattr(budget, "BYTES", 10_000)
    job = KernelRidge(), X[:60], Y[:60]
    assert assert_tests_alike(*job, route="refit") == 1
    assert assert_evaluations_alike("cross_validate", *job, route="refit") == 1


@pytest.mark.parametrize(
    "call",
    [
        *[fastcv.cross_val_score, fastcv.permutation_test_score, fastcv.permutation_test],
        *[fastcv.cv_report, fastcv.explain],
        lambda model, *data: fastcv.GridSearchCV(model, {"alpha": [1]}).fit(*data),
    ],
)
def test_too_many_rows_are_refused_at_once(call):
    endless = np.broadcast_to(0.0, (2**31, 1))
    with pytest.raises(ValueError, match="at most 2,147,483,647"):
        call(Ridge(), endless, endless[:, 0])
