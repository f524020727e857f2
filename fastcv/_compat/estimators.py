"""The insides of the estimators that solvers stand in for."""

from typing import Any

import numpy as np

from fastcv._compat import optional, required

get_feature_names = required("sklearn.utils.validation._get_feature_names")
coordinate_descent = optional("sklearn.linear_model._cd_fast.enet_coordinate_descent")
libsvm = optional("sklearn.svm._libsvm")
liblinear = optional("sklearn.svm._liblinear")
liblinear_solver = optional("sklearn.svm._base._get_liblinear_solver_type")
chosen_dual = optional("sklearn.svm._classes._validate_dual_parameter")


def validate_estimator(estimator: Any) -> None:
    """Raise what `fit` would for a parameter that is out of range."""
    estimator._validate_params()


def validate_steps(pipeline: Any) -> None:
    """Raise what `fit` would for a pipeline's names and kinds of step."""
    pipeline._validate_steps()


def has_callbacks(estimator: Any) -> bool:
    """Whether `set_callbacks` gave the estimator any callbacks, which expect real fits."""
    return bool(getattr(estimator, "_skl_callbacks", None))


def searches_by_brute_force(neighbours: Any) -> bool:
    """Whether a fitted nearest-neighbours model has no tree."""
    return bool(neighbours._fit_method == "brute")


def smooth_again(bayes: Any) -> None:
    """Apply a fitted naive Bayes model's present `alpha` to its counts."""
    bayes._update_feature_log_prob(bayes._check_alpha())


def pipeline_fit_params(pipeline: Any, params: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """What `Pipeline.fit` would pass on to each step, by name, with metadata routing on or off."""
    routed = pipeline._check_method_params(method="fit", props=params)
    return {
        name: {**step.get("fit", {}), **step.get("fit_transform", {}), **step.get("transform", {})}
        for name, step in routed.items()
    }


def count_and_decide(bayes: Any, trained: Any, indicators: Any, tested: Any) -> Any:
    """Fit a discrete naive Bayes model on checked input, and return the test rows' log-likelihoods.

    `indicators` is [rows, classes], and holds each row's weight in the column of its class.
    """
    bayes.classes_ = range(indicators.shape[1])
    bayes._init_counters(indicators.shape[1], trained.shape[1])
    bayes._count(trained, indicators)
    smooth_again(bayes)
    bayes._update_class_log_prior(bayes.class_prior)
    return bayes._joint_log_likelihood(tested)


def search_tree(neighbours: Any) -> Any:
    """The `KDTree` of a fitted nearest-neighbours model, or None if it has none."""
    return neighbours._tree if neighbours._fit_method == "kd_tree" else None


def measure_and_decide(bayes: Any, trained: Any, codes: Any, tested: Any) -> Any:
    """Fit `GaussianNB` with no priors on checked floats. Return the test rows' log-likelihoods."""
    counts = np.bincount(codes).astype(trained.dtype)
    bayes.classes_, bayes.class_prior_ = np.arange(len(counts)), counts / counts.sum()
    by_class = [trained[codes == code] for code in bayes.classes_]
    bayes.theta_ = np.array([rows.mean(axis=0) for rows in by_class])
    bayes.var_ = np.array([rows.var(axis=0) for rows in by_class])
    bayes.var_ += bayes.var_smoothing * trained.var(axis=0).max()
    return bayes._joint_log_likelihood(tested)
