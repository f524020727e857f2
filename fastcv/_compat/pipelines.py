"""Recognise scikit-learn's pipelines, and imbalanced-learn's, which is no dependency."""

import sys
from typing import Any

from sklearn.pipeline import Pipeline


def is_pipeline(estimator: Any) -> bool:
    """Whether it is exactly one of those two classes. A subclass may fit in a way of its own."""
    return type(estimator) in (Pipeline, _with_samplers())


def is_sampler(step: Any) -> bool:
    """Whether the step changes the training rows and their labels, and is skipped in predicting."""
    transforms = hasattr(step, "transform") or hasattr(step, "fit_transform")
    return hasattr(step, "fit_resample") and not transforms


def pipeline_of(steps: list[Any]) -> Any:
    """An estimator that runs these steps."""
    kind = _with_samplers() if any(map(is_sampler, steps)) else Pipeline
    return kind([(str(place), step) for place, step in enumerate(steps)]) if steps[1:] else steps[0]


def _with_samplers() -> Any:
    return getattr(sys.modules.get("imblearn.pipeline"), "Pipeline", Pipeline)
