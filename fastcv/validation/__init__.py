"""The public evaluations. Each describes its problem, calls the engine and shapes the result."""

from fastcv.naming import publish
from fastcv.validation.curves import (
    LearningCurveDisplay,
    ValidationCurveDisplay,
    learning_curve,
    validation_curve,
)
from fastcv.validation.predictions import cross_val_predict
from fastcv.validation.scores import cross_val_score, cross_validate

__all__ = [
    "LearningCurveDisplay",
    "ValidationCurveDisplay",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "learning_curve",
    "validation_curve",
]


publish(globals())
