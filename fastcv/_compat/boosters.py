"""The insides of histogram boosting: scikit-learn's, LightGBM's and XGBoost's.

Neither library is imported here. A caller makes a real fit where shortening one fails.
"""

import sys
from inspect import signature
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


def stops_early(model: Any) -> bool:
    """Whether `fit_until_no_gain` takes this model."""
    return _family_of(model) is not None


def fit_until_no_gain(
    model: Any,
    X: Any,
    y: Any,
    validation: tuple[Any, Any, Any],
    rounds: int,
    params: dict[str, Any],
) -> int:
    """Fit until `rounds` bring no gain on the validation X, y and weights. Return the best round.

    The model then predicts as it did after that round.
    """
    (X_valid, y_valid, weights), family = validation, _family_of(model)
    listed = None if weights is None else [weights]
    if family == "lightgbm":
        stopper = sys.modules["lightgbm"].early_stopping(rounds, verbose=False)
        X_valid = np.asarray(X_valid) if isinstance(X_valid, list) else X_valid
        rows: dict[str, Any] = {"eval_set": [(X_valid, y_valid)]}
        # LightGBM 4.7 deprecates that, but does not encode the classes in its new `eval_y`.
        if "eval_set" not in signature(model.fit).parameters:
            rows = {"eval_X": X_valid, "eval_y": y_valid}
        params = params | rows | {"callbacks": [*(params.get("callbacks") or ()), stopper]}
        model.fit(X, y, eval_sample_weight=listed, **params)
        return int(model.best_iteration_ or model.booster_.current_iteration())
    if family == "xgboost":
        rows = {"eval_set": [(X_valid, y_valid)], "sample_weight_eval_set": listed}
        model.set_params(early_stopping_rounds=rounds).fit(
            X, y, **{"verbose": False} | params | rows
        )
        best = int(model.best_iteration) + 1
        if model.booster == "gblinear":  # It keeps only its last round's coefficients.
            model.set_params(early_stopping_rounds=None, n_estimators=best).fit(X, y, **params)
        return best
    model.set_params(early_stopping=True, n_iter_no_change=rounds)
    model.fit(X, y, X_val=X_valid, y_val=y_valid, sample_weight_val=weights, **params)
    best = 1 + int(np.argmax(model.validation_score_[1:]))
    shorten_histogram(model, best)
    return best


def _family_of(model: Any) -> str | None:
    """The library of a boosted model, or of a subclass. scikit-learn's is called "histogram"."""
    names = (f"{kind.__module__}.{kind.__qualname__}" for kind in type(model).__mro__)
    for name in names:
        if name in _LIBRARIES or name.endswith(".BaseHistGradientBoosting"):
            return _LIBRARIES.get(name, "histogram")
    return None
