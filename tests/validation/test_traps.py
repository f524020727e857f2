"""scikit-learn's traps: the same numbers, with a warning."""

import warnings

import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.datasets import load_iris
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import fastcv
from tests.parity import assert_same_values

pytestmark = pytest.mark.usefixtures("_every_mode")

IRIS = load_iris(return_X_y=True)
X = np.random.RandomState(0).normal(size=(400, 3))
RARE = 1 * (np.arange(400) % 20 == 0)


def assert_same_with_a_warning(call, message):
    with warnings.catch_warnings(record=True, action="always") as caught:
        ours = call(fastcv)
    assert [message in str(warning.message) for warning in caught].count(True) >= 1
    with warnings.catch_warnings(action="ignore"):
        assert_same_values(ours, call(ms), exact=False, tolerance=1e-6)


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision", "neg_brier_score"])
def test_a_threshold_by_a_ranking_metric(scoring):
    def call(module):
        tuned = module.TunedThresholdClassifierCV(GaussianNB(), scoring=scoring, thresholds=5, cv=2)
        return np.array(tuned.fit(X, RARE).best_threshold_)

    assert_same_with_a_warning(call, "cannot choose a threshold")


@pytest.mark.parametrize("sizes", [[0.1, 1.0], [0.6, 1.0]])
def test_a_learning_curve_on_sorted_classes(sizes):
    def call(module, **options):
        return module.learning_curve(GaussianNB(), *IRIS, train_sizes=sizes, **options)

    assert_same_with_a_warning(call, "Pass shuffle=True")
    call(fastcv, shuffle=True, random_state=0)


def test_a_round_of_halving_with_no_score():
    def call(module):
        grid, options = {"alpha": np.logspace(-1, 3, 4)}, {"min_resources": 40, "random_state": 0}
        search = module.HalvingGridSearchCV(RidgeClassifier(), grid, scoring="roc_auc", **options)
        return search.fit(X, RARE).cv_results_["mean_test_score"]

    assert_same_with_a_warning(call, "Raise min_resources")


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(class_weight={1: 10}),
        make_pipeline(LogisticRegression(class_weight={1: 10})),
        ms.GridSearchCV(LogisticRegression(), {"class_weight": [{1: 10}]}),
    ],
)
def test_class_weights_on_recoded_labels(model):
    def call(module, first=1):
        return module.cross_val_predict(model, X, RARE + first, method="predict_proba", cv=2)

    assert_same_with_a_warning(call, "labels are recoded")
    call(fastcv, first=0)


@pytest.mark.parametrize(
    "call",
    [
        lambda module, *data, **given: module.cross_val_score(*data, **given),
        lambda module, *data, **given: module.validation_curve(
            *data, param_name="priors", param_range=[None], **given
        ),
        lambda module, *data, **given: np.array(
            module.GridSearchCV(data[0], {}, **given).fit(*data[1:]).best_score_
        ),
        lambda module, *data, **given: np.array(
            module.permutation_test_score(
                *data, groups=np.arange(40) // 20, n_permutations=1, **given
            )[0]
        ),
    ],
)
def test_a_column_that_is_read_as_another_class(call):
    data = GaussianNB(), X[:40], np.array(list("ab" * 10 + "ac" * 10))
    options = {"cv": [(np.arange(20), np.arange(20, 40))], "scoring": "neg_log_loss"}
    assert_same_with_a_warning(
        lambda module: call(module, *data, **options), "column of another class"
    )


@pytest.mark.parametrize("train_size", [0.45, 45])
def test_shares_that_add_up_to_one(train_size):
    rows, sizes = np.arange(100), {"train_size": train_size, "test_size": 0.55, "random_state": 0}
    for options in ({}, {"stratify": rows % 2}, {"groups": rows}):
        assert list(map(len, fastcv.train_test_split(rows, **sizes, **options))) == [45, 55]
    for name in (
        "ShuffleSplit",
        "StratifiedShuffleSplit",
        "GroupShuffleSplit",
        "StratifiedGroupShuffleSplit",
    ):
        groups = rows if "Group" in name else None
        pair = next(getattr(fastcv, name)(**sizes).split(rows, rows % 2, groups))
        assert list(map(len, pair)) == [45, 55]
    assert len(fastcv.train_test_split(rows, test_size=0.55)[1]) == 56  # As in scikit-learn.
