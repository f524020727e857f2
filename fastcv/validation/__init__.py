"""The public evaluations. Each describes its job, calls the engine and shapes the result."""

from fastcv.naming import publish
from fastcv.validation.curves import learning_curve, validation_curve
from fastcv.validation.displays import LearningCurveDisplay, ValidationCurveDisplay
from fastcv.validation.permutation import permutation_test_score
from fastcv.validation.predictions import cross_val_predict
from fastcv.validation.scores import cross_val_score, cross_validate
from fastcv.validation.significance import (
    PermutationMap,
    PermutationTest,
    permutation_map,
    permutation_test,
)

__all__ = [
    "LearningCurveDisplay",
    "PermutationMap",
    "PermutationTest",
    "ValidationCurveDisplay",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "learning_curve",
    "permutation_map",
    "permutation_test",
    "permutation_test_score",
    "validation_curve",
]


publish(globals())
