"""Hyper-parameter searches and threshold tuning."""

from fastcv.naming import publish
from fastcv.search.early_stopping import EarlyStopping
from fastcv.search.rules import one_std_rule
from fastcv.search.searches import (
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    RandomizedSearchCV,
)
from fastcv.search.thresholds import TunedThresholdClassifierCV

__all__ = [
    "EarlyStopping",
    "GridSearchCV",
    "HalvingGridSearchCV",
    "HalvingRandomSearchCV",
    "RandomizedSearchCV",
    "TunedThresholdClassifierCV",
    "one_std_rule",
]


publish(globals())
