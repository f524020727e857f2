"""Batched stand-ins for estimators and pipelines. `families.py` lists the models."""

from fastcv.solvers.data import Data, DeclinedError, Targets
from fastcv.solvers.leading import blind_outputs, size_of, transform, trial_rows
from fastcv.solvers.likeness import likeness
from fastcv.solvers.links import Link, Probabilities
from fastcv.solvers.protocol import (
    Model,
    Piece,
    Plan,
    Predictions,
    Solver,
    Sweep,
)
from fastcv.solvers.recipe import Recipe
from fastcv.solvers.rounding import NARROWING, ROUNDING
from fastcv.solvers.steps import has_wrapped_fit, params_by_step, split_steps

__all__ = [
    "NARROWING",
    "ROUNDING",
    "Data",
    "DeclinedError",
    "Link",
    "Model",
    "Piece",
    "Plan",
    "Predictions",
    "Probabilities",
    "Recipe",
    "Solver",
    "Sweep",
    "Targets",
    "blind_outputs",
    "has_wrapped_fit",
    "likeness",
    "params_by_step",
    "size_of",
    "split_steps",
    "transform",
    "trial_rows",
]
