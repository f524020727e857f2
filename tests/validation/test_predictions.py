"""`cross_val_predict`."""

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection
from sklearn.datasets import load_iris
from sklearn.linear_model import RidgeClassifier, SGDClassifier
from sklearn.tree import DecisionTreeClassifier

from tests.parity import assert_evaluations_alike

X, y = load_iris(return_X_y=True)
METHODS = "predict", "predict_proba", "predict_log_proba", "decision_function"
# In three unshuffled folds, one training set lacks the last class.
RARE = np.where(np.arange(150) > 145, 3, np.arange(150) % 3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("classes", [y, y % 2, RARE, y * 10 - 3], ids=["3", "2", "rare", "odd"])
def test_every_method(method, classes):
    model, cv = SGDClassifier("log_loss", alpha=1, random_state=0), model_selection.KFold(3)
    cv = cv if classes is RARE else 3
    options = {"route": "refit", "method": method, "cv": cv}
    assert assert_evaluations_alike("cross_val_predict", model, X, classes, **options) == 1


@pytest.mark.parametrize("method", ["predict", "decision_function"])
def test_the_solver_when_a_fold_lacks_a_class(method):
    options = {"route": "solver", "method": method, "cv": model_selection.KFold(3)}
    share = assert_evaluations_alike("cross_val_predict", RidgeClassifier(), X, RARE, **options)
    assert share == (method != "predict") / 3


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["one", "three", "z"])[y],
        pd.Series(y).astype(str).astype("category"),
        y > 0,
        y * 2.0,
    ],
)
def test_the_solver_keeps_the_type_of_the_labels(labels):
    data = RidgeClassifier(), X, labels
    assert assert_evaluations_alike("cross_val_predict", *data, route="solver", exact=True) == 0


def test_several_outputs():
    data = DecisionTreeClassifier(max_depth=2, random_state=0), X, np.column_stack([y, RARE])
    options = {"route": "refit", "method": "predict_proba", "cv": 3}
    assert assert_evaluations_alike("cross_val_predict", *data, **options) == 1


@pytest.mark.parametrize("cv", [model_selection.ShuffleSplit(), model_selection.RepeatedKFold()])
def test_splits_that_are_no_partition_raise(cv):
    data = RidgeClassifier(), X, y
    assert assert_evaluations_alike("cross_val_predict", *data, route="solver", cv=cv) is None
