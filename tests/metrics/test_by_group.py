import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV

from fastcv.metrics import ByGroup
from tests.permutation.models import Sign, patients

X, y, groups = patients(effect=0.5)


def means(values):
    return pd.Series(values).groupby(groups).mean().to_numpy()


@pytest.mark.parametrize(
    ("model", "scoring", "expected"),
    [
        (Ridge(), None, lambda fit: metrics.r2_score(means(y), means(fit.predict(X)))),
        (
            GridSearchCV(Ridge(), {"alpha": [1]}, scoring="neg_max_error"),
            None,
            lambda fit: -metrics.max_error(means(y), means(fit.predict(X))),
        ),
        (
            RidgeClassifier(),
            "roc_auc",
            lambda fit: metrics.roc_auc_score(means(y), means(fit.decision_function(X))),
        ),
        (
            LogisticRegression(),
            "neg_log_loss",
            lambda fit: -metrics.log_loss(means(y), means(fit.predict_proba(X)[:, 1])),
        ),
    ],
)
def test_scorers_see_one_mean_a_group(model, scoring, expected):
    pooled = ByGroup(model.fit(X, y), groups)
    found = metrics.check_scoring(model, scoring)(pooled, X, y[pooled.firsts])
    assert found == pytest.approx(expected(model), abs=1e-12)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (RidgeClassifier(), lambda fit: means(fit.decision_function(X)) > 0),
        (LogisticRegression(), lambda fit: means(fit.predict_proba(X)[:, 1]) > 0.5),
        (Sign(), lambda fit: means(fit.predict(X)) > 0.5),
        (
            FixedThresholdClassifier(LogisticRegression(), threshold=0.8),
            lambda fit: means(fit.predict(X)) > 0.5,
        ),
    ],
)
def test_the_class_of_a_group(model, expected):
    np.testing.assert_array_equal(ByGroup(model.fit(X, y), groups).predict(X), expected(model))
