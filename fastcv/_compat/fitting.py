"""The steps of scikit-learn's own evaluations and searches."""

from typing import Any

from fastcv._compat import optional, required

aggregate_score_dicts = required("sklearn.model_selection._validation._aggregate_score_dicts")
check_groups_routing_disabled = required(
    "sklearn.model_selection._validation._check_groups_routing_disabled"
)
enforce_prediction_order = required("sklearn.model_selection._validation._enforce_prediction_order")
fit_and_predict = required("sklearn.model_selection._validation._fit_and_predict")
fit_and_score = required("sklearn.model_selection._validation._fit_and_score")
incremental_fit_estimator = required(
    "sklearn.model_selection._validation._incremental_fit_estimator"
)
insert_error_scores = required("sklearn.model_selection._validation._insert_error_scores")
normalize_score_results = required("sklearn.model_selection._validation._normalize_score_results")
translate_train_sizes = required("sklearn.model_selection._validation._translate_train_sizes")
score_fitted = required("sklearn.model_selection._validation._score")
_warn_or_raise = required("sklearn.model_selection._validation._warn_or_raise_about_fit_failures")
safe_split = required("sklearn.utils.metaestimators._safe_split")
check_method_params = required("sklearn.utils.validation._check_method_params")
fit_context = required("sklearn.base._fit_context")
BaseSearchCV = required("sklearn.model_selection._search.BaseSearchCV")
BaseSuccessiveHalving = required(
    "sklearn.model_selection._search_successive_halving.BaseSuccessiveHalving"
)
HalvingGridSearchCV = required(
    "sklearn.model_selection._search_successive_halving.HalvingGridSearchCV"
)
HalvingRandomSearchCV = required(
    "sklearn.model_selection._search_successive_halving.HalvingRandomSearchCV"
)
parameter_columns = optional("sklearn.model_selection._search._yield_masked_array_for_each_param")
validate_score_name = optional("sklearn.utils._plotting._validate_score_name")


def report_failed_fits(errors: list[str], n_fits: int, error_score: Any) -> None:
    """Warn if some fits failed, and raise if all did."""
    results = [{"fit_error": error} for error in errors]
    results += [{"fit_error": None}] * (n_fits - len(errors))  # type: ignore[dict-item]
    _warn_or_raise(results, error_score)
