"""The one metric of an assessment."""

from dataclasses import dataclass
from typing import Any

from sklearn import metrics
from sklearn.pipeline import Pipeline

from fastcv import _sklearn
from fastcv.fingerprints import fingerprint
from fastcv.metrics.scorers import default_parts

_DEFAULTS = {metrics.accuracy_score: "accuracy", metrics.r2_score: "r2"}
_RESPONSES = "predict", "predict_proba", "decision_function"


@dataclass(frozen=True)
class Measure:
    """A scorer, and the name under which reports and histories know it."""

    name: str
    scorer: Any

    @classmethod
    def all_of(cls, estimator: Any, scoring: Any) -> list["Measure"]:
        """One for each metric of `scoring`. The default is spelt out where it is a known one."""
        scoring = _default(estimator) if scoring is None else scoring
        scorer = metrics.check_scoring(estimator, scoring)
        if is_several(scoring):
            return [cls(*own) for own in _sklearn.named_scorers(scorer).items()]
        return [cls(scoring if isinstance(scoring, str) else _name(scorer), scorer)]

    @classmethod
    def of(cls, estimator: Any, scoring: Any, caller: str) -> "Measure":
        if is_several(scoring):
            raise ValueError(f"{caller} takes one metric. Call it once for each.")
        return cls.all_of(estimator, scoring)[0]

    def methods(self, estimator: Any) -> list[str]:
        """The estimator's methods whose output the scorer reads, or may read."""
        if not (parts := _sklearn.scorer_parts(self.scorer)):
            return [own for own in _RESPONSES if hasattr(estimator, own)]
        wanted = [parts[3]] if isinstance(parts[3], str) else parts[3]
        # A meta-estimator may gain methods when it is fitted.
        return [own for own in wanted if hasattr(estimator, own)][:1] or list(wanted)


def is_several(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | set | dict)


def _default(estimator: Any) -> Any:
    """The `scoring` that the estimator's own `score` follows, or None if only it knows."""
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    if not isinstance(estimator, _sklearn.BaseSearchCV):
        return _DEFAULTS.get((default_parts(estimator) or [None])[0])
    scoring, refit = estimator.scoring, getattr(estimator.refit, "metric", estimator.refit)
    if scoring is None:
        return _default(estimator.estimator)
    if not is_several(scoring):
        return None if callable(scoring) and isinstance(refit, str) else scoring
    if not isinstance(refit, str):
        raise ValueError("The search has several metrics. Name the one to report in `scoring`.")
    return scoring[refit] if isinstance(scoring, dict) else refit


def _name(scorer: Any) -> str:
    if type(scorer) is _sklearn.PassthroughScorer:
        return "score"
    function, sign, keywords, *_ = _sklearn.scorer_parts(scorer) or (scorer, 1, {})
    name = "neg_" * (sign < 0) + getattr(function, "__name__", type(function).__name__)
    if name.endswith("<lambda>"):  # A history must tell one from another.
        name = name.replace("<lambda>", f"lambda_{fingerprint(function.__code__)[:6]}")
    options = ", ".join(f"{key}={value!r}" for key, value in sorted(keywords.items()))
    return f"{name}({options})" if options else name
