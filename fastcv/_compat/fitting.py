"""The steps of scikit-learn's own evaluations and searches."""

from typing import Any

from fastcv._compat import optional, required

_VALIDATION = "sklearn.model_selection._validation"
_HALVING = "sklearn.model_selection._search_successive_halving"

aggregate_score_dicts = required(f"{_VALIDATION}._aggregate_score_dicts")
check_groups_routing_disabled = required(f"{_VALIDATION}._check_groups_routing_disabled")
enforce_prediction_order = required(f"{_VALIDATION}._enforce_prediction_order")
fit_and_predict = required(f"{_VALIDATION}._fit_and_predict")
fit_and_score = required(f"{_VALIDATION}._fit_and_score")
incremental_fit_estimator = required(f"{_VALIDATION}._incremental_fit_estimator")
insert_error_scores = required(f"{_VALIDATION}._insert_error_scores")
normalize_score_results = required(f"{_VALIDATION}._normalize_score_results")
translate_train_sizes = required(f"{_VALIDATION}._translate_train_sizes")
score_fitted = required(f"{_VALIDATION}._score")
_warn_or_raise = required(f"{_VALIDATION}._warn_or_raise_about_fit_failures")
safe_split = required("sklearn.utils.metaestimators._safe_split")
check_method_params = required("sklearn.utils.validation._check_method_params")
fit_context = required("sklearn.base._fit_context")
BaseSearchCV = required("sklearn.model_selection._search.BaseSearchCV")
BaseSuccessiveHalving = required(f"{_HALVING}.BaseSuccessiveHalving")
HalvingGridSearchCV = required(f"{_HALVING}.HalvingGridSearchCV")
HalvingRandomSearchCV = required(f"{_HALVING}.HalvingRandomSearchCV")
parameter_columns = optional("sklearn.model_selection._search._yield_masked_array_for_each_param")
validate_score_name = optional("sklearn.utils._plotting._validate_score_name")


def report_failed_fits(errors: list[str], n_fits: int, error_score: Any) -> None:
    """Warn if some fits failed, and raise if all did."""
    results = [{"fit_error": error} for error in errors]
    results += [{"fit_error": None}] * (n_fits - len(errors))  # type: ignore[dict-item]
    _warn_or_raise(results, error_score)
