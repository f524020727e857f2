"""`OneVsRestClassifier`, where it differs from the models inside it."""

import numpy as np
import pytest
from sklearn import model_selection
from sklearn.datasets import load_iris, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from tests.models.test_linear import scaled
from tests.parity import assert_evaluations_alike, assert_tests_alike


@pytest.mark.parametrize(
    "inner", [SVC(), LinearSVC(), DecisionTreeClassifier(max_features=2)], ids=str
)
@pytest.mark.parametrize("cv", [3, model_selection.ShuffleSplit(3)], ids=["fixed", "unseeded"])
def test_each_class_makes_its_own_draws(inner, cv):
    data = scaled(OneVsRestClassifier(inner)), *load_wine(return_X_y=True)
    options = {"route": "solver", "exact": True, "cv": cv}
    assert assert_tests_alike(*data, n_permutations=3, **options) == 0
    assert (
        assert_evaluations_alike(
            "learning_curve", *data, train_sizes=[60, 99], shuffle=True, **options
        )
        == 0
    )


def test_a_fold_of_one_class():
    X, y = np.sin(np.arange(24.0)).reshape(12, 2), np.arange(12) // 9
    cv = [(np.arange(6), np.arange(6, 9)), (np.arange(1, 11), np.array([0, 11]))]
    model = scaled(OneVsRestClassifier(SVC(random_state=0)))
    assert assert_evaluations_alike("cross_val_score", model, X, y, cv=cv, route="solver") == 0.5


@pytest.mark.parametrize("scoring", ["roc_auc_ovr", "neg_log_loss"])
def test_a_row_that_no_class_claims(scoring):
    data = OneVsRestClassifier(DecisionTreeClassifier(random_state=0)), *load_iris(return_X_y=True)
    options = {"route": "solver", "exact": True, "scoring": scoring}
    assert 0 < assert_evaluations_alike("cross_validate", *data, **options) < 1


def test_a_parameter_of_the_inner_model_varies():
    data = scaled(OneVsRestClassifier(LinearDiscriminantAnalysis())), *load_wine(return_X_y=True)
    axis = {"param_name": "onevsrestclassifier__estimator__tol", "param_range": [1e-4, 0.1]}
    assert assert_evaluations_alike("validation_curve", *data, route="solver", **axis) == 0
