"""The insides of histogram boosting: scikit-learn's, LightGBM's and XGBoost's.

Neither library is imported. A caller makes a real fit in the place of one that fails here.
"""

from typing import Any

import joblib
import numpy as np

_LIBRARIES = {
    **dict.fromkeys(
        ("lightgbm.sklearn.LGBMClassifier", "lightgbm.sklearn.LGBMRegressor"), "lightgbm"
    ),
    **dict.fromkeys(("xgboost.sklearn.XGBClassifier", "xgboost.sklearn.XGBRegressor"), "xgboost"),
}
# With more rows than this, scikit-learn stops early by default, or samples the rows that it bins.
_STOPS_EARLY_ABOVE, _SAMPLES_BINS_ABOVE = 10_000, 200_000


def library_of(model: Any) -> str | None:
    return _LIBRARIES.get(f"{type(model).__module__}.{type(model).__qualname__}")


def fixed_threads(model: Any) -> int:
    """How many threads a model starts in spite of the limit that joblib sets in its workers."""
    if (library := library_of(model)) is None:
        return 1
    params = model.get_params()
    names = "num_threads", "num_thread", "nthread", "nthreads", "n_jobs"
    count = next((params[name] for name in names if params.get(name) is not None), None)
    if library == "lightgbm" and count is None:
        return int(joblib.cpu_count(only_physical_cores=True))
    if not isinstance(count, int | np.integer):
        return 1
    return max(
        1, int(joblib.cpu_count() + 1 + count if count < 0 and library == "lightgbm" else count)
    )


def ignores_seed(model: Any, n_rows: int) -> bool:
    """Whether histogram boosting has no seed, and what it draws makes no difference."""
    most = {False: _SAMPLES_BINS_ABOVE, "auto": _STOPS_EARLY_ABOVE}.get(model.early_stopping, 0)
    return model.random_state is None and model.max_features == 1 and n_rows <= most


def draw_histogram_seeds() -> None:
    """Move NumPy's global generator on as a fit of histogram boosting does."""
    np.random.randint(2**32 - 1, size=2, dtype=np.uint64)


def shorten_histogram(model: Any, n_rounds: int) -> None:
    model._predictors = model._predictors[:n_rounds]
    model.train_score_ = model.train_score_[: n_rounds + 1]
    model.validation_score_ = model.validation_score_[: n_rounds + 1]


def shorten_lightgbm(model: Any, n_rounds: int, n_fitted: int) -> None:
    """A round that finds no split adds no tree. If rounds draw, a later one may yet find one."""
    booster, extras = model.booster_, model.get_params().keys() - type(model)().get_params().keys()
    is_whole = model.subsample == model.colsample_bytree == 1 and model.boosting_type == "gbdt"
    if booster.current_iteration() < n_fitted and not (
        is_whole and extras <= {"verbose", "verbosity"}
    ):
        raise ValueError("Some rounds added no tree.")
    model._Booster = type(booster)(model_str=booster.model_to_string(num_iteration=n_rounds))
    model._other_params = model._other_params | {"n_estimators": n_rounds}


def shorten_xgboost(model: Any, n_rounds: int) -> None:
    model._Booster = model.get_booster()[:n_rounds]
