"""Recognise the scorers that a metric kernel can replace."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import process_routing

import fastcv_kernels as kernels
from fastcv._compat.fitting import BaseSearchCV
from fastcv._compat.inputs import routing_enabled
from fastcv._compat.patches import is_scikit_learns, replaced_method
from fastcv._compat.pipelines import is_pipeline
from fastcv._compat.scorers import PassthroughScorer, get_response_values, scorer_parts
from fastcv.data.targets import read_classes, read_numbers
from fastcv.metrics.families import ClassMetric, RankingMetric, RegressionMetric
from fastcv.metrics.names import CORRELATIONS, pearson_r, resolved, spearman_r
from fastcv.metrics.probabilities import MulticlassAuc, ProbabilityMetric, ProperScore
from fastcv.metrics.purity import is_pure
from fastcv.muting import muted

Metric = ClassMetric | RankingMetric | ProbabilityMetric | RegressionMetric

_AVERAGES = ("binary", "micro", "macro", "weighted")
_RATIO = {"average": _AVERAGES, "zero_division": ("warn", 0, 1), "labels": (None,)}
_AUC = {"multi_class": ("raise", "ovr", "ovo"), "average": ("macro", "weighted")}
_REGRESSION = {"multioutput": ("uniform_average",)}
_NORMALISED = {**_REGRESSION, "force_finite": (True,)}

# Each table maps a metric function to the name of its kernel constant, and to the values that the
# kernel supports for each keyword argument.
_CLASS_SCORES: dict[Any, tuple[str, dict[str, Any]]] = {
    metrics.accuracy_score: ("ACCURACY", {"normalize": (True,)}),
    metrics.balanced_accuracy_score: ("BALANCED_ACCURACY", {"adjusted": (False,)}),
    metrics.matthews_corrcoef: ("MCC", {}),
    metrics.precision_score: ("PRECISION", _RATIO),
    metrics.recall_score: ("RECALL", _RATIO),
    metrics.f1_score: ("F_BETA", _RATIO),
    metrics.fbeta_score: ("F_BETA", _RATIO),
    metrics.cohen_kappa_score: ("KAPPA", {"labels": (None,), "weights": (None,)}),
}
_RANKING_SCORES: dict[Any, tuple[str, dict[str, Any]]] = {
    metrics.roc_auc_score: ("ROC_AUC", _AUC),
    metrics.average_precision_score: ("AVERAGE_PRECISION", {}),
}
_PROPER_SCORES: dict[Any, tuple[str, dict[str, Any]]] = {
    metrics.log_loss: ("LOG_LOSS", {"normalize": (True,)}),
    metrics.brier_score_loss: ("BRIER", {"scale_by_half": ("auto",)}),
}
_REGRESSION_SCORES: dict[Any, tuple[str, dict[str, Any]]] = {
    metrics.r2_score: ("R2", _NORMALISED),
    metrics.explained_variance_score: ("EXPLAINED_VARIANCE", _NORMALISED),
    metrics.mean_squared_error: ("MSE", _REGRESSION),
    metrics.root_mean_squared_error: ("RMSE", _REGRESSION),
    metrics.mean_absolute_error: ("MAE", _REGRESSION),
    metrics.mean_absolute_percentage_error: ("MAPE", _REGRESSION),
    metrics.median_absolute_error: ("MEDIAN_AE", _REGRESSION),
    pearson_r: ("PEARSON", {}),
    spearman_r: ("SPEARMAN", {}),
}
_OF_ONE_OUTPUT = metrics.median_absolute_error, *CORRELATIONS
_NEVER_WEIGHTED = (
    *_OF_ONE_OUTPUT,
    metrics.balanced_accuracy_score,
    metrics.cohen_kappa_score,
    metrics.matthews_corrcoef,
)
_DEFAULT_NAMES = {metrics.accuracy_score: "accuracy", metrics.r2_score: "r2"}
_KNOWN = _CLASS_SCORES | _RANKING_SCORES | _PROPER_SCORES | _REGRESSION_SCORES


@dataclass(frozen=True)
class Scoring:
    """The parts of a scorer that computes `sign * function(y, estimator.method(X), **keywords)`.

    Without `has_kernel`, the function itself must be called, and `metric` only holds the truth.
    `weights` is the `sample_weight` that it gets, for all rows. `unit` is the score's natural
    scale, or 0 if it has none.
    """

    metric: Metric
    function: Callable[..., Any]
    sign: int
    keywords: dict[str, Any]
    methods: str | Sequence[str]
    pos_label: Any
    has_kernel: bool = True
    weights: Any = None
    unit: float = 1.0

    @property
    def ranks(self) -> bool:
        """Whether the metric is one of those known to depend only on the order of the rows."""
        return any(self.function is known for known in (*_RANKING_SCORES, spearman_r))

    def method_among(self, offered: Callable[[str], bool]) -> str | None:
        """Return the first of the scorer's response methods that `offered` accepts, or None."""
        methods = [self.methods] if isinstance(self.methods, str) else self.methods
        return next(filter(offered, methods), None)

    def respond(self, estimator: Any, X: Any) -> Any:
        """Return the output of a fitted estimator that the scorer would pass to its metric."""
        if self.methods == "predict" and (
            self.pos_label is None or self.pos_label in list(getattr(estimator, "classes_", ()))
        ):
            return estimator.predict(X)  # This skips slow checks of the estimator's classes.
        return get_response_values(estimator, X, self.methods, self.pos_label)[0]


