"""Histogram boosting, LightGBM and XGBoost: a shorter fit is read from a longer one."""

import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier, XGBRegressor

from fastcv.engine.parallel import Workers
from tests.parity import assert_evaluations_alike, counted_fits
from tests.search.alike import assert_searches_alike

X, Y = load_breast_cancer(return_X_y=True)
X = pd.DataFrame(X[:, :6], columns=list("abcdef"))
LIGHT, ONE = {"n_jobs": 1, "verbose": -1}, {"n_jobs": 1}
SAMPLED = {"subsample": 0.6, "colsample_bytree": 0.5}
ROUNDS = [3, 12, 7]


@pytest.fixture(autouse=True)
def _one_thread():
    with threadpool_limits(1):
        yield


def rounds_of(model):
    return "max_iter" if hasattr(model, "max_iter") else "n_estimators"


def scoring_for(model):
    return "neg_log_loss" if hasattr(model, "predict_proba") else "r2"


def count_fits(model, name, data=(X, Y), **options):
    """Ours on three folds, once the search has been checked against scikit-learn's."""
    options |= {"route": "refit", "cv": 3, "scoring": scoring_for(model)}
    with counted_fits(model) as fits:
        assert_searches_alike("GridSearchCV", model, {name: ROUNDS}, *data, **options)
    return len(fits) - (3 * len(ROUNDS) + 2)


NESTED = [
    HistGradientBoostingClassifier(random_state=0, max_features=0.5),
    HistGradientBoostingClassifier(),
    HistGradientBoostingRegressor(
        early_stopping=True, n_iter_no_change=1, tol=0.005, random_state=0
    ),
    LGBMClassifier(**LIGHT),
    LGBMClassifier(**LIGHT, **SAMPLED, subsample_freq=1, class_weight="balanced", random_state=3),
    LGBMRegressor(**LIGHT, min_split_gain=25),
    XGBClassifier(**ONE),
    XGBClassifier(**ONE, **SAMPLED, num_parallel_tree=2),
    XGBRegressor(**ONE, **SAMPLED, random_state=3),
]


@pytest.mark.parametrize("model", NESTED, ids=range(len(NESTED)))
def test_a_search_makes_one_fit_a_fold(model):
    assert count_fits(model, rounds_of(model)) == 3
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), model)
    assert count_fits(pipeline, f"{pipeline.steps[-1][0]}__{rounds_of(model)}") == 3


@pytest.mark.parametrize("model", NESTED[::3], ids=range(3))
def test_curves_many_classes_and_workers(model):
    table, y = load_wine(return_X_y=True, as_frame=True)
    options = {"param_name": rounds_of(model), "param_range": ROUNDS, "scoring": "neg_log_loss"}
    share = assert_evaluations_alike("validation_curve", model, table, y, route="refit", **options)
    assert share == 1 / 3
    count_fits(model, rounds_of(model), n_jobs=2, fit={"sample_weight": 1.0 + Y})


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingClassifier(early_stopping=True),
        HistGradientBoostingClassifier(max_features=0.5),
        LGBMClassifier(**LIGHT, boosting_type="dart"),
        LGBMClassifier(**LIGHT, boosting="dart"),
        LGBMClassifier(**LIGHT, num_iterations=5),
        LGBMClassifier(**LIGHT, random_state=np.random.RandomState(0)),
        XGBClassifier(**ONE, booster="dart", rate_drop=0.5),
        XGBClassifier(**ONE, booster="gblinear"),
    ],
    ids=range(8),
)
def test_fits_that_are_not_nested_are_all_made(model):
    assert count_fits(model, rounds_of(model)) == 3 * len(ROUNDS)


def test_rounds_that_add_no_tree_do_not_shift_the_later_ones():
    model = LGBMRegressor(**LIGHT, min_split_gain=20, colsample_bytree=0.17)
    assert count_fits(model, "n_estimators") > 3


@pytest.mark.parametrize(
    ("model", "count"),
    [
        (LGBMClassifier(), 2),
        (make_pipeline(LGBMClassifier(n_jobs=-1)), 1),
        (LGBMClassifier(num_threads=3), 2),
        (XGBClassifier(n_jobs=2), 4),
        (XGBClassifier(), 6),
        (LGBMClassifier(n_jobs=1), 6),
    ],
    ids=range(6),
)
def test_workers_leave_cores_for_a_models_own_threads(model, count, monkeypatch):
    monkeypatch.setattr(
        joblib, "cpu_count", lambda only_physical_cores=False: 8 >> only_physical_cores
    )
    assert Workers(6).beside(model).count == count


def test_neither_library_is_imported():
    program = (
        "import sys, fastcv; fastcv.GridSearchCV; print({'lightgbm', 'xgboost'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
