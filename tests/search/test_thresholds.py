import pickle
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn import metrics, model_selection
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier

import fastcv
from fastcv.metrics import ThresholdCurve
from tests import strategies
from tests.parity import counted_fits, outcome
from tests.permutation.models import patients

METRICS = [
    (metrics.accuracy_score, {}),
    (metrics.accuracy_score, {"normalize": False}),
    (metrics.balanced_accuracy_score, {}),
    (metrics.balanced_accuracy_score, {"adjusted": True}),
    (metrics.cohen_kappa_score, {}),
    (metrics.f1_score, {"average": "weighted"}),
    (metrics.f1_score, {"pos_label": 1}),
    (metrics.f1_score, {"pos_label": 0}),
    (metrics.fbeta_score, {"beta": 0.3, "pos_label": 0}),
    (metrics.jaccard_score, {"pos_label": 1}),
    (metrics.matthews_corrcoef, {}),
    (metrics.precision_score, {"pos_label": 0}),
    (metrics.precision_score, {"pos_label": 1, "zero_division": np.nan}),
    (metrics.recall_score, {"average": "macro"}),
    (metrics.zero_one_loss, {"greater_is_better": False}),
]


def assert_tuned_alike(model, X, y, **options):
    """Returns how many curves came from one sorted pass."""

    def run(module):
        kind = module.TunedThresholdClassifierCV
        return outcome(lambda: kind(model, store_cv_results=True, **options).fit(X, y))

    passes = ThresholdCurve._of_tables
    with mock.patch.object(ThresholdCurve, "_of_tables", autospec=True, side_effect=passes) as spy:
        ours = run(fastcv)
    theirs = run(model_selection)
    assert (type(ours.error), ours.warned) == (type(theirs.error), theirs.warned)
    if not theirs.error:
        assert vars(ours.value).keys() == vars(theirs.value).keys()
        for key, expected in theirs.value.cv_results_.items():
            np.testing.assert_array_equal(ours.value.cv_results_[key], expected, strict=True)
        np.testing.assert_array_equal(ours.value.predict(X), theirs.value.predict(X))
    return spy.call_count


@given(
    strategies.seeds,
    st.sampled_from(METRICS),
    st.sampled_from([RidgeClassifier(), KNeighborsClassifier(4)]),
    st.sampled_from([[0, 1], [-1, 1], [False, True], ["well", "ill"]]),
    st.sampled_from([5, 2, [0.75, 0.25, 0.5, 9]]),
    st.sampled_from([np.asarray, np.float32, pd.DataFrame]),
)
def test_counting_metrics(seed, metric, model, labels, thresholds, container):
    (X, y, _), (function, keywords) = patients(10, 1, seed), metric
    keywords = {key: labels[own] if key == "pos_label" else own for key, own in keywords.items()}
    options = {"scoring": metrics.make_scorer(function, **keywords), "thresholds": thresholds}
    assert assert_tuned_alike(model, container(X), np.take(labels, y), cv=2, **options) == 2


@pytest.mark.parametrize("cv", [2, 0.4, "prefit"])
def test_a_cost_function(cv):
    X, y, _ = patients(effect=1)
    cost = metrics.make_scorer(lambda y, p: np.arange(len(y)) @ (y != p), greater_is_better=False)
    options = {"scoring": cost, "cv": cv, "refit": cv == 2, "random_state": 0}
    assert assert_tuned_alike(LogisticRegression().fit(X, y), X, y, **options) == 0


@pytest.mark.usefixtures("_every_mode")
@pytest.mark.parametrize("cv", [0.5, model_selection.ShuffleSplit(1, test_size=0.5)])
def test_one_split_serves_the_model_and_its_threshold(cv):
    X, y, _ = patients(effect=1)
    tuned = fastcv.TunedThresholdClassifierCV(
        LogisticRegression(), cv=cv, refit=False, thresholds=3
    )
    with counted_fits(LogisticRegression()) as fits:
        tuned.fit(X, y)
    np.testing.assert_array_equal(fits[0].coef_, fits[1].coef_)
    assert tuned.cv is cv
    assert b"fastcv." not in pickle.dumps(tuned)