def recognise_scorer(scorer: Any, estimator: Any, y: Any, weights: Any = None) -> Scoring | str:
    """Return the scorer's parts if a kernel supports it for this `y`, or the reason why not."""
    parts = parts_of(scorer, estimator)
    has_kernel = parts is not None and any(parts[0] is known for known in _KNOWN)
    if not has_kernel or replaced_method(type(scorer)):
        return f"The scorer {scorer!r} has no kernel."
    function, sign, keywords, methods, pos_label = parts
    for name, value in keywords.items():
        known = _KNOWN[function][1].get(name, ())
        is_label = name == "pos_label" and name in signature(function).parameters
        is_beta = name == "beta" and function is metrics.fbeta_score and type(value) in (int, float)
        if not (
            is_label
            or (is_beta and 1e-50 < value < 1e50)
            or (np.ndim(value) == 0 and value in known)
        ):
            return f"The kernel for {function.__name__} does not take {name}={value!r}."
    if function in _REGRESSION_SCORES:
        metric = _regression_metric(function, y)
    else:
        metric = _classification_metric(function, keywords, pos_label, y)
    if isinstance(metric, str):
        return f"The kernel for {function.__name__} needs {metric}."
    if function is metrics.fbeta_score and "beta" not in keywords:
        return "F-beta needs a beta."
    if weights is not None and not _takes_weights(function, keywords, metric, weights):
        return f"The kernel for {function.__name__} does not take these weights."
    pos_label, unit = pos_label if is_classifier(estimator) else None, getattr(metric, "unit", 1.0)
    return Scoring(metric, function, sign, keywords, methods, pos_label, True, weights, unit)


def _takes_weights(function: Any, keywords: dict[str, Any], metric: Metric, weights: Any) -> bool:
    if function in _NEVER_WEIGHTED or keywords.get("average") == "micro":
        return False
    given = np.asarray(weights)
    is_plain = given.shape == metric.truth.shape[1:] and given.dtype in (np.int64, np.float64)
    is_plain = is_plain and len(metric.truth) == 1 and not isinstance(metric, MulticlassAuc)
    return bool(is_plain and given.min() > 1e-50 and given.max() < 1e9)


