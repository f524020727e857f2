"""scikit-learn's checks for estimators, wherever its own classes pass them."""

import pytest
from sklearn import model_selection
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastcv

RIDGE, LOGISTIC = (Ridge(), {"alpha": [0.1, 1.0]}), (LogisticRegression(), {"C": [0.1, 1.0]})
USUAL = {"cv": 2, "error_score": "raise"}
SEEDED = USUAL | {"random_state": 0}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [
        fastcv.GridSearchCV(*RIDGE, **USUAL),
        fastcv.RandomizedSearchCV(*LOGISTIC, n_iter=2, **SEEDED),
        fastcv.HalvingGridSearchCV(*LOGISTIC, min_resources="smallest", **SEEDED),
        fastcv.HalvingRandomSearchCV(*RIDGE, **SEEDED),
        fastcv.TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=9),
    ]
)
def test_check(estimator, check):
    if error := attempt(check, estimator):
        params = {k: v for k, v in estimator.get_params(deep=False).items() if k != "checkpoint"}
        theirs = getattr(model_selection, type(estimator).__name__)(**params)
        assert type(attempt(check, theirs)) is type(error), error


def attempt(check, estimator):
    try:
        check(estimator)
    except Exception as error:
        return error
    return None
