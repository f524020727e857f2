"""A metric with its name, and a score that remembers its metric."""

from dataclasses import dataclass
from inspect import signature
from numbers import Real
from typing import Any

from fastcv._compat.scorers import PassthroughScorer, named_scorers, scorer_parts
from fastcv.fingerprints import fingerprint
from fastcv.metrics import check_scoring, default_scoring, is_several


@dataclass(frozen=True)
class Measure:
    """A scorer, and the name under which reports and histories know it."""

    name: str
    scorer: Any

    @classmethod
    def all_of(cls, estimator: Any, scoring: Any) -> list["Measure"]:
        """Return a measure for each metric. The default metric is named if it is a known one."""
        scoring = default_scoring(estimator) if scoring is None else scoring
        scorer = check_scoring(estimator, scoring)
        if is_several(scoring):
            return [cls(*item) for item in named_scorers(scorer).items()]
        return [cls(scoring if isinstance(scoring, str) else _name(scorer), scorer)]

    @classmethod
    def of(cls, estimator: Any, scoring: Any, caller: str) -> "Measure":
        if is_several(scoring):
            raise ValueError(f"{caller} takes one metric. Call it once for each.")
        return cls.all_of(estimator, scoring)[0]

    @property
    def identity(self) -> str:
        """A name that is the same however a metric is given: "f1" or `make_scorer(f1_score)`."""
        function, sign, keywords, *_ = scorer_parts(self.scorer) or (None, 1, {})
        if function is None or not keywords:
            return _name(self.scorer)
        defaults = {name: param.default for name, param in signature(function).parameters.items()}
        changed = [name for name in keywords if repr(keywords[name]) != repr(defaults.get(name))]
        return _function_name(function, sign, {name: keywords[name] for name in changed})


class Score(float):
    """A holdout score that remembers its metric. Pickling and arithmetic give a plain float."""

    measure: Measure
    score_by: str
    is_weighted: bool

    @classmethod
    def of(cls, value: Any, measure: Measure, score_by: str, is_weighted: bool) -> Any:
        if not isinstance(value, Real):
            return value
        score = cls(value)
        score.measure, score.score_by, score.is_weighted = measure, score_by, is_weighted
        return score

    def require(self, name: str, identity: str | None, score_by: str, is_weighted: bool) -> None:
        """Raise unless the score uses this metric. `identity` is None for old pickled reports."""
        if is_weighted != self.is_weighted:
            raise ValueError(
                "Of this report and the holdout's score, only one is weighted. Give Holdout the "
                "sample_weight too, and the report its `train_weight`."
            )
        if identity:
            is_same = self.measure.identity == identity
        else:
            is_same = name in (self.measure.name, self.measure.identity)
        if not is_same or (score_by == "group") != (self.score_by == "group"):
            raise ValueError(
                f"This report's metric is {name!r} by {score_by}, but the holdout was scored with "
                f"{self.measure.name!r} by {self.score_by}. Give Holdout.score the report's "
                "`scoring` and `score_by`, or if the two are the same, pass float(score)."
            )

    def __reduce__(self) -> Any:
        return float, (float(self),)


def _name(scorer: Any) -> str:
    if type(scorer) is PassthroughScorer:
        return "score"
    function, sign, keywords, *_ = scorer_parts(scorer) or (scorer, 1, {})
    return _function_name(function, sign, keywords)


def _function_name(function: Any, sign: int, keywords: dict[str, Any]) -> str:
    name = "neg_" * (sign < 0) + getattr(function, "__name__", type(function).__name__)
    if name.endswith("<lambda>"):  # A history must be able to tell lambdas apart.
        name = name.replace("<lambda>", f"lambda_{fingerprint(function.__code__)[:6]}")
    options = ", ".join(f"{key}={value!r}" for key, value in sorted(keywords.items()))
    return f"{name}({options})" if options else name