def scoring_by_function(scorer: Any, estimator: Any, y: Any, weights: Any = None) -> Scoring | str:
    """The parts of a scorer whose own metric can score a solver's predictions, or why it cannot."""
    parts = parts_of(scorer, estimator)
    if parts is None or replaced_method(type(scorer)):
        return f"The scorer {scorer!r} needs a real estimator. A name or make_scorer is fast."
    function, sign, keywords, methods, pos_label = parts
    name, classifies = getattr(function, "__name__", function), is_classifier(estimator)
    if not is_pure(function, keywords):
        return (
            f"The metric {name} may print, draw or store something, so it is called only as "
            "scikit-learn would. One that uses just NumPy, SciPy and constants is fast."
        )
    if weights is not None and ("sample_weight" in keywords or np.shape(weights) != (len(y),)):
        return f"The metric {name} needs one sample_weight, with a number for each row."
    if np.ndim(y) != 1 or np.asarray(y).dtype in (np.float32, np.float16):
        return f"For {name}, the solver needs one column of classes, or of numbers not in float32."
    metric = (
        _classification_metric(metrics.accuracy_score, {}, pos_label, y)
        if classifies
        else _regression_metric(metrics.mean_squared_error, y)
    )
    if isinstance(metric, str):
        return f"For {name}, the solver needs {metric}."
    unit = float(classifies or _is_scale_free(function, keywords))
    return Scoring(metric, function, sign, keywords, methods, pos_label, False, weights, unit)


def _is_scale_free(function: Any, keywords: dict[str, Any]) -> bool:
    """Whether a regressor's metric is the same in any unit of y, as a correlation is."""
    y = np.arange(1.0, 21)
    with muted(), suppress(Exception):
        scores = [function(unit * y, unit * (y + np.sin(y) / 2), **keywords) for unit in (1, 1024)]
        return bool(abs(scores[0] - scores[1]) < 1e-12 and abs(scores[0]) > 1e-3)
    return False


def takes_weights(scorer: Any, estimator: Any) -> bool:
    """Whether a search passes its `sample_weight` to this scorer, if its metric is known."""
    parts = parts_of(scorer, estimator)
    return not parts or "sample_weight" in signature(parts[0]).parameters


def default_metric(estimator: Any) -> Any:
    """Return the metric function that `estimator.score` computes, or None if that is unknown."""
    while is_pipeline(estimator) and estimator.steps:
        if replaced_method(Pipeline) or (routing_enabled() and not _can_route_score(estimator)):
            return None
        estimator = estimator.steps[-1][1]
    defaults = {
        ClassifierMixin.score: metrics.accuracy_score,
        DummyClassifier.score: metrics.accuracy_score,
        DummyRegressor.score: metrics.r2_score,
        KNeighborsClassifier.score: metrics.accuracy_score,
        RegressorMixin.score: metrics.r2_score,
    }
    method = getattr(getattr(estimator, "score", None), "__func__", None)
    return defaults.get(method) if is_scikit_learns(method) else None


def default_scoring(estimator: Any) -> Any:
    """Return the `scoring` value that matches `estimator.score`, or None if that is unknown.

    Raise a ValueError for a search that has several metrics, none of which chooses the candidate.
    """
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    if hasattr(estimator, "_scores_as_inner"):
        return default_scoring(estimator.estimator)
    if not isinstance(estimator, BaseSearchCV):
        return _DEFAULT_NAMES.get(default_metric(estimator))
    scoring, refit = estimator.scoring, getattr(estimator.refit, "metric", estimator.refit)
    if scoring is None:
        return default_scoring(estimator.estimator)
    if not is_several(scoring):
        return None if callable(scoring) and isinstance(refit, str) else scoring
    if not isinstance(refit, str):
        raise ValueError("The search has several metrics. Name the one to report in `scoring`.")
    return scoring[refit] if isinstance(scoring, dict) else refit


def spelt_out(scorer: Any, estimator: Any) -> Any:
    """Replace a scorer that calls `estimator.score` with the equivalent explicit scorer.

    If none is known, or the scorer is of another kind, it is returned unchanged.
    """
    if type(scorer) is not PassthroughScorer:
        return scorer
    try:
        return metrics.get_scorer(resolved(default_scoring(estimator))) or scorer
    except (ValueError, KeyError, IndexError):  # The estimator's own fit or score will say why.
        return scorer


def is_several(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | set | dict)


def is_unitless(scorer: Any, estimator: Any) -> bool:
    """Whether a scorer is known to be one of those whose best value is 1."""
    parts = parts_of(scorer, estimator)
    name = getattr(parts[0], "__name__", "") if parts else ""
    is_known = name in metrics.__all__ and name.endswith(("_score", "_corrcoef"))
    return is_known or any(parts and parts[0] is function for function in CORRELATIONS)


def parts_of(scorer: Any, estimator: Any) -> Any:
    """Like `scorer_parts`, but also for a scorer that calls a known `estimator.score`."""
    if type(scorer) is PassthroughScorer and (function := default_metric(estimator)):
        return function, 1, {}, "predict", None
    return scorer_parts(scorer)


def _can_route_score(pipeline: Pipeline) -> bool:
    """`Pipeline.score` routes its `sample_weight` even when that is None."""
    try:
        process_routing(pipeline, "score", sample_weight=None)
    except (TypeError, ValueError):
        return False
    return True


def _regression_metric(function: Callable[..., Any], y: Any) -> Metric | str:
    truth = read_numbers(y)
    if truth is None:
        return "y to be finite numbers"
    if function in _OF_ONE_OUTPUT and len(truth) > 1:
        return "one column of y"
    name, keywords = _REGRESSION_SCORES[function]
    kind = getattr(kernels.regression_scores, name)
    return RegressionMetric(
        truth, kind, unit=float(keywords is _NORMALISED or function in CORRELATIONS)
    )


def _classification_metric(
    function: Callable[..., Any], keywords: dict[str, Any], pos_label: Any, y: Any
) -> Metric | str:
    classes = read_classes(y)
    if classes is None:
        return "y to be one column of classes: whole numbers in a numeric type, or strings"
    shared = classes.labels.codes()[np.newaxis], classes.labels.counts, classes.values
    (name, known), values = _KNOWN[function], classes.values.tolist()
    if len(values) == 2 and pos_label is not None and pos_label not in values:
        # The scorer rejects such a `pos_label`, even with an average that does not use it.
        return f"pos_label={pos_label!r} to be one of {values}; make_scorer can set it"
    if function in _PROPER_SCORES:
        return _proper_score(function, pos_label, shared)
    if len(values) > 2 and (scheme := keywords.get("multi_class", "raise")) != "raise":
        is_weighted = keywords.get("average") == "weighted"
        return MulticlassAuc(*shared, len(values) - 1, scheme == "ovo", is_weighted)
    average = keywords.get("average", "binary") if known is _RATIO else "micro"
    if function in _RANKING_SCORES or average == "binary":
        positive = values[-1] if function is metrics.roc_auc_score else pos_label
        if len(values) != 2:
            remedy = "; an average such as 'macro' takes any number" if known is _RATIO else ""
            return f"two classes, and y has {len(values)}{remedy}"
        if positive not in values:
            return f"pos_label={positive!r} to be one of {values}; make_scorer can set it"
        code = values.index(positive)
    else:
        code = getattr(kernels.class_scores, average.upper())
    if function in _RANKING_SCORES:
        return RankingMetric(*shared, getattr(kernels.ranking_scores, name), code)
    undefined = float(keywords.get("zero_division") == 1)
    recipe = (
        getattr(kernels.class_scores, name),
        len(values),
        code,
        undefined,
        float(keywords.get("beta", 1) ** 2),
    )
    return ClassMetric(*shared, recipe)


def _proper_score(function: Any, pos_label: Any, shared: tuple[Any, Any, Any]) -> Metric | str:
    """Build log loss or the Brier score. `shared` holds the fields of `OnClasses`."""
    values = shared[-1].tolist()
    is_binary_brier = function is metrics.brier_score_loss and len(values) == 2
    if len(values) < 2:
        return "two or more classes"
    if is_binary_brier and pos_label is None and isinstance(values[0], str):
        return f"pos_label={pos_label!r} to be one of {values}; make_scorer can set it"
    is_named = is_binary_brier and pos_label is not None
    positive = values.index(pos_label) if is_named else len(values) - 1
    kind = getattr(kernels.probability_scores, _KNOWN[function][0])
    takes_one_class = is_named or (is_binary_brier and values in ([0, 1], [-1, 1]))
    return ProperScore(*shared, positive, kind, takes_one_class)
